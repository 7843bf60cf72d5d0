"""A sweep's results as a DataFrame."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

from . import pricing
from .groups import Groups
from .job import Job
from .parameters import parameters, short_text
from .tally import Tally

if TYPE_CHECKING:
    import pandas

_Z_95 = NormalDist().inv_cdf(0.975)


def table_of(job: Job, tallies: Sequence[Tally], top_k: Sequence[int]) -> "pandas.DataFrame":
    import pandas

    entries, samples = job.entries, len(job.labels)
    designs = [entry.design for entry in entries]

    def counts(values: list[Any]) -> Any:
        return pandas.Series(values, dtype="Int64")

    def reals(values: list[Any]) -> Any:
        return pandas.Series(values, dtype="float64")

    def texts(values: list[Any]) -> Any:
        return pandas.Series(values, dtype="object").infer_objects()

    def shares(values: list[int | None]) -> Any:
        return reals([None if count is None else count / samples for count in values])

    rows = [parameters(design) for design in designs]
    correct = [tally.among_first(1) for tally in tallies]
    intervals = [(None, None) if count is None else _wilson(count, samples) for count in correct]
    columns = {}
    if any(entry.label is not None for entry in entries):
        columns["label"] = texts([entry.label for entry in entries])
    columns["design"] = texts([short_text(design) for design in designs])
    if any(entry.has_own_model for entry in entries):
        columns["model"] = texts(
            [f"<model {each.model.key[:8]}>" if each.has_own_model else None for each in entries]
        )
    if any(entry.is_tuned for entry in entries):
        columns["tuned"] = pandas.Series([entry.is_tuned for entry in entries], dtype="bool")
    columns |= {
        "arithmetic": texts([row["arithmetic"] for row in rows]),
        "length": counts([row.get("length") for row in rows]),
        "bits": counts([row.get("bits") for row in rows]),
        "correct": counts(correct),
        "samples": counts([samples] * len(rows)),
        "accuracy": shares(correct),
        "accuracy_low": reals([low for low, _ in intervals]),
        "accuracy_high": reals([high for _, high in intervals]),
    }
    for k in top_k:
        found = [tally.among_first(k) for tally in tallies]
        columns |= {f"top_{k}_correct": counts(found), f"top_{k}_accuracy": shares(found)}
    groups = Groups(entries)
    if has_seeds := any(entry.seed is not None for entry in entries):
        columns["seed"] = counts([entry.seed for entry in entries])
    if has_seeds or groups.have_several_seeds:
        columns["group"] = counts(groups.numbers)
        for name, k in {"accuracy": 1, **{f"top_{k}_accuracy": k for k in top_k}}.items():
            found = [tally.among_first(k) for tally in tallies]
            spreads = groups.spreads([None if n is None else n / samples for n in found])
            columns["seeds"] = counts([spread.seeds for spread in spreads])
            columns[f"{name}_mean"] = reals([spread.mean for spread in spreads])
            columns[f"{name}_std"] = reals([spread.std for spread in spreads])
    known = [None if tally.error or tally.has_only_ranks else tally for tally in tallies]
    columns["clipped"] = reals([tally and tally.clipped for tally in known])
    columns["overflows"] = counts([tally and tally.overflows for tally in known])
    columns["nan_samples"] = counts([tally and tally.ranks[job.classes] for tally in known])
    if job.estimate is not None:
        for names, kind in (
            (pricing.COUNTS, counts),
            (pricing.REALS, reals),
            ([pricing.ERROR], texts),
        ):
            columns |= {name: kind([tally.prices.get(name) for tally in tallies]) for name in names}
    columns["seconds"] = reals([None if tally.error else tally.seconds for tally in tallies])
    columns["error"] = texts([tally.error for tally in tallies])
    for name in sorted({name for row in rows for name in row} - columns.keys()):
        values = [row.get(name) for row in rows]
        kinds = {type(value) for value in values if value is not None}
        if kinds == {bool}:
            columns[name] = pandas.Series(values, dtype="boolean")
        else:
            column = counts if kinds <= {int} else reals if float in kinds else texts
            columns[name] = column(values)
    return pandas.DataFrame(columns)


def _wilson(correct: int, samples: int) -> tuple[float, float]:
    centre = correct + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(correct * (samples - correct) / samples + _Z_95**2 / 4)
    low, high = ((centre + side * spread) / (samples + _Z_95**2) for side in (-1, 1))
    # Rounding must not leave an accuracy of 0 or 1 outside its own interval.
    return (0.0 if correct == 0 else low), (1.0 if correct == samples else high)
