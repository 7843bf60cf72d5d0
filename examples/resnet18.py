"""Run a pretrained network of timm's on photographs, and report what each design keeps of it.

FOLDER has one JPEG of each ImageNet class, in the order of their names, as in
github.com/EliSchwartz/imagenet-sample-images. It needs pip install timm onnx onnxscript, and the
weights come from Hugging Face.
"""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

import bitspike as bs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--model", default="resnet18.a1_in1k")
parser.add_argument("--every", type=int, default=5, help="test one photograph in so many")
parser.add_argument("--lengths", type=int, nargs="*", default=[64, 256, 1024])
parser.add_argument("--tune", action="store_true", help="use bs.tune, and not the defaults")
options = parser.parse_args()

model = timm.create_model(options.model, pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
files = sorted(options.folder.glob("*.JPEG"))


def photographs(classes):
    return torch.stack([prepare(Image.open(files[each]).convert("RGB")) for each in classes])


typical = np.arange(1, len(files), 60)
labels = np.setdiff1d(np.arange(0, len(files), options.every), typical)
calibration, images = photographs(typical), photographs(labels)
network = bs.from_torch(model, calibration[:1])
reference = bs.Simulator(network, bs.Float()).run(images, labels)

print(f"{options.model} on {len(labels)} photographs, with ranges from {len(typical)} others")
print(f"{'design':24} right  as Float()  error of the logits")
print(f"{'Float()':24} {reference.accuracy:.1%}")
build = bs.tune if options.tune else bs.Simulator
for design in bs.Fixed(8), *map(bs.Stochastic, options.lengths):
    result = build(network, design, calibration).run(images, labels)
    same = np.mean(result.predictions == reference.predictions)
    error = np.linalg.norm(result.outputs - reference.outputs) / np.linalg.norm(reference.outputs)
    print(f"{design!r:24} {result.accuracy:5.1%}  {same:10.1%}  {error:.1%}", flush=True)
