"""Contracts written as Python types, checked strictly by pydantic."""

import re
from collections import abc
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from pydantic import PydanticUserError, ValidationError

from harness_lab.checks.typed_schema import Validator
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import Check
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.describe import brief, shorten

_STREAMS = (
    *(abc.Iterable, abc.Iterator, abc.Generator),
    *(abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator),
)


def type_check(declared: Any) -> Check:
    rule = _type_name(declared)
    try:
        validator = Validator(declared)
    except (PydanticUserError, NameError) as error:
        reason = shorten(str(error).partition("\n")[0])
        raise UsageError(f"cannot use {rule} as a contract: {reason}") from None
    names_a_stream = (get_origin(declared) or declared) in _STREAMS

    @cache
    def of_items() -> Validator:
        item = next(iter(get_args(declared)), Any) if names_a_stream else declared
        return Validator(list[item])  # type: ignore[valid-type]

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        if call is None or call.stream is None:
            return _objection(validator, output)
        if isinstance(declared, type) and issubclass(call.stream, declared):
            return None
        # A stream's type may be that of its items, or of the list of them.
        each = _objection(of_items(), output)
        if each is None or names_a_stream:
            return each
        whole = _objection(validator, output)
        if whole is None or whole.path:
            return whole
        # What `Annotated` adds to a list, such as a least length, holds only for all of it.
        if get_origin(declared) is Annotated and get_origin(get_args(declared)[0]) is list:
            return None if call.closed_early else whole
        return each

    return Check("contract", rule, objection, by_item=True)


def _objection(validator: Validator, output: Any) -> Objection | None:
    try:
        validator.validate(output)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
        actual = brief(first["input"])
        return Objection.at(first["loc"], f"{first['msg']}, got {actual}", actual=actual)
    return None


def _type_name(declared: Any) -> str:
    if isinstance(declared, type):
        return declared.__name__
    return shorten(re.sub(r"(?:[A-Za-z_<][\w>]*\.)+", "", repr(declared)), 80)
