"""Compares two sets of runs: aligns the cases that both have, and tests the rest."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from harness_lab.adapters.watching.runs import RecordedRun, agents_of, question_of
from harness_lab.analysis.compare.cases import (
    PROGRAM,
    Cases,
    cases_of,
    is_closed,
    is_program,
    unrecorded_steps,
    with_like_cases,
)
from harness_lab.analysis.compare.chance import Judged
from harness_lab.analysis.compare.changes import Change, Delta, Reason, Standing
from harness_lab.analysis.compare.evidence import Evidence, GoodRuns
from harness_lab.analysis.compare.harmless import fingerprints_of
from harness_lab.analysis.compare.held import unreadable_steps, without_what_is_beneath
from harness_lab.analysis.compare.incident import Incident, SetAside
from harness_lab.analysis.compare.incidents import case_of, incidents_in, set_aside_in
from harness_lab.analysis.compare.lost_history import lost_history
from harness_lab.analysis.compare.same_cases import judged_runs, variation_in
from harness_lab.analysis.compare.variation import Variation
from harness_lab.analysis.compare.wording import set_aside
from harness_lab.chat.recording.events import Recording
from harness_lab.core.files.writing import FilePath, write_json
from harness_lab.core.records.run import Run
from harness_lab.core.values.compare import ABSENT, Difference

FORMAT = 1
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Held:
    """For a replay: what was measured and accepted before, since no run repeats here.

    With `is_paced`, the good side is a replay too. `repeats` are further replays of the new code.
    """

    variation: Variation = field(default_factory=Variation)
    accepted: Mapping[str, str] = field(default_factory=dict)
    is_paced: bool = False
    repeats: Sequence[Run] = ()


@dataclass(slots=True)
class Comparison:
    """What `compare` found between good runs and new ones.

    `aligned` and `tested` count new runs: those beside a good run of their case, and the rest.
    `packages` has the old and the new version of each that changed.
    """

    good: Sequence[Run]
    new: Sequence[Run]
    incidents: list[Incident] = field(default_factory=list)
    explained: list[SetAside] = field(default_factory=list)
    not_judged: list[SetAside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    aligned: int = 0
    tested: int = 0
    packages: dict[str, tuple[str, str]] = field(default_factory=dict)
    # For each side that is a log, what was read.
    read: dict[str, object] = field(default_factory=dict)
    # The verdict on each difference, and what it went by.
    judged: list[Judged] = field(default_factory=list, repr=False)
    evidence: Evidence = field(default_factory=lambda: Evidence(GoodRuns([])), repr=False)

    @property
    def conclusive(self) -> bool:
        return bool(self.incidents) or not self.not_judged

    @property
    def counts(self) -> dict[str, int]:
        """What a program does outside its conversations is no run to the user."""
        good, new = (sum(not is_program(run) for run in side) for side in (self.good, self.new))
        return {"good": good, "new": new, "aligned": self.aligned, "tested": self.tested}

    def to_dict(self) -> dict[str, object]:
        """What `compare --json` promises."""
        return {
            "format": FORMAT,
            "incidents": [incident.to_dict() for incident in self.incidents],
            "conclusive": self.conclusive,
            "not_judged": [each.to_dict() for each in self.not_judged],
            "explained": [each.to_dict() for each in self.explained],
            "runs": self.counts,
            "packages": self.packages,
            "notes": self.notes,
            **({"read": self.read} if self.read else {}),
        }

    def save(self, path: FilePath) -> None:
        write_json(path, self.to_dict())


def compare_runs(
    good: Sequence[Run],
    new: Sequence[Run],
    *,
    ignored: Iterable[str] = (),
    group_by: str | None = None,
    progress: Progress | None = None,
    held: Held | None = None,
    is_a_choice: bool = False,
) -> Comparison:
    """The runs must be `held`. With `is_a_choice`, the user ran only some of the good cases."""
    result, cases = same_cases_compared(good, new, ignored, group_by, progress, held)
    good, new = result.good, result.new
    rest = [
        at
        for case, own in cases.new.items()
        if case not in cases.good and case != PROGRAM
        for at in own
    ]
    if not is_a_choice:
        result.judged += _missing_cases(result, cases, rest)
    result.incidents = incidents_in(result.judged, result.evidence)
    result.explained = list(set_aside_in(result.judged, Standing.EXPLAINED, held is not None))
    result.not_judged = list(set_aside_in(result.judged, Standing.NOT_JUDGED, held is not None))
    if held is None:
        _test_other_cases(result, sorted(rest), group_by, progress)
    result.not_judged += _left_open(result, cases, rest, held is not None)
    result.packages = _changed_packages(good, new)
    return result


def same_cases_compared(
    good: Sequence[Run],
    new: Sequence[Run],
    ignored: Iterable[str] = (),
    group_by: str | None = None,
    progress: Progress | None = None,
    held: Held | None = None,
) -> tuple[Comparison, Cases]:
    """Judges each difference of the new runs whose case the good runs have too."""
    good, new = with_like_cases([run for run in good if held or not _has_crashed(run)], new)
    cases = cases_of(good, new, group_by, by_label=held is not None)
    evidence = Evidence(
        GoodRuns(good),
        frozenset(ignored),
        unrecorded=unrecorded_steps(good, new),
        new_steps=frozenset(call.step for run in new for call in run.trace),
    )
    if held is not None:
        evidence = replace(evidence, is_held=True, is_paced=held.is_paced)
        again = [*new, *held.repeats]
        among_new = variation_in(again, cases_of(again, [], None, True).good, evidence)
        among_good, accepted = held.variation, held.accepted
    else:
        among_good, accepted = variation_in(good, cases.good, evidence), {}
        among_new = Variation() if among_good.pairs else variation_in(new, cases.new, evidence)
    evidence = replace(evidence, among_good=among_good, among_new=among_new, accepted=accepted)
    done = count(1)
    judged = judged_runs(
        good, new, cases, evidence, lambda: progress(next(done), len(new)) if progress else None
    )
    aligned = sum(not is_program(each.new) for each in judged)
    return Comparison(good, new, aligned=aligned, judged=judged, evidence=evidence), cases


def _has_crashed(run: Run) -> bool:
    """A harness may end by an exception on purpose, as after a guardrail's no."""
    if isinstance(run, RecordedRun):
        return run.crash is not None
    return run.error is not None and any(f.channel == "traceback" for f in run.faults[:1])


