"""One trial on one screen: its outcome, and what the fault changed against the clean run."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from harness_lab.analysis.compare.edits import edits_between, may_be_fresh
from harness_lab.analysis.compare.run_facts import moments_in
from harness_lab.cli.report import tables
from harness_lab.cli.report.remedies import remedy_for
from harness_lab.cli.report.screen import WIDTH, Listing, Part, Whole
from harness_lab.cli.report.trial_text import diagnosis_line, fault_lines, outcome_table
from harness_lab.core.records.trace import Call, by_finish
from harness_lab.core.values.compare import Difference
from harness_lab.core.values.describe import brief, counted, shorten
from harness_lab.core.values.differences import both_sides, differences
from harness_lab.core.values.paths import Path, format_path
from harness_lab.core.values.plain import to_plain
from harness_lab.sweep.engine.harness import EndedBy
from harness_lab.sweep.engine.results import Trial
from harness_lab.sweep.engine.score import SCORED
from harness_lab.sweep.engine.trial import TrialRun

_MOST_CALLS = 4
_MOST_PARTS = 2
_MOST_LOOKED_AT = 20
_VALUE_WIDTH = 92
_PATH_WIDTH = 36
_MEANINGS = {
    "localized": "Localized: the fault was noticed, and {layer} was rightly named",
    "misblamed": "Misblamed: {blamed} was named, but the fault was in {layer}",
    "unattributed": "Unattributed: the fault was noticed, but no layer was named",
    "silent_wrong": "Silently wrong: the answer changed, and nothing objected",
    "reached_model": "Reached the model: the damage was sent on, and nothing objected",
    "unnoticed": "Unnoticed: nothing objected, and no change in the answer could be shown",
    "hung": "Hung: the run did not end by itself",
    "not_reached": "Not scored: the run never reached the fault",
    "no_effect": "Not scored: the fault changed nothing",
    "error": "Not scored: the trial ended in an error that is not the harness's",
}

# The place of each pair of old and new value.
_Changes = dict[tuple[str, str], Path]


def trial_parts(
    attempts: Sequence[TrialRun], shown: TrialRun, answers: tuple[Any, Any] | None
) -> Iterator[Part]:
    """`attempts` are one trial in each mode. `answers` are the clean one and that of `shown`."""
    trial = shown.trial
    yield _MEANINGS[trial.outcome].format(**trial._asdict()) + f" ({trial.mode} mode)."
    injected, *diff = fault_lines(trial)
    yield injected
    yield Listing("line", [[line] for line in diff], 7)
    yield ""
    alike = tables.group(attempts, lambda each: each.trial._replace(mode=""))
    yield from map(Whole, outcome_table([_for_all(same) for same in alike.values()]))
    heading = ["", "What changed (- the clean run, + this one):"]
    yield Listing("change", list(_changed_calls(shown)), _MOST_CALLS, heading)
    yield from _answer_lines(trial, *answers) if answers else ()
    yield ""
    yield diagnosis_line(shown)
    if trial.outcome in SCORED and trial.outcome != "localized":
        better = (a.trial.mode for a in attempts[attempts.index(shown) :] if _is_localized(a))
        if remedy := remedy_for(trial, next(better, None)):
            yield remedy


def _answer_lines(trial: Trial, clean: Any, answer: Any) -> Iterator[str]:
    if isinstance(answer, EndedBy) and not isinstance(clean, EndedBy):
        yield f"  No answer: the run ended with {answer.exception}"
    elif found := _changes(clean, answer):
        yield "  The answer" + ", which varies by itself" * (trial.outcome == "unnoticed")
        yield from _change_lines(found)


def _changes(before: Any, after: Any, *, with_fresh: bool = True) -> _Changes:
    """Long texts are shown from where they part. A change that repeats has its first place."""
    found: _Changes = {}
    parts = differences(to_plain(before), to_plain(after))
    for difference in islice((p for p in parts if with_fresh or not _is_fresh(p)), _MOST_LOOKED_AT):
        found.setdefault(both_sides(difference, _VALUE_WIDTH), difference.path)
    return found


def _is_fresh(part: Difference) -> bool:
    edits = edits_between(part.left, part.right)
    return bool(edits) and all(
        (len(e.old) > 7 and may_be_fresh(e)) or moments_in(e) or e.old.startswith("call_")
        for e in edits
    )


def _changes_after_fault(twin: Call, call: Call) -> _Changes:
    """Ids, times and the events of a stream differ in any two runs, and would fill the screen."""
    shown = _changes(twin.output, call.output, with_fresh=False)
    return shown or _changes(twin.as_sent.output, call.as_sent.output, with_fresh=False)


def _change_lines(found: _Changes) -> Iterator[str]:
    for (old, new), path in islice(found.items(), _MOST_PARTS):
        at = shorten(format_path(path), 10 * _PATH_WIDTH)
        at = at if len(at) <= _PATH_WIDTH else f"...{at[3 - _PATH_WIDTH :]}"
        at = f"{at}: " if path else ""
        yield from (shorten(f"    - {at}{old}", WIDTH), shorten(f"    + {at}{new}", WIDTH))
    if len(found) > _MOST_PARTS:
        yield "    and other parts"


def _is_localized(attempt: TrialRun) -> bool:
    return attempt.trial.outcome == "localized"


def _for_all(same: list[TrialRun]) -> Trial:
    return same[0].trial._replace(mode=", ".join(each.trial.mode for each in same))


def _changed_calls(attempt: TrialRun) -> Iterator[list[str]]:
    """In the order in which they ended, so that a cause comes before what followed from it."""
    trial, run, clean, injection = attempt
    if run is None or not run.trace:
        return
    twins = {(call.step, call.index): call for call in clean.trace}
    hits = dict(injection.hits)
    calls = by_finish(run.trace)
    is_hit = [call.step == trial.step and call.index in hits for call in calls]
    # What differs before the first hit varies by itself.
    is_first = is_hit if any(is_hit) else [call.step == trial.step for call in calls]
    first = is_first.index(True) if any(is_first) else 0
    seen: _Changes = {}
    passed_on = []
    for at, call in enumerate(calls):
        twin = twins.pop((call.step, call.index), None)
        if at < first:
            continue
        if twin is None or call.raised is not None:
            found = {}
        elif is_hit[at]:
            found = _changes(twin.as_sent.output, call.as_sent.output)
        else:
            found = _changes_after_fault(twin, call)
        if found and not is_hit[at] and found.keys() <= seen.keys():
            passed_on.append(call.step)
        elif (lines := list(_change_lines(found)) or _other_change(twin, call)) or is_hit[at]:
            mark = "   <-- fault injected" * is_hit[at]
            yield [f"  [{call.layer}] {shorten(call.step, 60)} #{call.index}{mark}", *lines]
        seen |= found
    for what, steps in (("passed it on", passed_on), ("did not happen", [s for s, _ in twins])):
        if steps:
            names = ", ".join(dict.fromkeys(steps))
            yield [shorten(f"  {counted(len(steps), 'call')} {what}: {names}", WIDTH)]


def _other_change(twin: Call | None, call: Call) -> list[str]:
    if call.raised is not None and (twin is None or twin.raised is None):
        return [shorten(f"    + raised {call.raised}", WIDTH)]
    return [] if twin else [f"    + a new call, which gave {brief(call.output, 70)}"]
