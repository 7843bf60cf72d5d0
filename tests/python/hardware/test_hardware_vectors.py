import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import qmc

import bitspike as bs
import reference
import spiking_networks
from trace_files import damage_chunk
from vector_files import exported, read_parameters, sequence_trace, small_trace

pytestmark = pytest.mark.filterwarnings("ignore:.*(correlated|clipped)")

POSITIVE = np.random.default_rng(3).random((6, 2, 3, 2))
CONV = bs.ConvLayer(POSITIVE - 0.4, stride=(2, 1), dilation=(1, 2), pads=(1, 0, 2, 3), groups=2)
LFSR_DESIGNS = {
    "shared": bs.Stochastic(70, inputs=bs.Lfsr(7, 5, skip=200), weights=bs.Lfsr(6, 33)),
    "delayed": bs.Stochastic(
        20,
        inputs=bs.Lfsr(6, delay=-3, skip=2, restart=False, with_zero=False),
        weights=bs.Lfsr(9, 77, delay=5, sharing="input", compare_bits=4, rotation=1),
    ),
    "galois": bs.Stochastic(
        33,
        inputs=bs.Lfsr(5, form="galois", rotation=2),
        weights=bs.Lfsr(4, taps=(4, 1), form="galois", delay=1),
        coding="bipolar",
    ),
    "xor": bs.Stochastic(
        20,
        inputs=bs.Lfsr(5, xor=21, rotation=1),
        weights=bs.Lfsr(8, compare_bits=5, xor=6, rotation=2),
    ),
    "chosen for OR": bs.Stochastic(40, adder="or"),
    "geo": bs.Stochastic.geo(32),
    "geo by channels": bs.Stochastic.geo(32, "yz_bin", z_unit=2),
    "faulty": bs.Stochastic(
        16,
        inputs=bs.Lfsr(4),
        weights=bs.Lfsr(5, 9),
        faults=bs.Faults(0.2, on="stored_weights"),
    ),
}


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.h5"


def streams_from(levels, seeds, parameters, operand):
    """(cycle, any rail, ...), made as hardware would from nothing but the exported files."""
    own = {name.removeprefix(f"{operand}_"): value for name, value in parameters.items()}
    bits, compared, taps = own["LFSR_BITS"], own["COMPARE_BITS"], own["LFSR_TAPS"]
    numbers, states = [], seeds
    for _ in range(own["LENGTH"]):
        numbers.append(states >> bits - compared ^ own["XOR"])
        if own["LFSR_GALOIS"]:
            kept = states >> 1
            states = kept ^ (states & 1 ^ (kept == 0) * own["LFSR_WITH_ZERO"]) * taps
        else:
            kept = states << 1 & 2**bits - 1
            parity = sum((states & taps) >> bit & 1 for bit in range(bits)) % 2
            states = kept | parity ^ (kept == 0) * own["LFSR_WITH_ZERO"]
    generators = np.arange(levels.size).reshape(levels.shape)
    if own["PER_INPUT"]:
        generators %= own["FAN_IN"]
    turn = generators * own["ROTATION"] % compared
    numbers = (np.array(numbers) << turn | np.array(numbers) >> compared - turn) % 2**compared
    return (
        np.stack([numbers < levels, numbers < -levels], 1)
        if own["RAILS"] == 2
        else numbers < levels
    )


@pytest.mark.parametrize("layer", [None, CONV], ids=["dense", "conv"])
@pytest.mark.parametrize("design", LFSR_DESIGNS.values(), ids=LFSR_DESIGNS)
def test_levels_and_seeds_give_the_streams(trace, tmp_path, design, layer):
    small_trace(trace, design, layer)
    files = exported(trace, "mix", tmp_path, samples=[14, 11, 12])
    parameters = read_parameters(tmp_path)
    assert_array_equal(files["samples"], [14, 11, 12])
    for levels, seeds, streams in zip(
        files["levels"], files["seeds"], files["streams"], strict=True
    ):
        assert_array_equal(streams_from(levels, seeds, parameters, "INPUT"), streams)
    made = streams_from(files["weight_levels"], files["weight_seeds"], parameters, "WEIGHT")
    by_filter = made.swapaxes(1, 2) if parameters["RAILS"] == 2 else made
    assert_array_equal(by_filter, files["weight_streams"])


