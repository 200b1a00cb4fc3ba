"""Our own corrections of the scoring, and the cells that each can move.

To add one, list it in `CORRECTIONS` with `SCORING` as its version. Raise `SCORING` first if its
value has been released.
"""

from collections.abc import Callable
from typing import NamedTuple

from harness_lab.gate.baseline import Baseline, Cell, CellKey

# Random retries cannot have earned a cell this many trials without a miss.
_BEYOND_LUCK = 5


class Change(NamedTuple):
    """A cell that got worse. `new` is None if it is gone, and `now` is the whole new sweep."""

    key: CellKey
    old: Cell
    new: Cell | None
    now: Baseline


class Correction(NamedTuple):
    """`version` is the first version of the scoring that has it."""

    version: int
    name: str
    can_move: Callable[[Change], bool]


def _may_have_been_lucky(change: Change) -> bool:
    old = change.old.total
    sure = old.localized == old.scored >= _BEYOND_LUCK
    return change.now.retries_vary and change.new is not None and old.detected > 0 and not sure


CORRECTIONS = [Correction(2, "random retries", _may_have_been_lucky)]


def correction_behind(change: Change, scoring_before: int) -> str | None:
    """The name of a correction since the baseline's scoring that can explain the change."""
    since = (each for each in CORRECTIONS if scoring_before < each.version <= change.now.scoring)
    return next((each.name for each in since if each.can_move(change)), None)
