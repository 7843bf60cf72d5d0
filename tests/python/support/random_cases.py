"""A seed stands for a network, a design and inputs, which must give the same bits however run."""

import tempfile
import warnings
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

import bitspike as bs
import random_equations
from random_designs import WEIGHTED, has_channel_ranges, random_design, random_streams
from random_networks import Builder, Dice
from random_quantisers import sometimes_quantised
from reference import RANGE_RULES, assert_same_bits

SPECIFICATION = "cpu:scalar"
USUAL_SIGNALS = (
    "output",
    "levels",
    "second_levels",
    "bits",
    "counts",
    "sums",
    "voltage",
    "current",
)
BULKY_SIGNALS = ("streams", "cycle_counts", "rail_counts")


@dataclass
class Case:
    family: str
    large: bool
    network: bs.Network
    design: object
    calibration: np.ndarray
    input_spikes: int | None
    inputs: np.ndarray | bs.Streams
    labels: np.ndarray
    durations: np.ndarray | None
    first_sample: int
    range_rule: str


def random_case(seed, may_be_quantised=True):
    dice = Dice(seed, 0)
    family = dice.pick(
        *["plain"] * 5, "sequence", *["spiking"] * 3, "streaming", "passing", "passing"
    )
    large = dice.chance(0.12)
    explicit = family == "passing" or (family in ("plain", "sequence") and dice.chance(0.45))
    coding = dice.pick("split-unipolar", "bipolar", "unipolar") if explicit else None
    builder = Builder(dice, family, large, signed=coding != "unipolar")
    network = builder.network()

    # The scalar back end should take no more than a second or so.
    room = max((6e7 if large else 2e6) // (builder.products + 10 * builder.values), 1)
    steps = min(dice.pick(1, 2, 7, 20, 33, 70, 130), int(room)) if network.has_state else 1
    batches = (40, 129, 300, 700) if large else (1, 2, 3, 5, 9, 35)
    passes_streams = family in ("streaming", "passing")
    cycles = 16 if passes_streams else 4 if explicit else 1
    batch = int(np.clip(room // (steps * cycles), 1, dice.pick(*batches)))
    longest = max(room // (steps * batch), 1) * (1 if passes_streams else 32)
    design = random_design(dice, network, family, coding, max(longest, 7))
    if may_be_quantised:
        network = sometimes_quantised(Dice(seed, 3), network, family)

    shape = (batch, *[steps] * network.has_state, *network.input_shape)
    input_spikes = dice.pick(None, 1, 1, 3, 200) if family == "spiking" else None
    inputs = calibration = _values(dice, shape, input_spikes)
    if input_spikes == 1 and dice.chance(0.5):
        inputs = bs.Streams.from_bits(np.moveaxis(inputs, 1, -1).astype(bool))
    elif design == bs.Float() and not input_spikes and dice.chance(0.3):
        corners = dice.rng.choice([np.nan, np.inf, -np.inf, -0.0, 1e-42, 3e38], shape)
        inputs = np.where(dice.rng.random(shape) < 0.02, corners, inputs)
    elif family == "plain" and dice.chance(0.2) and (reader := _stream_reader(network, design)):
        rails = (2,) if reader.coding == "split-unipolar" else ()
        inputs = random_streams(dice, (*rails, *shape), reader.length)
    return Case(
        family,
        large,
        network,
        design,
        calibration[: dice.pick(2, 8)],
        input_spikes,
        inputs,
        labels=dice.rng.integers(np.prod(network.output_shape), size=batch),
        durations=dice.rng.integers(steps + 1, size=batch)
        if network.has_state and dice.chance(0.3)
        else None,
        first_sample=dice.pick(0, 0, 5, 2**32 - batch),
        range_rule=dice.pick(*RANGE_RULES),
    )


def _values(dice, shape, most_spikes):
    if most_spikes:
        fired = dice.rng.random(shape) < dice.pick(0.1, 0.3, 0.9)
        return fired * dice.rng.integers(1, most_spikes + 1, shape)
    eighths, positive = dice.rng.integers(-6, 10, shape) / 8, dice.rng.random(shape)
    return dice.pick(eighths, positive, dice.rng.normal(0.3, 1, shape))


def _stream_reader(network, design):
    """The design of the layer that would take the inputs as streams, if one can."""
    first, *others = (target for source, target in network.edges if source == "input")
    own = design.layers.get(first, design)
    can = isinstance(network.layers[first], WEIGHTED) and isinstance(own, bs.Stochastic)
    return (
        own if can and not others and own.faults is None and not has_channel_ranges(own) else None
    )


def check(seed, devices):
    """Compare each device with the specification. Returns why the case is refused, if it is."""
    threads = bs.threads()
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return _check(random_case(seed), Dice(seed, 1), devices)
    finally:
        bs.set_threads(threads)


def _check(case, dice, devices):
    def build(device, shortcuts):
        bs.set_threads(dice.pick(1, 2, 3, 7))
        return bs.Simulator(
            case.network,
            case.design,
            case.calibration,
            device,
            input_spikes=case.input_spikes,
            range_rule=case.range_rule,
            shortcuts=shortcuts,
            progress=False,
        )

    try:
        specified = build(SPECIFICATION, shortcuts=False)
        signals = _signals(case, specified, bulky=not case.large)
        expected = _run(case, specified, signals)
    except ValueError as error:
        for device in devices:
            _require_refusal(case, partial(build, device, shortcuts=True), str(error))
        return str(error)

    for device in devices:
        shortcuts = dice.chance(0.5)
        one, other = build(device, shortcuts), build(device, not shortcuts)
        assert one.ranges == specified.ranges, f"the ranges differ on {device}"
        some = {name: [s for s in own if dice.chance(0.5)] for name, own in signals.items()}
        some = {name: own for name, own in some.items() if own and dice.chance(0.5)}
        ways = {
            "everything recorded": partial(_run, case, one, signals),
            "nothing recorded": partial(_run, case, other, {}),
            "in pieces of the batch": partial(_run_by_samples, case, one, some, dice),
        }
        if case.durations is None and case.family != "streaming" and dice.chance(0.2):
            ways["left on the device"] = partial(_run_resident, case, one)
        if case.network.has_state and case.durations is None:
            ways["in spans of steps"] = partial(_run_by_steps, case, other, some, dice)
        for way, run in ways.items():
            for name, found in run().items():
                try:
                    assert_same_bits(found, expected[name])
                except AssertionError as error:
                    raise AssertionError(f"{name} differs on {device}, {way}: {error}") from None
    if not case.large:
        with tempfile.TemporaryDirectory() as folder:
            _run(case, other, some, trace=(trace := Path(folder, "run.h5")))
            replay = bs.verify(trace, dice.pick(*devices), progress=False)
            bs.assert_replays(trace, bs.Trace(trace).simulator("cpu"))
        assert replay.ok, replay.message
    return None


def check_in_chunks(seed, devices, most_bytes):
    """Repeat a case's samples until each device cuts them into chunks, and compare some of each.

    Returns how many devices did so within ``most_bytes`` of inputs and outputs. A refused case has
    none, nor has one whose inputs are streams.
    """
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        case, dice = random_case(seed), Dice(seed, 2)
        if isinstance(case.inputs, bs.Streams):
            return 0
        options = {"input_spikes": case.input_spikes, "progress": False}
        build = partial(bs.Simulator, case.network, case.design, case.calibration, **options)
        try:
            specified = build(SPECIFICATION)
            outputs = specified.run(case.inputs, progress=False).outputs
        except ValueError:
            return 0
        samples, cut = case.inputs.astype(np.float32), 0
        most = most_bytes // (samples[0].nbytes + outputs[0].nbytes)
        for device in devices:
            simulator = build(device)
            for count in (most // 256 + 2, most // 16 + 2, most + 2):
                inputs = np.resize(samples, (count, *samples.shape[1:]))
                result = _run_natively(simulator, inputs)
                if result.chunks > 1:
                    break
            cut += result.chunks > 1
            edge = -(-count // result.chunks)
            for row in {0, edge - 1, edge % count, dice.between(0, count - 1), count - 1}:
                expected = specified.run(inputs[row : row + 1], first_sample=row, progress=False)
                assert_same_bits(result.outputs[row], expected.outputs[0])
        return cut


def _run_natively(simulator, inputs):
    """Only the engine's own result says how many chunks there were."""
    options = None, [], None, True, 0, None, None, True, False, None, lambda _done: None
    return simulator._native.run(bs._core.Inputs(inputs), *options)


def _require_refusal(case, build, message):
    try:
        _run(case, build(), {})
    except ValueError as error:
        # Of several samples with NaN, the chunk that ends first names its own.
        causes = {each.partition("for NaN")[0] for each in (str(error), message)}
        assert len(causes) == 1, f"one refusal is {error}, and another {message}"
    else:
        raise AssertionError(f"not every device refuses this: {message}")


def _signals(case, simulator, bulky):
    """All that can be recorded, by layer."""
    offered = {}
    nothing = _samples(case, slice(0))
    for name in case.network.names:
        for signal in USUAL_SIGNALS + random_equations.VARIABLES + BULKY_SIGNALS * bulky:
            try:
                simulator.run(nothing, record={name: signal}, progress=False)
            except ValueError as error:
                assert str(error).startswith("record: "), error
            else:
                offered.setdefault(name, []).append(signal)
    return offered


def _samples(case, rows):
    if not isinstance(case.inputs, bs.Streams):
        return case.inputs[rows]
    words = case.inputs.words
    has_rails = words.ndim == len(case.network.input_shape) + 3
    return bs.Streams.from_words(words[:, rows] if has_rails else words[rows], case.inputs.length)


def _run(case, simulator, signals, rows=slice(0, None), **options):
    result = simulator.run(
        _samples(case, rows),
        case.labels[rows],
        record=signals,
        durations=None if case.durations is None else case.durations[rows],
        first_sample=case.first_sample + rows.start,
        progress=False,
        **options,
    )
    arrays = _arrays(case, result, signals) | {("tally", "correct"): np.array(result.correct)}
    if result.running_accuracy is not None:
        arrays["tally", "running"] = np.rint(result.running_accuracy * len(result.outputs))
    return arrays


def _run_resident(case, simulator):
    result = simulator.run(
        case.inputs, first_sample=case.first_sample, download=False, progress=False
    )
    return _arrays(case, result, {})


def _arrays(case, result, signals):
    """Signals and state have samples on their first axis. Tallies add up over pieces of a run."""
    arrays = {("signal", "outputs"): result.outputs}
    for name, own in signals.items():
        for signal in own:
            values = getattr(result.records[name], signal)
            if isinstance(values, bs.Streams):
                is_split = case.design.layers.get(name, case.design).coding == "split-unipolar"
                values = np.moveaxis(values.words, 0, -1) if is_split else values.words
            arrays["signal", name, signal] = values
    for name, own in (result.state or {}).items():
        arrays |= {("state", name, part): values for part, values in own.items()}
    for name in case.network.names:
        tallies = [*result.clipping.get(name, (-1, -1)), result.overflows.get(name, -1)]
        arrays["tally", name, "clipping, overflows"] = np.array([n for n in tallies if n >= 0])
    return arrays


def _pieces(dice, size):
    cuts = sorted({0, size, dice.between(0, size), dice.between(0, size)})
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def _run_by_samples(case, simulator, signals, dice):
    pieces = [_run(case, simulator, signals, rows) for rows in _pieces(dice, len(case.labels))]
    join = {"signal": np.concatenate, "state": np.concatenate, "tally": partial(np.sum, axis=0)}
    return {name: join[name[0]]([piece[name] for piece in pieces]) for name in pieces[0]}


def _run_by_steps(case, simulator, signals, dice):
    inputs, state, pieces = case.inputs, None, []
    if isinstance(inputs, bs.Streams):
        inputs = np.moveaxis(inputs.bits(), -1, 1)
    for span in _pieces(dice, inputs.shape[1]):
        result = simulator.run(
            inputs[:, span],
            record=signals,
            state=state,
            first_sample=case.first_sample,
            progress=False,
        )
        state = result.state
        pieces.append(_arrays(case, result, signals))
    join = {
        "signal": partial(np.concatenate, axis=1),
        "state": lambda each: each[-1],
        "tally": partial(np.sum, axis=0),
    }
    return {name: join[name[0]]([piece[name] for piece in pieces]) for name in pieces[0]}
