"""The parts of a request beside its history, read alike from any dialect, and written back.

`Parts` holds those that a source has, by name:

- instructions: text, empty where there are none.
- tools, handoffs: `{name: {"description": ..., "parameters": schema}}`.
- settings: those that are set and steer the reply, under the provider's names in snake case.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import dropwhile
from typing import Any, NamedTuple

from harness_lab.chat.dialect import Dialect
from harness_lab.chat.dialects import anthropic
from harness_lab.chat.dialects.gemini import camel_case, snake_case
from harness_lab.chat.dialects.openai_responses import is_aside
from harness_lab.chat.entries import pairs_of, results_of
from harness_lab.chat.events import json_or_text
from harness_lab.chat.messages import (
    HELD_KEYS,
    INSTRUCTION_ROLES,
    INSTRUCTIONS_KEYS,
    field,
    instructions_in,
    read_call,
    read_tool,
    role_of,
)
from harness_lab.chat.model import RawMessage, ToolCall, content_text
from harness_lab.chat.normal import flat_text
from harness_lab.chat.registry import DIALECTS
from harness_lab.chat.tools import each_tool, name_of_tool, regrouped
from harness_lab.core.values.parts import replace_part
from harness_lab.core.values.paths import Path
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.names import is_credential

Parts = dict[str, Any]
Request = dict[str, Any]

# What counts among a log's keys or a framework's, which hold much else. The model's name is not
# here: another model is a change of the model layer, and not of the prompt.
SETTINGS = (
    *("tool_choice", "parallel_tool_calls", "max_tool_calls", "function_call"),
    *("temperature", "top_p", "top_k", "min_p", "n", "logit_bias"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "stop", "stop_sequences"),
    *("reasoning", "reasoning_effort", "thinking", "verbosity", "truncation"),
    *("response_format", "output_config", "output_format", "context_management"),
)
_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema"),
    *("parametersJsonSchema", "parameters_json_schema"),
)
_BY_MESSAGES_KEY = {
    **{dialect.messages_key: dialect for dialect in DIALECTS if dialect.api},
    # It reads a Chat Completions request as well, and knows one key more.
    "messages": anthropic.DIALECT,
}
# On the wire every key is a setting, but for those that the APIs define as something else: the
# other parts, what names the caller or one request, and how the reply is delivered.
_NO_SETTINGS = frozenset(
    snake_case(str(key))
    for key in (
        *(*_BY_MESSAGES_KEY, *INSTRUCTIONS_KEYS, *HELD_KEYS, "tools", "model"),
        *("user", "metadata", "labels", "safety_identifier", "prompt_cache_key", "container"),
        *("seed", "prediction", "stream", "stream_options"),
    )
)


def _dialect_of(request: Request) -> Dialect:
    """A request that only continues stored turns may have no messages."""
    if "messages" in request:
        return anthropic.DIALECT
    known = _BY_MESSAGES_KEY.values()
    owners = (d for d in known if any(key in request for key in (d.messages_key, *d.held_keys)))
    return next(owners, anthropic.DIALECT)


def listed(request: Request) -> Request:
    """The request with a list of messages, where its API takes a shorter form. Else itself."""
    dialect = _dialect_of(request)
    if dialect.as_list is None:
        return request
    given = request.get(key := str(dialect.messages_key))
    messages = [] if given is None else dialect.as_list(given)
    return request if messages is given else {**request, key: messages}


def history_of(request: Request) -> Request:
    """The keys that hold the conversation: instructions, messages, and what the server holds."""
    dialect, whole = _dialect_of(request), listed(request)
    keys = (*dialect.instructions_keys, *dialect.held_keys, str(dialect.messages_key))
    return {key: whole[key] for key in keys if key in whole}


def with_history(request: Request, history: Any) -> Request:
    """The request with another `history_of` it. Any value but a dict stands for the messages."""
    old = history_of(request)
    new = history if isinstance(history, dict) else {_dialect_of(request).messages_key: history}
    return {**{key: part for key, part in request.items() if key not in old}, **new}


def parts_of(request: Request) -> Parts:
    """The parts of a whole request. One that it lacks is empty, so that its loss shows."""
    return {
        "instructions": instructions_text(request),
        "tools": tools_in(request.get("tools")),
        "settings": _settings_sent(request),
    }


def _settings_sent(request: Request) -> dict[str, Any]:
    gathered = _dialect_of(request).settings_keys
    found = {}
    for key, part in request.items():
        is_group = key in gathered and isinstance(part, dict)
        for written, value in part.items() if is_group else [(key, part)]:
            name = snake_case(written)
            if value is not None and name not in _NO_SETTINGS and not is_credential(name, value):
                found[name] = value
    return found


def unread_keys(request: Request) -> dict[str, Any]:
    """Those that are in no part and not in the history, such as the model's name."""
    read = {*history_of(request), "tools"}
    return {k: v for k, v in request.items() if k not in read and snake_case(k) in _NO_SETTINGS}


