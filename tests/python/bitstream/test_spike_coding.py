"""Encoders and the binning of events, against plain loops."""

import math

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits, numbers

CAMERA = [("x", np.int16), ("y", np.int16), ("p", bool), ("t", np.int64)]


@pytest.mark.parametrize("generator", [bs.Philox(0), bs.Philox(9, 5), bs.Sobol(2)], ids=repr)
def test_rate_coding_compares_each_sample_with_its_own_numbers(generator, device, rng):
    values, steps = rng.integers(0, 33, (5, 3, 7)) / 32, 70
    trains = bs.spikes.rate(values, steps, generator, first_sample=11, device=device)
    assert (trains.shape, trains.length, trains.device) == (values.shape, steps, device)
    for row, sample in enumerate(values):
        drawn = numbers(generator, steps, sample.shape, sample=11 + row)
        expected = drawn < sample[..., None] * 2 ** (generator.bits or 7)
        np.testing.assert_array_equal(trains.bits()[row], expected)
    alone = bs.spikes.rate(values[3:4], steps, generator, first_sample=14, device=device)
    assert_same_bits(alone.words, trains.words[3:4])


def test_equal_values_fire_independently_by_default():
    trains = bs.spikes.rate(np.full((4, 5), 0.3), 10_000).bits().reshape(20, -1)
    np.testing.assert_allclose(trains.mean(axis=1), 0.3, atol=0.02)
    np.testing.assert_allclose(np.corrcoef(trains), np.eye(20), atol=0.05)


@pytest.mark.parametrize("steps", [1, 64, 131])
@pytest.mark.parametrize("tau", [None, 90])
def test_latency_coding(steps, tau, rng):
    values = rng.random((3, 50), np.float32)
    values[0, :3] = 0, 0.125, 1
    expected = np.zeros((*values.shape, steps), np.uint8)
    for at, value in np.ndenumerate(values.astype(float)):
        if value > 0.125:
            time = tau * math.log(value / (value - 0.125)) if tau else (1 - value) * (steps - 1)
            expected[at][round(time) : round(time) + 1] = 1
    assert_same_bits(bs.spikes.latency(values, steps, threshold=0.125, tau=tau).bits(), expected)


def test_delta_coding_marks_each_large_difference(rng):
    signal = rng.integers(-4, 5, (3, 70, 2, 5)) / 4
    change = np.moveaxis(np.diff(signal, axis=1, prepend=0), 1, -1)
    expected = np.stack([change <= -0.5, change >= 0.5], axis=1)
    np.testing.assert_array_equal(bs.spikes.delta(signal, 0.5).bits(), expected)


def test_tracking_spikes_rebuild_a_slow_signal(rng):
    signal = np.cumsum(rng.uniform(-0.09, 0.09, (3, 500, 4)), axis=1)
    assert not bs.spikes.delta(signal, 0.1).counts().any()
    falls, rises = bs.spikes.delta(signal, 0.1, track=True).bits().astype(int).swapaxes(0, 1)
    error = 0.1 * np.cumsum(rises - falls, axis=-1) - np.moveaxis(signal, 1, -1)
    assert 0.099 < np.abs(error).max() < 0.1 + 1e-6


def test_an_empty_batch_is_encoded():
    assert bs.spikes.rate(np.zeros((0, 3)), 5).shape == (0, 3)
    assert bs.spikes.latency(np.zeros((0, 3)), 5).shape == (0, 3)
    assert bs.spikes.delta(np.zeros((0, 5, 3)), 1).shape == (0, 2, 3)
    assert bs.spikes.bin_events([], (4, 3, 2), 1).counts.shape == (0, 0, 2, 3, 4)


