import pickle

import numpy as np
import pytest

import bitspike as bs
from reference import assert_same_bits

EYE = bs.DenseLayer(np.eye(2))


def graph(names, *edges):
    return bs.Network(dict.fromkeys(names, EYE), (2,), edges=[edge.split() for edge in edges])


def test_a_list_is_named_by_kind(cnn):
    assert cnn.names == ["conv1", "relu1", "maxpool1", "conv2", "avgpool1", "flatten1", "dense1"]
    assert (cnn.input_shape, cnn.output_shape) == ((2, 9, 10), (5,))
    assert cnn.edges[:2] == [("input", "conv1"), ("conv1", "relu1")]


def test_nodes_follow_their_sources_however_they_are_listed():
    assert graph("cab", "b c", "a b", "input a").names == ["a", "b", "c"]


def test_edges_add_in_the_order_of_their_sources_names(device):
    gains = {"c": 1.0, "b": -(2.0**24), "a": 2.0**24}
    layers = {name: bs.DenseLayer([[gain]]) for name, gain in gains.items()}
    edges = [edge for name in ("a", "c", "b") for edge in (("input", name), (name, "sum"))]
    network = bs.Network({**layers, "sum": bs.FlattenLayer()}, (1,), edges=edges)
    assert bs.Simulator(network, bs.Float(), device=device).run([[1]]).outputs == 1


def test_a_layer_keeps_its_own_weights():
    weights = np.ones((2, 2), np.float32)
    layer = bs.DenseLayer(weights)
    weights[:] = 0
    assert layer.weights.sum() == 4
    assert not layer.weights.flags.writeable


@pytest.mark.parametrize("name", ["/features/0/Conv", ".", "..", "50%2F", "%2E", "couche é 層"])
def test_models_keep_any_name(tmp_path, name):
    bs.Network({name: EYE}, (2,)).save(tmp_path / "mon modèle.h5")
    assert bs.load(tmp_path / "mon modèle.h5").names == [name]


def test_saved_and_pickled_networks_are_the_same(tmp_path, cnn, images):
    cnn.save(tmp_path / "cnn.h5")
    expected = bs.Simulator(cnn, bs.Float()).run(images).outputs
    for copy in (bs.load(tmp_path / "cnn.h5"), pickle.loads(pickle.dumps(cnn))):
        assert repr(copy) == repr(cnn)
        assert_same_bits(bs.Simulator(copy, bs.Float()).run(images).outputs, expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bs.DenseLayer([1, 2]), ValueError, r"\(neurons, inputs\).* not shape \(2,\)"),
        (lambda: bs.DenseLayer([[1, np.nan]]), ValueError, r"finite.* at \(0, 1\) is NaN"),
        (lambda: bs.DenseLayer([[1]], [np.inf]), ValueError, "bias must be finite"),
        (lambda: bs.DenseLayer([[1]], [1, 2]), ValueError, r"bias of shape \(1,\), not \(2,\)"),
        (lambda: bs.ConvLayer(np.ones((1, 1, 1, 1)), stride=1.5), TypeError, "stride"),
        (lambda: bs.MaxPoolLayer(0), ValueError, "kernel must be from 1"),
        (lambda: bs.MaxPoolLayer(2, pads=2), ValueError, "smaller than its kernel"),
        (lambda: bs.Network([], (2,)), ValueError, "number of layers"),
        (lambda: bs.Network([EYE], (3,)), ValueError, r"'dense1'.* shape \(2,\), not \(3,\)"),
        (lambda: bs.Network([EYE], (1, 2)), ValueError, "FlattenLayer"),
        (lambda: bs.Network([bs.ReluLayer()], (0,)), ValueError, "input_shape"),
        (lambda: bs.Network([bs.MaxPoolLayer(2)], (4, 4)), ValueError, "channels, height, width"),
        (lambda: bs.Network([bs.ReluLayer], (2,)), TypeError, "layer must be"),
        (lambda: bs.Network([EYE], (2,), edges=[]), ValueError, "edges need names"),
        (lambda: bs.Network({"input": EYE}, (2,)), ValueError, "named 'input'"),
        (lambda: bs.Network({"a\0": EYE}, (2,)), ValueError, "control character"),
        (lambda: graph("ab", "input a", "a x"), ValueError, "named 'x'; the nodes are a, b"),
        (lambda: graph("ab", "input a"), ValueError, "no edge leads to 'b'"),
        (lambda: graph("ab", "input a", "input b"), ValueError, "no edge leaves a, b"),
        (lambda: graph("ab", "input a", "a b", "b a"), ValueError, "loop"),
        (lambda: graph("a", "input a", "input a"), ValueError, "given twice"),
    ],
)
def test_bad_networks_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_pytorch_file_is_named(tmp_path):
    (tmp_path / "weights.pt").write_bytes(pickle.dumps({"fc.weight": [1.0]}))
    with pytest.raises(OSError, match=r"is a PyTorch file.*from_torch"):
        bs.load(tmp_path / "weights.pt")
    bs.Network([EYE], (2,)).save(tmp_path / "ours.pt")
    assert bs.load(tmp_path / "ours.pt").names == ["dense1"]
