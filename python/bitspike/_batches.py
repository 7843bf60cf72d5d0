"""A data set that comes as an iterable of batches, such as a ``DataLoader``."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arguments
from ._device_array import DeviceArray
from ._inputs import Inputs
from ._network import Network
from ._streams import Streams

Batches = Iterable[Inputs | Sequence[Inputs]]

_MOST_AXES = 64


class Batch(NamedTuple):
    inputs: NDArray[np.float32] | Streams | DeviceArray
    labels: NDArray[np.int64] | None
    number: int
    rows: slice
    """Where it lies in the whole set."""


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") or isinstance(value, memoryview)


def _is_listed(value: object) -> bool:
    """A list, or a data set that can only be indexed."""
    if _is_array(value) or isinstance(value, str | bytes):
        return False
    indexed = hasattr(value, "__getitem__") and hasattr(value, "__len__")
    return isinstance(value, Sequence) or (indexed and not isinstance(value, Iterable))


def _first_leaf(value: Any) -> tuple[int, Any]:
    """How many lists lie around the first thing that is not one, and that thing."""
    lists = 0
    while _is_listed(value) and len(value) > 0 and lists < _MOST_AXES:
        lists, value = lists + 1, value[0]
    return lists, value


def _batch_axes(network: Network) -> int:
    return 1 + network.has_state + len(network.input_shape)


def _axes(value: object, network: Network) -> int:
    lists, leaf = _first_leaf(value)
    if isinstance(leaf, Streams):
        return lists + _batch_axes(network)
    return lists + (len(leaf.shape) if hasattr(leaf, "shape") else int(_is_listed(leaf)))


def _has_label(item: Any, network: Network, *, batched: bool) -> bool:
    """Whether it is (batch, labels), or else (sample, label)."""
    if not isinstance(item, tuple | list) or len(item) != 2 or isinstance(item[1], Streams):
        return False
    wanted = _batch_axes(network) - (not batched)
    return _axes(item[0], network) == wanted > _axes(item[1], network) == int(batched)


def are_batches(name: str, inputs: Any, network: Network) -> bool:
    """A list is one batch of samples, unless it holds labels, or arrays with too many axes."""
    if _is_array(inputs) or isinstance(inputs, str | bytes | Mapping | Set):
        return False
    if not _is_listed(inputs):
        return isinstance(inputs, Iterable)
    if _has_label(inputs, network, batched=True):
        raise TypeError(f"{name} is a pair of a batch and its labels; give the batch alone here")
    if len(inputs) > 0 and any(_has_label(inputs[0], network, batched=b) for b in (False, True)):
        return True
    leaf = _first_leaf(inputs)[1]
    arrays = len(getattr(leaf, "shape", ())) > 0
    return arrays and _axes(inputs, network) > _batch_axes(network)


def _split(item: Any, network: Network) -> tuple[Any, Any]:
    if isinstance(item, Mapping) or "durations" in getattr(item, "_fields", ()):
        raise _arguments.wrong_type("it", "inputs, or a pair of inputs and labels", item)
    if _has_label(item, network, batched=False):
        return [item[0]], [item[1]]
    if not isinstance(item, tuple | list) or _axes(item, network) <= _batch_axes(network):
        return item, None
    if len(item) > 2:
        raise ValueError(f"it must be inputs, or inputs and labels, not {len(item)} things")
    return item[0], item[1] if len(item) == 2 else None


def _sample_axis(inputs: Any, network: Network) -> int:
    """Streams may be behind an axis of rails."""
    return int(isinstance(inputs, Streams) and len(inputs.shape) == len(network.input_shape) + 2)


def _form(inputs: Any, labels: object, network: Network) -> str:
    """What all batches must have in common."""
    shape = [str(extent) for extent in inputs.shape]
    if len(shape) != _batch_axes(network) and not (shape and isinstance(inputs, Streams)):
        wanted = ["batch", *["steps"] * network.has_state, *map(str, network.input_shape)]
        raise ValueError(f"it must have shape ({', '.join(wanted)}), not {inputs.shape}")
    shape[_sample_axis(inputs, network)] = "batch"
    kind = f"Streams of length {inputs.length}" if isinstance(inputs, Streams) else "numbers"
    return f"{kind} of shape ({', '.join(shape)}) with{'out' * (labels is None)} labels"


@contextmanager
def naming_batch(name: str, number: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"batch {number} of {name}: {error}") from None


def batches(name: str, source: Any, network: Network, *, labelled: bool = True) -> Iterator[Batch]:
    """Unless they are to be ``labelled``, whatever comes with the inputs is not looked at."""
    items = (source[at] for at in range(len(source))) if _is_listed(source) else source
    done, usual = 0, None
    for number, item in enumerate(items):
        with naming_batch(name, number):
            inputs, labels = _split(item, network)
            if not isinstance(inputs, Streams | DeviceArray):
                inputs = _arguments.reals("its inputs", inputs)
            labels = _arguments.classes("labels", labels) if labelled else None
            form = _form(inputs, labels, network)
            if form != (usual := usual or form):
                raise ValueError(f"it is {form}, but the first was {usual}")
            count = inputs.shape[_sample_axis(inputs, network)]
            if labels is not None and labels.shape != (count,):
                raise ValueError(f"its labels must have shape ({count},), not {labels.shape}")
        yield Batch(inputs, labels, number, slice(done, done + count))
        done += count
    if usual is None:
        raise ValueError(f"{name} gave no batch; an iterator can be used only once")


def gathered(pieces: Iterable[Batch], network: Network) -> Batch:
    """All batches as one, in host memory."""
    inputs, labels = [], []
    for last in pieces:
        # A loader may fill the same memory again.
        inputs.append(
            last.inputs.words if isinstance(last.inputs, Streams) else np.array(last.inputs)
        )
        if last.labels is not None:
            labels.append(last.labels.copy())
    whole: Any = np.concatenate(inputs, _sample_axis(last.inputs, network))
    if isinstance(last.inputs, Streams):
        whole = Streams.from_words(whole, last.inputs.length)
    return Batch(whole, np.concatenate(labels) if labels else None, 0, slice(0, last.rows.stop))


def one_batch(name: str, given: Any, network: Network) -> Inputs:
    """The inputs as they are, or gathered without their labels if they are batches."""
    if are_batches(name, given, network):
        return gathered(batches(name, given, network, labelled=False), network).inputs
    inputs: Inputs = given
    return inputs
