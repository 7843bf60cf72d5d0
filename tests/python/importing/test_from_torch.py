import runpy

import numpy as np
import pytest
import torch

import bitspike as bs


@pytest.fixture(scope="module")
def models(repository):
    return runpy.run_path(repository / "tests" / "exports" / "torch_models.py")


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("kind", ["Images", "Sequence"])
def test_a_module_agrees_with_pytorch(models, kind, batch):
    module = models["seeded"](models[kind])
    inputs = torch.randn(7, *module.sample)
    network = bs.from_torch(module, inputs[:batch])
    outputs = bs.Simulator(network, bs.Float()).run(inputs.numpy()).outputs
    np.testing.assert_allclose(outputs, module(inputs).detach(), rtol=1e-5, atol=1e-6)


def test_layers_are_named_after_modules_and_batch_norm_stays(models):
    module = models["seeded"](models["Images"])
    layers = bs.from_torch(module, np.zeros((2, *module.sample))).layers
    assert isinstance(layers["stem.1"], bs.BatchNormLayer)
    for name in ("stem.0", "depthwise", "gate", "head"):
        np.testing.assert_array_equal(layers[name].weights, module.get_submodule(name).weight.data)


def test_a_module_in_training_is_converted_as_evaluated_and_left_as_it_was(models):
    module = models["seeded"](models["Images"])
    inputs = torch.randn(2, *module.sample)
    expected = module(inputs).detach()
    module.train().gate.eval()
    outputs = bs.Simulator(bs.from_torch(module, inputs), bs.Float()).run(inputs.numpy()).outputs
    np.testing.assert_allclose(outputs, expected, rtol=1e-5, atol=1e-6)
    assert (module.training, module.stem[1].training, module.gate.training) == (True, True, False)


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match=r"torch\.nn\.Module"):
        bs.from_torch("model.pt", np.zeros((1, 3)))
    with pytest.raises(ValueError, match="batch of samples"):
        bs.from_torch(torch.nn.ReLU(), np.zeros(3))
    with pytest.raises(ValueError, match=r"Sequential.*\n  '1' \(Elu\)"):
        bs.from_torch(torch.nn.Sequential(torch.nn.ReLU(), torch.nn.ELU()), np.zeros((1, 3)))
