"""Our own corrections of the scoring, and the cells that each can move.

To add one, list it in `CORRECTIONS` with `SCORING` as its version. Raise `SCORING` first if its
value has been released.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from harness_lab.engine.results import CaseRecord, FalseAlarm, Results, Trial
from harness_lab.gate.baseline import Baseline, Cell, CellKey
from harness_lab.runtime.modes import MODES

# Random retries cannot have earned a cell this many trials without a miss.
_BEYOND_LUCK = 5
# The stand-in steps of a log, which replay once ran again.
_ONCE_REPLAYED = ("prompt", "context", "guardrail", "verify")


class Change(NamedTuple):
    """A cell that got worse. `new` is None if it is gone. The rest is the new sweep's."""

    key: CellKey
    old: Cell
    new: Cell | None
    cases: list[CaseRecord]
    trials: list[Trial]
    # How many of its trials reached the cap on live calls.
    capped: int = 0


class Correction(NamedTuple):
    """`version` is the first version of the scoring that has it.

    Where a trial shows how it would have been scored before, `undo` gives that. The cell then
    gates as it did, which is narrower than excusing all of it by `can_move`.
    """

    version: int
    name: str
    can_move: Callable[[Change], bool] = lambda _change: False
    can_raise: Callable[[FalseAlarm, CaseRecord], bool] = lambda _alarm, _case: False
    undo: Callable[[Trial, CaseRecord], Trial] | None = None


def _may_have_been_lucky(change: Change) -> bool:
    old = change.old.total
    if change.new is None or not old.detected or old.localized == old.scored >= _BEYOND_LUCK:
        return False
    return any(case.retried_steps and not case.false_alarms for case in change.cases)


def _is_lost_item(alarm: FalseAlarm, case: CaseRecord) -> bool:
    return alarm.step in case.retried_steps


def is_newer_alarm(alarm: FalseAlarm, case: CaseRecord) -> bool:
    """Whether the first release let this clean run pass: it lost an item, or had no such check."""
    return case.newer_alarm or _is_lost_item(alarm, case)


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
    if change.new is None or not _only_blames_more(change):
        return False
    rise = change.new.total.misblamed - change.old.total.misblamed
    return rise <= sum(trial.by_newer_check for trial in change.trials)


def _was_held_against_its_input(change: Change) -> bool:
    """Checks once saw what `history` was given, and replay ran a log's stand-ins again."""
    key, mode = change.key, MODES.get(change.key.mode)
    if change.new is None or change.new.cases.total() < change.old.cases.total():
        return False
    if not change.old.total.detected or (mode is not None and not mode.observes):
        return False
    if not all(trial.stand_in and trial.fault != "crash" for trial in change.trials):
        return False
    if key.step in _ONCE_REPLAYED:
        return key.persistence == "transient" and (mode is None or mode.replay != "never")
    return key.step.rpartition(":")[2] == "history"


def _without_facts(trial: Trial, case: CaseRecord) -> Trial:
    """An answer that varies was never called wrong."""
    is_new = case.judged_by_facts and trial.outcome == "silent_wrong"
    return trial._replace(outcome="unnoticed") if is_new else trial


def _is_judged_anew(change: Change) -> bool:
    return any(change.key.step in case.corrected_steps for case in change.cases)


def _lost_trials_to_the_cap(change: Change) -> bool:
    """Each capped trial may have had any outcome before, and explains no more than itself."""
    if change.new is None or not change.capped:
        return False
    pairs = zip(change.old.total, change.new.total, strict=True)
    return all(abs(old - new) <= change.capped for old, new in pairs)


CORRECTIONS = [
    Correction(2, "cap on live calls", _lost_trials_to_the_cap),
    Correction(2, "random retries", _may_have_been_lucky),
    Correction(2, "lost items", _lost_cases_to_alarms, _is_lost_item),
    Correction(2, "lost items", _now_blames_a_lost_item),
    Correction(2, "streams and built values", _is_judged_anew, _is_new_objection),
    Correction(2, "newer checks", _lost_cases_to_newer_checks, lambda _, case: case.newer_alarm),
    Correction(2, "newer checks", _now_blames_a_loop),
    Correction(2, "stand-in steps", _was_held_against_its_input),
    Correction(2, "varying answers", undo=_without_facts),
]


def corrections_between(before: Baseline, results: Results) -> list[Correction]:
    """Those that the sweep has, and the baseline had not."""
    newest = results.extras.get("scoring", 1)
    return [each for each in CORRECTIONS if before.scoring < each.version <= newest]


def undone(corrections: list[Correction], results: Results) -> tuple[Results, dict[CellKey, str]]:
    """The results as the older scoring would have them, and the correction that moved each cell."""
    cases = {(case.seed, case.case): case for case in results.cases}
    trials, moved = list(results.trials), {}
    for name, undo in ((each.name, each.undo) for each in corrections if each.undo):
        for at, trial in enumerate(trials):
            if (case := cases.get((trial.seed, trial.case))) and (
                old := undo(trial, case)
            ) != trial:
                trials[at], moved[CellKey.of(trial)] = old, name
    return replace(results, trials=trials), moved


def alarms_raised_by(corrections: list[Correction], mode: str, cases: list[CaseRecord]) -> int:
    """How many of the mode's false alarms these corrections can explain."""
    return sum(
        alarm.mode == mode and any(each.can_raise(alarm, case) for each in corrections)
        for case in cases
        for alarm in case.false_alarms
    )


def modes_lost_to_newer_alarms(results: Results) -> dict[str, FalseAlarm]:
    """The modes in which every clean run has such an alarm, and the first alarm of each."""
    lost = {}
    for mode in results.unscored_modes:
        alarms = [
            alarm
            for case in results.cases
            for alarm in case.false_alarms
            if alarm.mode == mode and is_newer_alarm(alarm, case)
        ]
        if alarms and len(alarms) == len(results.cases):
            lost[mode] = alarms[0]
    return lost
