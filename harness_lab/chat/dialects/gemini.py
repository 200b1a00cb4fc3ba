"""Google's Gemini: `contents` of `parts`, keys in either case, and calls that may have no id."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, groupby
from typing import Any

from harness_lab.chat.dialect import Api, CallsSoFar, Dialect
from harness_lab.chat.events import Event, pieces_of
from harness_lab.chat.model import (
    HOSTED_CALLS,
    Place,
    RawMessage,
    Tool,
    ToolCall,
    content_text,
    field,
    holding,
    text_of,
    tool_message,
)

_CALL = ("functionCall", "function_call")
_RESULT = ("functionResponse", "function_response")
_CODE_RUN = ("executableCode", "executable_code")
_FINISH = ("finishReason", "finish_reason")
_MEDIA = ("inlineData", "inline_data", "fileData", "file_data")
_PART_KINDS = (
    *("text", "function_call", "function_response", "inline_data", "file_data"),
    *("executable_code", "code_execution_result", "tool_call", "tool_response"),
    *("thought", "thought_signature", "audio_transcription"),
)
# The API takes only an object as a result, so clients put any other value under one of these.
_WRAPPERS = (["result"], ["output"])
_FAILURES = (
    *("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE"),
    *("TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE", "NO_IMAGE"),
)
_ENDINGS = {
    "STOP": "stop",
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), "length"),
    **dict.fromkeys(_FAILURES, "failed"),
}
# Any other finish reason names the filter that withheld the reply.
_NOT_FILTERS = (None, *_ENDINGS, "OTHER", "IMAGE_OTHER", "FINISH_REASON_UNSPECIFIED")
# The API has no word for "there are calls", except where they could not be read.
_FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "tool_calls": _FAILURES[0]}
_COUNTS = tuple(f"{end}{of}" for end in ("min", "max") for of in ("Items", "Length", "Properties"))


@lru_cache(maxsize=512)
def snake_case(key: str) -> str:
    """The API takes `top_p` and `topP` alike."""
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)


def camel_case(key: str) -> str:
    """The spelling in which the API answers."""
    return re.sub("_([a-z])", lambda letter: letter[1].upper(), key)


def _either(value: Any, keys: Sequence[str]) -> Any:
    return next((found for key in keys if (found := field(value, key)) is not None), None)


def _parts(content: Any) -> list[Any]:
    parts = field(content, "parts")
    return parts if isinstance(parts, list) else []


def _holding(content: Any, keys: Sequence[str]) -> Iterator[tuple[int, str, Any]]:
    for at, part in enumerate(_parts(content)):
        for key in keys:
            if (record := field(part, key)) is not None:
                yield at, key, record


def _is_part(part: Any) -> bool:
    return isinstance(part, dict) and any(snake_case(str(key)) in _PART_KINDS for key in part)


def _is_content(value: Any) -> bool:
    """The parts of other dialects have a `type`."""
    if not isinstance(value, dict) or "content" in value:
        return False
    if not (parts := _parts(value)):
        return value.get("role") == "model"
    return all(isinstance(part, dict) and "type" not in part for part in parts)


def _implied_role(value: Any) -> str | None:
    is_bare = isinstance(value, dict) and value.keys() <= {"parts", "role"}
    return "user" if is_bare and any(map(_is_part, _parts(value))) else None


def _find_calls(content: Any) -> list[Place]:
    return [
        Place(_with_arguments(call), ("parts", at), "id", inner=(key,), tool=field(call, "name"))
        for at, key, call in _holding(content, _CALL)
    ]


def _with_arguments(call: Any) -> Any:
    """A call without arguments leaves `args` out. With it, the record reads as LangChain's does."""
    if field(call, "args") is not None:
        return call
    return {"id": field(call, "id"), "name": field(call, "name"), "args": {}}


def _find_results(content: Any, _role: str | None = None) -> list[Place]:
    places = []
    for at, key, result in _holding(content, _RESULT):
        response = field(result, "response")
        is_wrapped = isinstance(response, dict) and list(response) in _WRAPPERS
        places.append(
            Place(
                result,
                ("parts", at),
                "id",
                ("response", *response) if is_wrapped else ("response",),
                final=not _either(result, ("willContinue", "will_continue")),
                inner=(key,),
                tool=field(result, "name"),
                as_data=(lambda value: value) if is_wrapped else _as_object,
            )
        )
    return places


