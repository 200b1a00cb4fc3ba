"""Conditions and references to the context. Both are data; nothing here evaluates code."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.values.describe import brief

Context = dict[str, Any]


class MissingField(LookupError):
    """A misspelt field must not read as "false": that is how an escalation gets missed."""


def lookup(context: Context, field: str) -> Any:
    """`ticket.tags.0` is the first tag of the ticket."""
    value: Any = context
    for key in field.split("."):
        try:
            value = value[int(key)] if isinstance(value, list) else value[key]
        except (LookupError, TypeError, ValueError):
            raise MissingField(f"the context has no field {field!r}") from None
    return value


def is_reference(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["from"] and isinstance(value["from"], str)


def filled_in(values: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """Replaces each `{"from": FIELD}` with that field of the context."""
    return {
        name: lookup(context, value["from"]) if is_reference(value) else value
        for name, value in values.items()
    }


def _equals(found: Any, wanted: Any) -> bool:
    return bool(found == wanted) and isinstance(found, bool) == isinstance(wanted, bool)


def _mentions(text: str, phrases: list[str]) -> bool:
    spaced = (r"\s+".join(map(re.escape, phrase.split())) for phrase in phrases)
    return bool(re.search(rf"(?<!\w)(?:{'|'.join(spaced)})(?!\w)", text, re.IGNORECASE))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float | None)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _list_of(fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and bool(value) and all(map(fits, value))


# For each test: how it compares, and what it takes, as a predicate and in words.
_TESTS: dict[str, tuple[Callable[[Any, Any], bool], Callable[[Any], bool], str]] = {
    "equals": (_equals, _is_scalar, "one value"),
    "in": (lambda a, b: any(_equals(a, c) for c in b), _list_of(_is_scalar), "a list of values"),
    "above": (operator.gt, _is_number, "a number"),
    "below": (operator.lt, _is_number, "a number"),
    "at_least": (operator.ge, _is_number, "a number"),
    "at_most": (operator.le, _is_number, "a number"),
    "mentions": (_mentions, _list_of(lambda p: isinstance(p, str)), "a list of words"),
    "exists": (operator.eq, lambda value: isinstance(value, bool), "true or false"),
}


def holds(condition: Mapping[str, Any], context: Context) -> bool:
    if "all" in condition:
        return all(holds(part, context) for part in condition["all"])
    if "any" in condition:
        return any(holds(part, context) for part in condition["any"])
    if "not" in condition:
        return not holds(condition["not"], context)
    field = condition["field"]
    return all(
        _TESTS[test][0]((_exists if test == "exists" else lookup)(context, field), wanted)
        for test, wanted in condition.items()
        if test != "field"
    )


def _exists(context: Context, field: str) -> bool:
    try:
        return lookup(context, field) is not None
    except MissingField:
        return False


def check_condition(condition: Any) -> None:
    match condition:
        case {"all": [_, *_] as parts} | {"any": [_, *_] as parts} if len(condition) == 1:
            for part in parts:
                check_condition(part)
        case {"not": part} if len(condition) == 1:
            check_condition(part)
        case {"field": str(), **tests} if tests:
            for test, wanted in tests.items():
                if test not in _TESTS:
                    raise unknown_name("test", str(test), _TESTS)
                if not _TESTS[test][1](wanted):
                    raise UsageError(f"{test!r} takes {_TESTS[test][2]}, not {brief(wanted)}")
        case _:
            raise UsageError(
                'a condition is data, such as {"field": "urgency", "equals": "high"}, '
                f"not {brief(condition)}"
            )
