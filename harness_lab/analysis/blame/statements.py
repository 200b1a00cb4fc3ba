"""Finds the lines of a Python file that did not run."""

import ast
import warnings
from collections.abc import Iterator
from types import CodeType

from harness_lab.analysis.blame.lines import bytes_of
from harness_lab.analysis.blame.outline import first_line_of, parsed


def lines_not_run(text: str, ran: set[int]) -> set[int]:
    """Python names only some lines of a long statement, so any of them stands for all."""
    if (tree := parsed(text)) is None:
        return set()
    try:
        with warnings.catch_warnings(action="ignore"):
            can_run = set(_lines_of(compile(bytes_of(text), "", "exec", dont_inherit=True)))
    except SyntaxError:
        return set()
    spans = (_own_lines(n) for n in ast.walk(tree) if isinstance(n, ast.stmt | ast.ExceptHandler))
    idle = (span for span in spans if ran.isdisjoint(span) and not can_run.isdisjoint(span))
    return {number for span in idle for number in span}


def _lines_of(code: CodeType) -> Iterator[int | None]:
    yield from (number for _, _, number in code.co_lines())
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _lines_of(constant)


def _own_lines(node: ast.stmt | ast.ExceptHandler) -> range:
    """Of a compound statement, those before its body."""
    first = first_line_of(node) if isinstance(node, ast.stmt) else node.lineno
    if isinstance(node, ast.Match):
        return range(first, (node.subject.end_lineno or first) + 1)
    if body := getattr(node, "body", None):
        return range(first, max(first + 1, first_line_of(body[0])))
    return range(first, (node.end_lineno or first) + 1)