def _as_object(value: Any) -> Any:
    return value if isinstance(value, dict) else {"result": value}


def _read_tool(declaration: Any) -> Tool | None:
    if not isinstance(declaration, dict) or "type" in declaration or "name" not in declaration:
        return None
    if schema := _either(declaration, ("parametersJsonSchema", "parameters_json_schema")):
        return Tool(declaration["name"], schema)
    if schema := declaration.get("parameters"):
        return Tool(declaration["name"], _json_schema(schema), bool(declaration.get("strict")))
    return None


def _json_schema(schema: Any) -> Any:
    """From the API's subset of OpenAPI: types in capitals, `nullable`, and counts as text."""
    if not isinstance(schema, dict):
        return schema
    converted: dict[str, Any] = {}
    for written, part in schema.items():
        key = camel_case(str(written))
        if key == "type" and isinstance(part, str):
            if (kind := part.lower()) != "type_unspecified":
                converted[key] = [kind, "null"] if schema.get("nullable") is True else kind
        elif key in ("properties", "defs") and isinstance(part, dict):
            converted[key] = {name: _json_schema(each) for name, each in part.items()}
        elif key == "anyOf" and isinstance(part, list):
            options = [_json_schema(each) for each in part]
            converted[key] = [*options, {"type": "null"}] if schema.get("nullable") else options
        elif key in ("items", "additionalProperties"):
            converted[key] = _json_schema(part)
        elif key in _COUNTS and isinstance(part, str) and part.isdecimal():
            converted[key] = int(part)
        elif key != "nullable":
            converted[key] = part
    kind = str(schema.get("type")).lower()
    if isinstance(listed := converted.get("enum"), list):
        if kind in ("integer", "number"):  # The API lists numbers as text.
            listed = [_number(each) for each in listed]
        converted["enum"] = [*listed, None] if schema.get("nullable") is True else listed
    return converted


def _number(text: Any) -> Any:
    is_number = isinstance(text, str) and re.fullmatch(r"-?\d+(\.\d+)?", text)
    return float(text) if is_number else text


def _to_normal(content: RawMessage, so_far: CallsSoFar) -> list[RawMessage] | None:
    if not _is_content(content):
        return None
    if content.get("role") == "model":
        return [_reply(content, so_far)]
    role = content.get("role") or "user"
    results = iter(_find_results(content))
    waiting = list(so_far.waiting)
    chat: list[RawMessage] = []
    for are_results, group in groupby(_parts(content), lambda p: _either(p, _RESULT) is not None):
        if not are_results:
            chat.append({"role": role, "content": _said(list(group))})
            continue
        chat += [_result(place, waiting) for _, place in zip(group, results, strict=False)]
    # Results are paired by name, so text or a picture beside them does not part them from a call.
    return sorted(chat, key=lambda message: message["role"] != "tool")


def _result(place: Place, waiting: list[ToolCall]) -> RawMessage:
    named = [call for call in waiting if call.name == place.tool]
    made_up = (call for call in named if not place.id or str(call.id).startswith(f"{call.name}#"))
    call = next((c for c in waiting if c.id == place.id), None) or next(made_up, None)
    if call is not None:
        waiting.remove(call)
    call_id = call.id if call else place.id or f"{place.tool}#"
    result = tool_message(call_id, place.tool, content_text(place.content))
    response = field(place.record, "response")
    failed = isinstance(response, dict) and list(response) == ["error"]
    return {**result, "is_error": True} if failed else result


def _said(parts: list[Any]) -> Any:
    """Text, or a list where there are pictures or files among it."""
    if not any(_either(part, _MEDIA) for part in parts):
        return text_of(parts)
    return [
        {"type": "media", **part}
        if _either(part, _MEDIA)
        else {"type": "text", "text": text_of([part])}
        for part in parts
        if _either(part, _MEDIA) or text_of([part])
    ]


