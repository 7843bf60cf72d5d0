"""Train a network through the exact bits of a design: see ``convert``."""

from .._support.extras import needing

with needing("torch", "bitspike.torch"):
    import torch as _torch  # noqa: F401

from ._convert import convert
from ._model import Model

__all__ = ["Model", "convert"]
