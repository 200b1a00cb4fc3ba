"""Replays a command, and says how it departs from what is expected."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness_lab.adapters.replay.running import Replay, Replayed
from harness_lab.adapters.watching.runs import runs_of
from harness_lab.analysis.compare.cases import cases_of, is_program
from harness_lab.analysis.compare.changes import Reason, Standing, step_shown
from harness_lab.analysis.compare.comparison import Comparison, Held, compare_runs
from harness_lab.analysis.compare.evidence import Evidence, GoodRuns
from harness_lab.analysis.compare.harmless import edits_of, fingerprints_of
from harness_lab.analysis.compare.held import held
from harness_lab.analysis.compare.same_cases import variation_in
from harness_lab.analysis.compare.variation import Variation
from harness_lab.analysis.compare.wording import set_aside
from harness_lab.analysis.replay.expected import (
    Expected,
    as_a_command,
    digest_of,
    expected_path,
    recording_at,
)
from harness_lab.analysis.replay.ids import IdFinder, with_earlier_ids
from harness_lab.chat.recording.events import Recording
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Trace

REPLAYS_OF_AN_UPDATE = 3
_MEASURABLE = (Reason.MAY_BE_FRESH, Reason.MAY_BE_TIME, Reason.MAY_VARY)


@dataclass
class Verdict:
    """`paced` are the runs that were served at the recorded pace, in the replay that counts."""

    comparison: Comparison
    replayed: Replayed
    paced: list[str | None] = field(default_factory=list)


def _runs(recording: Recording) -> list[Run]:
    return [held(run) for run in runs_of(recording)]


class Gate:
    """A recording, a command, and what is expected of the two."""

    def __init__(
        self,
        path: FilePath,
        command: Sequence[str],
        *,
        ignored: Iterable[str] = (),
        allow_effects: bool = False,
        timeout: float | None = None,
    ) -> None:
        self.recording, self.path = recording_at(path), expected_path(path)
        self._ignored, digest = tuple(ignored), digest_of(self.recording)
        stored = Expected.load(self.path)
        self._is_stale = stored is not None and stored.digest != digest
        self.expected = stored if stored and not self._is_stale else Expected(digest)
        finder, steps = IdFinder(self.recording), self.recording.named_steps
        self.replay = Replay(self.recording, command, finder, steps, allow_effects, timeout)

    @cached_property
    def _recorded_runs(self) -> list[Run]:
        return _runs(as_a_command(self.recording))

    @cached_property
    def _good(self) -> list[Run]:
        return _runs(self.expected.replay) if self.expected.replay else self._recorded_runs

    def check(self) -> Verdict:
        """Replays once, and again only where that can settle something."""
        verdict = self.tried(self.expected.paced)
        if self.expected.replay is None:
            verdict = self._at_the_best_pace(verdict, self.tried)
        result = verdict.comparison
        if any(row.reason in _MEASURABLE for row in result.not_judged):
            again = [self.replay.run(verdict.paced) for _ in range(REPLAYS_OF_AN_UPDATE - 1)]
            repeats = [run for each in again for run in _runs(each.recording)]
            verdict.comparison = result = self._compared(verdict.replayed, repeats)
        result.not_judged += self._out_of_date(result)
        result.notes += self._notes(verdict.replayed)
        return verdict

    def tried(
        self, paced: Collection[str | None], replaced: Mapping[Path, bytes | None] = {}
    ) -> Verdict:
        """One replay, and its comparison."""
        replayed = self.replay.run(paced, replaced)
        return Verdict(self._compared(replayed), replayed, list(paced))

    def _compared(self, replayed: Replayed, repeats: Sequence[Run] = ()) -> Comparison:
        expected, variation = self.expected, self.expected.variation
        if expected.replay is not None:
            if _went_alike(expected.replay, replayed.recording) and not expected.accepted:
                return _of_the_same(expected.replay, replayed.recording)
            steps = {step_shown(call) for run in self._good for call in run.trace}
            variation = replace(variation, steps={*steps, None}, pairs=1)
        known = Held(variation, expected.fingerprints, expected.replay is not None, repeats)
        return compare_runs(
            self._good, _runs(replayed.recording), ignored=self._ignored, held=known
        )

    def _at_the_best_pace(
        self, at_once: Verdict, tried: Callable[[list[str | None]], Verdict]
    ) -> Verdict:
        """Code that races its model may need the time that the model took."""
        if not (runs := _runs_with_other_calls(at_once.comparison, self.recording)):
            return at_once
        paced = tried(runs)
        return paced if _causes_in(paced.comparison) < _causes_in(at_once.comparison) else at_once

    def update(self) -> Verdict:
        """Takes the present behaviour as expected. Gives how it departs from what was."""

        def against_the_recording(paced: list[str | None]) -> Verdict:
            replayed = self.replay.run(paced)
            runs = self._recorded_runs, _runs(replayed.recording)
            return Verdict(compare_runs(*runs, ignored=self._ignored, held=Held()), replayed, paced)

        first = self._at_the_best_pace(against_the_recording([]), against_the_recording)
        _refuse_as_expected(first.replayed)
        others = [self.replay.run(first.paced) for _ in range(REPLAYS_OF_AN_UPDATE - 1)]
        repeats = [run for each in others for run in _runs(each.recording)]
        variation = self._variation_in([*first.comparison.new, *repeats], first.comparison)
        before = self.expected
        variation.add_rows(before.variation.rows())
        self.expected = replace(before, variation=variation, accepted=[])
        result = self._compared(first.replayed, repeats)
        is_same = before.replay is not None and result.conclusive and not result.incidents
        is_same = is_same and _has_effects(before.replay) >= _has_effects(first.replayed.recording)
        self.expected.replay = before.replay if is_same else first.replayed.recording
        self.expected.paced = first.paced
        self.expected.save(
            self.path, lambda lines: lines if is_same else with_earlier_ids(lines, result)
        )
        return Verdict(result, first.replayed, first.paced)

    def _variation_in(self, replays: list[Run], with_the_recording: Comparison) -> Variation:
        """The code may have changed since the recording, so of that only durations count."""
        evidence = Evidence(
            GoodRuns(replays), frozenset(self._ignored), is_held=True, is_paced=True
        )
        variation = variation_in(replays, cases_of(replays, [], None, by_label=True).good, evidence)
        for run in with_the_recording.judged:
            for change in run.changes:
                if change.reason is Reason.MAY_VARY and change.edits:
                    variation.note(change)
        return Variation(variation.places)

    def accept(self, ids: Sequence[str]) -> Verdict:
        """Takes these incidents as meant. Gives what remains."""
        verdict = self.check()
        found = {incident.id: incident for incident in verdict.comparison.incidents}
        if unknown := [id for id in ids if id not in found]:
            raise unknown_name("incident", unknown[0], found)
        gone = self._accepted_and_gone(verdict.comparison)
        self.expected.accepted = [row for row in self.expected.accepted if row not in gone]
        for id in ids:
            self.expected.accept(found[id])
        self.expected.save(self.path)
        self._is_stale = False
        return (
            self.check()
            if verdict.comparison.not_judged
            else replace(verdict, comparison=self._compared(verdict.replayed))
        )

    def _accepted_and_gone(self, result: Comparison) -> list[dict[str, Any]]:
        if not self.expected.accepted:
            return []
        # An edit that is accepted may stand beside one that is not.
        seen = {
            fingerprint
            for run in result.judged
            for change in run.changes
            for fingerprint in fingerprints_of(
                change.delta, edits_of(change.delta, run.good, run.new)
            )
        }
        return [row for row in self.expected.accepted if seen.isdisjoint(row["fingerprints"])]

    def _out_of_date(self, result: Comparison) -> list[Any]:
        reasons = [
            f"the accepted change {row['id']} is gone" for row in self._accepted_and_gone(result)
        ]
        if self._is_stale:
            reasons.append(f"{self.path} is of another recording")
        return [set_aside(Reason.OUT_OF_DATE, is_held=True, detail=each) for each in reasons]

    def _notes(self, replayed: Replayed) -> Iterable[str]:
        if replayed.timed_out:
            yield "The command did not end in time, and was stopped. --timeout gives it longer."
        if self.recording.lacks:
            yield f"It is a recording of an earlier format: {self.recording.lacks}."
        if replayed.recording.effects and not _has_effects(self.expected.replay):
            yield "What the command writes to files is compared only after --update."


def _has_effects(recording: Recording | None) -> bool:
    return bool(recording and recording.end and recording.end.has_effects)


def _refuse_as_expected(replayed: Replayed) -> None:
    recording = replayed.recording
    crash = next(
        (e for e in recording.events if e.event == "crash" and not getattr(e, "in_thread", 0)), None
    )
    if replayed.timed_out or crash or recording.incomplete:
        why = (
            "it did not end"
            if replayed.timed_out
            else recording.incomplete or f"it crashed with {getattr(crash, 'described', '')}"
        )
        raise UsageError(
            f"this run cannot be what is expected: {why}. Replay without --update to see more"
        )


def _causes_in(result: Comparison) -> int:
    return sum(c.standing is Standing.CAUSE for run in result.judged for c in run.changes)


def _runs_with_other_calls(result: Comparison, recording: Recording) -> list[str | None]:
    """Time decides which calls are made, and seldom what one says. Output is of no known run."""
    causes = [
        (run, c) for run in result.judged for c in run.changes if c.standing is Standing.CAUSE
    ]
    if causes and all(is_program(run.new) for run, _ in causes):
        return sorted({each.run for each in recording.exchanges}, key=str)
    others = (run.good for run, change in causes if change.delta.kind in ("calls", "crash"))
    served = {c.recorded.served for run in others for c in run.trace if c.recorded}
    return sorted({each.run for each in recording.exchanges if each.id in served}, key=str)


_ALIKE = (
    *("event", "test", "cancelled", "method", "request", "request_text", "request_base64"),
    *("served", "doubt", "error", "name", "args", "result", "raised", "outcome"),
)


def _went_alike(before: Recording, now: Recording) -> bool:
    """A quick proof that there is no difference, which spares reading the conversations."""

    def facts(recording: Recording) -> list[Any]:
        events = sorted(recording.events, key=lambda event: event.began)
        rows: list[Any] = [[vars(event).get(name) for name in _ALIKE] for event in events]
        others = (each for each in recording.exchanges if each.event != "model" or each.own)
        rows += [(each.url, each.status, each.reply_bytes) for each in others]
        end = recording.end and (recording.end.exit, recording.end.troubles, recording.end.packages)
        return [rows, recording.output, recording.effects, end]

    return not any(each.doubt for each in now.exchanges) and repr(facts(before)) == repr(facts(now))


def _of_the_same(before: Recording, now: Recording) -> Comparison:
    count = len({event.test or event.run for event in now.exchanges} - {None})
    runs = [Run(None, "bare", Trace()) for _ in range(count)]
    return Comparison(runs, runs, aligned=count, evidence=Evidence(GoodRuns([]), is_held=True))
