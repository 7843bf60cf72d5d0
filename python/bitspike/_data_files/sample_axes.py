"""How an array's axes become a model's samples. It is read only where one way fits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._support.notes import note
from .choice import Found, Shape

_MOST_COLOURS = 4


class _Reading(NamedTuple):
    order: Shape
    """The array's axes, the samples' first."""
    words: str


class _Model(NamedTuple):
    shape: Shape
    has_steps: bool

    def batch_shape(self, given: Shape) -> Shape | None:
        """Data sets drop axes of size 1, move them, or flatten samples, which reorders nothing."""
        if len(given) < 1 + self.has_steps:
            return None
        sample = (*given[1:2], *self.shape) if self.has_steps else self.shape
        has, needs = _longer_than_1(given[1:]), _longer_than_1(sample)
        one_is_flat = min(len(has), len(needs)) == 1 and math.prod(has) == math.prod(needs)
        return (given[0], *sample) if has == needs or one_is_flat else None


def arranged(
    found: Found, input_shape: Shape, has_steps: bool, axes: Shape | None
) -> tuple[NDArray[Any], str]:
    """The batch, and in words how it was read. ``axes`` is an order that the user chose."""
    model, values = _Model(input_shape, has_steps), found.values
    if axes is not None and sorted(axes) != list(range(values.ndim)):
        raise ValueError(
            f"'{found.source}' is {values.shape}, "
            f"so --axes must be the numbers 0 to {values.ndim - 1} in some order"
        )
    if axes is not None:
        fitting = [_Reading(axes, f"axes {_listed(axes)}")]
    elif has_steps and values.shape[1:] == input_shape and not found.is_from_matlab:
        fitting = [_Reading(tuple(range(values.ndim)), "")]
    else:
        fitting = _fitting(found, model)
    if len(fitting) > 1:
        ways = ", or ".join(
            f"--axes {_listed(o)} for {w or 'them as they are'}" for o, w in fitting
        )
        raise ValueError(f"'{found.source}' is {values.shape}, which is ambiguous: give {ways}")
    for order, words in fitting:
        batch = values.transpose(order)
        if has_steps and batch.shape[1:] == input_shape:
            note(
                f"'{found.source}' is one sample of {len(batch)} steps; --steps makes each a sample"
            )
            return batch[None], words
        if (shape := model.batch_shape(batch.shape)) is not None:
            if axes is None and found.is_from_matlab:
                _require_no_flat_image(found, batch.shape, shape, order)
            return batch.reshape(shape), words
    # MATLAB drops the last axis of a single sample.
    if found.is_from_matlab and axes is None:
        single = replace(found, values=values[..., None])
        if values.shape[-1:] != (1,) and _fitting(single, model):
            return arranged(single, input_shape, has_steps, None)
    wanted = ", ".join(["samples", *["steps"] * has_steps, *map(str, input_shape)])
    given = values.shape if axes is None else values.transpose(axes).shape
    raise ValueError(
        f"the model takes ({wanted}), but '{found.source}' is {given}{_advice(given, model)}"
    )


def _advice(given: Shape, model: _Model) -> str:
    if len(given) == 2 and given[1] == (inputs := math.prod(model.shape)) + 1:
        return (
            f"; if a column of a .csv file has the labels, say which, as in FILE:2-{inputs + 1} "
            "--labels FILE:1"
        )
    return "; --steps repeats samples that have no steps" if model.has_steps else ""


def _fitting(found: Found, model: _Model) -> list[_Reading]:
    shape = found.values.shape
    distinct: dict[object, _Reading] = {}
    for reading in _readings(shape, model, found.is_from_matlab):
        given = tuple(shape[axis] for axis in reading.order)
        is_one_sequence = model.has_steps and given[1:] == model.shape
        if is_one_sequence or model.batch_shape(given) is not None:
            moved = [axis for axis in reading.order if shape[axis] > 1]
            distinct.setdefault((given[0], *moved), reading)
    return list(distinct.values())


def _readings(shape: Shape, model: _Model, is_from_matlab: bool) -> Iterator[_Reading]:
    axes = tuple(range(len(shape)))
    layouts = [_Reading(axes, "")]
    if is_from_matlab and len(axes) > 1:
        layouts.append(_Reading((axes[-1], *axes[:-1]), "samples on the last axis"))
    if is_from_matlab and len(axes) > 2 and model.has_steps:
        layouts.append(_Reading((axes[-1], axes[-2], *axes[:-2]), "steps, then samples, last"))
    for order, words in layouts:
        yield _Reading(order, words)
        leading, image = order[: 1 + model.has_steps], order[1 + model.has_steps :]
        if len(image) != 3:
            continue
        sizes = tuple(shape[axis] for axis in image)
        # Only a few channels can be colours, which leaves other shapes of the model as they are.
        if sizes == model.shape and sizes[0] > _MOST_COLOURS:
            continue
        flat_in_either_order = is_from_matlab and len(model.shape) == 1
        if (sizes[2], *sizes[:2]) == model.shape or flat_in_either_order:
            yield _Reading((*leading, image[2], *image[:2]), _and(words, "channels last"))
        elif (*sizes[1:], sizes[0]) == model.shape and sizes[0] <= _MOST_COLOURS:
            yield _Reading((*leading, *image[1:], image[0]), _and(words, "channels first"))


def _require_no_flat_image(found: Found, given: Shape, needed: Shape, order: Shape) -> None:
    if len(_longer_than_1(given[1:])) < len(_longer_than_1(needed[1:])):
        raise ValueError(
            f"'{found.source}' is {found.values.shape}, which is ambiguous: MATLAB flattens an "
            f"image column by column, and other programs row by row. Give --axes {_listed(order)} "
            "for row by row, or reshape it in MATLAB to rows x columns x images"
        )


def _longer_than_1(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


def _listed(order: Shape) -> str:
    return ",".join(map(str, order))


def _and(*words: str) -> str:
    return " and ".join(filter(None, words))
