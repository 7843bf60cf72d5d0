"""Find the blocks that are missing, run them, and keep each as it arrives."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .. import _arguments
from .._bitstream.devices import Device, chosen, device_name
from .._network import Network
from .._run.batches import Batches
from .._run.calibration import RangeRule
from .._run.inputs import Inputs
from .._run.simulator import Ranges
from .._support.extras import needing
from .._support.progress import progress_bar
from .._support.whole_file import require_writable_folder
from .cluster import require_client, run_on_cluster
from .entries import Designs
from .job import Block, Job, checked_job
from .parameters import short_text
from .runner import Outcomes, run_here
from .store import Store
from .table import table_of
from .tally import Tally

if TYPE_CHECKING:
    import distributed
    import pandas

BLOCK_SIZE = 1000


def sweep(
    network: Network | None,
    designs: Designs,
    inputs: Inputs | Batches,
    labels: ArrayLike | None = None,
    calibration: Inputs | Batches | None = None,
    *,
    executor: "distributed.Client | None" = None,
    store: _arguments.PathLike | None = None,
    top_k: _arguments.Sizes | None = None,
    ranges: Ranges | None = None,
    input_spikes: int | None = None,
    device: str | Device = "auto",
    block_size: int = BLOCK_SIZE,
    progress: bool = True,
    range_rule: RangeRule = "least_error",
    seeds: _arguments.Sizes | None = None,
    tune: bool = False,
    estimate: bool | Mapping[str, Any] = False,
    steps: int | None = None,
    durations: ArrayLike | None = None,
) -> "pandas.DataFrame":
    """Return a table with the accuracy of each design, in order. It needs pandas.

    The counts are those of one ``Simulator.run`` over all inputs, whatever the executor, the store
    and the blocks. The columns are ``design`` (as text), ``arithmetic``, ``length``, ``bits``,
    ``correct``, ``samples``, ``accuracy``, its 95% Wilson interval from ``accuracy_low`` to
    ``accuracy_high``, ``clipped`` (the share of inputs in the layer that clips most),
    ``overflows``, ``nan_samples``, ``seconds``, ``error``, and one for each other parameter.
    A design that fails has its reason in ``error`` and gives a warning; the others finish.

    Where rows differ only in seeds, each also has its ``group``, that group's number of ``seeds``,
    and its ``accuracy_mean`` and ``accuracy_std``.

    Args:
        network: What the designs are built on. It can be None if every entry brings its own.
        designs: A list of entries, or a dict from a short ``label`` to an entry or a list of them.
            An entry is a design, a ``Simulator``, or a trained model with a ``simulator()`` method.
            The last two bring their own network, design, ranges and ``input_spikes``.
        inputs: As in ``Simulator.run``. Batches are first copied into memory, in their own dtype.
        labels: The right class of each sample, unless the batches bring their own.
        calibration: As in ``Simulator``, like ``ranges``, ``range_rule`` and ``input_spikes``.
        executor: A Dask ``Client`` whose workers run the blocks. By default this process does.
        store: A folder that keeps finished blocks, so that a later sweep runs only what is new.
        top_k: One k or several. Each adds columns such as ``top_5_correct`` and ``top_5_accuracy``.
        device: Each worker looks this name up on its own machine.
        block_size: The most samples in a block, which is the unit of work and of the store.
        progress: Whether a sweep that lasts over a second shows a bar.
        seeds: A count N, which stands for 0 to N - 1, or a list. Each gives a row, and is added to
            the seeds of a design's ``Philox``, ``Lfsr`` and ``Faults``, and of a ``NeuronLayer``'s
            noise, so 0 is the design as given. A design with none of those runs once.
        tune: Runs what ``tune`` makes of each design on ``calibration``, under all its seeds.
            ``Float()``, simulators and trained models run as they are.
        estimate: Adds the totals of ``hardware.estimate`` on the first 16 inputs, such as
            ``cycles``, ``area`` and ``energy``. A dict gives its options. A design that cannot be
            built has the reason in ``hardware_error``.
        steps: As in ``Simulator.run``. It also serves ``calibration`` that has no axis of steps.
        durations: As in ``Simulator.run``. A ``DataLoader`` that pads brings its own.

    >>> net = bs.Network([bs.DenseLayer([[1.0, 0.0], [0.0, 1.0]])], input_shape=(2,))
    >>> x = [[1.0, 0.0], [0.5, 0.55]]
    >>> table = bs.sweep(net, [bs.Float(), bs.Stochastic(4)], x, [0, 1], calibration=x)
    >>> table[["design", "correct", "accuracy"]]
                     design  correct  accuracy
    0               Float()        2       1.0
    1  Stochastic(length=4)        1       0.5
    """
    with needing("pandas", "sweep"):
        import pandas  # noqa: F401 - missed now, and not after hours of work

    job = checked_job(
        network,
        designs,
        inputs,
        labels,
        calibration,
        ranges=ranges,
        range_rule=range_rule,
        input_spikes=input_spikes,
        seeds=seeds,
        tune=tune,
        estimate=estimate,
        steps=steps,
        durations=durations,
    )
    places = _places(top_k, job.classes)
    if (size := _arguments.integer("block_size", block_size)) < 1:
        raise ValueError(f"block_size must be at least 1, not {size}")
    shown = _arguments.flag("progress", progress)
    name = device_name(device)
    if executor is None:
        chosen(name)
    else:
        require_client(executor)
    if store == "":
        raise ValueError("store must name a folder, and not be empty")
    kept = None if store is None else Store(_arguments.path("store", store), job)

    tallies = [Tally() for _ in job.entries]
    blocks = [
        Block(at, first, min(first + size, stop))
        for at, tally in enumerate(tallies)
        for start, stop in tally.resume(kept.finished(at) if kept else (), len(job.labels))
        for first in range(start, stop, size)
    ]
    if kept is not None and blocks:
        require_writable_folder(kept.folder)
    if job.estimate is not None:
        blocks = sorted(blocks + [Block(at, 0, 0) for at in range(len(tallies))])
    if executor is None:
        outcomes = run_here(job, blocks, name)
    else:
        outcomes = run_on_cluster(executor, job, blocks, name)
    for warning in _collect(job, outcomes, tallies, kept, shown):
        warnings.warn(warning, stacklevel=2)
    return table_of(job, tallies, places)


def _places(top_k: _arguments.Sizes | None, classes: int) -> tuple[int, ...]:
    places = () if top_k is None else _arguments.sizes("top_k", top_k)
    for k in places:
        if not 1 <= k <= classes:
            raise ValueError(f"top_k must be from 1 to the {classes} classes, not {k}")
    return places


def _collect(
    job: Job, outcomes: Outcomes, tallies: list[Tally], kept: Store | None, shown: bool
) -> list[str]:
    """Returns what to warn of."""
    heard: Counter[tuple[str, int]] = Counter()
    left = [len(job.labels) - tally.ranks.total() for tally in tallies]
    done, to_run = 0, left.copy()
    with closing(outcomes), progress_bar("sweeping", shown, sum(left)) as report:
        for block, outcome in outcomes:
            if outcome.prices is not None:
                tallies[block.design].prices = outcome.prices
                continue
            if outcome.scores is None:
                tallies[block.design].error = outcome.error
                settled = left[block.design]
            else:
                if kept is not None:
                    kept.keep(block, outcome.scores)
                tallies[block.design].add(outcome.scores)
                settled = block.stop - block.start
            heard.update({(text, block.design): n for text, n in outcome.warnings.items()})
            left[block.design] -= settled
            done += settled
            report(done)

    def named(designs: Iterable[int]) -> str:
        first, *others = sorted(designs)
        entry = job.entries[first]
        label = "" if entry.label is None else f" under {entry.label!r}"
        return short_text(entry.design) + label + (f" and {len(others)} more" if others else "")

    # As in a run over batches, a few odd blocks are no reason to warn.
    warned: dict[str, list[int]] = {}
    for (text, design), samples in heard.items():
        if 2 * samples > to_run[design]:
            warned.setdefault(text, []).append(design)
    texts = [f"{named(designs)}: {text}" for text, designs in warned.items()]
    if failed := [at for at, tally in enumerate(tallies) if tally.error is not None]:
        texts.append(
            f"{len(failed)} of {len(tallies)} designs failed, as the column 'error' says. "
            f"{named(failed[:1])}: {tallies[failed[0]].error}"
        )
    return texts
