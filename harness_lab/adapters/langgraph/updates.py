"""A node's update: how its step sees it, and what the graph's state declares about it."""

import operator
import types
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from langchain_core.messages import RemoveMessage, convert_to_messages
from langgraph.channels import BinaryOperatorAggregate, EphemeralValue, LastValue
from langgraph.graph import END
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages
from langgraph.types import Command, Overwrite, Send
from pydantic import BaseModel, TypeAdapter, ValidationError

from harness_lab.adapters.attached.contracts import Uncheckable, check_of_type, return_annotation
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import Lens, MessageView
from harness_lab.adapters.langgraph.messages import restore, show
from harness_lab.chat.messages import field
from harness_lab.checks.stock import on_output
from harness_lab.checks.suites.messages import history_checks
from harness_lab.core.errors import unknown_name
from harness_lab.core.records.check import Check
from harness_lab.core.records.finding import STANDARD_LAYERS, Objection
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.compare import ABSENT, same
from harness_lab.core.values.describe import brief, describe_error
from harness_lab.core.values.parts import fields_of
from harness_lab.core.values.paths import format_path

_REWRITING_LAYERS = ("prompt", "context")


class State:
    """What one graph's state schemas declare."""

    def __init__(self, builder: Any, steps: Steps) -> None:
        self._keys = [*builder.channels, *builder.managed]
        self._destinations = [*builder.nodes, END]
        self._reducers = {key: _reducer_of(channel) for key, channel in builder.channels.items()}
        self._histories = [
            key for key, reducer in self._reducers.items() if _adds_messages(reducer)
        ]
        self.has_history = bool(self._histories) or "messages" in self._keys
        self._types: dict[str, Check | None] = {}
        for schema in builder.schemas:
            for key, declared in _fields_of_schema(schema).items():
                # Another reducer may take updates of any type.
                if key not in self._types and self._reducers.get(key, ...) in (None, operator.add):
                    try:
                        self._types[key] = _check_of_field(schema, declared)
                    except Uncheckable as error:
                        steps.skip(f"the type of state key {key}", str(error))

    def checks(self, layer: str, function: Any, may_be_silent: bool) -> list[Check]:
        if "__root__" in self._keys:
            return []
        checks = [Check("contract", "update_fits_state", self._objection)]
        if not may_be_silent and self._must_update(layer, function):
            checks.insert(0, returns_an_update)
        if self.has_history and layer in _REWRITING_LAYERS:
            checks += map(self._on_histories, history_checks(layer))
        return checks

    def _must_update(self, layer: str, function: Any) -> bool:
        """None is a lawful update, so only an annotation or the node's job can rule it out."""
        try:
            declared = return_annotation(function)
        except Uncheckable:
            return False
        if declared is Any:
            producers = ("prompt", "tool", "model") if self.has_history else STANDARD_LAYERS
            return layer in producers
        is_union = typing.get_origin(declared) in (typing.Union, types.UnionType)
        return type(None) not in (typing.get_args(declared) if is_union else [declared])

    def _objection(self, output: Any, call: Call, trace: Trace) -> str | None:
        before = fields_of(call.args[0]) or {}
        return next(self._faults_in(output, before, call, trace), None)

    def _faults_in(self, output: Any, before: Mapping[str, Any], *call: Any) -> Iterator[str]:
        if isinstance(output, list | tuple) and any(isinstance(o, Command) for o in output):
            for part in output:
                yield from self._faults_in(part, before, *call)
        elif isinstance(output, Command):
            if output.graph is None:
                if isinstance(output.goto, str) and output.goto not in self._destinations:
                    unknown = unknown_name("node", output.goto, self._destinations)
                    yield Objection.at(("goto",), str(unknown))
                if isinstance(output.update, dict):
                    yield from self._faults_in(output.update, before, *call)
        elif (update := fields_of(output)) is not None:
            for key, value in update.items():
                # What a node hands on as it got it is not that node's doing.
                if not same(value, before.get(key, ABSENT)):
                    yield from self._faults_of_key(key, value, *call)
        elif not isinstance(output, Send | None):
            yield f"expected an update of the state, got {brief(output)}"

    def _faults_of_key(self, key: Any, value: Any, *call: Any) -> Iterator[str]:
        if key not in self._keys:
            yield Objection.at((key,), str(unknown_name("state key", str(key), self._keys)))
        elif isinstance(value, Overwrite):
            return
        elif key in self._histories:
            try:
                convert_to_messages(restore(value if isinstance(value, list) else [value]))
            except (ValueError, NotImplementedError, KeyError, TypeError) as error:
                yield Objection.at((key,), f"not messages: {describe_error(error)}")
        elif (check := self._types.get(key)) and (reason := check.objection(restore(value), *call)):
            sentence = f"at {format_path((key,))}{reason.removeprefix('at $')}"
            inner = getattr(reason, "path", None) or ()
            yield Objection.reworded(reason, sentence, path=(key, *inner))

    def _on_histories(self, check: Any) -> Check:
        """Applies a message check to each whole history in an update."""

        def objection(output: Any, call: Call, trace: Trace) -> str | None:
            for key, value in output.items() if isinstance(output, dict) else ():
                is_whole = key in self._histories or not self._reducers.get(key)
                has_messages = isinstance(value, list) and any(
                    type(m) is MessageView for m in value
                )
                if is_whole and (has_messages or key in self._histories):
                    state = call.args[0]
                    before = field(state, key if key in self._histories else "messages")
                    if (verdict := check(value, before or [])) is not True:
                        return Objection.reworded(verdict, f"in {key}: {verdict}")
            return None

        return Check(check.channel, check.rule, objection)

    def lens(self, layer: str, state: Any) -> Lens:
        """A trimmer's update is a list of removals. Its step sees the history that they leave."""
        if layer not in _REWRITING_LAYERS:
            return Lens(show, restore)
        return Lens(partial(self._show_histories, state), self._restore_histories)

    def _show_histories(self, state: Any, update: Any) -> Any:
        if not isinstance(update, dict):
            return show(update)
        merged = dict(update)
        for key in merged.keys() & self._histories:
            if isinstance(update[key], Overwrite):
                merged[key] = update[key].value
            elif update[key] is not None:
                with suppress(Exception):  # The graph will raise the same, in its own place.
                    merged[key] = add_messages(list(field(state, key) or []), update[key])
        return show(merged)

    def _restore_histories(self, view: Any, _native: Any) -> Any:
        update = restore(view)
        if not isinstance(update, dict):
            return update
        everything = RemoveMessage(id=REMOVE_ALL_MESSAGES)
        return {
            key: [everything, *value] if key in self._histories and type(value) is list else value
            for key, value in update.items()
        }