def _with_settings(request: Request, changed: Mapping[str, Any]) -> Request:
    """The edits for these settings, each in the place and the spelling that the request has."""
    gathered = _dialect_of(request).settings_keys
    group_key = next((key for key in gathered if key in request), next(iter(gathered), None))
    group = dict(request.get(group_key) or {}) if group_key else {}
    edits: Request = {}
    for name, value in changed.items():
        spellings = (name, camel_case(name)) if isinstance(name, str) else (name,)
        beside = next((key for key in spellings if key in request), None)
        if beside is not None or group_key is None:
            edits[beside or name] = value
        else:
            group[next((key for key in spellings if key in group), spellings[-1])] = value
            edits[group_key] = {key: part for key, part in group.items() if part is not None}
    return edits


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
    return {name_of_tool(each): each for each in each_tool(definitions)}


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
    flat = reoffered(offered, tools_in(definitions), _by_name(definitions), _redefined)
    return regrouped(flat, definitions)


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
        dialect = _dialect_of(request)
        keys, messages_key = dialect.instructions_keys, str(dialect.messages_key)
        # Only a request with `messages` may be of an API that has no key for instructions.
        unused = None if messages_key == "messages" else keys[0]
        beside = next((key for key in keys if key in request), unused)
        if beside is not None:
            edits[beside] = (
                dialect.write_instructions(text) if text and type(text) is str else text or None
            )
        if isinstance(messages := request.get(messages_key), list):
            edits[messages_key] = with_instructions(messages, None if beside else text)
    if "tools" in changed:
        edits["tools"] = with_tools(request.get("tools"), changed["tools"]) or None
    if "settings" in changed:
        edits |= _with_settings(
            request, changed_settings(_settings_sent(request), changed["settings"])
        )
    merged = {**request, **edits}
    return {key: part for key, part in merged.items() if part is not None or key not in edits}


class NewResult(NamedTuple):
    """A result that answers the last reply. `call` and `content` are in the normal form."""

    tool: str
    call: RawMessage
    content: Any
    # From the request to the content.
    path: Path
    as_data: Callable[[Any], Any] | None

    def replaced_in(self, request: Request, content: Any) -> Request:
        """The request with another content for this result."""
        if self.as_data is not None:
            content = self.as_data(json_or_text(content) if type(content) is str else content)
        return dict(replace_part(request, self.path, content))


def new_results(request: Request, held: Mapping[str, ToolCall] | None = None) -> list[NewResult]:
    """The results that the model is sent for the first time.

    `held` has, by their ids, the calls of earlier replies that the request may leave to the server.
    """
    key = str(_dialect_of(request).messages_key)
    messages = given if isinstance(given := request.get(key), list) else []
    start = len(messages)
    while start and (role_of(messages[start - 1]) != "assistant" or is_aside(messages[start - 1])):
        start -= 1
    # A reply may be spread over several items in a row.
    while start and role_of(messages[start - 1]) == "assistant":
        start -= 1
    turn = messages[start:]
    calls = {result.path: read_call(call.place.record) for call, result in pairs_of(turn)}
    found = []
    for result in results_of(turn):
        if call := calls.get(result.path) or (held or {}).get(str(result.id)):
            path = (key, *result._replace(message=start + result.message).content_path)
            content, as_data = result.place.content, result.place.as_data
            content = flat_text(content) if as_data is None else content_text(content)
            found.append(NewResult(str(call.name), call.in_normal_form(), content, path, as_data))
    return found