def _reply(content: Any, so_far: CallsSoFar) -> RawMessage:
    """A call without an id gets its tool's name and its number among the reply's calls of that."""
    taken = {str(call.id) for call in so_far.waiting}
    calls = []
    for _, _, record in _holding(content, _CALL):
        name, arguments = field(record, "name"), field(record, "args")
        free = (made for number in count(1) if (made := f"{name}#{number}") not in taken)
        call = ToolCall(field(record, "id") or next(free), name, arguments or {}, False)
        taken.add(str(call.id))
        calls.append(call.in_normal_form())
    said = _said(_parts(content))
    reply: RawMessage = {"role": "assistant", "content": said or (None if calls else "")}
    if any(_holding(content, _CODE_RUN)):
        reply[HOSTED_CALLS] = ["code_execution"]
    return {**reply, "tool_calls": calls} if calls else holding(reply, _unsaid(content))


def _unsaid(content: Any) -> Iterator[str]:
    if any(field(part, "thought") for part in _parts(content)):
        yield "thinking"
    if any(_holding(content, ("toolCall", "tool_call", "toolResponse", "tool_response"))):
        yield "server_tool_use"


def _is_completion(value: Any) -> bool:
    keys = ("candidates", "promptFeedback", "prompt_feedback", "usageMetadata")
    return isinstance(value, dict) and any(key in value for key in keys) and "choices" not in value


def _find_reply(completion: Any) -> Any:
    """A reply that the provider blocked holds the reason as its refusal."""
    candidates = field(completion, "candidates")
    first = candidates[0] if candidates and isinstance(candidates, list) else None
    feedback = _either(completion, ("promptFeedback", "prompt_feedback"))
    finish = _either(first, _FINISH) or _either(feedback, ("blockReason", "block_reason"))
    if finish is None and not _parts(field(first, "content")):
        return None
    reply = _reply(field(first, "content"), CallsSoFar())
    if reply["content"] == "" and (first is None or finish not in _NOT_FILTERS):
        reply["refusal"] = finish
    return {"message": reply, "finish_reason": finish}


def _assemble(events: Sequence[Event]) -> RawMessage:
    completion: RawMessage = {}
    candidates: dict[Any, RawMessage] = {}
    for chunk in (event.data for event in events if isinstance(event.data, dict)):
        completion.update(chunk)
        for piece in chunk.get("candidates") or ():
            candidate = candidates.setdefault(piece.get("index", 0), {})
            parts = _parts(candidate.get("content"))
            for part in _parts(piece.get("content")):
                _add_part(parts, part)
            candidate.update(piece, content={"role": "model", "parts": parts})
    return {**completion, "candidates": list(candidates.values())}


def _add_part(parts: list[RawMessage], part: RawMessage) -> None:
    last = parts[-1] if parts else {}
    if "text" in part and "text" in last and last.get("thought") == part.get("thought"):
        parts[-1] = {**last, **part, "text": last["text"] + part["text"]}
    elif "functionCall" in part and field(last.get("functionCall"), "willContinue"):
        parts[-1] = {**last, "functionCall": _continued(last["functionCall"], part["functionCall"])}
    elif "functionCall" in part:
        parts.append({**part, "functionCall": _continued({}, part["functionCall"])})
    else:
        parts.append(part)


def _continued(call: RawMessage, piece: RawMessage) -> RawMessage:
    """Vertex can stream arguments, each piece with the path of the value that it adds to."""
    call = {key: part for key, part in call.items() if key != "willContinue"}
    call |= {key: part for key, part in piece.items() if key != "partialArgs"}
    for argument in piece.get("partialArgs") or ():
        steps = re.findall(r"""\[(\d+)]|\[['"](.*?)['"]]|\.([^.\[]+)""", argument["jsonPath"])
        path = [int(index) if index else quoted or name for index, quoted, name in steps]
        value = _either(argument, ("stringValue", "numberValue", "boolValue"))
        if value is not None or "nullValue" in argument:
            call["args"] = _with_piece(call.get("args"), path, value)
    return call


