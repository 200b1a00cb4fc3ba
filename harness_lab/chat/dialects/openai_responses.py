"""OpenAI Responses: a list of items, in which calls, results and reasoning have no role."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.dialect import Api, CallsSoFar, Dialect
from harness_lab.chat.events import Event, as_text, error_body, pieces_of
from harness_lab.chat.model import (
    HOSTED_CALLS,
    Place,
    RawMessage,
    Tool,
    ToolCall,
    field,
    holding,
    text_of,
    tool_message,
)

MESSAGE = "message"
CALL = "function_call"
RESULT = "function_call_output"
# The calls that the client answers, each with the keys that hold its arguments.
_ARGUMENTS = {
    CALL: ("arguments",),
    "custom_tool_call": ("input",),
    "computer_call": ("action", "actions"),
    "local_shell_call": ("action",),
    "shell_call": ("action",),
    "apply_patch_call": ("operation",),
}
_CALLS = tuple(_ARGUMENTS)
_RESULTS = tuple(f"{kind}_output" for kind in _CALLS)
_TEXT_RESULTS = (RESULT, "custom_tool_call_output")
_HOSTED_CALLS = ("mcp_call", "code_interpreter_call", "image_generation_call", "program")
# Each stands for earlier items, which the request does not show.
_STAND_INS = ("item_reference", "compaction")
# What travels with the turns, and is neither said by anyone nor a call for the client to run.
_ASIDES = (
    *_HOSTED_CALLS,
    *_STAND_INS,
    *("reasoning", "reasoning_deadline", "current_time_reminder", "compaction_trigger"),
    *("web_search_call", "file_search_call", "program_output", "configuration_update"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "additional_tools"),
    *("tool_search_call", "tool_search_output", "clock_call", "clock_call_output"),
    *(f"video_{use}_call{end}" for use in ("read", "metadata") for end in ("", "_output")),
)
ROLE_OF_TYPE = {
    **dict.fromkeys((*_CALLS, *_ASIDES), "assistant"),
    **dict.fromkeys(_RESULTS, "tool"),
}
_UNNAMED_TOOLS = ("computer", "computer_use_preview", "local_shell", "shell", "apply_patch")
_LIMITS = ("max_output_tokens", "max_messages", "reasoning_deadline_exceeded")
_UNDER_WAY = ("queued", "in_progress")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def call_item(call_id: Any, name: Any, arguments: Any) -> RawMessage:
    """The item for a tool call."""
    return {"type": CALL, "call_id": call_id, "name": name, "arguments": arguments}


def result_item(call_id: Any, output: Any) -> RawMessage:
    """The item for a tool's result."""
    return {"type": RESULT, "call_id": call_id, "output": output}


def kind_of(item: Any) -> Any:
    """An item's `type`, which a message may leave out. None for what is no item."""
    return field(item, "type") or (MESSAGE if field(item, "role") else None)


def belongs_to_reply(item: Any) -> bool:
    """Reasoning and the calls and results of hosted tools all travel with the reply."""
    if field(item, "type") in (None, MESSAGE):
        return bool(field(item, "role") == "assistant")
    return bool(field(item, "type") != RESULT)


def reply_contents(items: list[Any]) -> tuple[list[Any], list[Any], list[str]]:
    """A reply's texts, its calls, and the kinds of all else. What is no item counts as a call."""
    texts, calls, others = [], [], []
    for item in items:
        if kind_of(item) == MESSAGE:
            content = field(item, "content")
            for part in content if isinstance(content, list) else [{"text": content}]:
                if field(part, "type") == "refusal":
                    others.append("refusal")
                else:
                    texts.append(field(part, "text"))
        elif kind_of(item) in (CALL, None):
            calls.append(_read_call(item) or item)
        else:
            others.append(str(kind_of(item)))
    return texts, calls, others


def is_aside(item: Any) -> bool:
    """Whether the item is neither a message, nor a call that the client runs, nor its result."""
    return field(item, "type") in _ASIDES or is_bare_reference(item)


def is_bare_reference(item: Any) -> bool:
    """A reference to a stored item may leave out its type."""
    return isinstance(item, dict) and item.keys() == {"id"}


def stands_for_earlier(item: Any) -> bool:
    """Whether the item may hold a call that a later result answers."""
    return field(item, "type") in _STAND_INS or is_bare_reference(item)


def _find_calls(item: Any) -> list[Place]:
    if field(item, "type") not in _CALLS:
        return []
    # The model does not wait for the result of an async call.
    return [Place(item, (), "call_id", final=not field(item, "async"))]


def _read_call(item: Any) -> ToolCall | None:
    if (kind := field(item, "type")) not in _CALLS:
        return None
    call_id, name = field(item, "call_id"), field(item, "name")
    if kind == CALL:
        return ToolCall(call_id, name, field(item, "arguments"), True)
    given = {key: part for key in _ARGUMENTS[kind] if (part := field(item, key)) is not None}
    return ToolCall(call_id, name or kind.removesuffix("_call"), given, False)