def _missing_cases(result: Comparison, cases: Cases, rest: list[int]) -> Iterator[Judged]:
    """Two samples of real traffic have other cases, and lack none."""
    if rest and (len(rest) > result.aligned or not all(map(is_closed, result.new))):
        return
    changes = [change for each in result.judged for change in each.changes if change.reason is None]
    crash = next((c for c in changes if c.delta.kind == "crash" and c.delta.new is None), None)
    has_stopped = crash is not None and any(isinstance(run, RecordedRun) for run in result.new)
    cause = crash and (crash.cause or crash) if has_stopped else None
    for case, (at, *_) in cases.good.items():
        if case not in cases.new and case != PROGRAM:
            run = result.good[at]
            delta = Delta("case", "vanished", Difference((), question_of(run) or run.case, ABSENT))
            change = Change(delta, None, cause=cause)
            if result.evidence.ignores(delta):
                change = replace(change, reason=Reason.IGNORED, cause=None)
            elif fingerprints_of(delta, ())[0] in result.evidence.accepted:
                change = replace(change, reason=Reason.ACCEPTED, cause=None)
            yield Judged(
                run, replace(run, trace=type(run.trace)()), at, -1 - at, [change], case, 0.0
            )


def _test_other_cases(
    result: Comparison, rest: list[int], group_by: str | None, progress: Progress | None
) -> None:
    good = [without_what_is_beneath(run) for run in result.good if not is_program(run)]
    new = [without_what_is_beneath(run) for run in result.new if not is_program(run)]
    if rest and (lost := lost_history(good, new)):
        # The runs are pieces of conversations, so any other difference may follow from that.
        result.incidents = [replace(lost, consequences=tuple(result.incidents))]
        result.tested = len(rest)
        return
    # Where a model went another way, the calls that followed have no twin to be held against.
    is_unsure = any(change.is_testable for each in result.judged for change in each.changes)
    chosen = rest
    if is_unsure and not result.incidents:
        chosen = [at for at, run in enumerate(result.new) if not is_program(run)]
    if chosen:
        # It loads numpy, which `diagnose` would otherwise wait for on every start.
        from harness_lab.analysis.compare.other_cases import incidents_between

        others = [without_what_is_beneath(result.new[at]) for at in chosen]
        ignored = result.evidence.ignored
        found = incidents_between(
            good, others, group_by=group_by, ignored=ignored, progress=progress
        )
        result.tested = 0 if found is None else len(rest)
        _merge(result, (_placed(incident, chosen, result.new) for incident in found or ()))


