"""Checks stored data against a pydantic model, and says plainly where and why it does not fit.

Importing pydantic takes a tenth of a second, so code that mostly writes imports this on first read.
"""

import inspect
from collections.abc import Iterable
from dataclasses import is_dataclass
from difflib import get_close_matches
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
)
from pydantic_core import ErrorDetails

from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import brief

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
_Record = TypeVar("_Record")


def validated(model: type[_Model], data: Any, *within: str | int) -> _Model:
    """`within` is where the data stands in its file, such as `"trials", 3`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidData(_describe(problem, (*within, *problem["loc"]))) from None


def record_from(kind: type[_Record], data: Any, *within: str | int) -> _Record:
    """The named tuple or dataclass that a stored object describes. Its class is its declaration."""
    record: _Record = _built(kind, validated(_model_of(cast(Any, kind)), data, *within))
    return record


@cache
def _model_of(kind: Any) -> type[Stored]:
    types, parameters = get_type_hints(kind), inspect.signature(kind).parameters
    fields: Any = {
        name: (_as_stored(types[name]), ... if each.default is each.empty else each.default)
        for name, each in parameters.items()
    }
    return create_model(kind.__name__, __base__=Stored, **fields)


def _as_stored(declared: Any) -> Any:
    if _is_record(declared):
        return _model_of(declared)
    parts = tuple(part for part in get_args(declared) if part is not ...)
    if get_origin(declared) is tuple:
        return list[_as_stored(parts[0])]  # type: ignore[misc]
    if get_origin(declared) in (Union, UnionType) and any(map(_is_record, parts)):
        return reduce(or_, map(_as_stored, parts))
    if float in parts:
        # pydantic would turn 2 into 2.0, and the file would change when it is saved again.
        return Annotated[declared, WrapValidator(_as_written)]
    return declared


def _as_written(number: Any, check: ValidatorFunctionWrapHandler) -> Any:
    check(number)
    return number


def _is_record(declared: Any) -> bool:
    return isinstance(declared, type) and (hasattr(declared, "_fields") or is_dataclass(declared))


def _built(kind: Any, stored: Stored) -> Any:
    fields = vars(stored)
    for name, inner in _nested_in(kind):
        if isinstance(part := fields[name], list):
            fields[name] = tuple(_built(inner, each) if inner else each for each in part)
        elif isinstance(part, Stored):
            fields[name] = _built(inner, part)
    return kind(**fields)


@cache
def _nested_in(kind: Any) -> list[tuple[str, Any]]:
    """Its fields that hold a tuple or a record, each with the class of that record if any."""
    found = []
    for name, declared in get_type_hints(kind).items():
        inner = next(filter(_is_record, (declared, *get_args(declared))), None)
        if inner or get_origin(declared) is tuple:
            found.append((name, inner))
    return found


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
