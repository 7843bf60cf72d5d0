"""Brevitas 0.13's exports, and single QONNX operators, with the answers of qonnx 1.0's executor.

Run it with tests/python/support on the path.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from brevitas import nn as qnn
from brevitas import quant
from brevitas.export import export_onnx_qcdq, export_qonnx
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes
from torch import nn

from qonnx_cases import INPUTS, OPERATOR_CASES, graph_of

FOLDER = Path(__file__).with_name("quantised")
TENSOR = {"return_quant_tensor": True}
BY_CHANNEL = {"weight_quant": quant.Int8WeightPerChannelFloat}


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = qnn.QuantConv2d(4, 4, 3, padding=1, weight_bit_width=3, **BY_CHANNEL)
        self.shared = qnn.QuantIdentity(bit_width=5)

    def forward(self, inputs):
        return self.shared(self.conv(inputs)) + self.shared(inputs)


def cnn():
    return (2, 8, 8), [
        qnn.QuantIdentity(act_quant=quant.ShiftedUint8ActPerTensorFloat, **TENSOR),
        qnn.QuantConv2d(2, 4, 3, padding=1, bias_quant=quant.Int32Bias, **BY_CHANNEL),
        nn.BatchNorm2d(4),
        qnn.QuantReLU(bit_width=4),
        nn.MaxPool2d(2),
        Residual(),
        qnn.QuantConv2d(4, 6, 1, weight_quant=quant.ShiftedUint8WeightPerChannelFloat),
        qnn.QuantReLU(),
        nn.Flatten(),
        qnn.QuantLinear(96, 3, weight_bit_width=4),
    ]


def mobile():
    channels = {"per_channel_broadcastable_shape": (1, 4, 1, 1), "scaling_per_output_channel": True}
    return (2, 5, 5), [
        qnn.QuantIdentity(),
        qnn.QuantConv2d(2, 4, 1, weight_bit_width=4),
        qnn.QuantReLU(bit_width=4, scaling_stats_permute_dims=(1, 0, 2, 3), **channels),
        qnn.QuantConv2d(4, 8, 3, groups=4, weight_bit_width=4, **BY_CHANNEL),
        qnn.QuantReLU(bit_width=4, **TENSOR),
        qnn.TruncAvgPool2d(3, bit_width=4, float_to_int_impl_type="floor"),
        nn.Flatten(),
        qnn.QuantLinear(8, 3, weight_bit_width=4),
    ]


def one_bit():
    weights = {"weight_quant": quant.SignedBinaryWeightPerTensorConst, "bias": False}
    return (12,), [
        qnn.QuantIdentity(act_quant=quant.SignedBinaryActPerTensorConst),
        qnn.QuantLinear(12, 9, **weights),
        nn.BatchNorm1d(9),
        qnn.QuantIdentity(act_quant=quant.SignedBinaryActPerTensorConst),
        qnn.QuantLinear(9, 4, **weights),
    ]


def executed(proto, batches):
    model = ModelWrapper(proto).transform(InferShapes())
    given, wanted = model.graph.input[0].name, model.graph.output[0].name
    return np.concatenate([execute_onnx(model, {given: batch})[wanted] for batch in batches])


def write(name, make, export, **options):
    torch.manual_seed(0)
    shape, chain = make()
    module, inputs = nn.Sequential(*chain), torch.randn(8, *shape)
    for _ in range(5):
        module(torch.randn(32, *shape))
    path = FOLDER / f"brevitas_{name}.onnx"
    export(module.eval(), args=inputs[:1], export_path=str(path), **options)
    proto = onnx.load(path)
    # The notes hold tracebacks, with the paths of whoever exported the model.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.save(proto, path)
    path.with_suffix(".onnx.data").unlink(missing_ok=True)
    outputs = executed(proto, inputs.numpy()[:, None])
    print(
        path.name,
        "differs from Brevitas by",
        np.abs(outputs - module(inputs).detach().numpy()).max(),
    )
    np.savez_compressed(path.with_suffix(".npz"), inputs=inputs, outputs=outputs)


answers = {}
for name in OPERATOR_CASES:
    proto = graph_of(name).model()
    proto.graph.output[0].type.CopyFrom(proto.graph.input[0].type)
    answers[name] = executed(proto, [INPUTS])
np.savez_compressed(FOLDER / "operators.npz", **answers)

for make in cnn, mobile, one_bit:
    write(make.__name__, make, export_qonnx, dynamo=False)
write("cnn_qcdq", cnn, export_onnx_qcdq, dynamo=False, opset_version=13)
write("mobile_dynamo", mobile, export_qonnx, dynamo=True)
