"""What kind of thing a part is, and whether two values have the same types and keys."""

from collections.abc import Callable
from typing import Any

from harness_lab.faults.chat import is_message_list
from harness_lab.faults.model import Strike
from harness_lab.values.parts import dump_like, embedded_json, fields_of

Harm = Callable[[Any, Strike], Any]


def opened(part: Any) -> Any:
    """The object or array that a string holds, or else the part itself."""
    inside = embedded_json(part) if type(part) is str else None
    return part if inside is None else inside


def through_json(harm: Harm) -> Harm:
    """Lets an operator on containers act on one that is held in a string."""

    def damage(part: Any, strike: Strike) -> Any:
        inside = opened(part)
        damaged = harm(inside, strike)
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


def has_shape_of(original: Any, other: Any) -> bool:
    """The same types and keys. A list may have another length, but no new kind of item."""
    if type(original) is not type(other):
        return False
    original, other = opened(original), opened(other)
    if type(original) is not type(other):
        return False
    if isinstance(original, list):
        if not original or (is_message_list(original) and is_message_list(other)):
            return True
        return all(any(has_shape_of(model, item) for model in original) for item in other)
    if isinstance(original, tuple):
        if len(original) == len(other) and all(map(has_shape_of, original, other)):
            return True
        return len(set(map(type, original))) == 1 and has_shape_of([*original], [*other])
    fields, others = fields_of(original), fields_of(other)
    if fields is None or others is None:
        return True
    return fields.keys() == others.keys() and all(
        has_shape_of(part, others[key]) for key, part in fields.items()
    )
