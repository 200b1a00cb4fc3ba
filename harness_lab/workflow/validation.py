"""Refuses a workflow that could not run as written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.values.describe import brief
from harness_lab.workflow.conditions import check_condition, is_reference
from harness_lab.workflow.parts import Tool, Transition, compiled
from harness_lab.workflow.state import State

_KINDS = ("work", "review", "final")
MOST_RETRIES = 100


@contextmanager
def located(place: object) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def validate(
    states: Sequence[State], transitions: Sequence[Transition], tools: Sequence[Tool], start: str
) -> None:
    _refuse_twins("states", (state.name for state in states))
    _refuse_twins("tools", (tool.name for tool in tools))
    by_name, known_tools = {s.name: s for s in states}, {tool.name: tool for tool in tools}
    if start not in by_name:
        raise unknown_name("start state", start, by_name)
    for tool in tools:
        with located(f"tool {tool.name!r}"):
            compiled(tool.parameters)
            compiled(tool.returns or {})
    for state in states:
        with located(f"state {state.name!r}"):
            _check_state(state, known_tools)
    settled: set[str] = set()
    for number, transition in enumerate(transitions, 1):
        with located(f"transition {number}"):
            _check_transition(transition, by_name, known_tools)
            if transition.state in settled:
                raise UsageError(
                    f"never taken: an earlier one from {transition.state!r} has no condition"
                )
        if transition.condition is None:
            settled.add(transition.state)
    _check_paths(states, transitions, start)


def _refuse_twins(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise UsageError(f"two {what} are named {name!r}")


def _check_state(state: State, tools: Mapping[str, Tool]) -> None:
    if state.kind not in _KINDS:
        raise unknown_name("kind", str(state.kind), _KINDS)
    if type(state.retries) is not int or not 0 <= state.retries <= MOST_RETRIES:
        raise UsageError(f"retries goes from 0 to {MOST_RETRIES}, not {brief(state.retries)}")
    if state.kind == "final" and state.handler is not None:
        raise UsageError("a final state runs no handler")
    for name in state.tools:
        if name not in tools:
            raise unknown_name("tool", name, tools)


def _check_transition(
    transition: Transition, states: Mapping[str, State], tools: Mapping[str, Tool]
) -> None:
    for name in (transition.state, transition.next):
        if name not in states:
            raise unknown_name("state", name, states)
    if states[transition.state].kind == "final":
        raise UsageError(f"nothing leaves the final state {transition.state!r}")
    if not (transition.condition is None or callable(transition.condition)):
        check_condition(transition.condition)
    if transition.action is not None:
        _check_action(transition.action, states[transition.state], tools)


def _check_action(action: Any, state: State, tools: Mapping[str, Tool]) -> None:
    match action:
        case {"set": dict(), **rest} if not rest:
            pass
        case {"tool": str(name), "arguments": dict(arguments), **rest} if _only_into(rest):
            if name not in tools:
                raise unknown_name("tool", name, tools)
            if name not in state.tools:
                raise UsageError(f"tool {name!r} is not bound to state {state.name!r}")
            _check_arguments(tools[name], arguments)
        case _:
            raise UsageError(
                'an action is {"set": {...}} or {"tool": NAME, "arguments": {...}}, '
                f"not {brief(action)}"
            )


def _only_into(rest: Mapping[Any, Any]) -> bool:
    return all(key == "into" and isinstance(value, str) for key, value in rest.items())


def _check_arguments(tool: Tool, arguments: Mapping[str, Any]) -> None:
    """As far as they are known: a value from the context is checked when the tool is called."""
    later = {name: True for name, value in arguments.items() if is_reference(value)}
    properties = tool.parameters.get("properties", {})
    relaxed = {name: later.get(name, schema) for name, schema in properties.items()}
    keywords = ("required", "$defs", "definitions")
    schema = {key: tool.parameters[key] for key in keywords if key in tool.parameters}
    closed = tool.parameters.get("additionalProperties") is False
    schema |= {"properties": relaxed, "additionalProperties": not closed}
    if problem := compiled(schema).objection(arguments):
        raise UsageError(f"arguments of {tool.name!r} {problem}")


def _check_paths(states: Sequence[State], transitions: Sequence[Transition], start: str) -> None:
    reached = _spread({start}, [(t.state, t.next) for t in transitions])
    finals = {state.name for state in states if state.kind == "final"}
    ending = _spread(finals, [(t.next, t.state) for t in transitions])
    for state in states:
        if state.name not in reached:
            raise UsageError(f"state {state.name!r} cannot be reached from {start!r}")
    for state in states:
        if state.name not in ending:
            raise UsageError(f"no final state can be reached from state {state.name!r}")


def _spread(found: set[str], edges: list[tuple[str, str]]) -> set[str]:
    while more := {end for origin, end in edges if origin in found} - found:
        found = found | more
    return found