@pytest.mark.parametrize(
    "design", [bs.Stochastic(64), bs.Stochastic(50, weights=bs.Sobol(3, xor=9))]
)
def test_the_parameters_give_sobol_streams(trace, tmp_path, design):
    small_trace(trace, design)
    files, p = exported(trace, "mix", tmp_path, samples=10), read_parameters(tmp_path)

    def streams(levels, operand):
        points = qmc.Sobol(3, scramble=False).random(64)[:, p[f"{operand}_SOBOL_DIMENSION"] - 1]
        numbers = (points * 2 ** p[f"{operand}_COMPARE_BITS"]).astype(int) ^ p[f"{operand}_XOR"]
        return numbers[: p["LENGTH"], None, None, None] < np.stack([levels, -levels], 1)

    assert p["WEIGHT_XOR"] != 0
    assert_array_equal(streams(files["levels"], "INPUT")[:, 0], files["streams"][0])
    assert_array_equal(streams(files["weight_levels"], "WEIGHT"), files["weight_streams"])


def test_the_streams_give_the_cycle_counts_of_or_n(trace, tmp_path):
    small_trace(trace, bs.Stochastic(40, adder=bs.adders.Or(n=2)))
    files = exported(trace, "mix", tmp_path, samples=10)
    x, w = files["streams"][0][:, None], files["weight_streams"]
    ones = np.stack([(x & rails).any(2).sum(-1) for rails in (w, w[:, :, ::-1])], 1)
    assert_array_equal(files["cycle_counts"][0], np.minimum(ones, 2))
    assert files["cycle_counts"].max() == 2


def test_given_seeds_are_the_exported_ones(trace, tmp_path):
    seeds = np.arange(21).reshape(3, 7) + 3
    small_trace(trace, bs.Stochastic(32, weights=bs.Lfsr(5, seeds=seeds)))
    files = exported(trace, "mix", tmp_path)
    assert_array_equal(files["weight_seeds"], seeds)
    assert "seeds" not in files


@pytest.mark.parametrize("coding", ["split-unipolar", "unipolar", "bipolar"])
def test_the_streams_of_a_convolution_give_its_counts(trace, tmp_path, coding):
    layer = bs.ConvLayer(POSITIVE, groups=2) if coding != "split-unipolar" else CONV
    design = bs.Stochastic(67, inputs=bs.Philox(1), coding=coding)
    sim, inputs = small_trace(trace, design, layer, record={"mix": "levels"})
    files = exported(trace, "mix", tmp_path, samples=np.array(13))
    p = read_parameters(tmp_path)

    def convolved(x, w):
        pairs = [(p[f"{own}_ROWS"], p[f"{own}_COLUMNS"]) for own in ("STRIDE", "DILATION")]
        pads = [p[f"PAD_{side}"] for side in ("TOP", "LEFT", "BOTTOM", "RIGHT")]
        return reference.convolve(x[None, ..., None], w[..., None], *pairs, pads, p["GROUPS"])[0]

    cycles = zip(
        files["streams"][0], files["weight_streams"], files["cycle_counts"][0], strict=True
    )
    for x, w, counts in cycles:
        if coding == "split-unipolar":
            assert_array_equal(counts[0], convolved(x[0], w[:, 0]) + convolved(x[1], w[:, 1]))
            assert_array_equal(counts[1], convolved(x[0], w[:, 1]) + convolved(x[1], w[:, 0]))
        else:
            both_zero = convolved(1 - x, 1 - w) if coding == "bipolar" else 0
            assert_array_equal(counts, convolved(x, w) + both_zero)
    whole = sim.run(inputs, record="mix", first_sample=10).records["mix"]
    for name in ("levels", "counts", "output"):
        assert_array_equal(files[name], getattr(whole, name)[3:4])
    assert files["counts"].shape == (1, p["FILTERS"], p["OUTPUT_ROWS"], p["OUTPUT_COLUMNS"])
    assert files["levels"].shape == (1, p["CHANNELS"], p["INPUT_ROWS"], p["INPUT_COLUMNS"])


