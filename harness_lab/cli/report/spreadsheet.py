"""The trials as CSV."""

from typing import Any

from harness_lab.cli.report.terminal import safe_line
from harness_lab.core.files.writing import FilePath, write_text
from harness_lab.sweep.engine.results import Results


def write_csv(path: FilePath, results: Results) -> None:
    frame = results.to_frame()
    for column in ("mode", "layer", "step", "path", "operator", "blamed", "mutant", "diff"):
        if column not in frame:
            continue
        frame[column] = frame[column].map({text: _as_text(text) for text in frame[column].unique()})
    write_text(path, frame.to_csv(index=False, lineterminator="\n"))


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = safe_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
