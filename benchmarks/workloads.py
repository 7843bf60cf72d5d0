"""The operands and networks that are timed."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import bitspike as bs
from bitspike._data_files import read_array

LENGTH = 1024


def philox(length: int) -> bs.Stochastic:
    return bs.Stochastic(length, inputs=bs.Philox(1), weights=bs.Philox(2))


def random_streams(rows: int, inputs: int, seed: int) -> bs.Streams:
    words = np.random.default_rng(seed).integers(0, 2**64, (rows, inputs, LENGTH // 64), np.uint64)
    return bs.Streams.from_words(words, LENGTH)


@dataclass(frozen=True)
class Workload:
    name: str
    network: bs.Network
    inputs: np.ndarray

    def simulator(self, design: object, device: str, shortcuts: bool = True) -> bs.Simulator:
        calibration = self.inputs[:256]
        return bs.Simulator(
            self.network, design, calibration, device, shortcuts=shortcuts, progress=False
        )

    def macs_per_sample(self) -> int:
        """Padded taps count, as they do in a framework's figures."""
        layers = {
            name: layer for name, layer in self.network.layers.items() if hasattr(layer, "weights")
        }
        records = (
            self.simulator(bs.Float(), "cpu").run(self.inputs[:1], record=list(layers)).records
        )
        return sum(
            records[name].output.size * layer.weights[0].size for name, layer in layers.items()
        )


def mnist(data: Path) -> Workload:
    images = read_array(data / "mnist" / "t10k-images-idx3-ubyte.gz")[:, None] / np.float32(255)
    return Workload("mnist-8", bs.load(data / "mnist" / "mnist-8.onnx"), images)


def dense_layer() -> Workload:
    rng = np.random.default_rng(3)
    network = bs.Network([bs.DenseLayer(rng.random((256, 784)))], (784,))
    return Workload("DenseLayer", network, rng.random((256, 784), np.float32))


def vgg() -> Workload:
    """Two 3x3 convolutions and a pool at each of 64, 128 and 256 channels, with random weights."""
    rng = np.random.default_rng(4)

    def weights(*shape: int) -> np.ndarray:
        return rng.normal(0, math.sqrt(2 / math.prod(shape[1:])), shape)

    layers: list[object] = []
    for before, width in [(3, 64), (64, 128), (128, 256)]:
        for channels in (before, width):
            layers += [bs.ConvLayer(weights(width, channels, 3, 3), pads=1), bs.ReluLayer()]
        layers.append(bs.MaxPoolLayer(2))
    layers += [bs.FlattenLayer(), bs.DenseLayer(weights(10, 256 * 4 * 4))]
    images = rng.standard_normal((256, 3, 32, 32), np.float32)
    return Workload("VGG", bs.Network(layers, (3, 32, 32)), images)


def gpu_name() -> str | None:
    name = bs.DeviceArray(0).device
    return None if name.startswith("cpu") else name


def as_module(network: bs.Network) -> Any:
    """The same layers in PyTorch, for `vgg`."""
    from torch import nn

    def like(layer: Any) -> Any:
        if isinstance(layer, bs.ConvLayer):
            return nn.Conv2d(layer.weights.shape[1], len(layer.weights), 3, padding=1)
        if isinstance(layer, bs.DenseLayer):
            return nn.Linear(*layer.weights.shape[::-1])
        plain = {
            bs.ReluLayer: nn.ReLU(),
            bs.MaxPoolLayer: nn.MaxPool2d(2),
            bs.FlattenLayer: nn.Flatten(),
        }
        return plain[type(layer)]

    return nn.Sequential(*map(like, network.layers.values()))


def from_torchvision(name: str, samples: int = 64) -> tuple[Workload, Any]:
    """With random weights, and the batch norms' statistics of some random images."""
    import torch
    import torchvision

    torch.manual_seed(6)
    module = torchvision.models.get_model(
        {"ResNet-18": "resnet18", "MobileNetV2": "mobilenet_v2", "ViT-base": "vit_b_16"}[name]
    )
    if name == "ViT-base":
        # It starts at zero, so that all answers would agree.
        module.heads.head.reset_parameters()
    images = torch.randn(samples, 3, 224, 224)
    torch.optim.swa_utils.update_bn([images[:4]], module)
    return Workload(name, bs.from_torch(module.eval(), images[:1]), images.numpy()), module


def demo() -> Workload:
    network, images, _ = bs.load_demo()
    return Workload("The demo", network, images)


def normal_weights(*shape: int) -> np.ndarray:
    values = np.random.default_rng(shape).standard_normal(shape, np.float32)
    values *= math.sqrt(2 / math.prod(shape[1:]))
    return values


def rectified_conv(filters: int, channels: int, size: int, stride: int = 1) -> list[object]:
    weights = normal_weights(filters, channels, size, size)
    return [bs.ConvLayer(weights, stride=stride, pads=size // 2), bs.ReluLayer()]


def on_random_images(name: str, layers: list[object], *shape: int) -> Workload:
    images = np.random.default_rng(5).random(shape, np.float32)
    return Workload(name, bs.Network(layers, shape[1:]), images)


def resnet_layer() -> Workload:
    return on_random_images("256 × 256 × 3 × 3", rectified_conv(256, 256, 3), 8, 256, 14, 14)


def resnet50_layers() -> Workload:
    """Without its shortcuts, and with random weights."""
    layers, channels = [*rectified_conv(64, 3, 7, 2), bs.MaxPoolLayer(2)], 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            layers += rectified_conv(width, channels, 1)
            layers += rectified_conv(width, width, 3, 2 if block == 0 and width > 64 else 1)
            layers += rectified_conv(channels := 4 * width, width, 1)
    layers += [bs.MaxPoolLayer(7), bs.FlattenLayer(), bs.DenseLayer(normal_weights(1000, 2048))]
    return on_random_images("ResNet-50's layers", layers, 1, 3, 224, 224)


def vgg16() -> Workload:
    """With random weights."""
    layers, channels = [], 3
    for width, repeats in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        for _ in range(repeats):
            layers += rectified_conv(width, channels, 3)
            channels = width
        layers.append(bs.MaxPoolLayer(2))
    layers.append(bs.FlattenLayer())
    for neurons, inputs in [(4096, 25_088), (4096, 4096), (1000, 4096)]:
        layers += [bs.DenseLayer(normal_weights(neurons, inputs)), bs.ReluLayer()]
    return on_random_images("VGG-16", layers[:-1], 1, 3, 224, 224)
