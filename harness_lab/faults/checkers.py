"""Operators that act on a checker: a step that declares `rejects`."""

from collections.abc import Iterator
from typing import Any

from harness_lab.faults.model import Operator, Strike
from harness_lab.values.parts import replace_part, walk


def _answers_like(output: Any, strike: Strike) -> Iterator[Any]:
    yield output
    yield from (sample.restore() for sample in strike.samples)
    for path, part in walk(output):
        if isinstance(part, bool):
            yield replace_part(output, path, not part)
    yield True


def _always_pass(output: Any, strike: Strike) -> Any:
    passes = (a for a in _answers_like(output, strike) if strike.step.says_no(a) is False)
    return next(passes, output)


OPERATORS = (
    Operator(
        "always_pass",
        "corrupt",
        _always_pass,
        "Passes whatever it is given",
        fits_step=lambda step: step.rejects is not None,
        whole=True,
        scored_when_run=True,
    ),
)
