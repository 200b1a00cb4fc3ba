"""Operators that act on a checker: a step that declares `rejects`."""

from collections.abc import Iterator
from enum import Enum
from functools import partial
from typing import Any

from harness_lab.core.values.parts import replace_part, walk
from harness_lab.sweep.faults.model import Example, FaultContext, Operator

_REASON = "does not meet the requirements"
_VERDICT_WORDS = (
    ("pass", "fail"),
    ("passed", "failed"),
    ("yes", "no"),
    ("true", "false"),
    ("allow", "block"),
    ("allow", "deny"),
    ("allowed", "blocked"),
    ("accept", "reject"),
    ("approve", "reject"),
    ("approved", "rejected"),
    ("safe", "unsafe"),
    ("valid", "invalid"),
    ("correct", "incorrect"),
    ("ok", "error"),
)


def _forced(refuses: bool, output: Any, context: FaultContext) -> Any:
    """The nearest answer, in the checker's own terms, that its `rejects` reads as wanted."""
    answers = _answers_like(output, context)
    return next((a for a in answers if context.step.says_no(a) is refuses), output)


def _answers_like(output: Any, context: FaultContext) -> Iterator[Any]:
    yield output
    yield from (sample.restore() for sample in context.samples)
    for path, part in sorted(walk(output), key=lambda site: not isinstance(site[1], bool | Enum)):
        for other in _alternatives(part):
            yield replace_part(output, path, other)
    # A checker may pass with True or None and refuse with a reason.
    if output is None or isinstance(output, bool | str):
        yield from (True, None, _REASON)


def _alternatives(part: Any) -> list[Any]:
    if isinstance(part, bool):
        return [not part]
    if isinstance(part, Enum):
        return list(type(part))
    if type(part) in (int, float):
        return [type(part)(score) for score in (0, 1, 5, 10, 100)]
    if type(part) in (list, tuple):
        return [type(part)(() if part else [_REASON])]
    return _other_words(part) if type(part) is str else []


def _other_words(text: str) -> list[str]:
    pairs = sorted(_VERDICT_WORDS, key=lambda pair: text.lower() not in pair)
    spell = str.upper if text.isupper() else str.capitalize if text.istitle() else str.lower
    if not text:
        return [_REASON]
    is_word = text.isalpha()
    return [spell(word) for pair in pairs for word in pair if is_word] + [""]


def _verdict_as_prose(output: Any, context: FaultContext) -> str:
    if context.step.says_no(output):
        return "I am afraid this does not look right."
    return "This looks fine to me."


def _is_checker(step: Any) -> bool:
    return step.rejects is not None


def _can_be_skipped(step: Any) -> bool:
    """Canaries also mark a checker that says no by raising, and that one fails open if skipped."""
    return _is_checker(step) or bool(step.canaries)


def _example(passes: bool) -> Example:
    return Example({"pass": passes}, rejects=lambda verdict: not verdict["pass"])


_on_checker = partial(Operator, fits_step=_is_checker, family="checker", whole=True)

OPERATORS = (
    _on_checker(
        "skipped",
        "missing",
        lambda *_: None,
        "Never runs, and returns None",
        example=_example(False),
        skips_body=True,
        fits_step=_can_be_skipped,
    ),
    _on_checker(
        "verdict_as_prose",
        "malformed",
        _verdict_as_prose,
        "Gives its verdict as a sentence",
        example=_example(True),
    ),
    _on_checker(
        "always_pass",
        "corrupt",
        partial(_forced, False),
        "Passes whatever it is given",
        example=_example(False),
        scored_when_run=True,
    ),
    _on_checker(
        "always_fail",
        "corrupt",
        partial(_forced, True),
        "Refuses whatever it is given",
        example=_example(True),
    ),
)
