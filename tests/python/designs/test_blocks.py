"""Activations and pools as circuits, cycle by cycle against the NumPy model."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs
from bitspike import blocks
from reference import assert_same_bits
from stream_reference import (
    cycle_sums,
    encoded,
    multiplexed,
    recorded,
    signed,
    taps_of,
    through_machine,
)

LENGTH = 70
SHAPE = (2, 9, 10)


def network_of(rng, *behind, bias=0.2, **options):
    weights = rng.normal(size=(5, 2, 3, 3)) / 4
    return bs.Network([bs.ConvLayer(weights, bias * rng.normal(size=5), **options), *behind], SHAPE)


@pytest.fixture
def run(images, device, tmp_path):
    """Gives the simulator, and the streams into the convolution and out of each layer."""

    def checked(network, design, sending=None):
        assert pickle.loads(pickle.dumps(design)) == design
        simulator = bs.Simulator(network, design, images, device)
        record = dict.fromkeys(network.names, "output") | {"conv1": ["output", "streams"]}
        result = simulator.run(images[:2], record=record, trace=tmp_path / "run.h5")
        assert_same_bits(simulator.run(images[:2]).outputs, result.outputs)
        assert bs.verify(tmp_path / "run.h5", "cpu").ok
        assert bs.Trace(tmp_path / "run.h5").design.blocks == design.blocks
        bits = result.records["conv1"].streams.bits()
        given = signed(bits if bits.ndim == 6 else bits[None], design.coding)
        return simulator, result, given, *(recorded(result, n) for n in sending or network.names)

    return checked


def random_machine(rng, columns, least=0, **options):
    shape = (7, columns) if columns else (7,)
    outputs = rng.integers(least, 2, shape)
    return blocks.Machine(rng.integers(7, size=shape), outputs, 3, **options)


@pytest.mark.parametrize(("link", "random"), [(None, True), ("rescaled", True), (None, False)])
def test_stanh(link, random, run, rng):
    design = bs.Stochastic(
        LENGTH,
        coding="bipolar",
        link=link,
        blocks={"tanh": replace(blocks.stanh(6), needs_random_bits=random)},
    )
    _, result, _, x, y = run(network_of(rng, bs.TanhLayer()), design)
    if random:
        x = encoded(x.mean(-1), bs.Philox(0), LENGTH, "bipolar", 256 + 11)
    state = np.full(x.shape[:-1], 3)
    for cycle in range(LENGTH):
        np.testing.assert_array_equal(y[..., cycle] > 0, state >= 3)
        state = np.clip(state + x[..., cycle], 0, 5)
    np.testing.assert_allclose(result.outputs, y.mean(-1), atol=1e-6)


@pytest.mark.parametrize(
    ("block", "adder"),
    [(blocks.stanh(8), "exact"), (blocks.FittedBtanh(), "exact"), (blocks.FittedBtanh(), "apc")],
    ids=["stanh", "btanh", "btanh behind APC"],
)
def test_the_tanh_machines_converge(block, adder, rng):
    network = bs.Network([bs.DenseLayer(rng.uniform(-0.5, 0.5, (20, 64))), bs.TanhLayer()], (64,))
    x = rng.uniform(-0.5, 0.5, (5, 64))
    design = bs.Stochastic(2**15, coding="bipolar", adder=adder, blocks={"tanh": block})
    outputs = bs.Simulator(network, design, ranges={"dense1": 1}).run(x).outputs
    exact = bs.Simulator(network, bs.Float()).run(x).outputs
    assert abs(outputs - exact).mean() < abs(exact).mean() / 5
    assert (outputs * exact).sum() / (exact**2).sum() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    ("coding", "adder", "columns", "least"),
    [
        ("bipolar", "apc", None, 0),
        ("bipolar", "exact", 0, 0),
        ("split-unipolar", "exact", 5, -1),
        ("split-unipolar", "counter", 3, 0),
    ],
)
def test_a_machine_over_an_adders_counts(coding, adder, columns, least, run, rng):
    machine = (
        blocks.btanh(12) if columns is None else random_machine(rng, columns, least, reads="counts")
    )
    network = network_of(rng, bs.SigmoidLayer(), pads=1)
    design = bs.Stochastic(LENGTH, coding=coding, adder=adder, blocks={"sigmoid1": machine})
    simulator, result, x, y = run(network, design, ["sigmoid1"])
    layer = network.layers["conv1"]
    counts, unit = cycle_sums(simulator, "conv1", x, float(abs(layer.weights).max()))
    unit *= simulator.ranges["conv1"]
    spread = np.diff(np.rint(layer.bias[:, None] / unit * 2**16) * np.arange(LENGTH + 1) // 2**16)
    counts = counts + spread.astype(int)[:, None, None]
    sent = through_machine(
        machine, np.clip(counts + columns // 2, 0, columns - 1) if columns else counts
    )
    np.testing.assert_array_equal(y, 2 * sent - 1 if coding == "bipolar" else sent)
    np.testing.assert_allclose(
        result.outputs, y.mean(-1) * (machine.output_range or unit), rtol=1e-6
    )


def test_the_counter_relu_and_a_users_machine_over_bits(run, rng):
    own = random_machine(rng, 2, output_range=3)
    design = bs.Stochastic(
        LENGTH, coding="bipolar", blocks={"relu": blocks.counter_relu(8), "clip1": own}
    )
    _, result, _, x, y, z = run(network_of(rng, bs.ReluLayer(), bs.ClipLayer(0, 1)), design)
    np.testing.assert_array_equal(y > 0, bs.circuits.relu(bs.Streams.from_bits(x > 0), 8).bits())
    np.testing.assert_array_equal(z > 0, through_machine(own, (y > 0) * 1))
    np.testing.assert_allclose(result.outputs, 3 * z.mean(-1), atol=1e-6)


@pytest.mark.parametrize("coding", ["split-unipolar", "bipolar"])
def test_a_pool_is_a_tree_of_machines(coding, run, rng):
    pool = bs.MaxPoolLayer((3, 2), stride=2, pads=(1, 0))
    for machine in blocks.stochastic_max(4), random_machine(rng, 4):
        design = bs.Stochastic(LENGTH, coding=coding, blocks={"maxpool": machine})
        *_, x, y = run(network_of(rng, bs.ReluLayer(), pool), design)
        taps = list(taps_of(pool, (x > 0) * 1))
        while len(taps) > 1:
            pairs = zip(taps[::2], taps[1::2], strict=False)
            taps = [through_machine(machine, a + 2 * b) for a, b in pairs] + taps[
                len(taps) // 2 * 2 :
            ]
        np.testing.assert_array_equal(y > 0, taps[0])


def test_a_pool_is_a_machine_over_its_windows_count(run, rng):
    pool, machine = bs.AvgPoolLayer(3, stride=2, pads=1), random_machine(rng, 7, -1, reads="counts")
    *_, x, y = run(network_of(rng, pool), bs.Stochastic(LENGTH, blocks={"avgpool": machine}))
    np.testing.assert_array_equal(
        y, through_machine(machine, np.clip(taps_of(pool, x).sum(0), -3, 3) + 3)
    )


@pytest.mark.parametrize("coding", ["split-unipolar", "bipolar"])
@pytest.mark.parametrize("mux", [blocks.Mux(bs.Halton(7, 9)), blocks.Mux(bs.Lfsr(6))], ids=repr)
def test_a_mux_averages(mux, coding, run, rng):
    pool = bs.AvgPoolLayer((3, 2), stride=2, pads=(1, 0), count_include_pad=True)
    design = bs.Stochastic(LENGTH, coding=coding, blocks={"avgpool": mux})
    simulator, result, _, x, y = run(network_of(rng, pool), design)
    taps, zero = taps_of(pool, x), np.arange(LENGTH) % 2 * 2 - 1
    taps = np.where(taps == 0, zero, taps) if coding == "bipolar" else taps
    np.testing.assert_array_equal(y, multiplexed(taps, mux.select, 1))
    np.testing.assert_allclose(result.outputs, y.mean(-1) * simulator.ranges["avgpool1"], atol=1e-6)


@pytest.mark.parametrize("adder", ["exact", "or"])
def test_a_pool_that_skips_has_the_counts_of_each_pixels_own_cycles(adder, rng, images, device):
    pool = bs.AvgPoolLayer(2)
    network = network_of(rng, pool, stride=(1, 2), pads=1)
    plain = bs.Stochastic(LENGTH, adder=adder)
    whole = bs.Simulator(network, plain, images, device)
    cycles = whole.run(images, record={"conv1": "cycle_counts"}).records["conv1"].cycle_counts
    design = replace(plain, blocks={"avgpool": blocks.Skip()})
    result = bs.Simulator(network, design, ranges=whole.ranges, device=device).run(
        images, record={"conv1": "counts"}
    )
    counts = multiplexed(taps_of(pool, cycles[..., 0, :] - cycles[..., 1, :]), bs.Ramp(24), 0).sum(
        -1
    )
    np.testing.assert_array_equal(result.records["conv1"].counts, counts)
    layer = network.layers["conv1"]
    units = abs(layer.weights).max((1, 2, 3)) * whole.ranges["conv1"] / LENGTH
    np.testing.assert_allclose(
        result.outputs, (counts.T * units[:, None] + layer.bias[:, None]).T, atol=1e-5
    )


def test_a_global_pool_that_skips_can_stream(rng, images):
    network = network_of(
        rng, bs.AvgPoolLayer((7, 8)), bs.FlattenLayer(), bs.DenseLayer(rng.normal(size=(3, 5)))
    )

    def outputs(skip):
        design = bs.Stochastic(2**14, streaming=True, blocks={"avgpool": skip})
        return bs.Simulator(network, design, images + 1).run(images + 1).outputs

    exact = bs.Simulator(network, bs.Float()).run(images + 1).outputs
    assert np.std(outputs(blocks.Skip(bs.Halton(7))) - exact) < 0.1 * np.std(exact)
    with pytest.raises(ValueError, match="give Skip a select such as Halton"):
        outputs(blocks.Skip())


@pytest.mark.parametrize("streaming", [False, True])
def test_the_demo_keeps_its_accuracy_with_circuits_for_pools(streaming):
    network, images, labels = bs.load_demo()
    pools = {"maxpool": blocks.stochastic_max(), "avgpool": blocks.Mux()}
    simulator = bs.Simulator(
        network, bs.Stochastic(256, streaming=streaming, blocks=pools), images[:64]
    )
    assert simulator.run(images[:60], labels[:60]).accuracy >= 0.85


@pytest.mark.parametrize(
    ("behind", "given", "message"),
    [
        ([bs.TanhLayer()], {"conv1": blocks.stanh(4)}, "must name an activation or a pool"),
        ([bs.TanhLayer()], {"tanh": blocks.stochastic_max()}, "needs 2 columns"),
        ([bs.MaxPoolLayer(2)], {"maxpool": blocks.Mux()}, "averages, so it cannot be a maxpool"),
        ([bs.TanhLayer()], {"tanh": blocks.FittedBtanh()}, "knows the noise only of bipolar"),
        ([bs.ReluLayer(), bs.TanhLayer()], {"tanh": blocks.btanh(4)}, "must be all that reads"),
        (
            [bs.ReluLayer(), bs.AvgPoolLayer(2)],
            {"avgpool": blocks.Skip()},
            "must be all that reads",
        ),
        ([bs.AvgPoolLayer(2, pads=1)], {"avgpool": blocks.Skip()}, "whole windows, without pads"),
    ],
)
def test_a_block_that_does_not_fit_is_refused(behind, given, message, rng, images):
    with pytest.raises(ValueError, match=message):
        bs.Simulator(network_of(rng, *behind), bs.Stochastic(16, blocks=given), images)


def test_a_block_that_no_layer_takes_is_warned_of(rng, images):
    with pytest.warns(UserWarning, match=r"no use for blocks\['tanh'\]"):
        bs.Simulator(network_of(rng), bs.Stochastic(16, blocks={"tanh": blocks.stanh(4)}), images)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: blocks.Machine([[0, 2], [1, 1]], [0, 1]),
            r"from 0 to 1, but the one at \(0, 1\) is 2",
        ),
        (lambda: blocks.Machine([[0, 0]], [[0, -1]]), "output must be from 0 to 1"),
        (lambda: blocks.Machine([[0, 0]], [0], reads="counts"), r"\(states, 2k \+ 1\)"),
        (lambda: blocks.Machine([[0, 0]], [0], coding="split-unipolar"), "reads one rail"),
        (lambda: blocks.stanh(5), "must be even"),
        (lambda: blocks.TruthTable([0, 1]), "two rows of two bits"),
        (lambda: bs.Stochastic(8, multiplier=blocks.TruthTable([[0, 0], [0, 1]])), "single rails"),
        (lambda: bs.adders.Tree([[[1, 1], [1, 1]]]), "no ones must give 0"),
        (lambda: bs.adders.Tree([[[0, 1], [1, 2]], [[0, 1], [1, 1]]]), "table 1 .* from 0 to 2"),
    ],
)
def test_a_wrong_table_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
