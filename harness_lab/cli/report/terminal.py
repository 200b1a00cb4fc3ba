"""Plain text for the terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from harness_lab.core.values.describe import printable
from harness_lab.recorder.secrets.redacting import without_secrets


def safe_line(text: str) -> str:
    """With no secret and no control character."""
    text = without_secrets(text)
    return text if text.isprintable() else printable(text)


def show(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(safe_line(line).rstrip())


def table(
    header: Sequence[Any],
    rows: Iterable[Sequence[Any]],
    indent: str = "  ",
    widest: int = sys.maxsize,
) -> list[str]:
    """A cell that is longer than `widest` overflows its column."""
    cells = [[safe_line(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [min(max(map(len, column)), widest) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return [indent + "  ".join(map(str.ljust, row, widths)) for row in cells]