@pytest.mark.parametrize(
    "design",
    [bs.Fixed(16), bs.Fixed(2), bs.Fixed(5, weight_bits=3, faults=bs.Faults(stuck_at_1=0.4))],
    ids=repr,
)
def test_fixed_operands_give_the_sums_and_the_next_levels(trace, tmp_path, design):
    small_trace(trace, design)
    files = exported(trace, "mix", tmp_path)
    assert_array_equal(files["levels"] @ files["weight_levels"].T, files["sums"])
    scaled = (files["sums"] * files["multiplier"] + files["bias"]) / 2.0 ** files["shift"]
    assert_array_equal(np.rint(scaled), files["output"])
    assert read_parameters(tmp_path)["LEVELS_WIDTH"] == design.bits


def test_a_limited_accumulator_sets_the_width(trace, tmp_path):
    small_trace(trace, bs.Fixed(8, accumulator_bits=11), range_rule="max")
    sums = exported(trace, "mix", tmp_path)["sums"]
    assert (sums.min(), sums.max(), read_parameters(tmp_path)["SUMS_WIDTH"]) == (-1024, 1023, 11)


@pytest.mark.parametrize("design", ["float", "narrow", "philox"])
@pytest.mark.parametrize("make", [spiking_networks.convolutional, spiking_networks.recurrent])
def test_every_layer_of_a_spiking_network(trace, tmp_path, rng, make, design):
    case = make(rng)
    sim = case.simulator(spiking_networks.DESIGNS[design])
    state = sim.run(case.inputs[:, :3]).state
    options = {"state": state, "durations": [7, 5, 6], "first_sample": 4}
    records = sim.run(case.inputs[:, 3:10], record=case.network.names, **options).records
    sim.run(case.inputs[:, 3:10], trace=trace, **options)
    for layer, record in records.items():
        files = exported(trace, layer, tmp_path, samples=[6, 5])
        expected = {name: getattr(record, name) for name in ("levels", "bits", "counts", "sums")}
        expected |= {"voltage": record.voltage, "current": record.current}
        expected["output" if record.spikes is None else "spikes"] = record.output
        for name, values in expected.items():
            assert (values is None) == (name not in files)
            if values is not None:
                assert_array_equal(files[name], values[[2, 1]])
        assert read_parameters(tmp_path)["FIRST_STEP"] == 3


@pytest.mark.parametrize("coding", ["split-unipolar", "unipolar"])
@pytest.mark.parametrize("length", [6, 19])
def test_steps_that_run_whole_streams(trace, tmp_path, coding, length):
    design = bs.Stochastic(length, inputs=bs.Lfsr(5, delay=2, restart=False), coding=coding)
    record = sequence_trace(trace, design)
    files, parameters = exported(trace, "mix", tmp_path), read_parameters(tmp_path)
    for sample, step in np.ndindex(2, 6):
        made = streams_from(
            files["levels"][sample, step], files["seeds"][sample], parameters, "INPUT"
        )
        assert_array_equal(files["streams"][sample, step], made)
        assert_array_equal(files["cycle_counts"][sample, step], record.cycle_counts[sample, step].T)
    assert_array_equal(files["counts"], record.counts)