@pytest.mark.parametrize(
    ("encoder", "arguments", "options", "message"),
    [
        (bs.spikes.rate, ([[0, 1.5]], 4), {}, r"0 to 1, but the one at \(0, 1\) is 1.5"),
        (bs.spikes.rate, (0.5, 4), {}, r"shape \(batch, ...\)"),
        (bs.spikes.rate, ([0.5], 0), {}, "steps must be from 1 to 16777216"),
        (bs.spikes.rate, ([0.5, 1], 4), {"first_sample": 2**32 - 1}, "first_sample"),
        (bs.spikes.latency, ([np.nan], 4), {}, "is NaN"),
        (bs.spikes.latency, ([0.5], 4), {"threshold": 1}, "threshold must be .* below 1"),
        (bs.spikes.latency, ([0.5], 4), {"tau": 0}, "tau must be positive"),
        (bs.spikes.latency, ([0.5], 4), {"tau": 1, "threshold": 0}, "with a tau, the threshold"),
        (bs.spikes.delta, ([1, 2], 1), {}, r"shape \(batch, steps, ...\)"),
        (bs.spikes.delta, ([[]], 1), {}, "steps must be from 1"),
        (bs.spikes.delta, ([[1, np.inf]], 1), {}, r"at \(0, 1\) is infinite"),
        (bs.spikes.delta, ([[1, 2]], -1), {}, "threshold must be positive"),
    ],
)
def test_encoders_refuse(encoder, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        encoder(*arguments, **options)


def recording(rng, fields, count, lasting):
    events = np.zeros(count, fields)
    for name in events.dtype.names:
        events[name] = rng.integers({"x": 5, "y": 3, "p": 2}.get(name, lasting), size=count)
    events["t"] += 1000
    return events


@pytest.mark.parametrize(
    ("fields", "sensor"),
    [
        (CAMERA, (5, 3, 2)),
        ([("t", ">u4"), ("p", "i1"), ("id", "f4"), ("y", "u1"), ("x", "f8")], (6, 4, 2)),
        ([("t", "f4"), ("x", "u8"), ("p", int)], (5, 1, 2)),
        ([("x", int), ("t", float)], (5, 1, 1)),
    ],
)
@pytest.mark.parametrize("options", [{}, {"start": 950}, {"max_steps": 9}])
def test_events_are_counted_in_their_steps(fields, sensor, options, rng):
    recordings = [
        recording(rng, fields, *size) for size in [(300, 100), (0, 1), (900, 777), (1, 5)]
    ]
    counts, durations = bs.spikes.bin_events(recordings, sensor, 30, **options)
    expected, lasting = np.zeros((4, 40, *sensor[::-1]), np.float32), [0] * 4
    for row, events in enumerate(recordings):
        for event in events:
            step = int(event["t"] - options.get("start", events["t"].min())) // 30
            lasting[row] = min(max(lasting[row], step + 1), options.get("max_steps", 40))
            place = [int(event[name]) if name in events.dtype.names else 0 for name in "pyx"]
            expected[row, step, *place] += 1
    assert list(durations) == lasting
    assert_same_bits(counts, expected[:, : max(lasting)])


def test_times_since_1970_keep_their_microseconds():
    times = 1_700_000_000_000_000 + np.array([0, 2, 3])
    events = np.array([(0, 0, 1, t) for t in times], CAMERA)
    assert list(bs.spikes.bin_events([events], (1, 1, 1), 3).counts.ravel()) == [2, 1]


def test_binned_recordings_run_as_each_does_alone(rng):
    layers = [bs.ConvLayer(rng.random((2, 2, 2, 2))), bs.LifLayer(0.9, v_leak=2)]
    simulator = bs.Simulator(bs.Network(layers, (2, 3, 5)), bs.Fixed(), input_spikes=20)
    recordings = [recording(rng, CAMERA, 50, lasting) for lasting in (100, 400)]
    counts, durations = bs.spikes.bin_events(recordings, (5, 3, 2), 10)
    together = bs.spikes.counts(simulator.run(counts, durations=durations).outputs)
    alone = simulator.run(bs.spikes.bin_events(recordings[:1], (5, 3, 2), 10).counts).outputs
    np.testing.assert_array_equal(together[0], alone[0].sum(axis=0))


@pytest.mark.parametrize(
    ("event", "options", "message"),
    [
        ((5, 0, 0, 9), {}, "recording 1: event 1 has x = 5, outside the sensor's 0 to 4"),
        ((0, -1, 0, 9), {}, "event 1 has y = -1"),
        ((0, 0, -1, 9), {}, "event 1 has p = -1"),
        ((0, 0, 1, 9), {"sensor_size": (5, 3, 1)}, "p = 1 and event 0 has 0, .* one polarity"),
        ((0.5, 0, 0, 9), {}, "x of recording 1 must be whole numbers"),
        ((0, 0, 0, np.nan), {}, "event 1 has t = nan"),
        ((0, 0, 0, 2.0**53), {}, r"below 2\^53"),
        ((0, 0, 0, 2), {"start": 3}, "event 1 has t = 2, before the start"),
        ((0, 0, 0, 1e9), {}, r"recording 1 lasts 1e\+09 steps, .* over 2\^31 counts"),
        ((0, 0, 0, 9), {"dt": 1e-320}, r"over 2\^31 counts"),
        ((0, 0, 0, 9), {"dt": 0}, "dt must be positive"),
        ((0, 0, 0, 9), {"start": np.inf}, "the start must be"),
        ((0, 0, 0, 9), {"max_steps": 0}, "max_steps must be from 1"),
        ((0, 0, 0, 9), {"sensor_size": (5, 3)}, r"\(width, height, polarities\)"),
        ((0, 0, 0, 9), {"sensor_size": (5, 0, 2)}, "height must be from 1"),
    ],
)
def test_bad_events_are_refused(event, options, message):
    events = np.array([(0, 0, 0, 5), event], [(name, float) for name in "xypt"])
    arguments = {"sensor_size": (5, 3, 2), "dt": 1} | options
    with pytest.raises(ValueError, match=message):
        bs.spikes.bin_events([events[:1], events], **arguments)


def test_what_is_not_a_list_of_recordings_is_refused():
    events = np.zeros(3, CAMERA)
    with pytest.raises(TypeError, match="recordings must be a list"):
        bs.spikes.bin_events(events, (5, 3, 2), 1)
    with pytest.raises(TypeError, match="recording 0 must be a structured array"):
        bs.spikes.bin_events([np.zeros((3, 4))], (5, 3, 2), 1)
    with pytest.raises(ValueError, match="it has no y, but the sensor has 3"):
        bs.spikes.bin_events([events[["x", "p", "t"]]], (5, 3, 2), 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("dt", "first"), [(1, 0), (4, 0), (10, 1234), (100, -700)])
def test_seconds_fall_into_the_steps_of_their_milliseconds(dtype, dt, first):
    events = np.zeros(3000, [("t", dtype), ("x", int)])
    events["t"] = np.arange(first, first + 3000) / 1000
    counts, _ = bs.spikes.bin_events([events], (1, 1, 1), dt / 1000)
    assert counts.ravel().tolist() == [dt] * (3000 // dt)


@pytest.mark.parametrize(("times", "dt"), [([2**52, 2**52 + 999], 1000), ([0, 0.1 - 1e-12], 0.1)])
def test_an_event_just_before_a_step_stays_out_of_it(times, dt):
    events = np.array([(t, 0) for t in times], [("t", float), ("x", int)])
    assert bs.spikes.bin_events([events], (1, 1, 1), dt).counts.ravel().tolist() == [2]
