"""A data set that comes as an iterable of batches, such as a ``DataLoader``."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._bitstream.device_array import DeviceArray
from .._bitstream.streams import Streams
from .._network import Network
from .collation import Collated, watched
from .inputs import Inputs
from .loaders import collates, shuffling, transposes_lists
from .packed_counts import PackedCounts
from .padded_rows import PaddedRows
from .stated_durations import leads_with_durations, states_durations, without_durations
from .step_axis import StepAxis

Batches = Iterable[Inputs | Sequence[Inputs]]

_MOST_AXES = 64


class _WithoutSteps(NamedTuple):
    """Stands for a network with state whose samples have no axis of steps."""

    input_shape: tuple[int, ...]
    has_state: bool = False


Form = Network | _WithoutSteps


def form_of(network: Network, steps: int | None) -> Form:
    """What says how its samples look, if each is to last for ``steps``."""
    return network if steps is None else _WithoutSteps(network.input_shape)


class Batch(NamedTuple):
    inputs: NDArray[Any] | Streams | DeviceArray | PackedCounts
    """Numbers are in their own dtype, and may be in memory that the loader fills again."""
    labels: NDArray[np.int64] | None
    number: int
    rows: slice
    """Where it lies in the whole set."""
    shuffled_by: str | None = None
    durations: NDArray[np.int64] | None = None
    """Each sample's own steps, if any is known to be padded."""

    def require_order(self, name: str) -> None:
        """For an argument that has a row for each sample."""
        if self.shuffled_by is not None:
            raise ValueError(
                f"the loader has {self.shuffled_by}, so its samples need not come in the order of "
                f"{name}; give it shuffle=False and no sampler"
                + ", or let its data set bring the labels"
                * (name == "labels")
            )


def _is_array(value: object) -> bool:
    return (
        isinstance(value, memoryview) or hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    )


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


def _batch_axes(network: Form) -> int:
    return 1 + network.has_state + len(network.input_shape)


def _axes(value: object, network: Form) -> int:
    lists, leaf = _first_leaf(value)
    if isinstance(leaf, Streams):
        return lists + _batch_axes(network)
    return lists + (len(leaf.shape) if hasattr(leaf, "shape") else int(_is_listed(leaf)))


def _has_label(item: Any, network: Form, *, batched: bool) -> bool:
    """Whether it is (batch, labels), or else (sample, label)."""
    if not isinstance(item, tuple | list) or len(item) != 2 or isinstance(item[1], Streams):
        return False
    wanted = _batch_axes(network) - (not batched)
    return _axes(item[0], network) == wanted > _axes(item[1], network) == int(batched)


def _is_labelled_batch(item: Any, network: Form) -> bool:
    if isinstance(item, tuple | list) and len(item) == 2 and states_durations(item[0]):
        return _shape_of_row(item[1]) is not None
    return _has_label(item, network, batched=True)


def _lacks_steps(item: Any, network: Form) -> bool:
    """Whether it is samples, perhaps with labels, that fit the network but for an axis of steps."""
    plain = _WithoutSteps(network.input_shape)
    if not network.has_state or isinstance(_first_leaf(item)[1], Streams):
        return False
    if any(_has_label(item, plain, batched=batched) for batched in (False, True)):
        return True
    alone = item[0] if isinstance(item, tuple | list) and len(item) == 1 else item
    return _is_array(alone) and _axes(alone, plain) == _batch_axes(plain)


def are_batches(name: str, inputs: Any, network: Form) -> bool:
    """A list is one batch of samples, unless it holds labels, or arrays with too many axes."""
    if _is_array(inputs) or isinstance(inputs, str | bytes | Mapping | Set):
        return False
    if not _is_listed(inputs):
        return isinstance(inputs, Iterable)
    if states_durations(inputs):
        return True
    if _is_labelled_batch(inputs, network):
        raise TypeError(f"{name} is a pair of a batch and its labels; give the batch alone here")
    if len(inputs) > 0 and leads_with_durations(inputs[0]):
        return True
    if len(inputs) > 0 and any(_has_label(inputs[0], network, batched=b) for b in (False, True)):
        return True
    if len(inputs) > 0 and _has_label(inputs[0], _WithoutSteps(network.input_shape), batched=False):
        return True
    leaf = _first_leaf(inputs)[1]
    arrays = len(getattr(leaf, "shape", ())) > 0
    if arrays and _axes(inputs, network) > _batch_axes(network):
        return True
    if _is_collated_numbers(leaf):
        _refuse_transposed(name, inputs, None, network)
    return False