def test_a_neurons_constants_give_its_voltage(trace, tmp_path, rng):
    layers = [
        spiking_networks.dense(rng, 4, 6),
        bs.LifLayer([0.5, 0.9, 1, 0.7], v_reset=-0.25, v_initial=0.5),
    ]
    design = bs.Stochastic(8, weights=bs.Lfsr(3, 5))
    sim = bs.Simulator(bs.Network(layers, (6,)), design, device="cpu", input_spikes=1)
    sim.run(bs.Streams.from_bits(rng.random((2, 6, 20)) < 0.5), trace=trace)
    synapse, lif = (exported(trace, name, tmp_path, samples=1) for name in ("dense1", "lif1"))
    one = 2 ** read_parameters(tmp_path)["COEFFICIENT_BITS"]
    v = lif["v_initial"].astype(float)
    np.testing.assert_allclose(2 * v, lif["threshold"], atol=1.5)
    for step in range(20):
        weights = synapse["weight_streams"][step % 8]
        counts = (weights[:, 0] - weights[:, 1]) @ synapse["levels"][0, step]
        assert_array_equal(synapse["counts"][0, step], counts)
        v += np.rint((lif["v_leak"] - v) * lif["leak"] / one)
        v += np.rint(synapse["output"][0, step] * lif["gain"] / one)
        assert_array_equal(lif["spikes"][0, step], v > lif["threshold"])
        v = np.where(v > lif["threshold"], lif["v_reset"], v)
        assert_array_equal(lif["voltage"][0, step], v)
    assert lif["spikes"].any() and "seeds" not in synapse


@pytest.mark.parametrize(("cycles", "expected"), [(1, None), (5, 5)])
def test_a_synapse_says_its_cycles_per_step_if_they_are_several(trace, tmp_path, cycles, expected):
    network = bs.Network([bs.DenseLayer([[0.5]]), bs.LifLayer()], (1,))
    design = bs.Stochastic(16, cycles_per_step=cycles)
    bs.Simulator(network, design, input_spikes=1).run(np.ones((1, 4, 1)), trace=trace)
    bs.hardware.write_vectors(trace, "dense1", tmp_path)
    assert read_parameters(tmp_path).get("CYCLES_PER_STEP") == expected


def test_a_streaming_layer_has_its_own_later_seed(trace, tmp_path):
    design = bs.Stochastic(16, inputs=bs.Lfsr(4, 7), weights=bs.Lfsr(5), streaming=True)
    small_trace(trace, design)
    first, last = (exported(trace, name, tmp_path) for name in ("mix", "last"))
    made = streams_from(
        last["weight_levels"], last["weight_seeds"], read_parameters(tmp_path), "WEIGHT"
    )
    assert_array_equal(made.swapaxes(1, 2), last["weight_streams"])
    assert first["weight_seeds"][0, 0] == 1 != last["weight_seeds"][0, 0]
    signed = made[:, 0].astype(int) - made[:, 1]
    assert_array_equal(np.einsum("sti,tfi->stf", first["output"], signed), last["counts"])


@pytest.mark.parametrize("coding", ["unipolar", "split-unipolar"])
def test_operands_that_were_given_as_streams(trace, tmp_path, rng, coding):
    weights = bs.encode(rng.uniform(-1, 1, (2, 3)), 9, bs.Sobol(2), "split-unipolar")
    inputs = bs.encode(rng.random((4, 3)), 9, coding=coding)
    net = bs.Network([bs.DenseLayer(np.ones((2, 3)))], (3,))
    design = bs.Stochastic(9, inputs=bs.Lfsr(4), weights=weights)
    bs.Simulator(net, design, ranges={"dense1": 1}).run(inputs, trace=trace)
    files = exported(trace, "dense1", tmp_path, samples=[3])
    assert_array_equal(files["streams"][0, :, 0], inputs.bits().reshape(-1, 4, 3, 9)[0, 3].T)
    assert_array_equal(files["weight_streams"], weights.bits().transpose(3, 1, 0, 2))
    assert not {"levels", "seeds", "weight_levels", "weight_seeds"} & set(files)


