"""The parts of a request beside its history, read alike from any dialect, and written back.

`Parts` holds those that a source has, by name:

- instructions: text, empty where there are none.
- tools, handoffs: `{name: {"description": ..., "parameters": schema}}`.
- settings: those that are set and that steer the reply, under the provider's own names.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import dropwhile
from typing import Any, NamedTuple

from harness_lab.chat.entries import Entry, pairs_of
from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    INSTRUCTIONS_KEYS,
    call_places,
    field,
    instructions_in,
    read_call,
    read_tool,
    role_of,
)
from harness_lab.chat.model import Message
from harness_lab.values.parts import part_at
from harness_lab.values.plain import to_plain

Parts = dict[str, Any]
Request = dict[str, Any]

# A list of what counts, since the rest holds ids, credentials and a log's own keys. The model's
# name is not here: another model is a change of the model layer, and not of the prompt.
SETTINGS = (
    *("tool_choice", "parallel_tool_calls", "max_tool_calls", "function_call"),
    *("temperature", "top_p", "top_k", "min_p", "n", "logit_bias"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "stop", "stop_sequences"),
    *("reasoning", "reasoning_effort", "thinking", "verbosity", "truncation"),
    *("response_format", "output_config", "output_format", "context_management"),
)
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def parts_of(request: Request) -> Parts:
    """The parts of a whole request. One that it lacks is empty, so that its loss shows."""
    return {
        "instructions": instructions_text(request),
        "tools": tools_in(request.get("tools")),
        "settings": settings_in(request),
    }


def recorded_parts(keys: Mapping[str, Any]) -> Parts:
    """The tools and settings among the keys that a log gave a conversation, if it kept any."""
    settings = settings_in(keys)
    if isinstance(keys.get("tools"), list):
        return {"tools": tools_in(keys["tools"]), "settings": settings}
    return {"settings": settings} if settings else {}


def instructions_text(request: Any) -> str:
    """All the instructions of a request, or of a list of messages, as one text."""
    return "\n\n".join(instructions_in(request))


def settings_in(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings among other keys, as plain data."""
    return {key: to_plain(given[key]) for key in SETTINGS if given.get(key) is not None}


def offer(description: Any, parameters: Any) -> dict[str, Any]:
    """One entry of `tools` or `handoffs`."""
    return {"description": description or "", "parameters": parameters or {}}


def tools_in(definitions: Any) -> dict[str, Any]:
    """Tool definitions in any dialect, as the part `tools`."""
    return {
        name: offer(field(_specification(definition), "description"), _schema_of(definition))
        for name, definition in _by_name(definitions).items()
    }


def _by_name(definitions: Any) -> dict[str, Any]:
    """A tool that the provider runs may have only a type."""
    listed = definitions if isinstance(definitions, list | tuple) else ()
    return {
        tool.name if (tool := read_tool(each)) else str(field(each, "type")): each
        for each in listed
    }


def _specification(definition: Any) -> Any:
    return field(definition, "function") or field(definition, "custom") or definition


def _schema_of(definition: Any) -> Any:
    return tool.schema if (tool := read_tool(definition)) else None


def reoffered(
    offered: Any,
    before: Mapping[str, Any],
    natives: Mapping[str, Any],
    redefine: Callable[[Any, Any, Any, Any], Any],
) -> list[Any]:
    """A source's own tool objects for the part `offered`, which was `before` as they were read.

    `redefine(native, name, description, parameters)` makes a changed or a new one from another.
    """
    if not isinstance(offered, dict) or not natives:
        return []
    first = next(iter(natives.values()))
    return [
        natives[name]
        if name in before and entry == before[name]
        else redefine(
            natives.get(name, first), name, field(entry, "description"), field(entry, "parameters")
        )
        for name, entry in offered.items()
    ]


def with_tools(definitions: Any, offered: Any) -> list[Any]:
    """Tool definitions that offer `offered`, in the dialect that they were in."""
    return reoffered(offered, tools_in(definitions), _by_name(definitions), _redefined)


def _redefined(definition: Any, name: Any, description: Any, parameters: Any) -> Any:
    old = _specification(definition)
    if not isinstance(old, dict):
        return definition
    key = next((key for key in _SCHEMA_KEYS if key in old), _SCHEMA_KEYS[0])
    new = {**old, "name": name, "description": description, key: parameters}
    if old is definition:
        return new
    return {key: new if part is old else part for key, part in definition.items()}


def changed_settings(before: Mapping[str, Any], after: Any) -> dict[str, Any]:
    """The settings that differ. One that is gone is None."""
    now = after if isinstance(after, dict) else {}
    return {key: now.get(key) for key in {**before, **now} if now.get(key) != before.get(key)}


def with_instructions(messages: Iterable[Any], text: Any) -> list[Any]:
    """The messages, led by `text` in place of their own instructions."""
    rest = dropwhile(lambda message: role_of(message) in INSTRUCTION_ROLES, messages)
    return [*([{"role": "system", "content": text}] if text else []), *rest]


def with_parts(request: Request, changed: Parts) -> Request:
    """The request with other parts, in its own dialect."""
    edits: Request = {}
    if "instructions" in changed:
        text = changed["instructions"]
        beside = next((key for key in INSTRUCTIONS_KEYS if key in request), None)
        if beside is not None:
            edits[beside] = text or None
        if isinstance(messages := request.get("messages"), list):
            edits["messages"] = with_instructions(messages, None if beside else text)
    if "tools" in changed:
        edits["tools"] = with_tools(request.get("tools"), changed["tools"]) or None
    if "settings" in changed:
        edits |= changed_settings(settings_in(request), changed["settings"])
    merged = {**request, **edits}
    return {key: part for key, part in merged.items() if part is not None or key not in edits}


class NewResult(NamedTuple):
    """A result that answers the last reply. `call` is in the normal form."""

    tool: str
    call: Message
    content: Any
    entry: Entry


def new_results(messages: Any) -> list[NewResult]:
    """The results that the model is sent for the first time."""
    listed = messages if isinstance(messages, list) else []
    replies = [at for at, message in enumerate(listed) if role_of(message) == "assistant"]
    # A reply may be spread over several items in a row.
    start = replies.pop() if replies else len(listed)
    while replies and replies[-1] == start - 1:
        start = replies.pop()
    found = []
    for asked, entry in pairs_of(listed[start:]):
        places = call_places(listed[start + asked.message])
        call = next(read_call(p.record) for p in places if p.within == asked.within)
        entry = entry._replace(message=start + entry.message)
        content = field(part_at(listed, entry.path), entry.content_field)
        found.append(NewResult(str(call.name), call.in_normal_form(), content, entry))
    return found
