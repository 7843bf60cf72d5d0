"""Networks with state."""

import pickle
import runpy

import h5py
import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits

PHILOX = bs.Stochastic(70, inputs=bs.Philox(1), weights=bs.Philox(2))


@pytest.fixture
def network(rng):
    sizes = {"q": 6, "k": 6, "v": 10, "decay": 2, "beta": 2}
    layers = {name: bs.DenseLayer(rng.normal(0, 0.2, (size, 7))) for name, size in sizes.items()}
    layers |= {
        "conv": bs.CausalConvLayer(rng.normal(size=(7, 3))),
        "memory": bs.GatedDeltaLayer(0.5),
    }
    edges = [
        ("input", "conv"),
        *(("conv", name) for name in sizes),
        *((name, "memory") for name in sizes),
    ]
    return bs.Network(layers, (7,), edges=edges)


@pytest.fixture
def x(rng):
    return rng.normal(size=(5, 6, 7)).astype(np.float32)


def test_the_layers_are_the_operations(device, network, x):
    result = bs.Simulator(network, bs.Float(), device=device).run(
        x, np.zeros(5), record=network.names
    )
    seen = {name: record.output for name, record in result.records.items()}
    mixed, window = bs.ops.causal_conv1d(x, network.layers["conv"].weights, device="cpu:scalar")
    heads = (seen[name].reshape(5, 6, 2, -1) for name in "qkv")
    y, memory = bs.ops.gated_delta(
        *heads, seen["decay"], seen["beta"], scale=0.5, device="cpu:scalar"
    )
    assert_same_bits(seen["conv"], mixed)
    assert_same_bits(result.outputs, y.reshape(5, 6, 10))
    assert result.state == bs.State(
        {"conv": {"window": window}, "memory": {"memory": memory}}, step=6
    )
    assert result.predictions.tolist() == result.outputs.sum(axis=1).argmax(axis=1).tolist()
    assert result.correct == np.count_nonzero(result.predictions == 0)


@pytest.mark.parametrize(
    "design", [bs.Float(), bs.Fixed(6), PHILOX], ids=["float", "fixed", "philox"]
)
def test_single_steps_equal_one_run(device, network, x, design):
    whole = bs.Simulator(network, design, x, "cpu:scalar").run(x, first_sample=3)
    simulator, state = bs.Simulator(network, design, x, device), None
    for first, last in [(0, 0), (0, 1), (1, 2), (2, 2), (2, 5), (5, 6)]:
        result = simulator.run(x[:, first:last], state=state, first_sample=3)
        assert_same_bits(result.outputs, whole.outputs[:, first:last])
        state = result.state
    assert state == whole.state
    assert_same_bits(simulator.run(x[4:], first_sample=7).outputs, whole.outputs[4:])


def test_a_long_sequence_runs_in_spans(rng):
    """Its streams on the scalar back end would take over 256 MiB at once."""
    layers = [bs.CausalConvLayer(rng.normal(size=(64, 3))), bs.DenseLayer(rng.normal(size=(1, 64)))]
    x, design = rng.normal(size=(2, 600, 64)), bs.Stochastic(2**16, inputs=bs.Philox(1, bits=2))
    slow, fast = (
        bs.Simulator(bs.Network(layers, 64), design, x, on).run(x) for on in ("cpu:scalar", "cpu")
    )
    assert_same_bits(slow.outputs, fast.outputs)
    assert (slow.state, slow.clipping) == (fast.state, fast.clipping)


def test_every_step_has_its_own_philox_streams(network):
    x = np.ones((1, 5, 7))
    streams = (
        bs.Simulator(network, PHILOX, 2 * x).run(x, record={"q": "streams"}).records["q"].streams
    )
    assert streams.shape == (2, 1, 5, 7)
    assert not np.array_equal(streams.words[:, 0, 3], streams.words[:, 0, 4])


def test_state_is_saved_and_resumed_elsewhere(device, tmp_path, network, x, set_threads):
    simulator = bs.Simulator(network, PHILOX, x, device)
    state = simulator.run(x[:, :4]).state
    state.save(tmp_path / "state.h5")
    elsewhere = bs.Simulator(network, PHILOX, x, "cpu:scalar")
    set_threads(5)
    for same in (state, bs.State.load(tmp_path / "state.h5"), pickle.loads(pickle.dumps(state))):
        assert_same_bits(
            elsewhere.run(x[:, 4:], state=same).outputs, simulator.run(x).outputs[:, 4:]
        )


def test_a_trace_holds_its_starting_state(device, tmp_path, network, x):
    simulator, trace = bs.Simulator(network, PHILOX, x, "cpu"), tmp_path / "run.h5"
    state = simulator.run(x).state
    simulator.run(x, np.ones(5), state=state, record=network.names, trace=trace)
    assert bs.verify(trace, device).ok
    assert bs.State.load(trace) == state
    with h5py.File(trace, "r+") as file:
        assert file["records/q/counts"].attrs["axes"] == b"sample, step, feature"
        file["state/conv/window"][3, 2, 1] += 1
    found = bs.verify(trace, device)
    assert (found.layer, found.sample, found.position) == ("conv", 3, (0, 2))


def test_a_refused_run_leaves_the_state_untouched(device, network, x):
    simulator = bs.Simulator(network, PHILOX, x, device)
    state, untouched = simulator.run(x).state, simulator.run(x).state
    for inputs, message in [
        (x[:4], r"must hold conv window \(4, 7, 2\).* but it holds conv window \(5, 7, 2\)"),
        (x[:, 0], r"\(batch, steps, 7\), not \(5, 7\)"),
        (x * np.nan, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            simulator.run(inputs, state=state)
    assert state == untouched


def test_bad_uses_are_refused(network, cnn, images):
    with pytest.raises(ValueError, match="no layer of the network has one"):
        bs.Simulator(cnn, bs.Float()).run(images, state=bs.State({}))
    with pytest.raises(ValueError, match=r"queries and keys.* not \(7,\)"):
        bs.Network([bs.GatedDeltaLayer()], (7,))
    with pytest.raises(ValueError, match=r"steps of shape \(7,\), not \(8,\)"):
        bs.Network([network.layers["conv"]], (8,))


def test_the_recall_example(repository, capsys):
    runpy.run_path(repository / "examples" / "recall.py", run_name="__main__")
    rows = (line.rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines()[2:])
    shares = " | ".join(share.rstrip("%") for _, share in rows)
    assert f"| Recall, % | {shares} |" in (repository / "docs" / "state.md").read_text()
