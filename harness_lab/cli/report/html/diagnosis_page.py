"""The page for the diagnoses of `harness-lab diagnose`."""

from collections import Counter
from collections.abc import Mapping

from harness_lab.analysis.diagnose.cases import CaseReport
from harness_lab.analysis.diagnose.diagnoses import Diagnoses
from harness_lab.chat.logs.traces import as_stored
from harness_lab.cli.report.diagnosis_text import facts, headline, other_findings, summary
from harness_lab.cli.report.html.bad_part import without_bad_part
from harness_lab.cli.report.html.page import Entry, Pool, write_page
from harness_lab.cli.report.html.trace_view import TraceViews
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.step_titles import name_of
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.run import Run
from harness_lab.core.values.describe import brief

MOST_CASES = 2000
_MOST_CAUSES = 12
_LONGEST_MARKED = 50_000
# The most telling first.
_STATUS_WORDS = {
    "fault": "fault",
    "recovered": "recovered",
    "refused": "refused",
    "unusual": "unusual",
    "cannot_judge": "cannot judge",
    "healthy": "nothing noticed",
}


def write_diagnosis_page(path: FilePath, diagnoses: Diagnoses, target: str) -> None:
    ranked = sorted(diagnoses.reports, key=lambda report: list(_STATUS_WORDS).index(report.status))
    reports, pool = ranked[:MOST_CASES], Pool()
    mask = Mask(diagnoses.runs.get(report.case) for report in reports)
    for change in (change for report in reports for change in report.diff.changes):
        mask.learn_at(*change)
    for example in (example for incident in diagnoses.incidents for example in incident.examples):
        mask.learn_at(example.field, example.before, example.after)
    views = TraceViews(pool, mask, _LONGEST_MARKED)
    labels = Counter(report.label for report in diagnoses.reports)
    entries = []
    for report in reports:
        # A label, unlike a position, names the same run in a longer log.
        link = {"run": report.label} if report.label and labels[report.label] == 1 else {}
        link = link or {"case": str(report.case)}
        entries.append(_entry(report, link, diagnoses.runs.get(report.case), views))
    numbers = {report.case: number for number, report in enumerate(reports)}
    causes = [
        (incident, numbers.get(incident.examples[0].run) if incident.examples else None)
        for incident in diagnoses.incidents[:_MOST_CAUSES]
    ]
    write_page(
        path,
        "diagnosis.html.j2",
        entries,
        pool,
        mask,
        target=target,
        diagnoses=diagnoses,
        summary=summary(diagnoses),
        reports=reports,
        causes=causes,
        with_trace=sum(entry.trace is not None for entry in entries),
        words=_STATUS_WORDS,
        name_of=name_of,
    )


def _trace(report: CaseReport, run: Run, views: TraceViews) -> int | None:
    if not report.findings:
        return views.add(run, {})
    first = report.findings[0]
    place, word = (first.step, first.call or 0), "blamed" if first.detected else "unusual"
    # A verdict or a traceback points at a call, and at no part of its output.
    calls = [c for c in run.trace if (c.step, c.index) == place and (report.field or first.check)]
    sound = {call: without_bad_part(call, report) for call in calls}
    return views.add(run, {place: [word]}, sound=sound)


def _entry(
    report: CaseReport, link: Mapping[str, str], run: Run | None, views: TraceViews
) -> Entry:
    trace = _trace(report, as_stored(run), views) if run and run.trace else None
    # The trace marks the same part, and shows the whole of it.
    is_marked = trace is not None and report.diff.expected_by == "the check"
    listed = dict(facts(report))
    why, asked = listed.pop("why", None), listed.pop("asked", None)
    asked = asked or (report.question and brief(report.question))
    no_trace = "no step was recorded" if run and not run.trace else "the page has no room for it"
    return Entry(
        link=dict(link),
        title=f"Case {report.case}: {headline(report)}",
        tone=report.status,
        case=str(report.case),
        verdict=_STATUS_WORDS[report.status],
        context=" · ".join(filter(None, (report.label, asked))),
        facts=[(name.capitalize(), text) for name, text in listed.items() if text != "$"],
        notes=([why] if why else []) + other_findings(report),
        diff_title=f"Diff: - {report.diff.expected_by}, + this run",
        diff=() if is_marked else report.diff.changes,
        trace=trace,
        no_trace=no_trace if trace is None else "",
    )
