"""Convert a small member of each family of torchvision's classifiers and of some of timm's, and
compare Float() with PyTorch.

It needs pip install timm torchvision onnx onnxscript, and downloads no weights: they are random.
"""

import argparse
import re

import numpy as np
import timm
import torch
import torchvision

import bitspike as bs

TORCHVISION = """
    alexnet convnext_tiny densenet121 efficientnet_b0 efficientnet_v2_s googlenet
    inception_v3 maxvit_t mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_x_400mf regnet_y_400mf
    resnet18 resnext50_32x4d shufflenet_v2_x0_5 squeezenet1_1 swin_t swin_v2_t vgg11_bn vit_b_32
    wide_resnet50_2
"""
TIMM = """
    convnextv2_atto dla46_c dpn48b eca_nfnet_l0 ese_vovnet19b_slim_dw focalnet_tiny_srf ghostnet_050
    gmlp_ti16_224 hgnetv2_b0 hrnet_w18_small inception_next_atto lcnet_035 mixer_s32_224 mixnet_s
    mobilenetv4_conv_small_035 poolformer_s12 res2net50_48w_2s resnest14d rexnet_100 skresnet18
    cait_xxs24_224 coat_lite_tiny deit_tiny_distilled_patch16_224 edgenext_xx_small efficientvit_b0
    efficientvit_m0 eva02_tiny_patch14_224 levit_128s mobilevit_xxs mobilevitv2_050 pit_ti_224
    pvt_v2_b0 xcit_nano_12_p16_224
"""
TOLERANCE = 1e-4


def created(name):
    """The module and the shape of its samples."""
    if name in TORCHVISION.split():
        side = 299 if name == "inception_v3" else 224
        options = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
        return torchvision.models.get_model(name, **options), (3, side, side)
    module = timm.create_model(name)
    return module, module.default_cfg["input_size"]


def as_if_trained(module, images):
    """No gain stays at 0 or 1, which would hide a branch, and batch norms fit their inputs."""
    for parameter in module.parameters():
        if parameter.min() == parameter.max():
            parameter.normal_(0.5 if parameter.min() else 0, 0.1)
    module.eval()
    for part in module.modules():
        if isinstance(part, torch.nn.modules.batchnorm._BatchNorm):
            part.train().momentum = 1
    module(images)
    return module.eval()


def error_of(name):
    """The norm of the logits' error over that of the logits, for two images."""
    torch.manual_seed(0)
    module, shape = created(name)
    images = torch.randn(4, *shape) * torch.rand(4, 3, 1, 1).add(0.5) + torch.randn(4, 3, 1, 1) / 2
    module = as_if_trained(module, images)
    network = bs.from_torch(module, images[2:])
    outputs = bs.Simulator(network, bs.Float()).run(images[:2], progress=False).outputs
    expected = module(images[:2]).numpy()
    return np.linalg.norm(outputs - expected) / np.linalg.norm(expected)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "names", nargs="*", default=(TORCHVISION + TIMM).split(), help="or any others of timm's"
)
torch.set_grad_enabled(False)
wrong = []
for name in parser.parse_args().names:
    try:
        error = error_of(name)
    except ValueError as refusal:
        reasons = dict.fromkeys(re.findall(r"\n  '.*?' (\(.*)", str(refusal)))
        print(f"{name:28} refused: {'; '.join(list(reasons)[:3]) or refusal}", flush=True)
        continue
    print(f"{name:28} {error:.0e}", flush=True)
    if not error < TOLERANCE:
        wrong.append(name)
if wrong:
    raise SystemExit(f"off by more than {TOLERANCE}: {', '.join(wrong)}")
