"""Plain text for the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from harness_lab.values.describe import printable
from harness_lab.values.secrets import without_secrets


def safe_line(text: str) -> str:
    """With no secret and no control character."""
    text = without_secrets(text)
    return text if text.isprintable() else printable(text)


def show(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(safe_line(line).rstrip())


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], indent: str = "  ") -> list[str]:
    cells = [[safe_line(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return [indent + "  ".join(map(str.ljust, row, widths)) for row in cells]
