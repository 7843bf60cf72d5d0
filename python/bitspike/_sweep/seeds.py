"""A design under other seeds, and what it is without them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from .. import _arguments
from .._bitstream.generators import Lfsr, Philox
from .._design.designs import Design
from .._design.parts import Faults
from .._layers.traits import is_product, is_weighted
from .content import changed_arguments, digest
from .models import Model
from .noise import SEED_LIMIT
from .overheard import overheard

_MOST_SEEDS = 10_000


def checked_seeds(seeds: Any) -> Sequence[int]:
    if not isinstance(seeds, Iterable) or getattr(seeds, "shape", None) == ():
        if not 1 <= (count := _arguments.integer("seeds", seeds)) <= _MOST_SEEDS:
            raise ValueError(f"seeds must be from 1 to {_MOST_SEEDS:,}, or a list, not {count}")
        return range(count)
    listed: dict[int, None] = {}
    for each in [seeds] if isinstance(seeds, str) else seeds:
        if not 0 <= (seed := _arguments.integer("a seed", each)) < SEED_LIMIT:
            raise ValueError(f"a seed must be from 0 to 2**32 - 1, not {seed}")
        if seed in listed:
            raise ValueError(f"seeds must differ, but {seed} is there twice")
        if len(listed) == _MOST_SEEDS:
            raise ValueError(f"a sweep takes at most {_MOST_SEEDS:,} seeds")
        listed[seed] = None
    if not listed:
        raise ValueError("seeds is empty, which leaves nothing to run")
    return list(listed)


def is_seeded(design: Design, model: Model) -> bool:
    """Whether any layer of this model has a use for one of the design's seeds."""
    spikes = model.network._native.most_spikes(model.input_spikes)
    for (name, layer), most in zip(model.network.layers.items(), spikes, strict=True):
        if is_weighted(layer) or is_product(layer):
            with overheard():
                parts = _moved_parts(design.layers.get(name, design), 0)
            # Spikes are streams already.
            if (
                parts.keys()
                - {"layers"}
                - ({"inputs"} if most > 0 and is_weighted(layer) else set())
            ):
                return True
    return False


def variants(design: Design, seeds: Iterable[int]) -> dict[int, Design]:
    """By seed, without repeats."""
    found: dict[str, tuple[int, Design]] = {}
    for seed in seeds:
        own = reseeded(design, seed)
        found.setdefault(digest(own), (seed, own))
    return dict(found.values())


def reseeded(design: Design, seed: int) -> Design:
    """With ``seed`` added to each of its seeds, which keeps equal ones equal and others apart."""
    # The design that was given has had the same warnings.
    with overheard():
        return replace(design, **_moved_parts(design, seed))


def seedless_key(design: Design) -> str:
    """Equal for designs that differ only in seeds."""

    def keyed(value: Any) -> dict[str, Any]:
        given = changed_arguments(value)
        given.pop("seed", None)
        if isinstance(given.get("seeds"), tuple):
            given["seeds"] = len(given["seeds"])
        return given

    return digest(design, keyed)


def run_key(design: Design) -> str:
    """Equal for designs that differ only in the seeds of faults that leave nothing to chance."""

    def keyed(value: Any) -> dict[str, Any]:
        given = changed_arguments(value)
        if isinstance(value, Faults) and not _are_random(value):
            given.pop("seed", None)
        return given

    return digest(design, keyed)


def _moved(value: Any, by: int) -> Any:
    """None if it has no seed."""
    if isinstance(value, Lfsr):
        return _moved_register(value, by)
    if isinstance(value, Philox) or (isinstance(value, Faults) and _are_random(value)):
        return replace(value, seed=(int(value.seed) + by) % SEED_LIMIT)
    if isinstance(value, Mapping):
        moved = {key: own for key, each in value.items() if (own := _moved(each, by)) is not None}
        return {**value, **moved} if moved else None
    if is_dataclass(value) and not isinstance(value, type) and (parts := _moved_parts(value, by)):
        return replace(value, **parts)
    return None


def _moved_parts(value: Any, by: int) -> dict[str, Any]:
    parts = {field.name: _moved(getattr(value, field.name), by) for field in fields(value)}
    return {name: own for name, own in parts.items() if own is not None}


def _moved_register(register: Lfsr, by: int) -> Lfsr | None:
    lowest = 0 if register.with_zero else 1

    def moved(seed: int) -> int:
        return lowest + (seed - lowest + by) % ((1 << register.bits) - lowest)

    if register.seeds is None:
        return replace(register, seed=moved(register.seed))
    if isinstance(register.seeds, tuple):
        return replace(register, seeds=[moved(seed) for seed in register.seeds])
    return None


def _are_random(faults: Faults) -> bool:
    stuck = (faults.stuck_at_0, faults.stuck_at_1)
    return 1 not in stuck and any(0 < chance < 1 for chance in (faults.flip, *stuck))
