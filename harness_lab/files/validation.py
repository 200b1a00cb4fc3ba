"""Checks stored data against a pydantic model, and says plainly where and why it does not fit.

Importing pydantic takes a tenth of a second, so code that mostly writes imports this on first read.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError
from pydantic_core import ErrorDetails

from harness_lab.errors import UsageError
from harness_lab.values.describe import brief

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "an object",
    "model_type": "an object",
}

Location = tuple[str | int, ...]


class Stored(BaseModel):
    """A part of a stored file. No value is converted, and unknown keys are ignored."""

    model_config = ConfigDict(strict=True, defer_build=True)


class Versioned(Stored):
    """What every stored file has."""

    format: PositiveInt


class InvalidData(UsageError):
    """Says where in the data the problem is. The reader adds the name of the file."""


_Model = TypeVar("_Model", bound=BaseModel)


def validated(model: type[_Model], data: Any, *within: str | int) -> _Model:
    """`within` is where the data stands in its file, such as `"trials", 3`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidData(_describe(problem, (*within, *problem["loc"]))) from None


def refuse_misspelt_keys(model: type[BaseModel], keys: Iterable[str], place: str) -> None:
    """For files that people edit. Any other unknown key may be a comment, or a later release's."""
    known = {
        key for name, field in model.model_fields.items() for key in (name, field.alias or name)
    }
    for key in keys:
        if key not in known and (meant := get_close_matches(key.strip().lower(), known, 1, 0.85)):
            raise UsageError(f"{place}: unknown key {key!r}; did you mean {meant[0]!r}?")


def _describe(problem: ErrorDetails, location: Location) -> str:
    if problem["type"] == "missing":
        return f"{_written(location[:-1]) or 'it'} lacks the key {location[-1]!r}"
    if expected := _EXPECTED.get(problem["type"]):
        reason = f"it must be {expected}"
    else:
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    refusal = f"cannot be {brief(problem['input'])}: {reason[0].lower()}{reason[1:]}"
    keys = [position for position, part in enumerate(location) if isinstance(part, str)]
    if not keys:
        return f"it {refusal}"
    place = f"in {_written(location[: keys[-1]])}, " if keys[-1] else ""
    item = "" if isinstance(location[-1], str) else f"item {location[-1] + 1} of "
    return f'{place}{item}"{location[keys[-1]]}" {refusal}'


def _written(location: Location) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")
