"""The checks that an attached step gets without being asked."""

import inspect
import typing
from collections.abc import Awaitable, Coroutine, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from harness_lab import checks as stock
from harness_lab.chat.messages import calls_in, messages_in
from harness_lab.checks.messages import pairing_fault
from harness_lab.checks.stock import CallInputs, mismatch, on_output, on_output_and_inputs
from harness_lab.checks.typed import type_check
from harness_lab.errors import UsageError
from harness_lab.records.check import Check
from harness_lab.values.describe import brief, describe_error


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

    return Check(check.channel, check.rule, objection)


@on_output
def is_text(output: Any) -> str | None:
    return None if output and isinstance(output, str) else f"expected text, got {brief(output)}"


@on_output
def is_text_or_none(output: Any) -> str | None:
    fits = output is None or isinstance(output, str)
    return None if fits else f"expected text or None, got {brief(output)}"


@on_output_and_inputs
def pairs_kept(output: Any, inputs: CallInputs) -> str | None:
    """A history may arrive unpaired by design, as when the server holds the earlier turns."""
    before = messages_in(inputs.values[0]) or ()
    if pairing_fault(before, open_end=True) is not None:
        return None
    paused = pairing_fault(before) is not None
    return pairing_fault(messages_in(output) or (), open_end=paused)


def history_checks(layer: str) -> list[Check]:
    """Only a trimmer must keep the instructions; other layers may rewrite them."""
    of_trimmers = [stock.instructions_kept, stock.no_error_as_summary]
    return [stock.well_formed, pairs_kept, *(of_trimmers if layer == "context" else [])]


# A stand-in has no code whose input its output could be held against.
STAND_IN_CHECKS = [stock.well_formed, stock.calls_paired]


@on_output
def reply_is_text(reply: Any) -> str | None:
    """The views show content as text whatever its parts, so anything else is damage."""
    if not isinstance(reply.get("content"), str | None):
        return mismatch(("content",), "text", reply["content"])
    for position, call in enumerate(calls_in(reply)):
        if not isinstance(call.id, str | None):
            return mismatch(("tool_calls", position, "id"), "text", call.id)
    return None


REPLY_SHAPE = [stock.reply_ok, reply_is_text]


@on_output
def reply_not_empty(reply: Any) -> str | None:
    said = reply.get("content") or reply.get("tool_calls") or reply.get("holds")
    return None if said else "the reply has no text and no tool call"


def reply_checks(tools: Mapping[str, Any], *, all_known: bool = True) -> tuple[Check, ...]:
    """`tools` has the JSON Schema of each tool's arguments, or None where that is unknown."""

    def arguments_fit(reply: Any) -> str | None:
        called = [call.name for call in calls_in(reply) if isinstance(call.name, str)]
        schemas = {
            name: tools.get(name) or True for name in called if name in tools or not all_known
        }
        try:
            verdict = stock.arguments_fit(schemas)(reply)
        except UsageError:
            # A schema that is no valid JSON Schema is not the model's fault.
            verdict = stock.arguments_parse(reply)
        return verdict if isinstance(verdict, str) else None

    return reply_not_empty, on_output(arguments_fit)
