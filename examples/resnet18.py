"""Run timm's pretrained ResNet-18 on four photographs, and report each design's error.

pip install timm onnx onnxscript scikit-image; the weights come from Hugging Face.
"""

import time

import numpy as np
import skimage.data
import timm
import torch
from PIL import Image

import bitspike as bs

DESIGNS = {
    "float32": bs.Float(),
    **{f"{bits} bits": bs.Fixed(bits) for bits in (6, 8, 12)},
    **{f"{length} cycles": bs.Stochastic(length) for length in (256, 1024, 4096)},
}
PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "rocket"]


def relative_error(outputs, reference):
    return np.linalg.norm(outputs - reference) / np.linalg.norm(reference)


model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
images = torch.stack([prepare(Image.fromarray(getattr(skimage.data, n)())) for n in PHOTOGRAPHS])

network = bs.from_torch(model, images)
inputs, mirrored = images.numpy(), images.flip(-1).numpy()
reference = bs.Simulator(network, bs.Float()).run(inputs)
error = relative_error(reference.outputs, model(images).detach().numpy())
print(f"Float() against PyTorch: relative error {error:.1e}")

print("design, error of the logits against Float(), predicted classes, seconds, device")
for label, design in DESIGNS.items():
    simulator = bs.Simulator(network, design, calibration=mirrored)
    start = time.perf_counter()
    result = simulator.run(inputs)
    seconds = time.perf_counter() - start
    error = relative_error(result.outputs, reference.outputs)
    print(f"{label:12} {error:6.2%}  {result.predictions}  {seconds:6.2f}  {simulator.device}")
