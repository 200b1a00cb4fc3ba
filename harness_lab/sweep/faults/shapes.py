"""What kind of thing a part is, and whether two values have the same types and keys."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from harness_lab.chat.messages import is_message_list
from harness_lab.core.values.parts import dump_like, embedded_json, fields_of
from harness_lab.sweep.faults.model import FaultContext

Harm = Callable[[Any, FaultContext], Any]

DEEPEST = 64


def opened(part: Any) -> Any:
    """The object or array that a string holds, or else the part itself."""
    inside = embedded_json(part) if type(part) is str else None
    return part if inside is None else inside


def through_json(harm: Harm) -> Harm:
    """Lets an operator on containers act on one that is held in a string."""

    def damage(part: Any, context: FaultContext) -> Any:
        inside = opened(part)
        damaged = harm(inside, context)
        if damaged is inside:
            return part
        return damaged if inside is part else dump_like(part, damaged)

    return damage


def is_text(part: Any) -> bool:
    """A string that is neither empty nor a JSON document nor a member of an enum."""
    return type(part) is str and part != "" and embedded_json(part) is None


def is_sequence(part: Any) -> bool:
    """A named tuple is a record: it cannot lose items."""
    return type(part) in (list, tuple)


def is_structured(part: Any) -> bool:
    inside = opened(part)
    return isinstance(inside, list | tuple) or fields_of(inside) is not None


def has_shape_of(original: Any, other: Any, entered: tuple[int, ...] = ()) -> bool:
    """The same types and keys. A list may have another length, but no new kind of item."""
    if type(original) is not type(other):
        return False
    if id(original) in entered or len(entered) >= DEEPEST:
        return True
    alike = partial(has_shape_of, entered=(*entered, id(original)))
    original, other = opened(original), opened(other)
    if type(original) is not type(other):
        return False
    if isinstance(original, tuple):
        if len(original) == len(other) and all(map(alike, original, other)):
            return True
        if not is_sequence(original) or len(set(map(type, original))) > 1:
            return False
    if isinstance(original, list | tuple):
        if not original or (is_message_list(original) and is_message_list(other)):
            return True
        # Items mostly resemble the one in their own place, so that one is tried first.
        return all(
            any(alike(model, item) for model in chain(original[at : at + 1], original))
            for at, item in enumerate(other)
        )
    fields, others = fields_of(original), fields_of(other)
    if fields is None or others is None:
        return True
    return fields.keys() == others.keys() and all(alike(fields[k], others[k]) for k in fields)
