"""In which arithmetic a network is built."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from . import _arguments, _core
from ._generators import Generator, Sobol, generator_fields, same_sequence

_FIRST_SOBOL, _SECOND_SOBOL = Sobol(1), Sobol(2)


@dataclass(frozen=True, repr=False)
class Design:
    """What all designs have in common: other designs for the layers named in ``layers``."""

    layers: Mapping[str, "Design"] = field(default_factory=dict, kw_only=True, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.layers, Mapping):
            raise _arguments.wrong_type("layers", "a dict from names to designs", self.layers)
        for name, own in self.layers.items():
            if require_design(f"layers[{_arguments.word('a key of layers', name)!r}]", own).layers:
                raise ValueError(f"layers[{name!r}] is for one layer, so it cannot have layers")
        object.__setattr__(self, "layers", dict(self.layers))
        _core.check_arithmetic(self._arithmetic())

    def _arithmetic(self) -> dict[str, Any]:
        raise NotImplementedError

    def __repr__(self) -> str:
        values = {each: getattr(self, each.name) for each in fields(self)[1:]}
        own = [f"{f.name}={value!r}" for f, value in values.items() if f.repr or value != f.default]
        layers = [f"layers={self.layers!r}"] if self.layers else []
        return f"{type(self).__name__}({', '.join(own + layers)})"


@dataclass(frozen=True, repr=False)
class Float(Design):
    """float32 throughout, with the same bits on every device.

    ``layers`` gives dense and convolution layers, by name, a design of their own.
    """

    def _arithmetic(self) -> dict[str, Any]:
        return {"arithmetic": "float"}


@dataclass(frozen=True, repr=False)
class Fixed(Design):
    """Symmetric signed integers of ``bits`` bits (2 to 16), with a scale for each filter.

    ``weight_bits`` and ``activation_bits`` set one operand alone. ``accumulator_bits`` (2 to 62)
    limits the sums, which then saturate or wrap after each product, as ``overflow`` says.
    ``layers`` and ``fold_batch_norm`` are as in ``Stochastic``.

    >>> bs.Stochastic(256, layers={"conv1": bs.Fixed(8, weight_bits=4)}).layers
    {'conv1': Fixed(bits=8, weight_bits=4)}
    """

    bits: int = 8
    weight_bits: int | None = field(default=None, kw_only=True, repr=False)
    activation_bits: int | None = field(default=None, kw_only=True, repr=False)
    accumulator_bits: int | None = field(default=None, kw_only=True, repr=False)
    overflow: Literal["saturate", "wrap"] = field(default="saturate", kw_only=True, repr=False)
    fold_batch_norm: bool = field(default=True, kw_only=True, repr=False)

    def _arithmetic(self) -> dict[str, Any]:
        widths = {
            name: _arguments.integer(name, width)
            for name in ("weight_bits", "activation_bits", "accumulator_bits")
            if (width := getattr(self, name)) is not None
        }
        return {
            "arithmetic": "fixed",
            "bits": _arguments.integer("bits", self.bits),
            **widths,
            "overflow": _arguments.word("overflow", self.overflow),
            "fold_batch_norm": _arguments.flag("fold_batch_norm", self.fold_batch_norm),
        }


@dataclass(frozen=True, repr=False)
class Stochastic(Design):
    """Split-unipolar streams of ``length`` cycles, multiplied by AND and counted exactly.

    ``inputs`` and ``weights`` are the generators of the two operands. ``layers`` gives dense and
    convolution layers, by name, a design of their own. With ``fold_batch_norm``, a batch norm that
    alone reads such a layer becomes part of its weights and bias; otherwise it runs in float32.

    >>> bs.Stochastic(256, inputs=bs.Philox(1), layers={"conv1": bs.Float()}).inputs
    Philox(seed=1, bits=16)
    """

    length: int
    inputs: Generator = field(default=_FIRST_SOBOL, kw_only=True)
    weights: Generator = field(default=_SECOND_SOBOL, kw_only=True)
    fold_batch_norm: bool = field(default=True, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if same_sequence(self.inputs, self.weights):
            warnings.warn(
                f"inputs and weights both follow {self.inputs}, so AND computes their minimum "
                "and not their product",
                stacklevel=3,
            )

    def _arithmetic(self) -> dict[str, Any]:
        return {
            "arithmetic": "stochastic",
            "length": _arguments.integer("length", self.length),
            "inputs": generator_fields("inputs", self.inputs),
            "weights": generator_fields("weights", self.weights),
            "fold_batch_norm": _arguments.flag("fold_batch_norm", self.fold_batch_norm),
        }


def require_design(name: str, design: Design) -> Design:
    return _arguments.instance(name, design, Design, "a design such as Float() or Stochastic(256)")
