"""The page for the diagnoses of `harness-lab diagnose`."""

from harness_lab.diagnose.cases import CaseReport
from harness_lab.diagnose.diagnoses import Diagnoses
from harness_lab.files.writing import FilePath
from harness_lab.logs.traces import as_stored
from harness_lab.records.run import Run
from harness_lab.report.diagnosis_text import facts, headline, other_findings, summary
from harness_lab.report.html.page import Entry, Pool, write_page
from harness_lab.report.html.trace_view import TraceViews

MOST_CASES = 2000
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
    views = TraceViews(pool)
    entries = [_entry(report, diagnoses.runs.get(report.case), views) for report in reports]
    write_page(
        path,
        "diagnosis.html.j2",
        entries,
        pool,
        target=target,
        diagnoses=diagnoses,
        summary=summary(diagnoses),
        reports=reports,
        with_trace=sum(entry.trace is not None for entry in entries),
        words=_STATUS_WORDS,
    )


def _entry(report: CaseReport, run: Run | None, views: TraceViews) -> Entry:
    diagnosis = report.diagnosis
    marks = {(diagnosis.step, diagnosis.call): ["blamed"]}
    trace = views.add(as_stored(run), marks) if run and run.trace else None
    listed = dict(facts(report)) if diagnosis.detected else {}
    why = listed.pop("why", None)
    no_trace = "no step was recorded" if run and not run.trace else "the page has no room for it"
    return Entry(
        title=f"Case {report.case}: {headline(report)}",
        tone=report.status,
        verdict=_STATUS_WORDS[report.status],
        context=report.label or "",
        facts=[(name.capitalize(), text) for name, text in listed.items()],
        notes=([why] if why else []) + other_findings(report),
        diff_title=f"Diff: - {report.diff.expected_by}, + this run",
        diff=report.diff.changes,
        trace=trace,
        no_trace=no_trace if trace is None else "",
    )
