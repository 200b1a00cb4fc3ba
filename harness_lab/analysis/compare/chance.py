"""Looks across runs at what one could not settle. What chance cannot explain becomes a cause."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness_lab.analysis.compare.changes import OPPOSITE, Change, Reason, Signature, Standing
from harness_lab.analysis.compare.edits import may_be_fresh
from harness_lab.analysis.compare.evidence import Evidence
from harness_lab.analysis.compare.replies import ChangedReply, seems_fixed
from harness_lab.analysis.compare.run_facts import moments_in
from harness_lab.core.records.run import Run
from harness_lab.core.significance import fisher_drop, sign_test
from harness_lab.core.values.parts import part_at

# The chance of a false incident among the changes that need a test.
LEVEL = 0.005
_LARGEST_TEST = 300
_FEWEST_CASES = 3
_LONG_ID = 8


class Judged(NamedTuple):
    """A new run beside the good run that is most like it. `weight` is its share of its case."""

    good: Run
    new: Run
    good_at: int
    new_at: int
    changes: list[Change]
    case: str = ""
    weight: float = 1.0


def settled(runs: Sequence[Judged], evidence: Evidence) -> list[Judged]:
    """The same runs, with the verdicts that only all of them together can give."""
    reasons: dict[Change, Reason | None] = dict(_of_times(runs))
    for found in (_ids_that_became_one, _of_a_fixed_model, _never_seen_to_vary):
        reasons |= dict.fromkeys(found(runs))
    significant = _beyond_chance(runs, evidence)
    known = {_place(c) for run in runs for c in run.changes if c.standing is Standing.CAUSE}
    for run in runs:
        for change in run.changes:
            is_open = change.standing is Standing.NOT_JUDGED and _place(change) in known
            if is_open or (change.is_testable and _place(change) in significant):
                reasons[change] = None
    runs = [_with(reasons, run) for run in runs]
    return _with_moved_calls(runs)


def _place(change: Change) -> Signature:
    return change.signature._replace(layer=None)


def _with(reasons: dict[Change, Reason | None], run: Judged) -> Judged:
    """What was put down to a change that is now a cause follows from it."""
    if not any(change in reasons for change in run.changes):
        return run
    changes: list[Change] = []
    first: Change | None = None
    taken_up: set[Reason | None] = set()
    for change in run.changes:
        if change in reasons and reasons[change] is not None:
            change = replace(change, reason=reasons[change])
        elif change in reasons:
            is_own = first is None or not change.is_testable or _is_beside(change, first)
            taken_up |= {change.reason, Reason.REPLY if change.delta.is_reply else None}
            change = replace(change, reason=None, cause=None if is_own else first)
            first = first or change
        elif first and change.reason in taken_up - {None, Reason.VARIES}:
            change = replace(change, reason=None, cause=first)
        changes.append(change)
    return run._replace(changes=changes)


def _is_beside(one: Change, other: Change) -> bool:
    return (one.delta.step, one.delta.kind) == (other.delta.step, other.delta.kind)


def _beyond_chance(runs: Sequence[Judged], evidence: Evidence) -> set[Signature]:
    """The unit is the case: one that was run several times counts by its share of runs."""
    shown: dict[Signature, float] = defaultdict(float)
    for run in runs:
        for place in {_place(change) for change in run.changes if change.is_testable}:
            shown[place] += run.weight
    cases = round(sum(run.weight for run in runs))
    # What shows in one or two cases could never pass, so it costs the others nothing.
    tested = [place for place, count in shown.items() if count >= _FEWEST_CASES]
    return {p for p in tested if _chance_of(p, shown, cases, evidence) <= LEVEL / len(tested)}


def _chance_of(
    place: Signature, shown: dict[Signature, float], cases: int, evidence: Evidence
) -> float:
    count, repeats = round(shown[place]), evidence.among_good
    if repeats.pairs:
        return fisher_drop(*scaled(count, cases), *scaled(repeats.counts[place], repeats.pairs))
    if place.kind == "history" or place.manner in ("garbled", "twice"):
        is_usual = place in evidence.among_new.counts or place.manner == "dropped"
        return 1.0 if is_usual else 0.5**count
    if place.manner not in OPPOSITE:
        return 1.0
    # With one run a side, chance moves a part as often one way as the other.
    opposite = round(shown.get(place._replace(manner=OPPOSITE[place.manner]), 0))
    return sign_test(*scaled(count, count + opposite))


def scaled(count: int, total: int) -> tuple[int, int]:
    """The same share of a total that an exact test can take."""
    if total <= _LARGEST_TEST:
        return count, total
    return round(count * _LARGEST_TEST / total), _LARGEST_TEST


def _of_a_fixed_model(runs: Sequence[Judged]) -> Iterator[Change]:
    firsts = [
        (run, first)
        for run in runs
        if (first := next((c for c in run.changes if c.reason is Reason.OTHER_REPLY), None))
    ]
    replies = [
        ChangedReply(c.delta.old, c.delta.call, run.good, run.new)
        for run, c in firsts
        if c.delta.old
    ]
    asked = sum(bool(run.new.trace.of_layer("model")) for run in runs)
    if seems_fixed(replies, min(asked - len(replies), _LARGEST_TEST)):
        yield from (change for _, change in firsts)


def _never_seen_to_vary(runs: Sequence[Judged]) -> Iterator[Change]:
    """A step that gave the same in every good run, and something new in most cases now."""
    cases: dict[str | None, set[str]] = defaultdict(set)
    for run in runs:
        for change in run.changes:
            if change.reason is Reason.OTHER_STATE:
                cases[change.delta.step].add(run.case)
    for run in runs:
        for change in (each for each in run.changes if each.reason is Reason.OTHER_STATE):
            having = {each.case for each in runs if each.new.trace.of_step(change.delta.call.step)}
            if len(cases[change.delta.step]) >= max(_FEWEST_CASES, len(having) / 2):
                yield change


def _ids_that_became_one(runs: Sequence[Judged]) -> Iterator[Change]:
    """Among many runs, two short ids are now and then the same by chance."""
    holders: dict[tuple[object, str], dict[str, Change]] = defaultdict(dict)
    cases: dict[tuple[object, str], set[str]] = defaultdict(set)
    for run in runs:
        for change in run.changes:
            if change.reason in (Reason.VARIES, Reason.MAY_BE_FRESH) and not change.delta.is_reply:
                for edit in filter(may_be_fresh, change.edits):
                    key = getattr(run.good, "recording", None), edit.new
                    holders[key].setdefault(edit.old, change)
                    cases[key].add(run.case)
    for (recording, id), by_old in holders.items():
        fewest = 2 if len(id) >= _LONG_ID else _FEWEST_CASES
        if min(len(by_old), len(cases[recording, id])) >= fewest:
            yield from by_old.values()


def _of_times(runs: Sequence[Judged]) -> Iterator[tuple[Change, Reason | None]]:
    """With no clock on record: a time that moved on in every run, each by its own amount."""
    by_place: dict[Signature, list[tuple[Judged, Change]]] = defaultdict(list)
    for run in runs:
        for change in run.changes:
            if change.reason is Reason.MAY_BE_TIME:
                by_place[_place(change)._replace(manner="")].append((run, change))
    for seen in by_place.values():
        edits = (edit for _, change in seen for edit in change.edits)
        times = list(filter(None, map(moments_in, edits)))
        moved = {new - old for old, new in times}
        showing = len({id(run) for run, _ in seen})
        if showing < 2 and min(moved, default=1) > 0:
            continue
        is_distinct = len({new for _, new in times}) >= len({old for old, _ in times})
        if min(moved, default=0) > 0 and len(moved) > 1 and is_distinct:
            # Where some run kept its time, it stays open whether that is the clock.
            if not any(_kept_its_part(run, seen[0][1]) for run in runs):
                yield from ((change, Reason.CLOCK) for _, change in seen)
        elif len({old for old, _ in times}) > 1 or min(moved, default=1) < 0:
            yield from ((change, None) for _, change in seen)


def _kept_its_part(run: Judged, change: Change) -> bool:
    delta = change.delta
    if any(each.delta.step == delta.step for each in run.changes):
        return False
    if delta.kind != "output" or delta.new is None:
        return False
    for call in run.new.trace.of_step(delta.call.step):
        try:
            part_at(call.output, delta.difference.path)
        except LookupError:
            continue
        return bool(run.good.trace.of_step(call.step))
    return False


def _with_moved_calls(runs: list[Judged]) -> list[Judged]:
    """Where conversations overlap, a call outside any step may be put into another's run."""
    lone: dict[object, tuple[list[Change], list[Change]]] = defaultdict(lambda: ([], []))
    for change in (change for run in runs for change in run.changes if change.reason is None):
        delta = change.delta
        if delta.kind == "calls" and None in (delta.old, delta.new) and delta.call.recorded:
            call = delta.call
            if call.layer != "model" and not call.stand_in and not call.name.is_record:
                sides = lone[call.step, repr((call.inputs.read(), call.output))]
                sides[delta.old is None].append(change)
    moved = {
        each: Reason.MOVED
        for sides in lone.values()
        for pair in zip(*sides, strict=False)
        for each in pair
    }
    if not moved:
        return runs

    def again(change: Change) -> Change:
        if change in moved:
            return replace(change, reason=Reason.MOVED, cause=None)
        return replace(change, cause=None) if change.cause in moved else change

    return [run._replace(changes=list(map(again, run.changes))) for run in runs]
