"""Turns what users declare as a contract or relation into checks."""

import os
import typing
from collections.abc import Callable
from typing import Any

from harness_lab.checks.rules.schema import Schema
from harness_lab.core.files.reading import read_json
from harness_lab.core.records.check import Check, name_of, objection_in, require_plain_function
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.describe import brief


def schema_check(declared: dict[str, Any] | str | os.PathLike[str]) -> Check:
    if isinstance(declared, dict):
        rule, schema = "JSON Schema", Schema(declared)
    else:
        rule, schema = os.path.basename(declared), Schema(read_json(declared), os.fspath(declared))

    return Check("contract", rule, schema.objection)


def contract_checks(declared: Any) -> tuple[Check, ...]:
    return tuple(map(_contract_check, _listed(declared)))


def relation_checks(declared: Any) -> tuple[Check, ...]:
    return tuple(map(_relation_check, _listed(declared)))


def _listed(declared: Any) -> list[Any]:
    if isinstance(declared, list | tuple):
        return [item for part in declared for item in _listed(part)]
    return [] if declared is None else [declared]


def _contract_check(declared: Any) -> Check:
    if isinstance(declared, Check):
        return declared
    if isinstance(declared, dict | str | os.PathLike):
        return schema_check(declared)
    if _is_type(declared):
        from harness_lab.checks.typed import type_check

        return type_check(declared)
    require_plain_function(declared, "a contract that is not a type or a JSON Schema")

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        return _explain(declared(output), output)

    return Check("contract", name_of(declared), objection)


def _relation_check(declared: Check | Callable[..., Any]) -> Check:
    if isinstance(declared, Check):
        return declared
    require_plain_function(declared, "a relation")

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        args, kwargs = call.as_sent.inputs.restore()
        return _explain(declared(output, *args, **kwargs), output)

    return Check("relation", name_of(declared), objection)


def _explain(answer: Any, output: Any) -> str | None:
    reason = objection_in(answer)
    return reason if reason is None or isinstance(answer, str) else f"{reason} for {brief(output)}"


def _is_type(declared: Any) -> bool:
    return (
        isinstance(declared, type)
        or typing.get_origin(declared) is not None
        or type(declared).__module__ in ("typing", "typing_extensions")
    )
