"""Tunes the garbage collector during a sweep."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Runs are released and results live on, so frequent collections find nothing.

    Where the harness runs, keep it to one case: the harness's own garbage may be large.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] * 20, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
