"""Takes the runs of the cases that both sides have through the three passes."""

from collections.abc import Callable, Sequence

from harness_lab.analysis.compare.alignment import aligned
from harness_lab.analysis.compare.cases import PROGRAM, Cases
from harness_lab.analysis.compare.chance import Judged, settled
from harness_lab.analysis.compare.changes import Standing, step_shown
from harness_lab.analysis.compare.diffing import deltas_between
from harness_lab.analysis.compare.earlier import Earlier
from harness_lab.analysis.compare.evidence import Evidence
from harness_lab.analysis.compare.explaining import Explained, explained
from harness_lab.analysis.compare.replies import decision_of
from harness_lab.analysis.compare.variation import Variation
from harness_lab.core.records.run import Run

_MOST_TWINS = 4
_MOST_REPEATS_COMPARED = 600


def variation_in(runs: Sequence[Run], cases: dict[str, list[int]], evidence: Evidence) -> Variation:
    """Each repeat of a case is held against the one before it, and the first against the last."""
    variation = Variation()
    for repeat in range(_MOST_TWINS + 1):
        earlier: list[Earlier] = []
        for case, positions in sorted(cases.items(), key=lambda each: each[0] == PROGRAM):
            positions = positions[: _MOST_TWINS + 1]
            has_room = (
                variation.pairs < _MOST_REPEATS_COMPARED or evidence.is_held or case == PROGRAM
            )
            if has_room and repeat < len(positions) and len(positions) > (1 if repeat else 2):
                good, new = runs[positions[repeat - 1]], runs[positions[repeat]]
                events = aligned(good.trace, new.trace)
                deltas = deltas_between(good, new, events)
                of_runs = earlier if case == PROGRAM else ()
                found = explained(good, new, deltas, evidence, of_runs=of_runs, are_repeats=True)
                steps = {step_shown(event.good) for event in events if event.good and event.new}
                variation.add([*steps, None], found.changes)
                earlier.append(found.earlier)
    return variation


def judged_runs(
    good: Sequence[Run],
    new: Sequence[Run],
    cases: Cases,
    evidence: Evidence,
    tick: Callable[[], None],
) -> list[Judged]:
    """The program comes last, since any of its runs may explain what it printed."""
    judged: list[Judged] = []
    earlier: dict[object, list[Earlier]] = {}
    main = (
        getattr(good[cases.good[PROGRAM][0]], "recording", None) if PROGRAM in cases.good else None
    )
    for case, positions in sorted(cases.new.items(), key=lambda each: each[0] == PROGRAM):
        twins = cases.good.get(case, [])
        # Ids are bound within one recording. The others only show what varies.
        twins = [at for at in twins if getattr(good[at], "recording", None) is main] or twins
        for nth, at in enumerate(positions if twins else ()):
            own = earlier.setdefault(getattr(new[at], "recording", None), [])
            in_order = twins[nth % len(twins) :] + twins[: nth % len(twins)]
            twin, found = _beside(good, in_order, new[at], evidence, own if case == PROGRAM else [])
            own.append(found.earlier)
            judged.append(
                Judged(good[twin], new[at], twin, at, found.changes, case, 1 / len(positions))
            )
            tick()
    return settled(sorted(judged, key=lambda each: each.new_at), evidence)


def _beside(
    good: Sequence[Run], twins: list[int], run: Run, evidence: Evidence, of_runs: list[Earlier]
) -> tuple[int, Explained]:
    """The good run whose model went the same way longest, and of those the one most alike."""
    twins = twins[:_MOST_TWINS]
    if len(twins) > 1:
        ways = {twin: _shared_way(good[twin], run) for twin in twins}
        twins = [twin for twin in twins if ways[twin] == max(ways.values())]
    tried = []
    for twin in twins:
        deltas = deltas_between(good[twin], run, aligned(good[twin].trace, run.trace))
        found = explained(good[twin], run, deltas, evidence, of_runs=of_runs)
        open_ones = sum(change.standing is not Standing.EXPLAINED for change in found.changes)
        tried.append(((open_ones, len(deltas)), twin, found))
        if not deltas:
            break
    return min(tried, key=lambda each: each[0])[1:]


def _shared_way(good: Run, new: Run) -> int:
    pairs = zip(*(run.trace.of_layer("model") for run in (good, new)), strict=False)
    alike = [decision_of(old) == decision_of(call) for old, call in pairs]
    return alike.index(False) if False in alike else len(new.trace)
