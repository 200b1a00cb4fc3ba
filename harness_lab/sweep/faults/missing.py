"""Operators of class `missing` on any value: something that should be there is not."""

from typing import Any

from harness_lab.sweep.faults.model import REMOVED, Example, FaultContext, Operator
from harness_lab.sweep.faults.shapes import is_sequence, opened, through_json

_ROW = Example({"name": "ink", "qty": 2})


def _can_be_emptied(part: Any) -> bool:
    inside = opened(part)
    return type(inside) in (str, bytes, list, tuple, dict, set, frozenset) and len(inside) > 0


def _has_several_items(part: Any) -> bool:
    inside = opened(part)
    return is_sequence(inside) and len(inside) > 1


def _drop_items(items: Any, context: FaultContext) -> Any:
    most = len(items) - 1
    if context.magnitude is None:
        count = context.rng.randint(1, most)
    else:
        count = min(most, max(1, round(abs(context.magnitude) * len(items))))
    start = context.rng.randint(0, len(items) - count)
    return items[:start] + items[start + count :]


OPERATORS = (
    Operator("no_output", "missing", lambda *_: None, "Returns None", example=_ROW, whole=True),
    Operator(
        "drop_key",
        "missing",
        lambda *_: REMOVED,
        "Leaves one key out of a dict",
        example=_ROW,
        on_fields=True,
    ),
    Operator(
        "null_field",
        "missing",
        lambda *_: None,
        "Sets one field to None",
        lambda part: part is not None,
        example=_ROW,
        on_fields=True,
    ),
    Operator(
        "empty",
        "missing",
        through_json(lambda part, _: type(part)()),
        "Empties one string or collection",
        _can_be_emptied,
        example=Example([19.99, 4.5]),
    ),
    Operator(
        "drop_items",
        "missing",
        through_json(_drop_items),
        "Drops a run of items from a list, never all",
        _has_several_items,
        example=Example(["ink", "jam", "lamp"]),
        has_magnitude=True,
    ),
)
