"""Files that real exporters wrote. The scripts in tests/exports write them."""

from pathlib import Path

import numpy as np
import pytest

import bitspike as bs
from onnx_graphs import assert_close, onnx_runtime, run

FOLDER = Path(__file__).parents[2] / "exports"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.onnx")), ids=lambda path: path.stem)
def test_an_export_agrees_with_onnx_runtime_and_runs_as_streams(rng, path):
    network = bs.load(path)
    inputs = rng.standard_normal((6, *network.input_shape), np.float32)
    expected = np.concatenate([onnx_runtime(path, pair) for pair in np.split(inputs, 3)])
    assert_close(run(network, inputs), expected)
    streams = bs.Simulator(network, bs.Stochastic(4096), inputs, "cpu").run(inputs).outputs
    assert 0 < np.abs(streams - expected).max() < 0.02 * np.abs(expected).max()


def test_a_keras_cnn_stays_in_integers_from_its_first_layer_to_its_last(rng):
    network = bs.load(FOLDER / "keras_lenet_opset15.onnx")
    inputs = rng.random((2, *network.input_shape))
    result = bs.Simulator(network, bs.Stochastic(64), inputs, "cpu").run(
        inputs, record=network.names
    )
    kinds = [result.records[name].output.dtype.kind for name in network.names]
    assert "".join(kinds) == "fiiiiiiif"


def test_a_keras_batch_norm_is_folded(rng):
    network = bs.load(FOLDER / "keras_images_opset18.onnx")
    simulator = bs.Simulator(
        network, bs.Stochastic(64), rng.random((2, *network.input_shape)), "cpu"
    )
    assert str(simulator).count("folded into") == 1
