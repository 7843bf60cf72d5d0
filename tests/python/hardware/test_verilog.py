"""The Verilog of whole networks, in Icarus and against the simulator."""

import json
import subprocess
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import bitspike as bs
import random_hardware
from bitspike import adders, blocks
from bitspike.hardware import cosimulate, write_verilog

S = bs.Stochastic
STREAMS, BIPOLAR = S(8, streaming=True), S(8, coding="bipolar", streaming=True)
HALVES = [[0, 1], [1, 2]]
DESIGNS = {
    "default": S(8),
    "fixed": bs.Fixed(6),
    "saturating": bs.Fixed(4, accumulator_bits=6),
    "running on": S(6, inputs=bs.Lfsr(5, restart=False), weights=bs.Ramp()),
    "or-2": S(8, adder=adders.Or(4, n=2)),
    "apc": S(8, adder="apc"),
    "mux": S(8, coding="bipolar", adder=adders.Mux(group=3)),
    "tree": S(8, adder=adders.Tree([HALVES, np.minimum(np.indices((3, 3)).sum(0), 2)])),
    "short counter": S(8, adder=adders.Exact(3)),
    "signed counter": S(8, multiplier="signed_counter"),
    "channels": S(8, input_levels=bs.Levels(scale="channel")),
    "geo": S.geo(8),
    "geo by channel": S.geo(8, "z_bin"),
    "ugemm": S.ugemm(8),
    "ugemm's network": S.ugemm(8, streaming=True, scale=1),
    "plain chain": STREAMS,
    "regenerated": replace(STREAMS, link=bs.Link("regenerated", delay=1)),
    "bipolar streams": replace(BIPOLAR, blocks={"avgpool": blocks.Mux()}),
    "btanh": replace(
        BIPOLAR, inputs=bs.Lfsr(4), weights=bs.Lfsr(5), blocks={"relu": blocks.btanh(6)}
    ),
}


def small_cnn(rng, names=("conv1", "relu", "avgpool", "conv2", "maxpool", "flatten", "dense")):
    layers = [
        bs.ConvLayer(
            rng.uniform(-0.5, 0.6, (2, 2, 2, 2)), rng.uniform(-0.1, 0.1, 2), pads=(1, 0, 0, 1)
        ),
        bs.ReluLayer(),
        bs.AvgPoolLayer(2, stride=1),
        bs.ConvLayer(rng.uniform(-0.9, 0.9, (4, 1, 1, 2)), groups=2, stride=(2, 1)),
        bs.MaxPoolLayer((1, 2)),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.uniform(-0.5, 0.5, (3, 8)), rng.uniform(-0.1, 0.1, 3)),
    ]
    return bs.Network(dict(zip(names, layers, strict=True)), (2, 4, 4))


@pytest.fixture
def samples(rng):
    return rng.uniform(-0.5, 1, (2, 2, 4, 4)).astype(np.float32)


@pytest.fixture
def simulator(rng, samples):
    return bs.Simulator(small_cnn(rng), S(8), samples, "cpu")


@pytest.mark.parametrize("design", [bs.Fixed(6), STREAMS], ids=str)
def test_moves_that_leave_pixels_in_place_need_no_circuit(tmp_path, rng, samples, design):
    first, second = (bs.ConvLayer(rng.uniform(-1, 1, (2, 2, *k))) for k in ((2, 3), (2, 1)))
    network = bs.Network(
        [first, bs.ReshapeLayer((2, 1, 6)), bs.TransposeLayer((0, 2, 1)), second], (2, 4, 4)
    )
    simulator = bs.Simulator(network, design, samples, "cpu")
    write_verilog(simulator, tmp_path)
    assert cosimulate(simulator, tmp_path, samples).ok


def run_testbench(folder):
    """As its own header says."""
    command = "iverilog -o ../run testbench.sv checker.sv *.v && vvp ../run"
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)


def change_line(file, number, change=lambda word: word ^ 1):
    lines = file.read_text().splitlines()
    lines[number] = f"{change(int(lines[number], 16)):x}"
    file.write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("seed", [*range(10), 1038])  # the last waits on its loop