def _is_tensor(value: object) -> bool:
    return _is_array(value) and not isinstance(value, np.ndarray | np.generic | DeviceArray)


def _is_collated_numbers(leaf: Any) -> bool:
    """What a ``DataLoader`` makes of one Python number from each sample."""
    dtype = str(getattr(leaf, "dtype", ""))
    return dtype in ("torch.float64", "torch.int64", "torch.bool") and len(leaf.shape) == 1


def _refuse_transposed(name: str, inputs: Any, labels: Any, network: Form) -> None:
    """Lists around tensors may be one sample's lists, with all the samples in each tensor."""
    lists, leaf = _first_leaf(inputs)
    if lists == 0 or isinstance(leaf, Streams) or not getattr(leaf, "shape", ()):
        return
    samples, *within = leaf.shape
    around = []
    for _ in range(lists):
        around.append(len(inputs))
        inputs = inputs[0]
    fits = (*around, *within)[network.has_state :] == network.input_shape
    if fits and max(samples, *around) > 1 and (labels is None or labels.shape == (samples,)):
        raise ValueError(
            f"{name} are a list of {around[0]} tensors, which may be samples, or be transposed, as "
            "a DataLoader does with samples that are plain lists; let the data set give tensors or "
            "arrays, or stack the list into one with the samples first"
        )


def _untransposed(inputs: Any) -> NDArray[Any]:
    lists, numbers = _first_leaf(inputs)[0], _arguments.array("its inputs", inputs)
    return np.moveaxis(numbers, lists, 0) if lists < numbers.ndim else numbers


def _split(item: Any, network: Form) -> tuple[Any, Any]:
    if isinstance(item, Mapping) or "durations" in getattr(item, "_fields", ()):
        raise _arguments.wrong_type("it", "inputs, or a pair of inputs and labels", item)
    if _has_label(item, network, batched=False):
        return [item[0]], [item[1]]
    if not isinstance(item, tuple | list) or _axes(item, network) <= _batch_axes(network):
        return item, None
    if len(item) > 2:
        raise ValueError(f"it must be inputs, or inputs and labels, not {len(item)} things")
    return item[0], item[1] if len(item) == 2 else None


def _sample_axis(inputs: Any, network: Form) -> int:
    """Streams may be behind an axis of rails."""
    return int(isinstance(inputs, Streams) and len(inputs.shape) == len(network.input_shape) + 2)


def steps_of(inputs: Any, network: Form) -> int:
    if not network.has_state:
        return 1
    return int(inputs.length if isinstance(inputs, Streams) else inputs.shape[1])


def _form(inputs: Any, labels: object, network: Form) -> str:
    """What all batches must have in common."""
    shape = [str(extent) for extent in inputs.shape]
    if len(shape) != _batch_axes(network) and not (shape and isinstance(inputs, Streams)):
        wanted = ["batch", *["steps"] * network.has_state, *map(str, network.input_shape)]
        raise ValueError(f"it must have shape ({', '.join(wanted)}), not {inputs.shape}")
    shape[_sample_axis(inputs, network)] = "batch"
    kind = "numbers"
    if isinstance(inputs, Streams):
        kind = "Streams" if network.has_state else f"Streams of length {inputs.length}"
    elif network.has_state:
        shape[1] = "steps"
    return f"{kind} of shape ({', '.join(shape)}) with{'out' * (labels is None)} labels"


def _shape_of_row(value: Any) -> tuple[int] | None:
    """None unless it has one axis, as labels do."""
    lists, leaf = _first_leaf(value)
    if lists + len(getattr(leaf, "shape", ())) != 1:
        return None
    return (len(value) if lists else leaf.shape[0],)


