"""Gathers the events of a sweep, in whatever order they come, into results in a fixed order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from harness_lab.sweep.engine.results import CaseRecord, Results, Trial
from harness_lab.sweep.engine.score import SCORING
from harness_lab.sweep.job import (
    CaseClosed,
    CaseOpened,
    Event,
    Fingerprint,
    SeedAndCase,
    Task,
    TrialScored,
)


@dataclass(slots=True)
class _OpenCase:
    record: CaseRecord
    scored: list[TrialScored] = field(default_factory=list)
    parts_closed: int = 0

    def settled(self) -> tuple[CaseRecord, list[Trial]]:
        """Applies what later clean runs showed to the trials that came before them."""
        record, scored = self.record, sorted(self.scored, key=attrgetter("position"))
        trials = [each.trial for each in scored]
        if alarmed := {alarm.mode for alarm in record.false_alarms}:
            trials = [trial for trial in trials if trial.mode not in alarmed]
        if record.leak is not None:
            trials = [t._replace(outcome="error", blamed=None, channel=None) for t in trials]
        if record.answer_varies and not record.judged_by_facts:
            trials = [
                t._replace(outcome="unnoticed") if t.outcome == "silent_wrong" else t
                for t in trials
            ]
        live, saved = (sum(map(attrgetter(n), scored)) for n in ("live_calls", "saved_calls"))
        return record._replace(trial_calls=live, saved_calls=saved), trials


class Collector:
    """Gathers a sweep's events, in any order, into its results."""

    def __init__(self) -> None:
        self.trials_done = 0
        self.not_kept: dict[str, str] = {}
        # Lower where some trials come from the journal of an earlier release.
        self.oldest_scoring = SCORING
        self._planned = 0
        self._fingerprints: dict[SeedAndCase, Fingerprint] = {}
        self._open: dict[SeedAndCase, _OpenCase] = {}
        self._finished: dict[SeedAndCase, tuple[CaseRecord, list[Trial]]] = {}

    def expects(self, event: CaseOpened | TrialScored | CaseClosed) -> bool:
        """False for a trial or a closing of a case that is not open."""
        if isinstance(event, CaseOpened):
            return True
        about = event.trial if isinstance(event, TrialScored) else event
        return (about.seed, about.case) in self._open

    def take(self, event: Event) -> None:
        if isinstance(event, TrialScored):
            self._open[event.trial.seed, event.trial.case].scored.append(event)
            self.trials_done += 1
        elif isinstance(event, CaseOpened):
            self._take_opened(event)
        elif isinstance(event, CaseClosed):
            self._take_closed(event)

    def _take_opened(self, event: CaseOpened) -> None:
        unit = event.record.seed, event.record.case
        if event.fingerprint is not None:
            self._fingerprints.setdefault(unit, event.fingerprint)
        if (known := self._open.get(unit)) is None:
            self._open[unit] = _OpenCase(event.record)
            self._planned += event.planned
        else:
            known.record = _merged(known.record, event.record)

    def _take_closed(self, event: CaseClosed) -> None:
        unit = event.seed, event.case
        case = self._open[unit]
        self.not_kept.update(event.not_kept)
        case.parts_closed += 1
        case.record = case.record._replace(leak=case.record.leak or event.leak)
        if case.parts_closed == event.parts:
            clean_calls = case.record.clean_calls + event.live_calls
            case.record = case.record._replace(clean_calls=clean_calls)
            self._finished[unit] = case.settled()
            del self._open[unit]

    def start_afresh(self) -> None:
        """The unfinished cases will be handed out again, perhaps in other parts."""
        for case in self._open.values():
            case.parts_closed = 0

    def tasks_left(self, units: Iterable[SeedAndCase]) -> Iterator[Task]:
        for unit in units:
            if unit in self._open:
                yield Task(*unit, tuple(each.trial for each in self._open[unit].scored))
            elif unit not in self._finished:
                yield Task(*unit)

    @property
    def cases_done(self) -> int:
        return len(self._finished)

    def trials_expected(self, cases: int) -> int:
        """An estimate, from the cases planned so far."""
        return self._planned * cases // max(1, len(self._open) + len(self._finished))

    def fill(self, results: Results) -> None:
        cases = {unit: case.settled() for unit, case in self._open.items()} | self._finished
        for unit in sorted(cases):
            record, trials = cases[unit]
            results.cases.append(record)
            results.trials += trials
        results.extras["scoring"] = SCORING
        if self.oldest_scoring < SCORING:
            _mark_as_mixed(results, self.oldest_scoring)
        if self._fingerprints.keys() == cases.keys():
            # One for each of `cases`. A journal from an earlier release has none.
            results.extras["fingerprints"] = [
                self._fingerprints[u]._asdict() for u in sorted(cases)
            ]


def _mark_as_mixed(results: Results, oldest_scoring: int) -> None:
    """The first release did not mark stand-ins, whose trials would flatter the user's own rate."""
    stand_ins = {trial.step for trial in results.trials if trial.stand_in}
    results.trials = [t._replace(stand_in=t.step in stand_ins) for t in results.trials]
    results.extras["oldest_scoring"] = oldest_scoring
    results.notes.append(
        "An earlier release began this sweep, and its trials keep their older scoring. "
        "For today's rates, sweep again without --resume."
    )


def _merged(first: CaseRecord, again: CaseRecord) -> CaseRecord:
    """A case has its clean runs again in each process that takes it up."""
    alarmed = {alarm.mode for alarm in first.false_alarms}
    new_alarms = (alarm for alarm in again.false_alarms if alarm.mode not in alarmed)
    return first._replace(
        false_alarms=(*first.false_alarms, *new_alarms),
        answer_varies=first.answer_varies or again.answer_varies,
        # A process that saw no variation has compared whole answers, which cannot stand.
        judged_by_facts=first.judged_by_facts and again.judged_by_facts,
        varying_steps=tuple(sorted({*first.varying_steps, *again.varying_steps})),
    )