def test_a_random_network_under_back_pressure(seed, tmp_path):
    random_hardware.check(seed, tmp_path)
    random_hardware.lint(tmp_path)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_design_has_its_bits_in_the_stated_cycles(design, rng, samples, tmp_path):
    simulator = bs.Simulator(small_cnn(rng), design, samples, "cpu")
    manifest = write_verilog(simulator, tmp_path, samples[:1], cycles=1000)
    found = cosimulate(simulator, tmp_path, samples[:1], tool="icarus")
    assert found, found.message
    assert found.cycles == manifest["latency"]

    # The user's own simulator, and not one that was built for the hardware, has these outputs.
    words = [int(line, 16) for line in (tmp_path / "expected.hex").read_text().splitlines()[1:]]
    counts, output = np.array(words).astype(np.uint32).view(np.int32), manifest["output"]
    reals = counts * np.array(output["factor"]) + output["bias"]
    np.testing.assert_allclose(reals, simulator.run(samples[:1]).outputs[0], atol=1e-5)


@pytest.mark.parametrize("name", ["default", "fixed", "mux", "geo", "channels"])
def test_the_manifest_makes_levels_of_inputs(name, rng, samples, tmp_path):
    simulator = bs.Simulator(small_cnn(rng), DESIGNS[name], samples, "cpu")
    write_verilog(simulator, tmp_path)
    rule = json.loads((tmp_path / "manifest.json").read_text())["input"]
    x = samples * np.float32(rule.get("channel_gains", [1]))[:, None, None]
    if grid := rule.get("grid"):
        x = np.rint(x * np.float32(grid["factor"])) / 2 ** grid["bits"]
    x = x * np.float32(rule["factor"])
    sign = np.sign(x) if rule["rounds_magnitude"] else 1
    levels = (
        sign * {"half_even": np.rint, "up": np.ceil}[rule["rounding"]](sign * x) + rule["offset"]
    )
    recorded = simulator.run(samples, record={"conv1": "levels"}).records["conv1"].levels
    np.testing.assert_array_equal(np.clip(levels, rule["low"], rule["high"]), recorded)


def test_samples_follow_each_other_at_the_interval(simulator, samples, tmp_path):
    manifest = write_verilog(simulator, tmp_path, cycles=300)
    few, more = (
        cosimulate(simulator, tmp_path, samples[[0] * count], tool="icarus") for count in (3, 5)
    )
    assert more.cycles - few.cycles == 2 * manifest["interval"] <= 600


def test_layers_overlap(rng, tmp_path):
    layers = [bs.ConvLayer(rng.normal(size=(1, 1, 3, 1)), pads=(1, 0)) for _ in range(4)]
    x = rng.normal(size=(1, 1, 40, 2))
    manifest = write_verilog(bs.Simulator(bs.Network(layers, (1, 40, 2)), S(8), x), tmp_path)
    assert manifest["interval"] < manifest["latency"] < 1.5 * manifest["interval"]


def test_a_changed_weight_is_found(simulator, samples, tmp_path):
    write_verilog(simulator, tmp_path, parallelism={"conv2": (1, 1)})
    # Each word is one weight: the second of the third filter loses its magnitude.
    assert simulator._native.layer("conv2").weights.levels[2, 0, 0, 1] != 0
    change_line(tmp_path / "l4_conv2_weights_memory.hex", 1 + 5, lambda _: 0)
    found = cosimulate(simulator, tmp_path, samples, tool="icarus")
    assert not found
    assert (found.layer, found.signal, found.position[0]) == ("conv2", "counts", 2)
    counts = simulator.run(samples, record={"conv2": "counts"}).records["conv2"].counts
    assert found.values[0] == counts[found.sample][found.position] != found.values[1]
    assert f"layer 'conv2', counts, sample {found.sample}, position (2, " in found.message
    assert run_testbench(tmp_path).returncode != 0


@pytest.mark.parametrize("file", ["expected.hex", "expected_l1_conv1.hex", "expected_l7_dense.hex"])
@pytest.mark.parametrize("line", [1, -1])
def test_a_changed_expected_value_fails_the_testbench(file, line, simulator, samples, tmp_path):
    write_verilog(simulator, folder := tmp_path / "rtl", samples)
    if line == 1:
        done = run_testbench(folder)
        assert (done.returncode, done.stdout[:20]) == (0, "PASS: 6 output beats")
    change_line(folder / file, line)
    done = run_testbench(folder)
    assert done.returncode != 0
    assert "DIFFERS" in done.stdout


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda lines: lines[:-1], "more than the 5"),
        (lambda lines: lines + lines[-1:], "nothing moved"),
        (lambda lines: lines[:1], "no values"),
    ],
)
def test_the_testbench_counts_its_outputs(change, words, simulator, samples, tmp_path):
    write_verilog(simulator, folder := tmp_path / "rtl", samples)
    file = folder / "expected.hex"
    file.write_text("".join(change(file.read_text().splitlines(keepends=True))))
    done = run_testbench(folder)
    assert done.returncode != 0
    assert words in done.stdout