@on_output
def returns_an_update(output: Any) -> str | None:
    if output is None:
        return "returned None, so the old state flows on; annotate the node if it may return None"
    return None


def _reducer_of(channel: Any) -> Any:
    """None for a channel that keeps the last value."""
    if isinstance(channel, BinaryOperatorAggregate):
        return channel.operator
    return None if isinstance(channel, LastValue | EphemeralValue) else channel


def _adds_messages(reducer: Any) -> bool:
    module = getattr(getattr(reducer, "func", reducer), "__module__", None)
    return module == add_messages.__module__


def _is_model(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, BaseModel)


def _fields_of_schema(schema: Any) -> dict[str, Any]:
    if _is_model(schema):
        return {
            name: Annotated[info.annotation, None, *info.metadata]
            for name, info in schema.model_fields.items()
        }
    return typing.get_type_hints(schema) if hasattr(schema, "__annotations__") else {}


def _check_of_field(schema: Any, declared: Any) -> Check | None:
    strict = check_of_type(declared)
    if strict is None or not _is_model(schema):
        return strict
    try:
        lenient = TypeAdapter[Any](declared)
    except Exception:
        return strict

    def objection(value: Any, call: Call, trace: Trace) -> str | None:
        """A pydantic state converts what it can, such as a dict to a model."""
        try:
            lenient.validate_python(value)
        except ValidationError:
            return strict.objection(value, call, trace)
        return None

    return Check(strict.channel, strict.rule, objection)
