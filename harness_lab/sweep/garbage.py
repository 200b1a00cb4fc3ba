"""Tunes the garbage collector for the length of a sweep."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Runs are released and results live on, so frequent collections find nothing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] * 20, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