def test_a_layers_expected_values_must_all_be_there(simulator, samples, tmp_path):
    write_verilog(simulator, folder := tmp_path / "rtl", samples)
    file = folder / "expected_l1_conv1.hex"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
    assert "FAIL: expected_l1_conv1.hex has too few values" in run_testbench(folder).stdout


@pytest.mark.parametrize(("port", "signal"), [("input", "tready"), ("output", "tvalid")])
def test_an_unknown_handshake_ends_the_run(port, signal, simulator, samples, tmp_path):
    write_verilog(simulator, tmp_path)
    file = tmp_path / f"bitspike_{port}.v"
    file.write_text(file.read_text().replace(f"assign {signal} =", f"assign {signal} = 1'bx &&"))
    found = cosimulate(simulator, tmp_path, samples, tool="icarus")
    assert not found
    assert "x or z" in found.message


def test_the_digest_covers_the_constants_that_are_built_in(rng, tmp_path):
    def digest(thresholds):
        layers = [bs.DenseLayer(rng.normal(size=(3, 2))), bs.LifLayer(0.9, thresholds)]
        design = bs.Fixed(8, state_bits=16)
        simulator = bs.Simulator(bs.Network(layers, 2), design, ranges={"dense1": 1.0})
        return write_verilog(simulator, tmp_path, load_weights=True)["sources_sha256"]

    assert digest([1, 0.5, 0.2]) == digest([1, 0.5, 0.2]) != digest([1, 0.2, 0.5])


@pytest.mark.parametrize("name", ["default", "fixed", "geo", "ugemm"])
def test_the_same_hardware_loads_another_networks_weights(name, rng, samples, tmp_path):
    one, other = (bs.Simulator(small_cnn(rng), DESIGNS[name], samples, "cpu") for _ in range(2))
    first = write_verilog(one, tmp_path / "one", load_weights=True, cycles=1000)
    second = write_verilog(other, tmp_path / "other", load_weights=True, cycles=1000)
    assert first["sources_sha256"] == second["sources_sha256"]
    assert not cosimulate(other, tmp_path / "one", samples[:1], tool="icarus")
    for file in "weights.hex", "manifest.json":
        (tmp_path / "other" / file).replace(tmp_path / "one" / file)
    found = cosimulate(other, tmp_path / "one", samples[:1], tool="icarus", stalls=0.3, reset_at=50)
    assert found, found.message


def test_a_loop_of_neurons_starts_each_sequence_at_rest(rng, tmp_path):
    layers = {
        "in": bs.DenseLayer(rng.uniform(0, 0.7, (5, 4))),
        "lif": bs.LifLayer(0.9, current_decay=0.5, refractory=1),
        "back": bs.DenseLayer(rng.normal(0, 0.5, (5, 5))),
        "out": bs.DenseLayer(rng.normal(size=(2, 5))),
        "sum": bs.LifLayer(0.8, threshold=None),
    }
    edges = [
        ("input", "in"),
        ("in", "lif"),
        ("lif", "back"),
        ("back", "lif"),
        ("lif", "out"),
        ("out", "sum"),
    ]
    spikes = rng.integers(2, size=(3, 9, 4))
    simulator = bs.Simulator(
        bs.Network(layers, 4, edges=edges), bs.Fixed(8), spikes, input_spikes=1
    )
    assert simulator.run(spikes, record="lif").records["lif"].spikes.counts().sum() > 20
    manifest = write_verilog(simulator, tmp_path)
    assert (manifest["input"]["layer"], manifest["output"]["signal"]) == ("in", "voltage")
    found = cosimulate(simulator, tmp_path, spikes, durations=[9, 1, 6], stalls=0.4, reset_at=90)
    assert found, found.message

    [weights] = tmp_path.glob("*back_weights*.hex")
    change_line(weights, 1, lambda word: word ^ 0x40)
    found = cosimulate(simulator, tmp_path, spikes)
    assert (found.layer, found.sample) == ("back", 0)
    assert found.step > 0


def test_names_stay_text(rng, samples, tmp_path):
    names = [
        'a"); $finish; //',
        "*/ endmodule",
        "`define a\u2028b\\",
        "../../x",
        "é",
        "module",
        "a b" * 300,
    ]
    simulator = bs.Simulator(small_cnn(rng, names), S(4), samples, "cpu")
    manifest = write_verilog(simulator, folder := tmp_path / "a 'b' $(c)")
    assert [layer["name"] for layer in manifest["layers"]] == names
    assert [file.name for file in tmp_path.iterdir()] == [folder.name]
    assert "$finish" not in (folder / "bitspike_top.v").read_text()
    assert cosimulate(simulator, folder, samples[:1], tool="icarus")


