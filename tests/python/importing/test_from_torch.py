import logging
import runpy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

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


class Vision(nn.Module):
    """What newer vision networks have, side by side."""

    def __init__(self):
        super().__init__()
        self.token = nn.Parameter(torch.randn(1, 4, 1, 9))
        self.parts = nn.ModuleList(
            [
                *(nn.AdaptiveAvgPool2d(size) for size in [(5, 4), (14, 3), (2, 9)]),
                *(nn.AdaptiveMaxPool2d(size) for size in [(3, 4), 1]),
                nn.MaxPool2d(2, 1, 1, dilation=3),
                *(nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, affine=True), nn.LayerNorm([10, 9])),
                *(nn.PReLU(4), nn.GELU(), nn.GELU("tanh"), nn.SELU(), nn.ELU(0.5), nn.CELU(2)),
                *(nn.Hardswish(), nn.Hardsigmoid(), nn.ChannelShuffle(2), nn.PixelShuffle(2)),
                *(nn.Upsample(scale_factor=1.7), nn.Upsample((23, 6))),
                nn.Upsample(scale_factor=0.65, mode="bilinear", align_corners=True),
                nn.Upsample((13, 5), mode="bicubic"),
            ]
        )
        for parameter in self.parameters():
            nn.init.normal_(parameter)

    def forward(self, x):
        results = [
            *(part(x) for part in self.parts),
            *(x.chunk(3, 2)[2], x.split([1, 3], 1)[1], x.unbind(3)[4], x[:, [3, 0]], x[..., ::2]),
            *(x.flip(1), x.roll(2, 3), x.norm(dim=1), x.var(2).rsqrt(), x**2, x.abs() ** 1.5),
            torch.cat([self.token.expand(len(x), -1, -1, -1), x], 2),
            functional.adaptive_avg_pool2d(x.contiguous(memory_format=torch.channels_last), 1),
            functional.adaptive_avg_pool1d(x.flatten(2), 7),
        ]
        return torch.cat([each.flatten(1) for each in results], 1)


def test_the_parts_of_vision_networks_agree_with_pytorch():
    torch.manual_seed(0)
    module, inputs = Vision(), torch.randn(3, 4, 10, 9)
    outputs = bs.Simulator(bs.from_torch(module, inputs[:2]), bs.Float()).run(inputs).outputs
    np.testing.assert_allclose(outputs, module(inputs).detach(), rtol=1e-5, atol=1e-5)


def test_an_adaptive_pool_in_a_file_agrees_with_pytorch(tmp_path):
    module = nn.AdaptiveAvgPool2d((3, 4)).eval()
    inputs = torch.randn(2, 2, 5, 9)
    torch.onnx.export(module, (inputs,), tmp_path / "pool.onnx", dynamo=True, verbose=False)
    outputs = bs.Simulator(bs.load(tmp_path / "pool.onnx"), bs.Float()).run(inputs).outputs
    np.testing.assert_allclose(outputs, module(inputs), rtol=1e-5, atol=1e-6)


def test_even_adaptive_pools_have_the_names_and_arguments_of_the_first_release():
    class Pools(nn.Module):
        def forward(self, x):
            x = functional.adaptive_avg_pool2d(x, (3, 2))
            return functional.adaptive_max_pool2d(x, 1).flatten(1)

    layers = bs.from_torch(Pools(), torch.zeros(2, 4, 6, 8)).layers
    assert list(layers) == ["avg_pool2d", "amax", "view_1"]
    assert (layers["avg_pool2d"].count_include_pad, layers["amax"].stride) == (True, (1, 1))


def test_a_module_is_traced_once_and_without_noise(monkeypatch):
    calls, notes = [], []
    module = nn.Sequential(nn.AdaptiveAvgPool2d(2))
    module.register_forward_hook(lambda *_: calls.append(1))
    monkeypatch.setattr(logging.Logger, "callHandlers", lambda _, note: notes.append(note))
    bs.from_torch(module, torch.zeros(2, 1, 4, 4))
    assert (calls, [note for note in notes if note.levelno >= logging.WARNING]) == ([1], [])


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
    with pytest.raises(ValueError, match=r"Sequential.*\n  '1' \(Mish\)"):
        bs.from_torch(torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Mish()), np.zeros((1, 3)))
