"""Operators of class `malformed` on any value: it is there, in the wrong form."""

import json
import re
from enum import Enum
from typing import Any

from harness_lab.core.values.parts import fields_of
from harness_lab.core.values.plain import to_outline
from harness_lab.sweep.faults.model import Example, FaultContext, Operator
from harness_lab.sweep.faults.shapes import is_structured, opened

_WORD = re.compile(r"\w+")
_PLACEHOLDERS = ("{%s}", "{{%s}}", "{{ %s }}", "${%s}")
_VARIABLES = ("name", "value", "input", "context", "user_id")


def _retype(part: Any, context: FaultContext) -> Any:
    if isinstance(part, Enum):
        return part.value
    if isinstance(part, bool):
        return str(part).lower()
    if isinstance(part, str):
        return part.splitlines()
    if isinstance(part, list | tuple):
        return {str(position): item for position, item in enumerate(part)}
    if (fields := fields_of(part)) is not None:
        return [[key, inner] for key, inner in fields.items()]
    return str(part)


def _encode_twice(part: Any, context: FaultContext) -> str:
    """An object becomes a string here, and is encoded again by whoever sends it on."""
    return json.dumps(to_outline(part))


def cut_short(text: str, context: FaultContext) -> str:
    """Keeps at least one character and loses at least one; `magnitude` is the share lost."""
    if context.magnitude is None:
        return text[: context.rng.randint(1, len(text) - 1)]
    return text[: -min(len(text) - 1, max(1, round(abs(context.magnitude) * len(text))))]


def _template_residue(text: str, context: FaultContext) -> str:
    if "{" in text and "}" in text:
        return text.replace("{", "{{").replace("}", "}}")
    words = [match.span() for match in _WORD.finditer(text)]
    if not words:
        return text
    start, end = context.rng.choice(words)
    placeholder = context.rng.choice(_PLACEHOLDERS) % context.rng.choice(_VARIABLES)
    return text[:start] + placeholder + text[end:]


OPERATORS = (
    Operator(
        "retype",
        "malformed",
        _retype,
        "Gives one part another type",
        lambda part: part is not None,
        example=Example(22.6),
    ),
    Operator(
        "print_as_text",
        "malformed",
        lambda part, _: str(opened(part)),
        "Turns a structure into text with `str`",
        lambda part: is_structured(part) or isinstance(part, Enum),
        example=Example('{"ok": true, "note": null}'),
    ),
    Operator(
        "encode_twice",
        "malformed",
        _encode_twice,
        "Serializes a structure once too often",
        is_structured,
        example=Example('{"q": 1}'),
    ),
    Operator(
        "cut_text",
        "malformed",
        cut_short,
        "Cuts a string short, JSON or not",
        lambda part: type(part) is str and len(part) > 1,
        example=Example('{"qty": 2, "price": 19.99}'),
        has_magnitude=True,
    ),
    Operator(
        "template_residue",
        "malformed",
        _template_residue,
        "Leaves a placeholder unfilled, or braces doubled",
        lambda part: type(part) is str and part != "",
        example=Example("Ship to Lisbon"),
    ),
)
