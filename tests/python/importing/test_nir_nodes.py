"""Each kind of node and of wiring, against NIR's equations in NumPy."""

import h5py
import nir
import numpy as np
import pytest

import bitspike as bs
from nir_graphs import graph, lif, load, run

DT = 1e-3


def euler(
    x, r, tau=None, v_leak=0, tau_mem=None, tau_syn=None, w_in=1, v_threshold=None, v_reset=0
):
    tau = tau_mem if tau is None else tau
    current = voltage = 0
    outputs = []
    for now in x.swapaxes(0, 1):
        current = now if tau_syn is None else current + DT / tau_syn * (w_in * now - current)
        change = r * current if tau is None else (v_leak - voltage + r * current) / tau
        voltage = voltage + DT * change
        outputs.append(voltage if v_threshold is None else voltage > v_threshold)
        if v_threshold is not None:
            voltage = np.where(outputs[-1], v_reset, voltage)
    return np.stack(outputs, 1)


@pytest.mark.parametrize("kind", ["I", "IF", "LI", "LIF", "CubaLI", "CubaLIF"])
def test_neurons_follow_forward_euler(tmp_path, rng, kind):
    limits = {"r": (200, 400) if kind in ("I", "IF") else (2, 4)}
    if kind.startswith("Cuba"):
        limits |= {"tau_mem": (DT, 9 * DT), "tau_syn": (DT, 5 * DT), "w_in": (1, 2)}
    if kind.startswith("L"):
        limits["tau"] = (DT, 9 * DT)
    if "L" in kind:
        limits["v_leak"] = (-0.3, 0.3)
    if kind.endswith("F"):
        limits |= {"v_threshold": (0.5, 1), "v_reset": (-0.5, 0.2)}
    fields = {name: rng.uniform(*ends, (2, 3, 5)) for name, ends in limits.items()}
    firing = {"reset": "value"} if kind.endswith("F") else {}
    network = load(tmp_path, {"n": getattr(nir, kind)(**fields)}, [2, 3, 5], dt=DT, **firing)
    x = rng.random((2, 25, 2, 3, 5))
    expected = euler(x, **fields)
    assert expected.min() < expected.max()
    np.testing.assert_allclose(run(network, x).outputs, expected, atol=1e-5)


def test_scale_delay_and_threshold(tmp_path, rng):
    scale, steps, threshold = rng.normal(size=4), np.array([0, 3, 1, 7]), rng.normal(size=4) / 4
    nodes = {
        "scale": nir.Scale(scale),
        "delay": nir.Delay((steps * DT).astype(np.float32)),
        "step": nir.Threshold(threshold),
    }
    x = rng.normal(size=(2, 20, 4))
    padded = np.pad(x * scale, [(0, 0), (7, 0), (0, 0)])
    late = np.stack([padded[:, 7 - by :][:, :20, at] for at, by in enumerate(steps)], -1)
    np.testing.assert_array_equal(
        run(load(tmp_path, nodes, [4], dt=DT), x).outputs, late > threshold
    )


def test_a_stack_of_matrices_multiplies_row_by_row(tmp_path, rng):
    weights, bias, x = (rng.normal(size=shape) for shape in [(3, 5, 4), (3, 5), (2, 3, 4)])
    network = load(tmp_path, {"stack": nir.Affine(weights, bias)}, [3, 4])
    expected = np.einsum("goi,bgi->bgo", weights, x) + bias
    np.testing.assert_allclose(run(network, x).outputs, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("first", "last", "shape"),
    [(0, -1, (24,)), (1, -1, (2, 12)), (0, 1, (6, 4)), (-2, 2, (2, 12)), (1, 1, (2, 3, 4))],
)
def test_flatten_joins_the_axes_it_names(tmp_path, rng, first, last, shape):
    network = load(tmp_path, {"flat": nir.Flatten(np.array([2, 3, 4]), first, last)}, [2, 3, 4])
    x = rng.random((2, 2, 3, 4), np.float32)
    np.testing.assert_array_equal(run(network, x).outputs, x.reshape(2, *shape))


def test_a_matrix_flattens_an_input_of_its_size(tmp_path, rng):
    weights, x = rng.normal(size=(5, 24)), rng.random((2, 2, 3, 4))
    network = load(tmp_path, {"fc": nir.Linear(weights)}, [2, 3, 4])
    assert network.names == ["fc/in", "fc"]
    np.testing.assert_allclose(run(network, x).outputs, x.reshape(2, 24) @ weights.T, atol=1e-5)


def test_nested_graphs_are_opened_to_any_depth(tmp_path, rng):
    forward, back = rng.normal(size=(4, 3)), rng.normal(size=(4, 4))
    edges = [("back", "lif"), ("lif", "output"), ("input", "lif"), ("lif", "back")]
    loop = graph({"lif": lif(4), "back": nir.Linear(back)}, [4], edges)
    nodes = {"block": graph({"fc": nir.Linear(forward), "loop": loop}, [3])}
    network = load(tmp_path, nodes, [3], dt=1, reset="subtract")
    assert set(network.names) == {"block.fc", "block.loop.lif", "block.loop.back"}

    x = rng.random((2, 30, 3)) * 2
    voltage, spikes = 0, [np.zeros((2, 4))]
    for now in x.swapaxes(0, 1):
        voltage = voltage / 2 + now @ forward.T + spikes[-1] @ back.T
        spikes.append(voltage > 1)
        voltage = voltage - spikes[-1]
    assert np.any(spikes)
    np.testing.assert_array_equal(run(network, x).outputs, np.stack(spikes[1:], 1))