def test_an_export_replaces_the_one_before_and_nothing_else(simulator, rng, samples, tmp_path):
    write_verilog(simulator, tmp_path)
    (tmp_path / "mine.v").write_bytes((tmp_path / "bitspike_top.v").read_bytes())
    (tmp_path / "notes.txt").write_text("mine")
    other = bs.Simulator(small_cnn(rng, "abcdefg"), bs.Fixed(4), samples)
    manifest = write_verilog(other, tmp_path)
    held = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert held.keys() == {*manifest["files"], "manifest.json", "mine.v", "notes.txt"}

    (tmp_path / "bitspike_generators.v").write_text("module mine; endmodule")
    with pytest.raises(OSError, match=r"bitspike_generators\.v.*did not export"):
        write_verilog(simulator, tmp_path)
    with pytest.raises(ValueError, match="shape"):
        write_verilog(other, tmp_path, samples[:, 0])
    assert all((tmp_path / name).read_bytes() == held[name] for name in held)


def test_all_that_cannot_be_built_is_in_one_error(rng, tmp_path):
    def dense():
        return bs.DenseLayer(rng.normal(size=(4, 4)))

    layers = {
        "a": dense(),
        "tanh": bs.TanhLayer(),
        "b": dense(),
        "soft": bs.SoftmaxLayer(),
        "c": dense(),
    }
    layers |= {"d": dense(), "e": dense(), "end": bs.SoftmaxLayer()}
    own = {"b": bs.Float(), "c": S(8, weights=bs.Philox(1)), "d": S(8, faults=bs.Faults(0.1))}
    simulator = bs.Simulator(bs.Network(layers, 4), S(8, layers=own), rng.normal(size=(9, 4)))
    with pytest.raises(ValueError, match="cannot be built") as refusal:
        write_verilog(simulator, tmp_path / "rtl")
    lines = str(refusal.value).splitlines()[1:]
    assert [line.split("'")[1] for line in lines] == ["tanh", "b", "soft", "c", "d"]
    assert "Fixed or Stochastic" in lines[1]
    assert not (tmp_path / "rtl").exists()


def test_divisions_repeats_and_delays_are_in_one_error(rng, tmp_path):
    layers = {
        "conv": bs.ConvLayer(rng.normal(size=(2, 1, 1, 1))),
        "whole": bs.ElementwiseLayer("divide", 3),
        "fraction": bs.ElementwiseLayer("divide", 2.5),
        "negative": bs.ElementwiseLayer("divide", -2),
        "inverse": bs.ElementwiseLayer("divide", 3, constant_first=True),
        "mean": bs.AvgPoolLayer(2),
        "repeat": bs.ElementwiseLayer("multiply"),
        "flatten": bs.FlattenLayer(),
        "delay": bs.DelayLayer(np.arange(8)),
        "dense": bs.DenseLayer(rng.normal(size=(2, 8))),
    }
    edges = [*pairwise(["input", *layers]), ("conv", "repeat")]
    network = bs.Network(layers, (1, 2, 2), edges=edges)
    simulator = bs.Simulator(network, bs.Fixed(8), ranges={"conv": 1.0, "dense": 1.0})
    with pytest.raises(ValueError, match="cannot be built") as refusal:
        write_verilog(simulator, tmp_path)
    lines = str(refusal.value).splitlines()[1:]
    assert [line.split("'")[1] for line in lines] == ["negative", "inverse", "repeat", "delay"]


def test_the_host_is_told_of_the_layers_at_either_end(rng, tmp_path):
    layers = [bs.TanhLayer(), bs.DenseLayer(rng.normal(size=(2, 3))), bs.SoftmaxLayer()]
    simulator = bs.Simulator(bs.Network(layers, 3), bs.Fixed(16), x := rng.normal(size=(4, 3)))
    manifest = write_verilog(simulator, tmp_path)
    assert manifest["input"]["layers_before"] == ["tanh1"]
    assert manifest["output"]["layers_after"] == ["softmax1"]
    assert manifest["ports"]["m_axis_tdata"]["bits"] == 64
    assert cosimulate(simulator, tmp_path, x)


