"""Markdown from jinja2 templates: the summary for pull requests, and the evidence sheet."""

import os
import re
from pathlib import Path
from typing import Any

import jinja2

from harness_lab.analysis.advise.harm import Harms
from harness_lab.cli.report import tables
from harness_lab.cli.report.commands import inject_command
from harness_lab.cli.report.gaps import ranking_of
from harness_lab.cli.report.gate_text import gate_notes, verdict_of
from harness_lab.cli.report.masking import Mask
from harness_lab.core.files.writing import FilePath, write_text
from harness_lab.sweep.bench import Bench, definition_of
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.engine.single import why_missed
from harness_lab.sweep.gate.verdict import GateVerdict

# With these two limits a summary stays far below the 1 MiB that GitHub takes.
_MOST_ROWS = 40
_LONGEST_TEXT = 1000

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", "@": "@&#8203;"})


class _Verbatim(str):
    """Text for a code block, where Markdown has no meaning."""


def _as_text(value: Any, mask: Mask) -> str:
    """Every value in a template goes through here, so users' text never becomes markup."""
    text = mask.line(str(value))[:_LONGEST_TEXT]
    if isinstance(value, _Verbatim):
        return text
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def render_markdown(template: str, mask: Mask, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness_lab.cli.report"),
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: _as_text(value, mask),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["verbatim"] = _Verbatim
    return environment.get_template(template).render(tables=tables, **values)


def write_summary(path: FilePath, results: Results, comparison: GateVerdict | None = None) -> None:
    text = render_markdown(
        "summary.md.j2",
        Mask.for_results(results),
        results=results,
        comparison=comparison,
        gate_notes=gate_notes(comparison) if comparison else (),
        verdict=comparison and verdict_of(comparison),
        harms=Harms(results),
        ranking_of=ranking_of,
        inject_command=inject_command,
        most_rows=_MOST_ROWS,
    )
    write_text(path, text)


def write_evidence_sheet(
    path: Path, bench: Bench, results: Results, *, title: str, command: str, figure: Path
) -> None:
    seed = results.options["seed"]
    by_mode = tables.scored_by_mode(results, "persistent")
    of_seed = {mode: [t for t in trials if t.seed == seed] for mode, trials in by_mode.items()}
    reasons = {
        trial: why_missed(definition_of(bench), trial)
        for trials in of_seed.values()
        for trial in trials
        if trial.outcome != "localized"
    }
    text = render_markdown(
        "evidence.md.j2",
        Mask.for_results(results),
        title=title,
        command=command,
        figure=Path(os.path.relpath(figure, path.parent)).as_posix(),
        results=results,
        section="persistent",
        by_mode={mode: trials for mode, trials in by_mode.items() if trials},
        of_seed=of_seed,
        reasons=reasons,
    )
    write_text(path, text)