@pytest.mark.parametrize("back", ["matrix", "convolution", "scale"])
@pytest.mark.parametrize("reads_input", [False, True])
def test_a_loop_that_drives_itself_runs(tmp_path, rng, device, back, reads_input):
    weights, bias = rng.integers(-4, 5, (4, 4)) / 8, rng.integers(3, 8, 4) / 8
    shape, v_leak = ([4, 1, 1] if back == "convolution" else [4]), 0.0
    if back == "scale":
        weights, v_leak = np.diag(weights[0]), 2 * bias
    node = {
        "matrix": nir.Affine(weights, bias),
        "convolution": nir.Conv2d((1, 1), weights[..., None, None], 1, 0, 1, 1, bias),
        "scale": nir.Scale(np.diag(weights)),
    }[back]
    edges = [("lif", "back"), ("back", "lif"), ("lif", "output")]
    edges += [("input", "output")] * reads_input
    nodes = {"lif": lif(shape, v_leak=v_leak), "back": node}
    network = load(tmp_path, nodes, shape, edges, dt=1, reset="value")

    voltage, spikes = 0, [np.zeros(4)]
    for _ in range(12):
        voltage = voltage / 2 + weights @ spikes[-1] + bias
        spikes.append(voltage > 1)
        voltage = np.where(spikes[-1], 0, voltage)
    assert np.any(spikes)
    x = rng.integers(0, 2, (2, 12, *shape))
    expected = np.reshape(spikes[1:], (12, *shape)) + x * reads_input
    np.testing.assert_array_equal(run(network, x, device).outputs, expected)
    for name in ("again.nir", "again.h5"):
        network.save(tmp_path / name)
        again = bs.load(tmp_path / name)
        assert again.edges == network.edges
        np.testing.assert_array_equal(run(again, x, device).outputs, expected)
    for design in (bs.Fixed(12), bs.Stochastic(64)):
        found = bs.Simulator(network, design, x, device).run(x).outputs - x * reads_input
        assert found.any()
        np.testing.assert_array_equal(found[0], found[1])


def test_without_a_preset_neurons_start_from_zero_unless_told(tmp_path):
    nodes = {"n": nir.LI(np.full(2, 2.0), np.ones(2), np.full(2, 8.0))}
    for options, first in [({}, [4, 4]), ({"v_initial": {"n": [8, 2]}}, [8, 5])]:
        network = load(tmp_path, nodes, [2], dt=1, **options)
        assert run(network, np.zeros((1, 1, 2))).outputs.ravel().tolist() == first


def test_edges_add_wherever_they_meet(tmp_path):
    nodes = {"wire": graph({}, [2]), "triple": nir.Scale(np.full(2, 3.0))}
    edges = [("input", "wire"), ("wire", "triple"), ("input", "triple")]
    network = load(tmp_path, nodes, [2], [*edges, ("triple", "output"), ("input", "output")])
    assert run(network, [[1, 10]]).outputs.tolist() == [[7, 70]]


def test_a_graph_may_do_nothing(tmp_path):
    assert run(load(tmp_path, {}, [2]), [[1, 10]]).outputs.tolist() == [[1, 10]]


def test_nodes_that_the_output_does_not_need_are_left_out(tmp_path):
    nodes = {"used": nir.Scale(np.ones(2)), "probe": lif(2), "idle": lif(7)}
    edges = [("input", "used"), ("used", "output"), ("used", "probe")]
    assert load(tmp_path, nodes, [2], edges).names == ["used"]


def test_the_input_may_have_any_name_and_another_node_its_usual_one(tmp_path):
    made = graph({}, [2], [("x", "input"), ("input", "output")])
    made.nodes |= {"x": made.nodes["input"], "input": nir.Scale(np.array([2.0, 3.0]))}
    nir.write(tmp_path / "x.nir", made)
    network = bs.load(tmp_path / "x.nir")
    assert network.names == ["input_2"]
    assert run(network, [[1, 10]]).outputs.tolist() == [[2, 30]]


def test_an_identity_passes_its_input_on(tmp_path):
    load(tmp_path, {"same": nir.Scale(np.zeros(2)), "twice": nir.Scale(np.full(2, 2.0))}, [2])
    # nir has the class, but cannot write it.
    with h5py.File(tmp_path / "graph.nir", "r+") as file:
        del file["node/nodes/same"]
        file["node/nodes/same/type"] = "Identity"
    assert run(bs.load(tmp_path / "graph.nir"), [[1, 10]]).outputs.tolist() == [[2, 20]]
