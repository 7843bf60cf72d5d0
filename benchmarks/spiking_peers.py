"""snnTorch and SpikingJelly on one layer of neurons, with all data on the device.

The product with the inputs is one call over all steps. Each keeps its default reset.
"""

import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import torch

from measure import cuda_seconds, median_seconds, tf32

Work = Callable[[], torch.Tensor]


class Timing(NamedTuple):
    tool: str
    usage: str
    seconds: float
    rate: float
    float32: bool


def snntorch_layer(
    currents: Work, feedback: torch.Tensor | None, decay: float, device: str
) -> Work:
    import snntorch

    if feedback is None:
        neurons = snntorch.Leaky(decay)
    else:
        neurons = snntorch.RLeaky(decay, linear_features=len(feedback))
        neurons.recurrent.weight.data, neurons.recurrent.bias = feedback, None
    neurons.to(device)

    def work() -> torch.Tensor:
        neurons.reset_mem()
        return torch.stack([neurons(current)[0] for current in currents()])

    return work


def spikingjelly_layer(currents: Work, feedback: torch.Tensor | None, decay: float) -> Work:
    from spikingjelly.activation_based import functional, layer, neuron

    step_mode = "m" if feedback is None else "s"
    neurons = neuron.LIFNode(1 / (1 - decay), decay_input=False, step_mode=step_mode)
    if feedback is not None:
        neurons = layer.ElementWiseRecurrentContainer(
            neurons, lambda spikes, current: torch.addmm(current, spikes, feedback.T), "m"
        )
    neurons.eval()

    def work() -> torch.Tensor:
        functional.reset_net(neurons)
        return neurons(currents())

    return work


def captured(work: Work) -> Work:
    """A CUDA graph spares a loop over steps its Python and its launches."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        spikes = work()
    return lambda: (graph.replay(), spikes)[1]


def timed(tool: str, usage: str, work: Work, float32: bool = True) -> Timing:
    seconds = cuda_seconds(work) if work().is_cuda else median_seconds(work)
    return Timing(tool, usage, seconds, work().float().mean().item(), float32)


@torch.no_grad()
def timings(
    raster: np.ndarray, weights: np.ndarray, feedback: np.ndarray | None, decay: float, device: str
) -> Iterator[Timing]:
    """Of the peers that are installed, on a raster of (steps, batch, inputs)."""

    def layer_of(dtype: torch.dtype) -> tuple[Work, torch.Tensor | None, float]:
        x, w, back = (
            None if each is None else torch.tensor(each, dtype=dtype, device=device).contiguous()
            for each in (raster, weights, feedback)
        )
        # SpikingJelly's fused neurons need float32 currents.
        wide = {} if dtype == torch.float32 else {"out_dtype": torch.float32}
        return lambda: torch.mm(x.flatten(0, 1), w.T, **wide).view(*x.shape[:2], -1), back, decay

    layers = {}
    if find_spec("snntorch"):
        layers["snnTorch"] = "a loop", snntorch_layer(*layer_of(torch.float32), device)
    if find_spec("spikingjelly"):
        back_end = os.environ.get("SJ_LIF_CUDA_IMPLEMENTATION", "auto")
        usage = f"multi-step, back end {back_end}" if device == "cuda" else "multi-step"
        usage = usage if feedback is None else "recurrent container"
        layers["SpikingJelly"] = usage, spikingjelly_layer(*layer_of(torch.float32))
    for tool, (usage, work) in layers.items():
        yield timed(tool, usage, work)
        if device == "cuda":
            yield timed(tool, f"{usage}, in a CUDA graph", captured(work))
    if "SpikingJelly" in layers and device == "cuda" and feedback is None:
        usage, work = layers["SpikingJelly"]
        with tf32(True):
            rounded = timed("SpikingJelly", f"{usage}, TF32 product", work, float32=False)
        yield rounded
        work = spikingjelly_layer(*layer_of(torch.float16))
        yield timed("SpikingJelly", f"{usage}, float16 product", work, float32=False)
