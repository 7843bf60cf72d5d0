"""Catch one thread's warnings while other threads catch theirs."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# Catching changes global state, so the first listener starts it, and the last ends it.
_LOCK = threading.Lock()
_CATCHING = ExitStack()
_heard: dict[int, list[str]] = {}


@contextmanager
def overheard() -> Iterator[list[str]]:
    """Yields a list that gets the text of each ``UserWarning``. The innermost listener does."""
    with _LOCK:
        if not _heard:
            _start()
        outer = _heard.get(threading.get_ident())
        texts = _heard[threading.get_ident()] = []
    try:
        yield texts
    finally:
        with _LOCK:
            if outer is None:
                del _heard[threading.get_ident()]
            else:
                _heard[threading.get_ident()] = outer
            if not _heard:
                _CATCHING.close()


def _start() -> None:
    _CATCHING.enter_context(warnings.catch_warnings(action="always", category=UserWarning))
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is UserWarning and (texts := _heard.get(threading.get_ident())) is not None:
            texts.append(str(message))
        else:
            usual(message, category, *place, **more)

    warnings.showwarning = show
