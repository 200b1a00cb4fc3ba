"""What `compare` writes for CI: JUnit XML, and a summary for a pull request."""

from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.cli.report.culprit_text import culprit_rows
from harness_lab.cli.report.incident_text import details, headline, set_aside_line, verdict_of
from harness_lab.cli.report.junit import Row, write_suite
from harness_lab.cli.report.markdown import render_markdown
from harness_lab.cli.report.masking import Mask
from harness_lab.core.files.writing import FilePath, write_text

_MOST_INCIDENTS = 20


def write_junit(path: FilePath, result: Comparison, target: str, seconds: float) -> None:
    """A failure for each incident, and a pass for each step that has none."""
    rows, blamed = [], set()
    for number, incident in enumerate(result.incidents, 1):
        place = " ".join(filter(None, (incident.layer, incident.step))) or "final answer"
        name = f"{place} ({number})" if place in blamed else place
        blamed.add(place)
        lines = [f"{label}: {text}" for label, text in details(incident)]
        lines += [f"{label}: {text}" if label else text for label, text in culprit_rows(incident)]
        rows.append(Row(target, name, ("failure", headline(incident)), lines))
    steps = dict.fromkeys(f"{call.layer} {call.step}" for run in result.new for call in run.trace)
    if result.conclusive:
        rows += [Row(target, place, None) for place in steps if place not in blamed]
    else:
        open_ones = [*map(set_aside_line, result.not_judged), *result.notes]
        rows.append(Row(target, "conclusive", ("error", verdict_of(result)), open_ones))
    write_suite(path, rows, seconds, Mask.for_comparison(result))


def write_markdown(path: FilePath, result: Comparison, good: str, new: str) -> None:
    """The verdict, and each incident with its example."""
    shown = [
        (headline(each), [*details(each), *culprit_rows(each, most=0)])
        for each in result.incidents[:_MOST_INCIDENTS]
    ]
    values = {"verdict": verdict_of(result), "incidents": shown, "good": good, "new": new}
    mask = Mask.for_comparison(result)
    write_text(path, render_markdown("comparison.md.j2", mask, result=result, **values))
