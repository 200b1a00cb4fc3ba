"""The diagnoses of `harness-lab diagnose`, as plain text."""

from collections import Counter
from collections.abc import Iterator

from harness_lab.diagnose.cases import CaseReport
from harness_lab.diagnose.diagnoses import Diagnoses
from harness_lab.report.incident_text import headline as incident_headline

_MOST_INCIDENTS = 8
_MOST_SHOWN_IN_FULL = 20
_MOST_OTHER_FINDINGS = 5
_OTHER_STATUSES = {
    "refused": "a checker said no in {}",
    "recovered": "{} recovered from a failure",
    "unusual": "something unusual in {}",
    "cannot_judge": "cannot judge {}",
}


def diagnosis_report(diagnoses: Diagnoses) -> Iterator[str]:
    shown: Counter[str] = Counter()
    for report in diagnoses.reports:
        shown[report.status] += 1
        in_full = shown[report.status] <= _MOST_SHOWN_IN_FULL
        if report.status == "fault" or (in_full and report.status != "healthy"):
            name = f" ({report.label})" if report.label else ""
            yield f"case {report.case}{name}: {headline(report)}"
            if in_full and report.findings:
                yield from (f"  {name:<12} {text}" for name, text in facts(report))
                yield from _diff(report)
                yield from (f"  {line}" for line in other_findings(report))
                yield ""
    if diagnoses.incidents:
        yield "By cause:"
        yield from (
            f"  {incident_headline(each)}" for each in diagnoses.incidents[:_MOST_INCIDENTS]
        )
    yield summary(diagnoses)
    yield from (f"Note: {note}" for note in diagnoses.notes)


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
        call = "" if diagnosis.call is None else f", call {diagnosis.call}"
        culprit = f"{culprit} (step {diagnosis.step}{call})"
    rows = {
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


def other_findings(report: CaseReport) -> list[str]:
    """A line for each of the first few findings that are not the diagnosis."""
    others = report.findings[1:] if report.first_fault else report.findings
    lines = []
    for found in others[:_MOST_OTHER_FINDINGS]:
        turn = f", turn {found.turn}" if found.turn else ""
        place = f"{found.step or found.layer}{turn}: " if found.layer else ""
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


def _diff(report: CaseReport) -> Iterator[str]:
    expected_by, changes = report.diff
    if changes:
        yield f"  {'diff':<12} - {expected_by}, + this run"
    for path, expected, actual in changes:
        yield f"    - {path}: {expected}"
        yield f"    + {path}: {actual}"
