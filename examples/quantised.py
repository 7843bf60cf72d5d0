"""Quantise a pretrained network of timm's with ONNX Runtime, and run that file under each design.

FOLDER is as for pretrained.py. It also needs pip install onnxruntime.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
from onnxruntime import quantization
from PIL import Image

import bitspike as bs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--model", default="resnet18.a1_in1k")
parser.add_argument("--every", type=int, default=10, help="test one photograph in so many")
parser.add_argument("--activations", default="QUInt8", choices=["QUInt8", "QInt8"])
parser.add_argument("--lengths", type=int, nargs="+", default=[256, 1024])
options = parser.parse_args()

model = timm.create_model(options.model, pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
files = sorted(options.folder.glob("*.JPEG"))


def photographs(classes):
    return np.stack([prepare(Image.open(files[each]).convert("RGB")) for each in classes])


typical = photographs(range(1, len(files), 60))


class Calibration(quantization.CalibrationDataReader):
    batches = ({"x": each[None]} for each in typical)

    def get_next(self):
        return next(self.batches, None)


def in_onnx_runtime(path, level):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    # Without VNNI, its faster kernels saturate.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, settings)
    return np.concatenate([session.run(None, {"x": each[None]})[0] for each in images])


def report(name, outputs):
    right, same = (np.mean(outputs.argmax(1) == each) for each in (labels, reference.argmax(1)))
    error = np.linalg.norm(outputs - reference) / np.linalg.norm(reference)
    print(f"{name:28} {right:4.0%} {same:6.0%} {error:6.1%}", flush=True)


labels = np.arange(0, len(files), options.every)
images = photographs(labels)
with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
    real, quantised = Path(folder, "real.onnx"), Path(folder, "quantised.onnx")
    torch.onnx.export(model, torch.from_numpy(images[:1]), real, input_names=["x"], dynamo=False)
    kind = quantization.QuantType[options.activations]
    quantization.quantize_static(
        real, quantised, Calibration(), per_channel=True, activation_type=kind
    )
    reference = in_onnx_runtime(quantised, "ORT_DISABLE_ALL")
    print(f"{'':27} right  equal  error")
    report("ONNX Runtime, node by node", reference)
    report("ONNX Runtime, in integers", in_onnx_runtime(quantised, "ORT_ENABLE_ALL"))
    network = bs.load(quantised)
for design in bs.Float(), bs.Fixed(8), *map(bs.Stochastic, options.lengths):
    report(repr(design), bs.Simulator(network, design).run(images, progress=False).outputs)
anew = bs.Stochastic(options.lengths[0], input_levels=bs.Levels(scale="tensor"))
result = bs.Simulator(network, anew, typical, progress=False).run(images, progress=False)
report(f"Stochastic({anew.length}), calibrated", result.outputs)
