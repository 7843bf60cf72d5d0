"""Plots, which need matplotlib. Each draws on ``ax``, or on a new figure, and returns the axes."""

from ._accuracy import accuracy
from ._errors import errors
from ._pareto import pareto
from ._spikes import raster, voltages
from ._streams import correlation, streams

__all__ = ["accuracy", "correlation", "errors", "pareto", "raster", "streams", "voltages"]
