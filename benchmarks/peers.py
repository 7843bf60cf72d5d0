"""Peers, called from outside. Each function returns None if its package is absent."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec

import numpy as np

import bitspike as bs

Work = Callable[[], np.ndarray]


def numkong_product(x: bs.Streams, w: bs.Streams, isa: str) -> Work | None:
    """With its weights packed beforehand, and its rows divided among as many threads as ours."""
    if not find_spec("numkong"):
        return None
    numkong = import_module("numkong")
    for capability, enabled in numkong.get_capabilities().items():
        if enabled and isa == "avx2" and capability not in ("serial", "haswell"):
            numkong.disable_capability(capability)
    inputs, weights = (np.array(s.words).reshape(s.shape[0], -1).view(np.uint8) for s in (x, w))
    packed = numkong.dots_pack(weights, dtype="uint1")
    shares = np.array_split(inputs, bs.threads())
    pool = ThreadPoolExecutor(bs.threads())
    return lambda: np.vstack(
        list(pool.map(lambda rows: np.asarray(numkong.dots_packed(rows, packed)), shares))
    )


def neurocore_layer(inputs: np.ndarray, neurons: int, length: int) -> Work | None:
    """It has its own generators and picks its own instruction set, so only its time compares."""
    if not find_spec("sc_neurocore_engine"):
        return None
    layer = import_module("sc_neurocore_engine").DenseLayer(inputs.shape[1], neurons, length)
    doubles = inputs.astype(np.float64)
    return lambda: layer.forward_batch_numpy(doubles)
