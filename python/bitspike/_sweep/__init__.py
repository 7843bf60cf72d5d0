"""Many designs on one data set: in this process or on a Dask cluster, and resumable."""

from .driver import sweep

__all__ = ["sweep"]
