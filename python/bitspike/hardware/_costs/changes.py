"""How a value differs from one clock to the next."""

from dataclasses import dataclass

import numpy as np

from .recorded import Values

_MOST_PAIRS = 2**14


@dataclass(frozen=True, eq=False)
class Changes:
    """A sample of the exclusive ORs of values that follow each other on a wire."""

    flipped: Values

    @staticmethod
    def along(values: Values, axis: int = 1) -> "Changes":
        lines = np.moveaxis(values, axis, -1)
        count = min(lines.size, _MOST_PAIRS)
        places = np.arange(count)
        if count < lines.size:
            places = np.random.default_rng(0).integers(lines.size, size=count)
        *line, place = np.unravel_index(places, lines.shape)
        # Alone on its line, a value is followed by that of another.
        length = lines.shape[-1]
        before = lines[(*line, place if length == 1 else place % (length - 1))].astype(np.int64)
        after = np.roll(before, 1) if length == 1 else lines[(*line, place % (length - 1) + 1)]
        return Changes(before ^ after.astype(np.int64))

    @staticmethod
    def of_elements(values: Values) -> "Changes":
        """Of (moment, *shape). The channels of a pixel are neighbours."""
        ordered = np.moveaxis(values, 1, -1) if values.ndim == 4 else values
        return Changes.along(ordered.reshape(len(values), -1))

    @property
    def share(self) -> float:
        """Of the clocks in which anything changes."""
        return float(np.mean(self.flipped != 0))

    def rate(self, bits: int) -> float:
        """The toggles in a clock, of a typical one of the lowest bits."""
        kept = self.flipped & (1 << min(bits, 62)) - 1
        return float(np.unpackbits(kept.view(np.uint8)).sum() / kept.size / min(bits, 62))