def _find_results(item: Any, role: str | None) -> list[Place]:
    if role != "tool" or (kind := field(item, "type")) not in _RESULTS:
        return []
    by_own_id = kind == "local_shell_call_output" and not field(item, "call_id")
    as_data = None if kind in _TEXT_RESULTS or by_own_id else lambda value: value
    return [Place(item, (), "id" if by_own_id else "call_id", ("output",), as_data=as_data)]


def _read_tool(tool: Any) -> Tool | None:
    name, schema = field(tool, "name"), field(tool, "parameters")
    return Tool(name, schema, bool(field(tool, "strict"))) if name and schema else None


def _to_normal(item: RawMessage, so_far: CallsSoFar) -> list[RawMessage] | None:
    if item.get("type") in _HOSTED_CALLS:
        return [{"role": "assistant", "content": None, HOSTED_CALLS: [_hosted_name(item)]}]
    if is_aside(item):
        return []
    for place in _find_results(item, "tool"):
        name = so_far.name_of(place.id) or item.get("name")
        return [tool_message(place.id, name, _result_content(item))]
    if call := _read_call(item):
        return [{"role": "assistant", "content": None, "tool_calls": [call.in_normal_form()]}]
    return None


def _result_content(item: RawMessage) -> Any:
    """The tools that the API defines answer with objects, or with a status alone."""
    output = item.get("output")
    if item["type"] in _TEXT_RESULTS:
        return output
    return as_text(item.get("status") or "" if output is None else output)


def _hosted_name(item: Any) -> Any:
    return field(item, "name") or field(item, "type").removesuffix("_call")


def _find_reply(response: Any) -> Any:
    """All its items as one message. A call whose result is beside it was run by the provider."""
    items = field(response, "output")
    if not isinstance(items, list) or not _is_response(response):
        return None
    answered = [place.id for item in items for place in _find_results(item, "tool")]
    parts = [part for item in items if kind_of(item) == MESSAGE for part in _content(item)]
    calls = [call for item in items if (call := _read_call(item)) and call.id not in answered]
    hosted = [
        _hosted_name(item)
        for item in items
        if field(item, "type") in _HOSTED_CALLS or ((c := _read_call(item)) and c.id in answered)
    ]
    reply: RawMessage = {"role": "assistant", "content": text_of(parts) or (None if calls else "")}
    more = {
        "tool_calls": [call.in_normal_form() for call in calls],
        "refusal": "".join(str(field(part, "refusal") or "") for part in parts),
        HOSTED_CALLS: hosted,
    }
    reply |= {key: part for key, part in more.items() if part}
    status = field(response, "status") or "completed"
    finish = field(field(response, "incomplete_details"), "reason") or status
    others = [kind_of(item) for item in items if kind_of(item) != MESSAGE]
    # A background response is empty until it is fetched again, and the caller may stop one.
    others += [finish] if finish in (*_UNDER_WAY, "cancelled", "steered") else []
    reply = holding(reply, others)
    return {"message": reply, "finish_reason": None if status in _UNDER_WAY else finish}


def _content(item: Any) -> list[Any]:
    content = field(item, "content")
    return content if isinstance(content, list) else [content]


def _is_response(value: Any) -> bool:
    if field(value, "object") == "response":
        return True
    # Compatible servers leave keys out, and a job's result may have an `output` too.
    items = value.get("output") if isinstance(value, dict) and "id" in value else None
    kinds = [field(item, "type") for item in items] if isinstance(items, list) else []
    return any(kind in (MESSAGE, CALL) for kind in kinds)


def _recognizes(data: Any) -> bool:
    return _is_response(data) or str(field(data, "type")).startswith("response.")


def _assemble(events: Sequence[Event]) -> RawMessage:
    """The last event holds the whole reply. Without it, the items are put together as they came."""
    response: RawMessage = {"object": "response"}
    items: dict[Any, RawMessage] = {}
    ended = False
    for data in (event.data for event in events if isinstance(event.data, dict)):
        kind = data.get("type")
        if isinstance(data.get("response"), dict):
            response.update(data["response"])
            ended = kind in _LAST_EVENTS
            if ended and response.get("status") in (None, *_UNDER_WAY):
                response["status"] = str(kind).removeprefix("response.")
        elif kind in ("response.output_item.added", "response.output_item.done"):
            items[data.get("output_index", len(items))] = dict(data["item"])
        elif kind == "error" or data.get("error"):
            response["error"] = data.get("error") or data
        elif (item := items.get(data.get("output_index"))) is not None:
            _add_delta(item, kind, data.get("delta"))
    if not ended:
        response["status"] = "in_progress"
    return {**response, "output": (ended and response.get("output")) or list(items.values())}


