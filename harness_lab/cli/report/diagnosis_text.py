"""The diagnoses of `harness-lab diagnose`, as plain text."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain

from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.diagnose.cases import CaseReport
from harness_lab.analysis.diagnose.diagnoses import Diagnoses
from harness_lab.cli.report import tables
from harness_lab.cli.report.incident_text import headline as incident_headline
from harness_lab.cli.report.screen import Listing, Part, Row, notes
from harness_lab.cli.report.step_titles import call_title, place_title
from harness_lab.core.records.finding import Finding
from harness_lab.core.values.describe import counted, shorten

_MOST_CAUSES = 8
_CAUSES_IN_FULL = 2
_MOST_OTHER_CAUSES = 3
_MOST_SHOWN_IN_FULL = 20
_MOST_OTHER_FINDINGS = 5
_LONGEST_QUESTION = 80
_FEW_CHANGES = 2
_FEW_FINDINGS = 2
_OTHER_STATUSES = {
    "refused": "a checker said no in {}",
    "recovered": "{} recovered from a failure",
    "unusual": "something unusual in {}",
    "cannot_judge": "cannot judge {}",
}


def diagnosis_parts(diagnoses: Diagnoses, read: Sequence[str], verbose: bool) -> Iterator[Part]:
    """The verdict, then each cause with one case that shows it. `verbose` has every case."""
    reports = diagnoses.reports
    if verbose:
        yield from [summary(diagnoses), *read, "", *_every_case(diagnoses)]
    elif len(reports) == 1 and reports[0].status != "healthy":
        yield from [_case_line(reports[0]), *read, *_in_brief(reports[0])]
    else:
        yield from [summary(diagnoses), *read]
        causes = [_cause(n, each, reports) for n, each in enumerate(diagnoses.incidents, 1)]
        yield from (Listing("cause", causes, _MOST_CAUSES), "", _other_causes(reports))
    yield from ("", notes(diagnoses.notes))


def _every_case(diagnoses: Diagnoses) -> Iterator[str]:
    shown: Counter[Hashable] = Counter()
    for report in diagnoses.reports:
        shown[kind := (report.status, report.diagnosis.step)] += 1
        if report.status == "healthy":
            continue
        yield _case_line(report)
        if shown[kind] <= _MOST_SHOWN_IN_FULL and report.findings:
            yield from (f"  {name:<12} {text}" for name, text in facts(report))
            yield from _diff(report)
            yield from (f"  {line}" for line in other_findings(report))
            yield ""
    if diagnoses.incidents:
        yield "By cause:"
        yield from (f"  {incident_headline(each)}" for each in diagnoses.incidents)


def _cause(number: int, incident: Incident, reports: list[CaseReport]) -> list[str]:
    gap = [""] * (number <= _CAUSES_IN_FULL + 1)
    opening = f"{number}. In {incident.runs} of {incident.of} cases"
    report = _case_with(incident, reports) if number <= _CAUSES_IN_FULL else None
    if report is None:
        place = place_title(incident.step) if incident.step else incident.layer or "no layer"
        return [*gap, Row(f"{opening}: {place}: {incident.what}")]
    return [*gap, f"{opening}, such as {_case_line(report)}", *_in_brief(report)]


def _case_with(incident: Incident, reports: list[CaseReport]) -> CaseReport | None:
    examples = (reports[example.run] for example in incident.examples)
    return next(
        (
            report
            for report in chain(examples, reports)
            if report.status == "fault"
            and (report.diagnosis.layer, report.diagnosis.step) == (incident.layer, incident.step)
        ),
        None,
    )


def _other_causes(reports: list[CaseReport]) -> Listing:
    """Of the cases that are neither faulty nor healthy. Those that were not judged come first."""

    def cause(report: CaseReport) -> Hashable:
        if not report.findings:
            return report.diagnosis.message
        return report.status, report.findings[0].step, report.findings[0].rule

    others = (report for report in reports if report.status not in ("fault", "healthy"))
    groups = tables.group(others, cause).values()
    items = []
    for same in sorted(groups, key=lambda same: (same[0].status != "cannot_judge", -len(same))):
        items.append([f"In {counted(len(same), 'case')}, such as {_case_line(same[0])}"])
        for found in same[0].findings[:1]:
            items[-1].append(Row(f"  {place_of(found, same[0])}: {found.message}"))
    return Listing("kind", items, _MOST_OTHER_CAUSES)


def place_of(found: Finding, report: CaseReport, call: int | None = None) -> str:
    if found.step is None:
        return found.layer or "the run"
    return call_title(found.step, (report.agents or {}).get(found.step), call)


def _case_line(report: CaseReport) -> str:
    name = f" ({shorten(report.label, 60)})" if report.label else ""
    return f"case {report.case}{name}: {headline(report)}"


def _in_brief(report: CaseReport) -> Iterator[str]:
    obvious = {("field", "$"), ("surfaced in", report.diagnosis.layer)}
    for name, text in facts(report):
        if name != "found by" and (name, text) not in obvious:
            yield f"  {name:<12} {shorten(text, 250)}"
    if report.diff.expected_by == "the check":
        yield from (Row(f"  {'value':<12} {change.actual}") for change in report.diff.changes)
    else:
        yield from map(Row, _diff(report, _FEW_CHANGES))
    yield from (Row(f"  {line}") for line in other_findings(report, _FEW_FINDINGS))


def headline(report: CaseReport) -> str:
    diagnosis = report.diagnosis
    if report.status == "fault":
        return f"fault in {diagnosis.layer}" if diagnosis.layer else "fault; cannot tell the layer"
    if report.status == "refused":
        return "a checker said no"
    if report.status == "recovered":
        return f"{diagnosis.layer} failed, and a retry put it right"
    if report.status == "unusual":
        return "unusual, but no fault"
    return diagnosis.message or "nothing noticed"


def facts(report: CaseReport) -> list[tuple[str, str]]:
    """What is known of the first fault, by name."""
    diagnosis = report.first_fault
    if diagnosis is None:
        return []
    culprit = diagnosis.layer
    if diagnosis.step is not None:
        culprit = f"{culprit} ({place_of(diagnosis, report, diagnosis.call)})"
    rows = {
        "asked": report.question and repr(shorten(report.question, _LONGEST_QUESTION)),
        "culprit": culprit,
        "suspects": ", ".join(diagnosis.suspects),
        "turn": diagnosis.turn,
        "field": report.field,
        "source": diagnosis.source,
        "surfaced in": diagnosis.surfaced_in,
        "found by": diagnosis.channel,
        "why": diagnosis.message,
    }
    return [(name, str(text)) for name, text in rows.items() if text]


def other_findings(report: CaseReport, most: int = _MOST_OTHER_FINDINGS) -> list[str]:
    """A line for each of the first few findings that are not the diagnosis."""
    others = report.findings[1:] if report.first_fault else report.findings
    lines = []
    for found in others[:most]:
        turn = f", turn {found.turn}" if found.turn else ""
        place = f"{place_of(found, report)}{turn}: " if found.layer else ""
        word = "also" if found.severity == "fault" else "unusual"
        lines.append(f"{word:<12} {place}{found.message}")
    if len(others) > len(lines):
        lines.append(f"and {len(others) - len(lines)} more findings, which --json lists")
    return lines


def summary(diagnoses: Diagnoses) -> str:
    counts, total = diagnoses.counts, len(diagnoses.reports)
    if counts["cannot_judge"] == total:
        return f"cannot judge any of {total} cases"
    faults = Counter(
        r.diagnosis.layer or "no layer" for r in diagnoses.reports if r.status == "fault"
    )
    by_layer = ", ".join(f"{layer} {count}" for layer, count in faults.most_common())
    parts = [f"{counts['fault']} of {total} cases show a fault" + (by_layer and f" ({by_layer})")]
    parts += [
        _OTHER_STATUSES[name].format(n) for name, n in counts.items() if name in _OTHER_STATUSES
    ]
    return "; ".join(parts)


def _diff(report: CaseReport, most: int | None = None) -> Iterator[str]:
    expected_by, changes, _ = report.diff
    if changes:
        yield f"  {'diff':<12} - {expected_by}, + this run"
    for path, expected, actual in changes[:most]:
        yield f"    - {path}: {expected}"
        yield f"    + {path}: {actual}"
    if most is not None and len(changes) > most:
        yield "    and other parts, which --verbose shows"
