"""Replays a command, and says how it departs from what is expected."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness_lab.adapters.replay.live import Live
from harness_lab.adapters.replay.running import Replay, Replayed
from harness_lab.adapters.watching.runs import runs_of
from harness_lab.analysis.compare.cases import cases_of, is_program
from harness_lab.analysis.compare.changes import Reason, Standing, step_shown
from harness_lab.analysis.compare.comparison import Comparison, Held, compare_runs
from harness_lab.analysis.compare.evidence import Evidence, GoodRuns
from harness_lab.analysis.compare.harmless import edits_of, fingerprints_of
from harness_lab.analysis.compare.held import held
from harness_lab.analysis.compare.incident import Incident, SetAside
from harness_lab.analysis.compare.same_cases import variation_in
from harness_lab.analysis.compare.variation import Variation
from harness_lab.analysis.compare.wording import set_aside
from harness_lab.analysis.replay.cases import case_named, cases_in, without_runs
from harness_lab.analysis.replay.expected import (
    Expected,
    as_a_command,
    digest_of,
    expected_path,
    label_runs,
    recordings_at,
    save_recording,
    the_one_to_replay,
)
from harness_lab.analysis.replay.file_names import names_that_vary, take_names_from
from harness_lab.analysis.replay.ids import IdFinder, with_earlier_ids
from harness_lab.analysis.replay.renewing import (
    departed_runs,
    needs_the_model,
    refuse_to_lose_runs,
    renewed,
)
from harness_lab.analysis.replay.sameness import no_difference_in, went_alike
from harness_lab.analysis.replay.ties import set_aside_what_a_tie_explains
from harness_lab.chat.recording.events import Http, Raising, Recording
from harness_lab.chat.recording.runs import GroupedRun
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.kinds import Kind, refuse_other_kind
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.run import Run
from harness_lab.core.values.describe import counted

REPLAYS_OF_AN_UPDATE = 3
_OF_A_WEBSOCKET = "it was made over a WebSocket, which a replay cannot answer"
_MEASURABLE = (Reason.MAY_BE_FRESH, Reason.MAY_BE_TIME, Reason.MAY_VARY)


@dataclass
class Verdict:
    """`paced` are the runs that were served at the recorded pace, in the replay that counts."""

    comparison: Comparison
    replayed: Replayed
    paced: list[str | None] = field(default_factory=list)


class Gate:
    """A recording, a command, and what is expected of the two.

    With `case`, the command may hold other conversations too, and only that one is judged.
    """

    def __init__(
        self,
        path: FilePath,
        command: Sequence[str],
        *,
        case: str | None = None,
        ignored: Iterable[str] = (),
        allow_effects: bool = False,
        timeout: float | None = None,
        expected_at: Path | None = None,
    ) -> None:
        self.source, self.path = os.fspath(path), expected_at or expected_path(path)
        self.has_updated = False
        # After `renew`, how many calls the model itself answered.
        self.live_calls: int | None = None
        self._ignored = tuple(ignored)
        found = recordings_at(path)
        self._is_alone_in_its_file = len(found) == 1
        self.case = None if case is None else case_named(case, cases_in(found))
        recording = self.case.recording if self.case else the_one_to_replay(found)
        stored, digest = Expected.load(self.path), digest_of(recording)
        self._is_stale = stored is not None and stored.digest != digest
        self.expected = stored if stored and not self._is_stale else Expected(digest)
        finder, steps = IdFinder(recording), recording.named_steps
        self.replay = Replay(recording, command, finder, steps, allow_effects, timeout)
        self._answer_from(recording)

    def _answer_from(self, recording: Recording) -> None:
        label_runs(recording)
        self.recording = recording
        for name in ("_recorded_runs", "_good"):
            vars(self).pop(name, None)

    @cached_property
    def _recorded_runs(self) -> list[Run]:
        return self._runs(as_a_command(self.recording))

    @cached_property
    def _good(self) -> list[Run]:
        return self._runs(self.expected.replay) if self.expected.replay else self._recorded_runs

    def _runs(self, recording: Recording) -> list[Run]:
        if self.case is not None:
            recording = without_runs(recording, self._is_another_case)
        return [held(run) for run in runs_of(recording)]

    def _is_another_case(self, run: GroupedRun) -> bool:
        own = {event.id for event in self.case.run.events} if self.case else set()
        served = {event.served for event in run.events if isinstance(event, Http)} - {None}
        return bool(served) and served.isdisjoint(own)

    @property
    def _used_a_websocket(self) -> bool:
        events = self.case.run.events if self.case else self.recording.events
        return any(isinstance(event, Http) and event.over_websocket for event in events)

    def command_that_accepts(self, incident: Incident) -> list[str]:
        """Empty for one case of many, since what is expected is that of the whole recording."""
        if self.case is not None:
            return []
        replay, words = self.replay, ["harness-lab", "replay", self.source, "--accept", incident.id]
        for each in self._ignored:
            words += ["--ignore", each]
        if replay.timeout:
            words += ["--timeout", f"{replay.timeout:g}"]
        if replay.allow_effects:
            words.append("--allow-effects")
        return [*words, "--", *replay.command]

    def check(self) -> Verdict:
        """Replays once, and again only where that can settle something."""
        if self._used_a_websocket:
            row = set_aside(Reason.INCOMPLETE, is_held=True, detail=_OF_A_WEBSOCKET)
            row = replace(row, settle="have the client use HTTP, and record again")
            return Verdict(Comparison([], [], not_judged=[row]), Replayed(Recording(), "", False))
        verdict = self.tried(self.expected.paced)
        if self.expected.replay is None:
            verdict = self._at_the_best_pace(verdict, self.tried)
        result = verdict.comparison
        if any(row.reason in _MEASURABLE for row in result.not_judged):
            repeats = self._repeats(verdict.paced)
            verdict.comparison = result = self._compared(verdict.replayed, repeats)
        set_aside_what_a_tie_explains(result, self.recording)
        result.not_judged += self._out_of_date(result)
        result.not_judged += self._unexpected_effects(verdict.replayed.recording)
        if self.expected.replay is None and (crash := _crash_in(self.recording)):
            result.not_judged.append(set_aside(Reason.CRASHED, True, detail=crash.described))
        result.notes += self._notes(verdict.replayed)
        return verdict

    def tried(
        self,
        paced: Collection[str | None],
        replaced: Mapping[Path, bytes | None] = {},
        variables: Mapping[str, str] = {},
        timeout: float | None = None,
    ) -> Verdict:
        """One replay, and its comparison."""
        replayed = self.replay.run(paced, replaced, variables, timeout)
        return Verdict(self._compared(replayed), replayed, list(paced))

    def _repeats(self, paced: Collection[str | None]) -> list[Recording]:
        return [self.replay.run(paced).recording for _ in range(REPLAYS_OF_AN_UPDATE - 1)]

    def _runs_beside(self, good: Recording | None, replays: Iterable[Recording]) -> list[Run]:
        runs = []
        for replay in replays:
            if good is not None:
                take_names_from(good, replay, self.expected.file_names)
            runs += self._runs(replay)
        return runs

    def _compared(self, replayed: Replayed, repeats: Sequence[Recording] = ()) -> Comparison:
        expected, variation = self.expected, self.expected.variation
        if expected.replay is not None:
            is_plain = self.case is None and not expected.accepted
            if is_plain and went_alike(expected.replay, replayed.recording):
                return no_difference_in(replayed.recording)
            steps = {step_shown(call) for run in self._good for call in run.trace}
            variation = replace(variation, steps={*steps, None}, pairs=1)
        new = self._runs_beside(expected.replay, [replayed.recording])
        again = self._runs_beside(replayed.recording, repeats)
        known = Held(variation, expected.fingerprints, expected.replay is not None, again)
        return compare_runs(self._good, new, ignored=self._ignored, held=known)

    def _tried_against_the_recording(self, paced: list[str | None]) -> Verdict:
        replayed = self.replay.run(paced)
        runs = self._recorded_runs, self._runs(replayed.recording)
        return Verdict(compare_runs(*runs, ignored=self._ignored, held=Held()), replayed, paced)

    def _departure_from_the_recording(self) -> Verdict:
        if self._used_a_websocket:
            raise UsageError(f"{self.source}: {_OF_A_WEBSOCKET}")
        tried = self._tried_against_the_recording
        return self._at_the_best_pace(tried([]), tried)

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
        first = self._departure_from_the_recording()
        _refuse_as_expected(first.replayed, self.recording)
        repeats = self._repeats(first.paced)
        before, present = self.expected, first.replayed.recording
        before.file_names |= names_that_vary(present, repeats)
        replays = self._runs_beside(before.replay, [present]) + self._runs_beside(present, repeats)
        variation = self._variation_in(replays, first.comparison)
        variation.add_rows(before.variation.rows())
        self.expected = replace(before, variation=variation, accepted=[])
        result = self._compared(first.replayed, repeats)
        is_same = before.replay is not None and result.conclusive and not result.incidents
        is_same = is_same and _has_effects(before.replay) >= _has_effects(present)
        if not is_same:
            self.expected.replay = with_earlier_ids(present, result)
        self.expected.paced = first.paced
        self.expected.save(self.path)
        self.has_updated = True
        return Verdict(result, first.replayed, first.paced)

    def renew(self) -> Verdict:
        """Asks the model again where the recorded replies no longer hold, and then updates.

        Gives how the present behaviour departs from the recording as it was.
        """
        refuse_other_kind(self.source, Kind.RECORDING)
        if not self._is_alone_in_its_file:
            raise UsageError(
                f"{self.source} holds several runs of a command, and --live would keep only one. "
                "Record anew with `harness-lab watch`"
            )
        first = self._departure_from_the_recording()
        offline = first.replayed.recording
        departed = departed_runs(first.comparison, self.recording)
        self.live_calls = 0
        if not (departed or needs_the_model(offline)):
            return self.update()
        played = self.expected.replay or self.recording
        if not (needs_the_model(offline) or _crash_in(offline)):
            refuse_to_lose_runs(played, offline)
        live = replace(self.replay, live=Live(departed)).run(first.paced)
        asking = (each for each in live.recording.exchanges if each.event == "model")
        self.live_calls = sum(not (each.served or each.own) for each in asking)
        recording = renewed(self.recording, offline, live.recording)
        _refuse_as_expected(live, self.recording)
        refuse_to_lose_runs(played, recording)
        save_recording(self.source, recording)
        (recording,) = recordings_at(self.source)
        self._answer_from(recording)
        self.replay = replace(self.replay, recording=recording, find_ids=IdFinder(recording))
        self.expected = Expected(digest_of(recording), variation=self.expected.variation)
        first.comparison.not_judged = self.update().comparison.not_judged
        return first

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
        if verdict.comparison.not_judged:
            return self.check()
        return replace(verdict, comparison=self._compared(verdict.replayed))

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

    def _out_of_date(self, result: Comparison) -> list[SetAside]:
        gone = [] if self.case else self._accepted_and_gone(result)
        reasons = [f"the accepted change {row['id']} is gone" for row in gone]
        if self._is_stale:
            reasons.append(f"{self.path} is of another recording")
        return [set_aside(Reason.OUT_OF_DATE, is_held=True, detail=each) for each in reasons]

    def _unexpected_effects(self, now: Recording) -> list[SetAside]:
        """A recording holds no file that the command wrote, so only an update can."""
        if self.case is not None or not now.effects or _has_effects(self.expected.replay):
            return []
        row = set_aside(Reason.NOTHING_EXPECTED, is_held=True)
        return [replace(row, step=", ".join(sorted(now.effects)[:3]))]

    def _notes(self, replayed: Replayed) -> Iterable[str]:
        if replayed.timed_out:
            yield "The command did not end in time, and was stopped. --timeout gives it longer."
        if self.recording.lacks:
            yield f"The file lacks some of what `watch` records: {self.recording.lacks}."
        if unread := sum(bool(each.request_left_out) for each in replayed.recording.exchanges):
            yield f"The body of {counted(unread, 'request')} could not be read, nor compared."
        if self.case is not None:
            yield f"Only {self.case.title} is judged, without what the command prints or writes."


def _has_effects(recording: Recording | None) -> bool:
    return bool(recording and recording.end and recording.end.has_effects)


def _crash_in(recording: Recording) -> Raising | None:
    """One that the command did not get over. A tool may well run a script that fails."""
    if recording.end is None or not recording.end.exit:
        return None
    crashes = (e for e in reversed(recording.events) if isinstance(e, Raising))
    return next((each for each in crashes if each.event == "crash" and not each.in_thread), None)


def _refuse_as_expected(replayed: Replayed, recorded: Recording) -> None:
    now = replayed.recording
    why = now.incomplete
    if replayed.timed_out:
        why = "it did not end"
    elif crash := _crash_in(now):
        why = f"it crashed with {crash.described}"
    elif now.end and now.end.exit and recorded.end and not recorded.end.exit:
        why = f"it exits with {now.end.exit}, where the recorded run ended well"
    elif not now.exchanges:
        why = "it made no HTTP call"
    if why:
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
