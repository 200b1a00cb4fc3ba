"""Adds to the verdict of a replay what the change in the code can tell about it."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path

from harness_lab.adapters.containment import way_of_containing
from harness_lab.analysis.blame import work_tree
from harness_lab.analysis.blame.change import Change
from harness_lab.analysis.blame.culprit import Culprit
from harness_lab.analysis.blame.experiments import Budget, Experiments, Files
from harness_lab.analysis.blame.inquiry import Answer, Inquiry
from harness_lab.analysis.blame.layers import settled
from harness_lab.analysis.blame.outcomes import BROKEN, Judge, Seen, failures_in
from harness_lab.analysis.blame.reach import Reach, asking_for_lines_of
from harness_lab.analysis.blame.sources import Source, Unavailable
from harness_lab.analysis.blame.suspects import add_suspects, is_too_large
from harness_lab.analysis.blame.unreached import unreached_lines, unreached_note
from harness_lab.analysis.blame.upgrades import upgrades_since
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.replay.gate import Gate, Verdict
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import counted

_LEAST_SECONDS_OF_A_RUN = 30
_SLOWDOWN_ALLOWED = 5
_TOO_LARGE = (
    "{} files have changed since the good run, so no changed line was looked at. "
    "--base names a nearer revision."
)
_NO_NAMESPACES = (
    "These lines are only suspects, since undoing an edit needs Linux's user namespaces. On "
    "Ubuntu, allow them: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
)


@dataclass(slots=True)
class Blamed(Comparison):
    """`replays` counts those beyond the one that was judged."""

    base: str | None = None
    replays: int = 0
    unreached: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, object]:
        blame = {"base": self.base, "replays": self.replays}
        return {**Comparison.to_dict(self), "unreached": self.unreached, "blame": blame}


class Blame:
    """Made before the replay, so that a wrong `base` is refused at once."""

    def __init__(
        self, gate: Gate, base: str | None = None, progress: Callable[[str], None] = lambda _: None
    ) -> None:
        self._gate, self._progress = gate, progress
        self._good = gate.expected.replay or gate.recording
        self._commit: str | None = None
        self._own, self._trouble = Source(()), ""
        self._stage, self._replays, self._seconds_of_a_run = "", 0, 0.0
        try:
            self._read_the_work_tree(base)
        except (Unavailable, UsageError) as error:
            if base is not None and isinstance(error, work_tree.UnknownRevision | UsageError):
                raise UsageError(str(error)) from None
            self._trouble = f"Your own change was not looked at: {error}."

    def _read_the_work_tree(self, base: str | None) -> None:
        if (top := work_tree.repository_around(Path.cwd())) is None:
            raise work_tree.UnknownRevision("this folder is in no git repository")
        ours = [self._gate.path.resolve(), Path(self._gate.source).resolve()]
        program = self._good.program
        if base is not None:
            self._commit = work_tree.commit_named(top, base)
        else:
            recorded = program.commit if program else None
            self._commit = work_tree.commit_of_the_recording(top, recorded, ours)
        self._own = work_tree.changes_since(
            top, self._commit, ours, program.started if program else 0
        )

    def without_experiments(self, verdict: Verdict, *, traces: bool = True) -> Blamed:
        """With `traces`, one more replay shows which of the changed Python ran."""
        if is_too_large(self._own):
            result = self._result(verdict, Reach())
            result.notes += [_TOO_LARGE.format(len(self._own.files))] if traces else []
            return result
        is_traced = traces and self._has_changed_python and not verdict.replayed.timed_out
        reach = self._traced(verdict)[1] if is_traced else Reach()
        result = self._result(verdict, reach)
        add_suspects(result, self._own, reach)
        if result.incidents and (self._own.files or result.packages):
            result.notes.append("--blame finds the guilty lines, by undoing parts of the change.")
        return result

    def by_experiment(self, verdict: Verdict, budget: Budget) -> Blamed:
        started, first = time.monotonic(), Seen.of(verdict)
        second, reach = self._traced(verdict)
        upgraded, unavailable = self._upgrades(reach)
        notes = list(unavailable.values())
        sources = [each for each in (self._own, *upgraded) if each.files]
        left = budget.seconds - (time.monotonic() - started)
        budget = replace(budget, runs=budget.runs - self._replays, seconds=left)
        if way_of_containing() != "namespaces":
            budget = replace(budget, runs=0)
        experiments = Experiments(lambda *mix: self._seen(verdict, *mix), budget, first)
        inquiry, incidents = Inquiry(sources, reach, experiments), []
        for number, incident in enumerate(verdict.comparison.incidents, 1):
            self._stage = f"incident {number} of {len(verdict.comparison.incidents)}"
            answer = Answer(())
            if sources:
                answer = self._answer(inquiry, incident, first, second, experiments)
            if answer.caveat:
                notes.append(f"Incident {number}: {answer.caveat}.")
            others = () if any(each.confirmed for each in answer.culprits) else unavailable
            found = replace(incident, culprits=(*answer.culprits, *others))
            incidents.append(settled(found, verdict.replayed.recording))
        if self._trouble and not all(any(c.confirmed for c in i.culprits) for i in incidents):
            notes.insert(0, self._trouble)
        result = self._result(verdict, reach)
        result.incidents = incidents
        result.notes += [*notes, *self._limits(sources, experiments, is_explained=bool(notes))]
        return result

    def _answer(
        self, inquiry: Inquiry, incident: Incident, first: Seen, second: Seen, runs: Experiments
    ) -> Answer:
        """An incident that comes and goes by itself would confirm any edit."""
        if incident.id not in second.incidents:
            # Tracing slows the command, which may change a race.
            if (again := runs.again()) is None:
                return Answer(())
            if incident.id not in (second := again).incidents:
                return Answer((), "it did not show in two more replays, so no line can be tested")
        return inquiry.answer(incident, Judge(incident, [first, second], failures_in(self._good)))

    @cached_property
    def _has_changed_python(self) -> bool:
        python = Source(tuple(f for f in self._own.files if f.new and f.name.endswith(".py")))
        return bool(Change([python], Reach()).mixer.edits)

    def _traced(self, verdict: Verdict) -> tuple[Seen, Reach]:
        self._stage, started = "what ran", time.monotonic()
        with asking_for_lines_of(file.path for file in self._own.files) as variables:
            traced = self._replayed(verdict, {}, variables, None)
        self._seconds_of_a_run = time.monotonic() - started
        return (
            (Seen.of(traced), Reach.of(traced.replayed.recording)) if traced else (BROKEN, Reach())
        )

    def _seen(self, verdict: Verdict, files: Files, seconds_left: float) -> Seen:
        """A mix may loop for ever."""
        usual = max(_LEAST_SECONDS_OF_A_RUN, _SLOWDOWN_ALLOWED * self._seconds_of_a_run)
        limit = min(self._gate.replay.timeout or usual, seconds_left)
        tried = self._replayed(verdict, files, {}, limit)
        return Seen.of(tried) if tried else BROKEN

    def _replayed(
        self, verdict: Verdict, files: Files, variables: Mapping[str, str], limit: float | None
    ) -> Verdict | None:
        """None where the command cannot even start."""
        self._replays += 1
        self._progress(f"Replay {self._replays}, for {self._stage}")
        try:
            return self._gate.tried(verdict.paced, files, variables, limit)
        except UsageError:
            return None

    def _upgrades(self, reach: Reach) -> tuple[list[Source], dict[Culprit, str]]:
        """Also those whose old version cannot be had, each with the reason."""
        sources, unavailable = [], {}
        for upgrade in upgrades_since(self._good.end.packages if self._good.end else {}, reach):
            name, old = upgrade.package.name, upgrade.package.old
            self._progress(f"Fetching {name} {old}")
            try:
                sources.append(upgrade.source())
            except Unavailable as error:
                why = f"{name} {old} cannot be had, so that package was not tested: {error}"
                unavailable[upgrade.as_a_suspect()] = why
        return sources, unavailable

    def _limits(
        self, sources: list[Source], experiments: Experiments, *, is_explained: bool
    ) -> Iterator[str]:
        if not sources:
            if not is_explained:
                yield "No file or package has changed. Name a good revision with --base."
        elif way_of_containing() != "namespaces":
            yield _NO_NAMESPACES
        elif experiments.is_spent:
            yield (
                f"Blame stopped after {counted(self._replays, 'replay')}, and what it had not "
                "confirmed is shown as suspects. --blame-runs and --blame-seconds allow more."
            )

    def _result(self, verdict: Verdict, reach: Reach) -> Blamed:
        values = {each.name: getattr(verdict.comparison, each.name) for each in fields(Comparison)}
        unreached = unreached_lines(Change([self._own], reach)) if reach.is_known else {}
        values["notes"] = [*values["notes"], *([unreached_note(unreached)] if unreached else [])]
        return Blamed(**values, base=self._commit, replays=self._replays, unreached=unreached)
