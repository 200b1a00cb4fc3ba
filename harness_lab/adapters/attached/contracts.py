"""Contracts made from the types that a framework's user has declared."""

import inspect
import typing
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from harness_lab.checks.typed import type_check
from harness_lab.core.records.check import Check
from harness_lab.core.values.describe import describe_error


class Uncheckable(Exception):
    """A declared type that cannot be made a contract."""


def return_annotation(function: Any) -> Any:
    """`Any` where there is none. Only this annotation is resolved; the others may not be."""
    try:
        declared = inspect.signature(function).return_annotation
    except (TypeError, ValueError):
        return Any
    if declared is inspect.Signature.empty or inspect.isclass(function):
        return Any
    source = inspect.unwrap(function)
    scope = getattr(source, "__globals__", None) or vars(inspect.getmodule(source) or typing)
    holder = type("holder", (), {"__annotations__": {"result": declared}})
    try:
        resolved = typing.get_type_hints(holder, scope, {}, include_extras=True)["result"]
    except Exception as error:
        raise Uncheckable(f"cannot resolve {declared!r}: {describe_error(error)}") from None
    if typing.get_origin(resolved) in (Awaitable, Coroutine):
        return typing.get_args(resolved)[-1]
    return resolved


def return_type_check(function: Any) -> Check | None:
    return check_of_type(return_annotation(function))


def check_of_type(declared: Any) -> Check | None:
    if declared is Any or declared is object:
        return None
    try:
        hash(declared)
    except TypeError:
        return _compiled.__wrapped__(declared)
    return _compiled(declared)


@lru_cache(maxsize=512)
def _compiled(declared: Any) -> Check:
    try:
        check = type_check(declared)
    except Exception as error:
        raise Uncheckable(str(error)) from None

    def objection(output: Any, *call_and_trace: Any) -> str | None:
        # The type was not written as a contract. Its validators may not expect to run twice.
        with suppress(AttributeError, TypeError):
            return check.objection(output, *call_and_trace)
        return None

    return replace(check, objection=objection)