@pytest.mark.parametrize(("folds", "left"), [(True, ["relu1"]), (False, ["batchnorm1", "relu1"])])
def test_a_folded_batch_norm_is_not_left_to_the_host(folds, left, rng, tmp_path):
    norm = bs.BatchNormLayer([1.0, -1.0], [4.0, 0.25])
    network = bs.Network([bs.DenseLayer(rng.normal(size=(2, 3))), norm, bs.ReluLayer()], 3)
    simulator = bs.Simulator(network, bs.Fixed(8, fold_batch_norm=folds), ranges={"dense1": 1.0})
    output = write_verilog(simulator, tmp_path)["output"]
    assert (output["layers_after"], any(output["bias"])) == (left, folds)


def test_the_host_cannot_be_left_a_sum_with_an_inner_layer(rng, tmp_path):
    layers = {name: bs.DenseLayer(rng.normal(size=(2, 2))) for name in "ab"}
    edges = [("input", "a"), ("a", "b"), ("b", "sum"), ("a", "sum")]
    network = bs.Network(layers | {"sum": bs.ReluLayer()}, 2, edges=edges)
    with pytest.raises(ValueError, match=r"'sum': it reads 'a', but .* only the results of 'b'"):
        write_verilog(bs.Simulator(network, S(8), rng.normal(size=(4, 2))), tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cycles": 0}, "at least 1"),
        ({"cycles": 100}, "too few: layer 'conv1' takes 128 at the least"),
        ({"cycles": 200, "parallelism": {"conv1": (1, 1)}}, "takes 2,048 with its given"),
        ({"parallelism": {"relu": (1, 1)}}, "for the layers 'conv1', 'conv2', 'dense', not 'relu'"),
        ({"parallelism": {"conv2": (4, 1)}}, "'conv2'.*must divide the 2 of a group"),
        ({"parallelism": {"dense": (1, 9)}}, "from 1 to 8"),
        ({"parallelism": {"dense": 3}}, r"\(filters, inputs\)"),
    ],
)
def test_a_folding_that_cannot_be_had_is_refused(options, message, simulator, tmp_path):
    with pytest.raises((ValueError, TypeError), match=message):
        write_verilog(simulator, tmp_path, **options)


def test_given_parallelism_is_built(simulator, tmp_path):
    given = {"conv1": (1, 3), "conv2": (2, 2), "dense": (3, 5)}
    manifest = write_verilog(simulator, tmp_path, parallelism=given)
    built = {
        own["name"]: tuple(own["parallelism"]) for own in manifest["layers"] if "parallelism" in own
    }
    assert built == given
    # Pixels, filters, folds of its 8 inputs, and cycles.
    assert manifest["interval"] == 16 * 2 * 3 * 8


def test_a_stale_folder_does_not_pass(tmp_path):
    def dense(gain, *more):
        network = bs.Network([bs.DenseLayer([[0.5 * gain, -gain]]), *more], 2)
        return bs.Simulator(network, bs.Fixed(4), [[1.0, 0.25]])

    write_verilog(dense(1), tmp_path)
    found = cosimulate(dense(4), tmp_path, [[1.0, 0.25]], tool="icarus")
    assert not found and "the manifest's output factor" in found.message
    with pytest.raises(ValueError, match="its output layer is 'dense1'"):
        cosimulate(dense(1, bs.DenseLayer([[1.0]])), tmp_path, [[1.0, 0.25]])


def test_no_layer_is_faster_than_the_slowest_needs(tmp_path):
    network, images, _ = bs.load_demo()
    simulator = bs.Simulator(network, bs.Fixed(8), images[:8])
    usual = write_verilog(simulator, tmp_path)
    assert usual == write_verilog(simulator, tmp_path, cycles=usual["interval"])


def test_cosimulate_says_what_it_lacks(simulator, rng, samples, tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"no manifest\.json"):
        cosimulate(simulator, tmp_path, samples)
    write_verilog(simulator, tmp_path)
    with pytest.raises(ValueError, match="another network's"):
        cosimulate(bs.Simulator(small_cnn(rng, "abcdefg"), S(8), samples), tmp_path, samples)
    with pytest.raises(ValueError, match="must be a sample"):
        cosimulate(simulator, tmp_path, samples[:0])
    with pytest.raises(ValueError, match="stalls must be"):
        cosimulate(simulator, tmp_path, samples, stalls=1)
    (tmp_path / "bitspike_clip.v").write_text("module bitspike_clip(")
    with pytest.raises(RuntimeError, match=r"iverilog failed"):
        cosimulate(simulator, tmp_path, samples, tool="icarus")
    monkeypatch.setenv("PATH", str(tmp_path))
    for tool, package in (None, "iverilog"), ("verilator", "verilator"):
        with pytest.raises(FileNotFoundError, match=f"apt-get install {package}"):
            cosimulate(simulator, tmp_path, samples, tool=tool)