def test_what_was_recorded_is_exported_and_not_its_replay(trace, tmp_path):
    small_trace(trace, bs.Stochastic(16), record="mix")
    with h5py.File(trace, "r+") as file:
        file["records/mix/counts"][2, 1] = -99
    assert exported(bs.Trace(trace), "mix", tmp_path, samples=12)["counts"][0, 1] == -99


def test_the_inputs_are_not_read_for_what_was_recorded(trace, tmp_path):
    sim, inputs = small_trace(trace, bs.Fixed(8), record="last")
    damage_chunk(trace, "inputs")
    sums = sim.run(inputs, record="last").records["last"].sums
    assert_array_equal(exported(trace, "last", tmp_path)["sums"], sums)


def test_a_failure_leaves_the_folder_as_it_was(trace, tmp_path):
    small_trace(trace, bs.Stochastic(16), record="mix")
    bs.hardware.write_vectors(trace, "mix", tmp_path / "old")
    with h5py.File(trace, "r+") as file:
        file["records/mix/counts"][2, 1] = 128
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    for folder in ("old", "new"):
        with pytest.raises(ValueError, match=r"counts of layer 'mix' .* not within -128 to 127"):
            bs.hardware.write_vectors(trace, "mix", tmp_path / folder, samples=[12])
    assert before == {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}


def test_only_an_earlier_export_is_cleared_away(trace, tmp_path):
    small_trace(trace, LFSR_DESIGNS["shared"])
    folder = tmp_path / "vectors"
    bs.hardware.write_vectors(trace, "mix", folder)
    (folder / "seeds.hex").rename(folder / "kept.hex")
    (folder / "sums.hex").write_text("12\n")
    written = bs.hardware.write_vectors(trace, "mix", folder, signals="counts")
    assert written == [folder / "counts.hex", folder / "parameters.vh"]
    assert set(folder.iterdir()) == {*written, folder / "kept.hex", folder / "sums.hex"}


@pytest.mark.parametrize("name", ["parameters.vh", "counts.hex"])
def test_a_users_file_of_the_same_name_is_kept(trace, tmp_path, name):
    small_trace(trace, bs.Stochastic(16))
    (tmp_path / name).write_text("// mine\n")
    with pytest.raises(OSError, match=f"{name}': something that bitspike did not export"):
        bs.hardware.write_vectors(trace, "mix", tmp_path)
    assert set(tmp_path.iterdir()) == {trace, tmp_path / name}
    assert (tmp_path / name).read_text() == "// mine\n"


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"layer": "dense"}, ValueError, "no layer named 'dense'; the layers are"),
        ({"samples": 0}, ValueError, "has the samples 10 to 14, and not 0"),
        ({"samples": range(10, 10**12)}, ValueError, "and not 15"),
        ({"samples": []}, ValueError, "samples is empty"),
        ({"samples": [10.0]}, TypeError, "a sample must be an integer"),
        ({"signals": "seeds"}, ValueError, "no signal 'seeds'; it has samples, levels, streams"),
        ({"signals": []}, ValueError, "signals is empty"),
        ({"samples": [10] * 20000}, ValueError, r"streams .* past the limit of 2\^28"),
        ({"folder": "run.h5"}, OSError, "it is not a folder"),
        ({"folder": "no/such"}, OSError, "it is not a folder"),
        ({"trace": "absent.h5"}, OSError, "absent.h5"),
    ],
)
def test_refusals(trace, tmp_path, monkeypatch, change, error, message):
    monkeypatch.chdir(tmp_path)
    small_trace(trace, bs.Stochastic(1024))
    with pytest.raises(error, match=message):
        bs.hardware.write_vectors(**{"trace": trace, "layer": "mix", "folder": "out"} | change)
    assert list(tmp_path.iterdir()) == [trace]