def _left_open(
    result: Comparison, cases: Cases, rest: list[int], is_held: bool
) -> Iterator[SetAside]:
    """What no pair of calls shows."""
    good, new, ignored = result.good, result.new, result.evidence.ignored
    if rest and not result.tested:
        yield replace(
            set_aside(Reason.NO_GOOD_RUN, is_held), runs=len(rest), after=question_of(new[rest[0]])
        )
    sides = _recordings_of(good), _recordings_of(new)
    for recording in (*sides[0], *sides[1]):
        if recording.incomplete:
            yield set_aside(Reason.INCOMPLETE, is_held, detail=recording.incomplete)
    if all(len(side) == 1 and side[0].program for side in sides):
        shared = cases.good.keys() & cases.new.keys()
        if other := sum(len(cases.good[case]) != len(cases.new[case]) for case in shared):
            yield replace(set_aside(Reason.OTHER_COUNT, is_held), runs=other)
    judged = [each for each in result.judged if each.new_at >= 0]
    for step in dict.fromkeys(s for each in judged for s in unreadable_steps(each.new, ignored)):
        yield replace(set_aside(Reason.UNREADABLE, is_held), step=step)
    earlier = dict.fromkeys(s for each in judged for s in unreadable_steps(each.good, ignored))
    if earlier and not any(any(unreadable_steps(each.new, ignored)) for each in judged):
        row = set_aside(Reason.UNREADABLE, is_held)
        yield replace(row, step=", ".join(earlier), settle="record the good runs again")
    doubts = (c for run in new for c in run.trace if c.recorded and c.recorded.doubt)
    for call in list(doubts)[:1]:
        yield replace(
            set_aside(Reason.NO_MATCH, is_held, detail=str(call.recorded and call.recorded.doubt)),
            step=call.step,
        )
    if not (result.aligned or result.tested or rest or result.incidents):
        yield set_aside(Reason.NO_GOOD_RUN, is_held)


def _recordings_of(runs: Iterable[Run]) -> list[Recording]:
    return list(dict.fromkeys(run.recording for run in runs if isinstance(run, RecordedRun)))


def _changed_packages(good: Sequence[Run], new: Sequence[Run]) -> dict[str, tuple[str, str]]:
    before, now = (
        {
            name: version
            for each in _recordings_of(side)
            if each.end
            for name, version in each.end.packages.items()
        }
        for side in (good, new)
    )
    return {
        name: (before[name], now[name]) for name in now if before.get(name, now[name]) != now[name]
    }


def _placed(incident: Incident, positions: list[int], new: Sequence[Run]) -> Incident:
    placed = [(e, positions[e.run]) for e in incident.examples]
    examples = tuple(
        replace(e, run=at, question=question_of(new[at]), case=case_of(new[at])) for e, at in placed
    )
    agents = (agents_of(new[e.run]).get(str(incident.step)) for e in examples)
    calls = (c for e in examples for c in new[e.run].trace if c.step == incident.step)
    return replace(
        incident,
        examples=examples,
        agent=incident.agent or next(filter(None, agents), None),
        source=incident.source or next((call.source for call in calls if not call.recorded), None),
        consequences=tuple(_placed(each, positions, new) for each in incident.consequences),
    )


def _merge(result: Comparison, found: Iterable[Incident]) -> None:
    """The aligned runs know better what caused what."""
    aligned = list(result.incidents)
    followed = {(c.layer, c.step) for incident in aligned for c in incident.consequences}
    for incident in found:
        twin = next((i for i in aligned if i.layer == incident.layer), None)
        if twin is None:
            if (incident.layer, incident.step) not in followed:
                result.incidents.append(incident)
        elif twin.step == incident.step and twin in result.incidents:
            both = replace(twin, runs=twin.runs + incident.runs, of=twin.of + incident.of)
            result.incidents[result.incidents.index(twin)] = both
