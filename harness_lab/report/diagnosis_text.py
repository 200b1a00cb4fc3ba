"""The diagnoses of `harness-lab diagnose`, as plain text."""

from collections import Counter
from collections.abc import Iterator

from harness_lab.diagnose.cases import CaseReport
from harness_lab.diagnose.inquiry import Inquiry

_MOST_SHOWN_IN_FULL = 20
_OTHER_STATUSES = {
    "refused": "a checker said no in {}",
    "recovered": "{} recovered from a failure",
    "cannot_judge": "cannot judge {}",
}


def diagnosis_report(inquiry: Inquiry) -> Iterator[str]:
    shown: Counter[str] = Counter()
    for report in inquiry.reports:
        shown[report.status] += 1
        in_full = shown[report.status] <= _MOST_SHOWN_IN_FULL
        if report.status == "fault" or (in_full and report.status != "healthy"):
            name = f" ({report.label})" if report.label else ""
            yield f"case {report.case}{name}: {headline(report)}"
            if in_full and report.diagnosis.detected:
                yield from (f"  {name:<12} {text}" for name, text in facts(report))
                yield from _diff(report)
                yield ""
    yield summary(inquiry)
    yield from (f"Note: {note}" for note in inquiry.notes)


def headline(report: CaseReport) -> str:
    diagnosis = report.diagnosis
    if report.status == "fault":
        return f"fault in {diagnosis.layer}" if diagnosis.layer else "fault; cannot tell the layer"
    if report.status == "refused":
        return "a checker said no"
    if report.status == "recovered":
        return f"{diagnosis.layer} failed, and a retry put it right"
    return diagnosis.message or "nothing noticed"


def facts(report: CaseReport) -> list[tuple[str, str]]:
    diagnosis = report.diagnosis
    culprit = diagnosis.layer
    if diagnosis.step is not None:
        call = "" if diagnosis.call is None else f", call {diagnosis.call}"
        culprit = f"{culprit} (step {diagnosis.step}{call})"
    rows = {
        "culprit": culprit,
        "suspects": ", ".join(report.suspects),
        "turn": report.turn,
        "field": report.field,
        "surfaced in": diagnosis.surfaced_in,
        "found by": diagnosis.channel,
        "why": diagnosis.message,
    }
    return [(name, str(text)) for name, text in rows.items() if text]


def summary(inquiry: Inquiry) -> str:
    counts, total = inquiry.counts, len(inquiry.reports)
    if counts["cannot_judge"] == total:
        return f"cannot judge any of {total} cases"
    faults = Counter(
        r.diagnosis.layer or "no layer" for r in inquiry.reports if r.status == "fault"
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