def _with_piece(whole: Any, path: list[Any], value: Any) -> Any:
    if not path:
        return whole + value if isinstance(whole, str) and isinstance(value, str) else value
    step, *rest = path
    if isinstance(step, str):
        return {**(whole or {}), step: _with_piece((whole or {}).get(step), rest, value)}
    items = whole or []
    old = items[step] if step < len(items) else None
    return [*items[:step], _with_piece(old, rest, value), *items[step + 1 :]]


def _spread(completion: RawMessage) -> Iterator[Event]:
    candidates = completion.get("candidates") or []
    for index, candidate in enumerate(candidates):
        pieces = [piece for part in _parts(candidate.get("content")) for piece in _in_pieces(part)]
        for at, piece in enumerate(pieces or [{"text": ""}], 1):
            is_last = at >= len(pieces)
            content = {"role": "model", "parts": [piece]}
            sent = {**(candidate if is_last else {}), "index": index, "content": content}
            yield Event({**completion, "candidates": [sent]})
    if not candidates:
        yield Event(completion)


def _in_pieces(part: RawMessage) -> list[RawMessage]:
    if part.keys() != {"text"}:
        return [part]
    return [{"text": piece} for piece in pieces_of(part["text"])]


def _ends_answer(event: Event) -> bool:
    candidates = field(event.data, "candidates")
    return isinstance(candidates, list) and any(_either(each, _FINISH) for each in candidates)


def _with_answer(
    completion: RawMessage, text: str, calls: Sequence[ToolCall], finish: str
) -> RawMessage:
    first, *others = completion.get("candidates") or [{}]
    old = _parts(first.get("content"))
    parts = [part for part in old if part.get("thought")]
    parts += [{"text": text}] if text or not calls else []
    # A call keeps its signature, which the API asks for in the next request.
    called = [part for part in old if _either(part, _CALL)]
    has_ids = any(field(_either(part, _CALL), "id") for part in called)
    for at, call in enumerate(calls):
        beside = {k: v for k, v in called[at].items() if k not in _CALL} if at < len(called) else {}
        record = {"name": call.name, "args": call.parsed(), **({"id": call.id} if has_ids else {})}
        parts.append({**beside, "functionCall": record})
    changed = {key: part for key, part in first.items() if key not in _FINISH}
    changed["content"] = {"role": "model", "parts": parts}
    changed["finishReason"] = _FINISH_REASONS.get(finish, finish)
    return {**completion, "candidates": [changed, *others]}


def _listed(contents: Any) -> Any:
    """The API takes one content, or one part, in place of a list of them."""
    if isinstance(contents, dict):
        contents = [contents]
    if not isinstance(contents, list):
        return contents
    if not any(isinstance(field(each, "parts"), dict) for each in contents):
        return contents
    return [
        {**each, "parts": [each["parts"]]} if isinstance(field(each, "parts"), dict) else each
        for each in contents
    ]


def _unknown_kinds(content: Any) -> list[str]:
    parts = _parts(content) if _is_content(content) else []
    return [str(next(iter(part))) for part in parts if part and not _is_part(part)]


DIALECT = Dialect(
    # Its tools' schemas must be converted before they are taken for JSON Schema.
    precedence=0,
    messages_key="contents",
    as_list=_listed,
    instructions_keys=("systemInstruction", "system_instruction"),
    write_instructions=lambda text: {"parts": [{"text": text}]},
    settings_keys=("generationConfig", "generation_config"),
    held_keys=("cachedContent", "cached_content"),
    read_tool=_read_tool,
    tool_group_keys=("functionDeclarations", "function_declarations"),
    role_of_name={"model": "assistant"},
    implied_role=_implied_role,
    content_key="parts",
    unknown_kinds=_unknown_kinds,
    find_calls=_find_calls,
    find_results=_find_results,
    continues_reply=lambda content: bool(field(content, "role") == "model"),
    to_normal=_to_normal,
    find_reply=_find_reply,
    endings=_ENDINGS,
    api=Api(
        name="gemini",
        recognizes=_is_completion,
        assemble=_assemble,
        spread=_spread,
        ends_answer=_ends_answer,
        with_answer=_with_answer,
        streams_arguments=False,
        error_event=Event(
            {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}
        ),
    ),
)
