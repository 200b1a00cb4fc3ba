"""Diagnoses every case of a TARGET."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness_lab.adapters.watching.runs import RecordedRun
from harness_lab.analysis.compare.cases import is_program
from harness_lab.analysis.compare.incident import MOST_EXAMPLES, Example, Incident
from harness_lab.analysis.diagnose.case_runs import CaseRuns
from harness_lab.analysis.diagnose.cases import CaseReport, Status, report_on, status_of
from harness_lab.analysis.diagnose.good_runs import RULE, compared_with
from harness_lab.analysis.diagnose.sides import comparable
from harness_lab.analysis.diagnose.sources import REPEATS, runs_in
from harness_lab.analysis.diagnose.stored import step_without_code
from harness_lab.analysis.targets import AnyTarget
from harness_lab.chat.logs.tally import Tally
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.errors import UsageError
from harness_lab.core.files.writing import FilePath, write_json
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run
from harness_lab.runtime.modes import mode_named
from harness_lab.sweep.garbage import collecting_rarely


def incidents_of(reports: Sequence[CaseReport], compared: Sequence[Incident]) -> list[Incident]:
    """The commonest first. `compared` has a better sentence for what a comparison found."""
    groups: dict[object, list[tuple[CaseReport, Finding]]] = defaultdict(list)
    for report in reports:
        if report.status == "fault" and (fault := report.first_fault):
            groups[fault.layer, fault.step, fault.check, fault.rule].append((report, fault))
    known = {(incident.layer, incident.step): incident for incident in compared}
    incidents = []
    for seen in sorted(groups.values(), key=len, reverse=True):
        report, fault = seen[0]
        examples = tuple(
            Example(r.case, f.expected, f.actual, f.call, field=r.field)
            for r, f in seen[:MOST_EXAMPLES]
        )
        where = fault.layer, fault.step, report.field
        incident = Incident(*where, fault.message, len(seen), len(reports), fault.source, examples)
        incident = replace(incident, agent=(report.agents or {}).get(str(fault.step)) or None)
        if fault.rule == RULE and (twin := known.get(where[:2])):
            incident = replace(twin, runs=len(seen), of=len(reports), otherwise=0)
        incidents.append(incident)
    return incidents


FORMAT = 1

# For a page to show. Cases where something was noticed come first.
_RUNS_KEPT = 200
_HEALTHY_RUNS_KEPT = 20
_NO_REPEATS = "No case is in the good runs twice, so nothing shows what varies by itself."


@dataclass(slots=True)
class Diagnoses:
    """`runs` holds the runs of some of the cases, by case."""

    reports: list[CaseReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    runs: dict[int, Run] = field(default_factory=dict)
    counts: Counter[Status] = field(default_factory=Counter)
    incidents: list[Incident] = field(default_factory=list)
    tally: Tally | None = None

    def save(self, path: FilePath) -> None:
        rows = (report.to_dict() for report in self.reports)
        incidents = [incident.to_dict() for incident in self.incidents]
        read = {"read": self.tally.to_dict()} if self.tally else {}
        write_json(path, {"format": FORMAT, **read, "incidents": incidents, "diagnoses": rows})


def diagnose_all(
    source: CaseRuns, good: list[Run] | None, checks: str | None, ignored: Iterable[str] = ()
) -> Diagnoses:
    """`checks` names the file that the runs were checked with, to say what it left unchecked."""
    # A log runs no harness, so its garbage is ours alone, and small.
    with nullcontext() if source.tally is None else collecting_rarely():
        return _diagnosed(source, good, checks, ignored)


def _diagnosed(
    source: CaseRuns, good: list[Run] | None, checks: str | None, ignored: Iterable[str]
) -> Diagnoses:
    diagnoses = Diagnoses(notes=list(source.notes), tally=source.tally)
    steps: dict[str, str] = {}
    cases, compared = source.cases, None
    if good is not None:
        # Whether a difference exceeds chance is judged over all the cases.
        cases = iter(read := list(cases))
        # A run that could not be read must match no good one, or its calls seem to have vanished.
        new = [
            replace(given.run, case=None) if given.unknown or is_program(given.run) else given.run
            for given in read
        ]
        new = [
            replace(run, is_program=False) if isinstance(run, RecordedRun) else run for run in new
        ]
        compared = compared_with(good, list(map(comparable, new)), ignored)
    for case, given in enumerate(cases):
        against = compared.runs[case] if compared and not given.unknown else None
        report, run = report_on(case, given, against)
        diagnoses.reports.append(report)
        diagnoses.counts[report.status] += 1
        steps.update((call.step, call.layer) for call in run.trace)
        room = _RUNS_KEPT if report.findings else _HEALTHY_RUNS_KEPT
        if diagnoses.counts[report.status] <= room:
            diagnoses.runs[case] = run
    diagnoses.incidents = incidents_of(diagnoses.reports, compared.incidents if compared else ())
    diagnoses.notes += source.tally.omissions() if source.tally else []
    if compared is not None and not compared.repeated:
        diagnoses.notes.append(_NO_REPEATS)
    if checks and steps:
        CheckSet.of(checks).refuse_unmatched_files(steps)
        if unchecked := _unchecked(steps, CheckSet.of(checks)):
            names = ", ".join(unchecked)
            diagnoses.notes.append(f"{Path(checks).name} has no check for: {names}.")
    return diagnoses


def good_runs(target: AnyTarget, *, seed: int | None, seeds: int) -> tuple[list[Run], Tally | None]:
    """Runs that show a fault themselves are left out. For a log, also what was read."""
    source = runs_in(target, mode_named("contract"), seed=seed, seeds=seeds, repeats=REPEATS)
    sound = (e.run for e in source.cases if e.has_content and status_of(e.run) != "fault")
    good = list(map(comparable, sound))
    if not good:
        raise UsageError(f"{target}: no good run in it; each is empty or shows a fault")
    return good, source.tally


def _unchecked(steps: dict[str, str], checks: CheckSet) -> list[str]:
    return [
        name for name, layer in steps.items() if not step_without_code(layer, name, checks).checks
    ]
