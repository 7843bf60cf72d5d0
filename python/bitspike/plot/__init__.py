"""Plots, which need matplotlib. Each draws on ``ax``, or on a new figure, and returns the axes."""

from ._spikes import raster, voltages
from ._streams import correlation, streams
from ._tables import accuracy, errors

__all__ = ["accuracy", "correlation", "errors", "raster", "streams", "voltages"]
