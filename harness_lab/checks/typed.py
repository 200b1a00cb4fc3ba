"""Contracts written as Python types, checked strictly by pydantic."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic._internal import _generate_schema
from pydantic_core import SchemaValidator

from harness_lab.errors import UsageError
from harness_lab.records.check import Check
from harness_lab.records.objection import Objection
from harness_lab.records.trace import Call, Trace
from harness_lab.values.describe import brief, describe_error, shorten

_TIGHTER: dict[str, dict[str, Any]] = {
    # By default an instance is trusted, whatever was assigned to it after it was built.
    "model": {"revalidate_instances": "always"},
    "dataclass": {"revalidate_instances": "always"},
    "float": {"allow_inf_nan": False},
}


def type_check(declared: Any) -> Check:
    rule = _type_name(declared)
    try:
        validator = SchemaValidator(_tightened(_core_schema(declared)), _use_prebuilt=False)
    except (PydanticUserError, NameError) as error:
        reason = shorten(str(error).partition("\n")[0])
        raise UsageError(f"cannot use {rule} as a contract: {reason}") from None

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        try:
            validator.validate_python((output,), strict=True, by_name=True)
        except ValidationError as error:
            first = error.errors(include_url=False)[0]
            actual = brief(first["input"])
            return Objection.at(first["loc"][1:], f"{first['msg']}, got {actual}", actual=actual)
        return None

    return Check("contract", rule, objection)


def _core_schema(declared: Any) -> Any:
    # On Python 3.11 pydantic refuses typing.TypedDict, over inherited settings that we never read.
    supported = getattr(_generate_schema, "_SUPPORTS_TYPEDDICT", True)
    vars(_generate_schema)["_SUPPORTS_TYPEDDICT"] = True
    try:
        # Inside a tuple, because a model or dataclass at the top refuses outside settings.
        adapter = TypeAdapter(tuple[declared], config=ConfigDict(arbitrary_types_allowed=True))
        adapter.rebuild(raise_errors=True)
    finally:
        vars(_generate_schema)["_SUPPORTS_TYPEDDICT"] = supported
    return adapter.core_schema


def _tightened(schema: Any) -> Any:
    if type(schema) in (list, tuple):
        return type(schema)(map(_tightened, schema))
    if type(schema) is not dict:
        return schema
    kind = schema.get("type")
    inner = {key: _tightened(part) for key, part in schema.items()}
    if not isinstance(kind, str):
        return inner
    if kind == "dataclass":
        inner.pop("post_init", None)
    if kind == "model":
        inner.pop("custom_init", None)
    if kind == "function-before":
        inner["function"] = {
            **inner["function"],
            "function": _refusing(inner["function"]["function"]),
        }
    return {**_TIGHTER.get(kind, {}), **inner}


def _refusing(validator: Callable[..., Any]) -> Callable[..., Any]:
    """In a union, a validator also meets the other members, and must refuse them, not crash."""

    def validate(*given: Any) -> Any:
        try:
            return validator(*given)
        except (AttributeError, TypeError, LookupError) as error:
            raise ValueError(describe_error(error)) from error

    return validate


def _type_name(declared: Any) -> str:
    if isinstance(declared, type):
        return declared.__name__
    return shorten(re.sub(r"(?:[A-Za-z_<][\w>]*\.)+", "", repr(declared)), 80)
