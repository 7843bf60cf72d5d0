"""Whole networks under `Float()` on the CPU, beside ONNX Runtime on as many threads."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import bitspike as bs
from bitspike._data_files import read_array
from measure import Row, pace

ROUNDS = 3
ROUND_SECONDS = 0.2


class Graph:
    """Collects nodes and seeded weights. Each method returns the name of what it made."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(18)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def weight(self, deviation: float, *shape: int) -> str:
        values = self.rng.standard_normal(shape, np.float32) * np.float32(deviation)
        self.weights.append(numpy_helper.from_array(values, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def sizes(self, *sizes: int) -> str:
        self.weights.append(numpy_helper.from_array(np.array(sizes), f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.node("MatMul", x, self.weight(inputs**-0.5, inputs, outputs))
        return self.node("Add", product, self.weight(0.1, outputs))

    def norm(self, x: str, width: int) -> str:
        return self.node("LayerNormalization", x, self.weight(1, width), self.weight(0.1, width))

    def classifier(self, x: str, opset: int) -> onnx.ModelProto:
        real = onnx.TensorProto.FLOAT
        inputs = [helper.make_tensor_value_info("images", real, ["batch", 3, 224, 224])]
        outputs = [helper.make_tensor_value_info(x, real, ["batch", 1000])]
        return helper.make_model(
            helper.make_graph(self.nodes, "classifier", inputs, outputs, self.weights),
            opset_imports=[helper.make_opsetid("", opset)],
            ir_version=9,
        )

    def conv(self, x: str, channels: int, filters: int, size: int, stride: int) -> str:
        weights = self.weight((2 / channels) ** 0.5 / size, filters, channels, size, size)
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return self.node("Conv", x, weights, self.weight(0.1, filters), **window)


def resnet18() -> onnx.ModelProto:
    """With batch norm folded into the convolutions, as exporters leave it."""
    graph = Graph()
    x = graph.node("Relu", graph.conv("images", 3, 64, 7, 2))
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = filters // channels
        y = graph.node("Relu", graph.conv(x, channels, filters, 3, stride))
        y = graph.conv(y, filters, filters, 3, 1)
        shortcut = x if stride == 1 else graph.conv(x, channels, filters, 1, stride)
        x, channels = graph.node("Relu", graph.node("Add", y, shortcut)), filters
    x = graph.node("Flatten", graph.node("GlobalAveragePool", x))
    x = graph.node("Gemm", x, graph.weight(0.05, 1000, 512), graph.weight(0.1, 1000), transB=1)
    return graph.classifier(x, 17)


def vision_transformer(width: int, patch: int) -> onnx.ModelProto:
    """Twelve blocks with heads of 64, as in ViT and DINOv2."""
    graph, tokens = Graph(), (224 // patch) ** 2 + 1
    kernels = graph.weight(0.5 / patch, width, 3, patch, patch)
    x = graph.node("Conv", "images", kernels, strides=[patch] * 2)
    x = graph.node("Transpose", graph.node("Reshape", x, graph.sizes(0, width, -1)), perm=[0, 2, 1])
    x = graph.node("Pad", x, graph.sizes(0, 1, 0, 0, 0, 0))
    x = graph.node("Add", x, graph.weight(0.1, tokens, width))

    def heads(normal: str, *order: int) -> str:
        parted = graph.node("Reshape", graph.dense(normal, width, width), graph.sizes(0, 0, -1, 64))
        return graph.node("Transpose", parted, perm=[0, *order])

    graph.weights.append(numpy_helper.from_array(np.array(1 / 8, np.float32), "eighth"))
    for _ in range(12):
        y = graph.norm(x, width)
        scores = graph.node("MatMul", heads(y, 2, 1, 3), heads(y, 2, 3, 1))
        shares = graph.node("Softmax", graph.node("Mul", scores, "eighth"))
        y = graph.node(
            "Transpose", graph.node("MatMul", shares, heads(y, 2, 1, 3)), perm=[0, 2, 1, 3]
        )
        y = graph.dense(graph.node("Reshape", y, graph.sizes(0, 0, width)), width, width)
        x = graph.node("Add", x, y)
        y = graph.node("Gelu", graph.dense(graph.norm(x, width), width, 4 * width))
        x = graph.node("Add", x, graph.dense(y, 4 * width, width))
    first = graph.node(
        "Flatten", graph.node("Gather", graph.norm(x, width), graph.sizes(0), axis=1)
    )
    return graph.classifier(graph.dense(first, width, 1000), 20)


def batched_mnist(path: Path) -> onnx.ModelProto:
    """The file fixes the batch at one image, which would cost ONNX Runtime a call for each."""
    model = onnx.load(path)
    graph = model.graph
    del graph.value_info[:]
    for value in (graph.input[0], graph.output[0]):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    for constant in graph.initializer:
        if numpy_helper.to_array(constant).tolist() == [1, 256]:
            constant.CopyFrom(numpy_helper.from_array(np.array([-1, 256]), constant.name))
    return model


def compare(
    work: str, path: Path, model: onnx.ModelProto, images: np.ndarray, batch: int
) -> Iterator[Row]:
    """ONNX Runtime gets `batch` images a call. The two take turns, so both meet the same load."""
    simulator = bs.Simulator(bs.load(path), bs.Float(), device="cpu")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = bs.threads()
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    name = session.get_inputs()[0].name

    def ours() -> np.ndarray:
        return simulator.run(images, progress=False).outputs

    def theirs() -> np.ndarray:
        starts = range(0, len(images), batch)
        return np.concatenate([session.run(None, {name: images[i : i + batch]})[0] for i in starts])

    expected = theirs()
    if not np.allclose(ours(), expected, rtol=0, atol=1e-4 * np.abs(expected).max()):
        raise SystemExit(f"{work}: the answers differ")
    times: tuple[list[float], list[float]] = [], []
    for _ in range(ROUNDS):
        for call, seconds in zip((ours, theirs), times, strict=True):
            sleep(0.1)  # Idle threads spin for a while, and would slow the other library.
            end = perf_counter() + ROUND_SECONDS * pace.share
            while (start := perf_counter()) < end:
                call()
                seconds.append(perf_counter() - start)
    own, peer = (median(seconds) for seconds in times)
    remark = f"{peer / own:.2f}× ONNX Runtime"
    yield Row(f"`Float()`: {work}", simulator.device, own, None, remark)
    yield Row("The same in ONNX Runtime", "cpu", peer)


def float_networks(_build: Path, data: Path) -> Iterator[Row]:
    """On `bs.threads()` threads. MNIST is left out unless `data` has the folder `mnist`."""
    if (data / "mnist").is_dir():
        path = data / "mnist" / "mnist-8.onnx"
        digits = read_array(path.with_name("t10k-images-idx3-ubyte.gz"))[:, None] / np.float32(255)
        yield from compare("`mnist-8.onnx`, 10,000 images", path, batched_mnist(path), digits, 100)
    for name, make, batches in (
        ("ResNet-18", resnet18, (1, 16)),
        ("DINOv2-small", partial(vision_transformer, 384, 14), (1, 16)),
        ("ViT-base", partial(vision_transformer, 768, 16), (1,)),
    ):
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model := make(), path := Path(folder) / "model.onnx")
            for batch in batches:
                rng = np.random.default_rng(batch)
                images = rng.standard_normal((batch, 3, 224, 224), np.float32)
                yield from compare(f"{name}, batch {batch}", path, model, images, batch)
