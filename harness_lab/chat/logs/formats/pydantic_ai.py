"""pydantic-ai's message history, as `all_messages_json()` writes it."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.logs.sessions import session
from harness_lab.chat.model import (
    EARLY_ENDINGS,
    HOSTED_CALLS,
    RawMessage,
    content_text,
    field,
    holding,
    tool_call,
    tool_message,
)

Part = dict[str, Any]

_OF_REQUESTS = ("system-prompt", "user-prompt", "tool-return", "retry-prompt", "retry-feedback")
_OF_REPLIES = ("text", "tool-call", "builtin-tool-call", "builtin-tool-return", "thinking", "file")
_BOOKKEEPING = (
    *("compaction", "capability", "instruction-delta", "instruction-baseline"),
    *("tool-availability-delta", "capability-load-delta", "model-settings-delta"),
)


def _history_in(value: Any) -> list[Any]:
    listed = field(value, "messages") or value
    first = listed[0] if listed and isinstance(listed, list) else None
    is_ours = field(first, "kind") in ("request", "response") and field(first, "parts") is not None
    return listed if is_ours else []


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    for value, place in entries:
        history = _history_in(value)
        keys = value if isinstance(value, dict) else {"id": history[0].get("run_id")}
        kinds = (part["part_kind"] for message in history for part in message["parts"])
        unknown = [k for k in kinds if k not in (*_OF_REQUESTS, *_OF_REPLIES, *_BOOKKEEPING)]
        yield session(_messages(history), keys, place, unknown)


def _messages(history: list[Any]) -> Iterator[RawMessage]:
    # Each request has the instructions again.
    if instructions := history[0].get("instructions"):
        yield {"role": "system", "content": instructions}
    for message in history:
        if message["kind"] == "response":
            yield _reply(message)
        else:
            yield from (_sent(p) for p in message["parts"] if p["part_kind"] in _OF_REQUESTS)


def _sent(part: Part) -> RawMessage:
    kind, content = part["part_kind"], part["content"]
    if kind == "user-prompt" and isinstance(content, list):
        return {"role": "user", "content": list(map(_user_part, content))}
    if not part.get("tool_name"):
        role = "system" if kind == "system-prompt" else "user"
        return {"role": role, "content": content_text(content)}
    result = tool_message(part["tool_call_id"], part["tool_name"], content_text(content))
    has_failed = kind == "retry-prompt" or part.get("outcome") in ("failed", "retried")
    return {**result, "is_error": True} if has_failed else result


def _user_part(given: Any) -> Part:
    text = given if isinstance(given, str) else given.get("content")
    return {"type": "file", "file": given} if text is None else {"type": "text", "text": text}


def _reply(message: dict[str, Any]) -> RawMessage:
    def of_kind(kind: str) -> list[Part]:
        return [part for part in message["parts"] if part["part_kind"] == kind]

    calls = [
        tool_call(part["tool_call_id"], part["tool_name"], content_text(part.get("args") or {}))
        for part in of_kind("tool-call")
    ]
    ending = {"error": "failed"}.get(message.get("finish_reason", ""), message.get("finish_reason"))
    more = {
        "tool_calls": calls,
        HOSTED_CALLS: [part["tool_name"] for part in of_kind("builtin-tool-call")],
        "finish_reason": ending if ending in EARLY_ENDINGS else None,
    }
    text = "".join(part["content"] for part in of_kind("text"))
    reply: RawMessage = {"role": "assistant", "content": text or (None if calls else "")}
    reply |= {key: part for key, part in more.items() if part}
    return holding(reply, {part["part_kind"] for part in message["parts"]} - {"text"})


FORMAT = LogFormat(
    name="pydantic-ai messages",
    recognizes=lambda value: bool(_history_in(value)),
    read=_read,
    scope="entry",
)
