"""JUnit XML, with one test case for each cell and one for each mode's clean runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from harness_lab.analysis.advise.harm import severity
from harness_lab.cli.report import tables
from harness_lab.cli.report.commands import inject_command
from harness_lab.cli.report.masking import Mask
from harness_lab.core.files.writing import FilePath, write_text
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.engine.score import SCORED
from harness_lab.sweep.gate.baseline import Baseline, CellKey
from harness_lab.sweep.gate.verdict import CASES, GateVerdict, doubts_about
from harness_lab.sweep.gate.worse_trials import worse_trials

# The element that holds the message, and the message.
_Status = tuple[str, str] | None


class Row(NamedTuple):
    """A test case. `details` follow the message of one that did not pass.

    Modes share runs, so no case is timed by itself. It gets a share of the suite's time by `work`.
    """

    group: str
    name: str
    status: _Status
    details: Sequence[str] = ()
    work: int = 1


class _TestCase(NamedTuple):
    key: CellKey | str
    status: _Status


def write_junit(
    path: FilePath,
    results: Results,
    seconds: float,
    baseline: Baseline | None = None,
    comparison: GateVerdict | None = None,
) -> None:
    """For a sweep every miss is a failure; for the gate only a regression is."""
    statuses = dict(_sweep_cases(results))
    doubts = doubts_about(results)
    if comparison is not None:
        doubts = comparison.doubts
        statuses = {k: None if s and s[0] == "failure" else s for k, s in statuses.items()}
        statuses |= {key: ("failure", line) for key, line in comparison.regressions.items()}

    target = results.source.get("target", "bench")
    examples = _worst_trials(results)
    if baseline is not None and comparison is not None:
        examples = {key: w.trial for key, w in worse_trials(baseline, results, comparison).items()}
    runs: Counter[CellKey | str] = Counter(map(CellKey.of, results.trials))
    runs.update(dict.fromkeys(results.modes, len(results.cases)))
    rows = []
    for key, status in statuses.items():
        group, name = _names(key)
        failed = status is not None and key in examples
        commands = [inject_command(examples[key], results.source)] if failed else []
        rows.append(Row(f"{target}.{group}", name, status, commands, runs[key]))
    if doubts:
        rows.append(Row(target, "conclusive", ("error", "; ".join(doubts)), work=0))
    write_suite(path, rows, seconds, Mask.for_results(results))


def write_suite(path: FilePath, rows: Sequence[Row], seconds: float, mask: Mask) -> None:
    """One test suite that took `seconds`, with a test case for each row."""
    suite = ElementTree.Element("testsuite", name="harness-lab", time=f"{seconds:.6f}")
    work = sum(row.work for row in rows) or 1
    for row in rows:
        _add(suite, row, seconds * row.work / work, mask)
    suite.set("tests", str(len(suite)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    xml = ElementTree.tostring(root, encoding="unicode")
    write_text(path, f'<?xml version="1.0" encoding="utf-8"?>\n{xml}\n')


def _worst_trials(results: Results) -> dict[CellKey | str, Trial]:
    missed = (t for t in results.trials if t.outcome in SCORED and t.outcome != "localized")
    cells = tables.group(missed, CellKey.of).items()
    return {key: min(cell, key=lambda trial: severity(trial.outcome)) for key, cell in cells}


def _sweep_cases(results: Results) -> Iterator[_TestCase]:
    for mode, counts in results.summary.items():
        alarms = f"false alarms in {counts['false_alarms']}/{counts['clean_runs']} clean runs"
        yield _TestCase(mode, ("failure", alarms) if counts["false_alarms"] else None)
    for key, trials in tables.group(results.trials, CellKey.of).items():
        yield _TestCase(key, _cell_status(trials))


def _cell_status(trials: list[Trial]) -> _Status:
    scored = [trial for trial in trials if trial.outcome in SCORED]
    outcomes = ", ".join(sorted({trial.outcome for trial in trials}))
    if any(trial.outcome == "error" for trial in trials):
        return "error", outcomes
    if not scored:
        return "skipped", outcomes
    rate = tables.localized(scored)
    return None if rate.part == rate.whole else ("failure", f"localized {rate}: {outcomes}")


def _names(key: CellKey | str) -> tuple[str, str]:
    # Names are unique by themselves, since GitLab drops duplicates.
    if isinstance(key, str):
        return key, "no case is gone" if key == CASES else f"{key} clean runs"
    return key.mode, " ".join(key)


def _add(suite: ElementTree.Element, row: Row, seconds: float, mask: Mask) -> None:
    names = {"classname": mask.line(row.group), "name": mask.line(row.name)}
    case = ElementTree.SubElement(suite, "testcase", names, time=f"{seconds:.6f}")
    if row.status is not None:
        tag, message = row.status
        element = ElementTree.SubElement(case, tag, message=mask.line(message))
        element.text = "\n".join(mask.line(line) for line in (message, *row.details) if line)