@contextmanager
def naming_batch(name: str, number: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"batch {number} of {name}: {error}") from None


def batches(
    name: str, source: Any, network: Form, *, labelled: bool = True, has_durations: bool = False
) -> Iterator[Batch]:
    """Unless they are to be ``labelled``, they are for calibration.

    Whatever comes with the inputs then only shows whether their steps come first, and they may lack
    an axis of steps. ``has_durations`` says that the caller was given those.
    """
    source = [source] if states_durations(source) else source
    items = (source[at] for at in range(len(source))) if _is_listed(source) else source
    if network.has_state and not _is_listed(source):
        items = watched(source)
    axis = StepAxis(source, has_durations)
    done, usual, shuffled_by = 0, None, shuffling(source)
    for number, given in enumerate(items):
        item, seen = (given.item, given) if isinstance(given, Collated) else (given, None)
        with naming_batch(name, number):
            item, stated = without_durations(item)
            if stated is not None and not network.has_state:
                raise ValueError("it has durations, but the samples here have no axis of steps")
            if number == 0 and not labelled and stated is None and _lacks_steps(item, network):
                network = _WithoutSteps(network.input_shape)
            inputs, beside = _split(item, network)
            labels = _arguments.classes("labels", beside) if labelled else None
            if transposes_lists(source) and _is_listed(inputs):
                inputs = _untransposed(inputs)
            elif done == 0 and (collates(source) or _is_tensor(_first_leaf(inputs)[1])):
                _refuse_transposed("its inputs", inputs, labels, network)
            found = _shape_of_row(beside) if labels is None else labels.shape
            is_unchecked, durations = not labelled and found is None and _is_tensor(inputs), None
            if stated is not None:
                durations = stated if (stated < inputs.shape[1]).any() else None
            elif not isinstance(inputs, Streams | DeviceArray | PackedCounts):
                inputs = _arguments.array("its inputs", inputs)
                if network.has_state and inputs.ndim == _batch_axes(network):
                    inputs, durations = axis.arranged(inputs, seen, found[0] if found else None)
                    if is_unchecked:
                        axis.refuse_unlike_a_loader()
            form = _form(inputs, labels, network)
            if form != (usual := usual or form):
                raise ValueError(f"it is {form}, but the first was {usual}")
            count = inputs.shape[_sample_axis(inputs, network)]
            is_turned = network.has_state and found == inputs.shape[1:2]
            if found != (count,) and (is_turned or labels is not None):
                raise ValueError(
                    f"its labels must have shape ({count},), not {found}"
                    + "; if its steps come first, give the loader batch_first=True" * is_turned
                )
        yield Batch(inputs, labels, number, slice(done, done + count), shuffled_by, durations)
        done += count
    if usual is None:
        raise ValueError(f"{name} gave no batch; an iterator can be used only once")


def gathered(pieces: Iterable[Batch], network: Form) -> Batch:
    """All batches as one, in host memory. Numbers become float32, and zeros pad the steps."""
    rows, labels, steps, most = PaddedRows(), [], [], 0
    for last in pieces:
        if last.labels is not None:
            labels.append(last.labels.copy())
        most = max(most, own := steps_of(last.inputs, network))
        samples = last.rows.stop - last.rows.start
        steps.append(np.full(samples, own, np.int64) if last.durations is None else last.durations)
        if isinstance(last.inputs, Streams):
            rows.append(np.moveaxis(last.inputs.words, _sample_axis(last.inputs, network), 0))
        else:
            rows.append(_arguments.reals("inputs", last.inputs))

    whole: Any = rows.array()
    each = np.concatenate(steps)
    if isinstance(last.inputs, Streams):
        words = np.moveaxis(whole, 0, _sample_axis(last.inputs, network))
        whole = Streams.from_words(words, most if network.has_state else last.inputs.length)
    classes = np.concatenate(labels) if labels else None
    durations = each if (each < most).any() else None
    return Batch(whole, classes, 0, slice(0, last.rows.stop), last.shuffled_by, durations)