def _add_delta(item: RawMessage, kind: Any, delta: Any) -> None:
    if kind == "response.output_text.delta":
        item["content"] = [_text_part(text_of(item.get("content")) + delta)]
    elif kind == "response.function_call_arguments.delta":
        item["arguments"] = (item.get("arguments") or "") + delta


def _text_part(text: str) -> RawMessage:
    return {"type": "output_text", "text": text, "annotations": []}


def _spread(response: RawMessage) -> Iterator[Event]:
    opening: RawMessage = {
        **response,
        "output": [],
        "status": "in_progress",
        "incomplete_details": None,
    }
    steps: list[tuple[str, RawMessage]] = [("created", {"response": opening})]
    for index, item in enumerate(response["output"]):
        where = {"output_index": index, "item_id": item.get("id")}
        steps += [(kind, {**where, **fields}) for kind, fields in _item_in_pieces(item)]
    if response.get("status") not in _UNDER_WAY:
        steps.append((response.get("status") or "completed", {"response": response}))
    for number, (kind, fields) in enumerate(steps):
        name = f"response.{kind}"
        yield Event({"type": name, "sequence_number": number, **fields}, name)


def _item_in_pieces(item: RawMessage) -> Iterator[tuple[str, RawMessage]]:
    if item.get("type") == CALL:
        yield "output_item.added", {"item": {**item, "arguments": ""}}
        for piece in pieces_of(item["arguments"]):
            yield "function_call_arguments.delta", {"delta": piece}
        yield "function_call_arguments.done", {key: item[key] for key in ("name", "arguments")}
    elif item.get("type") == MESSAGE:
        yield "output_item.added", {"item": {**item, "content": []}}
        for at, part in enumerate(item["content"]):
            where = {"content_index": at, "logprobs": []}
            is_text = part.get("type") == "output_text"
            yield "content_part.added", {**where, "part": {**part, "text": ""} if is_text else part}
            if is_text:
                for piece in pieces_of(part["text"]):
                    yield "output_text.delta", {**where, "delta": piece}
                yield "output_text.done", {**where, "text": part["text"]}
            yield "content_part.done", {**where, "part": part}
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}


def _ends_stream(event: Event) -> bool:
    return field(event.data, "type") in (*_LAST_EVENTS, "error")


def _with_answer(
    response: RawMessage, text: str, calls: Sequence[ToolCall], finish: str
) -> RawMessage:
    """What stays the same keeps its item. The API has no finish reason that announces calls."""
    old = response["output"]
    made = [item for item in old if _read_call(item)]
    said = [item for item in old if kind_of(item) == MESSAGE]
    if text != text_of([part for item in said for part in _content(item)]):
        empty = {"type": MESSAGE, "id": "msg_0", "role": "assistant", "status": "completed"}
        said = [{**(said[0] if said else empty), "content": [_text_part(text)]}]
    items = [*(item for item in old if item not in made and kind_of(item) != MESSAGE), *said]
    for at, call in enumerate(calls):
        own = next((item for item in made if item.get("call_id") == call.id), {"id": f"fc_{at}"})
        rewritten = {**own, **call_item(call.id, call.name, as_text(call.arguments))}
        items.append(rewritten if own.get("type", CALL) == CALL else own)
    changed = {**response, "output": items}
    if finish != "length":
        return changed
    return {
        **changed,
        "status": "incomplete",
        "incomplete_details": {"reason": "max_output_tokens"},
    }


DIALECT = Dialect(
    # A result has the role `tool`, and would else be read as a chat message.
    precedence=0,
    messages_key="input",
    as_list=lambda given: [{"role": "user", "content": given}] if type(given) is str else given,
    instructions_keys=("instructions",),
    held_keys=("previous_response_id", "conversation", "prompt"),
    read_tool=_read_tool,
    tool_group_keys=("tools",),
    offers_unnamed=lambda tool: field(tool, "type") in (*_UNNAMED_TOOLS, "tool_search"),
    role_of_type=ROLE_OF_TYPE,
    text_parts=("input_text", "output_text"),
    other_parts=("input_image", "input_file", "input_audio", "input_video_reference", "refusal"),
    find_calls=_find_calls,
    read_call=_read_call,
    find_results=_find_results,
    continues_reply=lambda item: field(item, "type") in (*_CALLS, *_HOSTED_CALLS),
    to_normal=_to_normal,
    find_reply=_find_reply,
    endings={"completed": "stop", **dict.fromkeys(_LIMITS, "length")},
    api=Api(
        name="responses",
        recognizes=_recognizes,
        assemble=_assemble,
        spread=_spread,
        ends_answer=_ends_stream,
        ends_stream=_ends_stream,
        with_answer=_with_answer,
        error_event=Event(
            {**error_body("server_error", "Overloaded"), "message": "Overloaded"}, "error"
        ),
    ),
)
