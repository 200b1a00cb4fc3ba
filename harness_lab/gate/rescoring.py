"""Our own corrections of the scoring, and the cells that each can move.

To add one, list it in `CORRECTIONS` with `SCORING` as its version. Raise `SCORING` first if its
value has been released.
"""

from collections.abc import Callable
from typing import NamedTuple

from harness_lab.engine.results import CaseRecord, FalseAlarm
from harness_lab.gate.baseline import Baseline, Cell, CellKey

# Random retries cannot have earned a cell this many trials without a miss.
_BEYOND_LUCK = 5


class Change(NamedTuple):
    """A cell that got worse. `new` is None if it is gone; `cases` are the new sweep's."""

    key: CellKey
    old: Cell
    new: Cell | None
    cases: list[CaseRecord]


class Correction(NamedTuple):
    """`version` is the first version of the scoring that has it."""

    version: int
    name: str
    can_move: Callable[[Change], bool]
    can_raise: Callable[[FalseAlarm, CaseRecord], bool] = lambda _alarm, _case: False


def _may_have_been_lucky(change: Change) -> bool:
    old = change.old.total
    if change.new is None or not old.detected or old.localized == old.scored >= _BEYOND_LUCK:
        return False
    return any(case.retried_steps and not case.false_alarms for case in change.cases)


def _is_lost_item(alarm: FalseAlarm, case: CaseRecord) -> bool:
    return alarm.step in case.retried_steps


def _is_new_objection(alarm: FalseAlarm, case: CaseRecord) -> bool:
    # A crash may as well be the user's new bug.
    return alarm.step in case.corrected_steps and alarm.channel != "traceback"


def _lost_cases_to_alarms(change: Change) -> bool:
    """A case with a false alarm has no trials, so the cell is no longer of the same cases."""
    fewer = change.new is None or change.new.cases.total() < change.old.cases.total()
    return fewer and any(
        alarm.mode == change.key.mode
        and (_is_lost_item(alarm, case) or _is_new_objection(alarm, case))
        for case in change.cases
        for alarm in case.false_alarms
    )


def _now_blames_a_lost_item(change: Change) -> bool:
    """An item that a trial loses was once called recovered, and is now blamed on its own step."""
    return any(case.has_items for case in change.cases) and _only_blames_more(change)


def _only_blames_more(change: Change) -> bool:
    if change.new is None:
        return False
    old, new = change.old.total, change.new.total
    return new.misblamed > old.misblamed and new._replace(misblamed=old.misblamed) == old


def _lost_cases_to_newer_checks(change: Change) -> bool:
    fewer = change.new is None or change.new.cases.total() < change.old.cases.total()
    return fewer and any(case.newer_alarm for case in change.cases)


def _now_blames_a_loop(change: Change) -> bool:
    """A fault that makes the model loop was once a crash with no layer."""
    return any(case.has_newer_checks for case in change.cases) and _only_blames_more(change)


def _is_judged_anew(change: Change) -> bool:
    return any(change.key.step in case.corrected_steps for case in change.cases)


CORRECTIONS = [
    Correction(2, "random retries", _may_have_been_lucky),
    Correction(2, "lost items", _lost_cases_to_alarms, _is_lost_item),
    Correction(2, "lost items", _now_blames_a_lost_item),
    Correction(2, "streams and built values", _is_judged_anew, _is_new_objection),
    Correction(2, "newer checks", _lost_cases_to_newer_checks, lambda _, case: case.newer_alarm),
    Correction(2, "newer checks", _now_blames_a_loop),
]


def corrections_between(before: Baseline, now: Baseline) -> list[Correction]:
    """Those that the sweep has, and the baseline had not."""
    return [each for each in CORRECTIONS if before.scoring < each.version <= now.scoring]


def alarms_raised_by(corrections: list[Correction], mode: str, cases: list[CaseRecord]) -> int:
    """How many of the mode's false alarms these corrections can explain."""
    return sum(
        alarm.mode == mode and any(each.can_raise(alarm, case) for each in corrections)
        for case in cases
        for alarm in case.false_alarms
    )
