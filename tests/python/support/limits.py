"""Limits on this process, for the length of a ``with`` block."""

import resource
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def _limited(what, limit):
    before = resource.getrlimit(what)
    resource.setrlimit(what, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(what, before)


def room_on_disk(size):
    """For each file."""
    return _limited(resource.RLIMIT_FSIZE, size)


def spare_memory(size=1 << 29):
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    return _limited(resource.RLIMIT_AS, pages * resource.getpagesize() + size)
