"""Run pretrained networks on photographs, and report what each design keeps, before and after tune.

FOLDER has one JPEG of each ImageNet class, in the order of their names, as in
github.com/EliSchwartz/imagenet-sample-images. It needs pip install timm transformers onnx
onnxscript, and the weights come from Hugging Face.
"""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from PIL import Image

import bitspike as bs

MODELS = [
    "timm/resnet18.a1_in1k",
    "timm/mobilenetv2_100.ra_in1k",
    "timm/mobilenetv3_small_100.lamb_in1k",
    "timm/efficientnet_b0.ra_in1k",
    "google/vit-base-patch16-224",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--models", nargs="+", default=MODELS)
parser.add_argument("--every", type=int, default=10, help="test one photograph in so many")
parser.add_argument("--bits", type=int, nargs="*", default=[8])
parser.add_argument("--lengths", type=int, nargs="*", default=[64, 256, 1024])
options = parser.parse_args()


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images):
        return self.model(images).logits


def pretrained(name):
    """The module, and what makes its input of a photograph."""
    if name.startswith("timm/"):
        model = timm.create_model(name.removeprefix("timm/"), pretrained=True)
        return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    model = transformers.AutoModelForImageClassification.from_pretrained(name, use_kernels=False)
    process = transformers.AutoImageProcessor.from_pretrained(name)
    return Logits(model), lambda image: process(image, return_tensors="pt").pixel_values[0]


def photographs(classes, prepare):
    return torch.stack([prepare(Image.open(files[each]).convert("RGB")) for each in classes])


def figures(result, reference):
    same = np.mean(result.predictions == reference.predictions)
    error = np.linalg.norm(result.outputs - reference.outputs) / np.linalg.norm(reference.outputs)
    return f"{result.accuracy:.0%} | {same:.0%} | {error:.1%}"


files = sorted(options.folder.glob("*.JPEG"))
typical = np.arange(1, len(files), 60)
labels = np.setdiff1d(np.arange(0, len(files), options.every), typical)
print(f"On {len(labels)} photographs, with {len(typical)} others for the ranges and for tune")
print("| Model | Design | Right | Equal | Error | Tuned: right | Equal | Error |")
print("|---|---|--:|--:|--:|--:|--:|--:|")
for name in options.models:
    model, prepare = pretrained(name)
    calibration, images = photographs(typical, prepare), photographs(labels, prepare)
    network = bs.from_torch(model.eval(), calibration[:1])
    reference = bs.Simulator(network, bs.Float()).run(images, labels)
    print(f"| `{name}` | `Float()` | {reference.accuracy:.0%} | | | | | |", flush=True)
    for design in *map(bs.Fixed, options.bits), *map(bs.Stochastic, options.lengths):
        before, after = (
            figures(build(network, design, calibration).run(images, labels), reference)
            for build in (bs.Simulator, bs.tune)
        )
        print(f"| | `{design!r}` | {before} | {after} |", flush=True)
