"""A list of messages in any dialect, a request body, or a request with its response."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.events import json_or_text
from harness_lab.chat.logged import (
    dialect_name,
    is_item,
    is_logged_message,
    is_request,
    logged_chat,
    logged_reply,
    logged_request,
    restated,
    unseen_calls,
    was_sent,
)
from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.messages import calls_in, field, role_of
from harness_lab.chat.model import ROLES, RawMessage
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.limits import refuse_deep_nesting

# Where gateways, batch files and Bedrock's invocation logs keep the two bodies.
_REQUEST_KEYS = ("request", "request_body", "requestBody", "body", "input")
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "output")
_BODY_KEYS = ("body", "inputBodyJson", "outputBodyJson")


def conversation_in(value: Any, place: str) -> LoggedChat:
    """Reads a list of messages, or an object with a request's keys, for any format."""
    body = {"messages": value} if isinstance(value, list) else _request_in(value)
    if body is None:
        raise UsageError(f'{place}: expected a list of messages, or an object with "messages"')
    is_pair = isinstance(value, dict) and body is not value
    if is_pair:
        refuse_deep_nesting(body, place)
    request = logged_request(body)
    _refuse_strangers(request.messages, place)
    chat, unknown = logged_chat(
        [*request.instructions, *request.messages],
        continues_held_turns=request.continues_held_turns,
    )
    beside = {k: part for k, part in value.items() if k not in _REQUEST_KEYS} if is_pair else {}
    keys = {**beside, **request.keys}
    key = next((key for key in _RESPONSE_KEYS if keys.get(key)), None)
    if _ends_waiting(chat) and (is_pair or (was_sent(body) and not key)):
        # A stored history may end on a waiting call. A request must go on to its result.
        chat.append({"role": "user", "content": ""})
    if key and (is_pair or not chat or chat[-1].get("role") != "assistant"):
        response = _body_of(keys[key])
        if reply := logged_reply(response):
            del keys[key]
            replied, unread = logged_chat(reply)
            chat, unknown = [*chat, *replied], [*unknown, *unread]
        elif is_pair or "messages" not in body:
            unknown.append("an error response" if field(response, "error") else f"the key {key}")
    unknown += unseen_calls(chat, offers_tools=bool(keys.get("tools")))
    return LoggedChat(chat, keys, tuple(unknown), f"{dialect_name(body)} messages")


def _ends_waiting(chat: list[RawMessage]) -> bool:
    for results, message in enumerate(reversed(chat)):
        if message.get("role") != "tool":
            return results < len(calls_in(message))
    return False


def _request_in(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, dict):
        return None
    held = (_body_of(value[key]) for key in _REQUEST_KEYS if key in value)
    return value if is_request(value) else next(filter(is_request, held), None)


def _body_of(held: Any) -> Any:
    """A body may be JSON text, and may stand beside headers."""
    body = next((inner for key in _BODY_KEYS if (inner := field(held, key))), held)
    return json_or_text(body) if isinstance(body, str) else body


def _refuse_strangers(messages: list[Any], place: str) -> None:
    for number, message in enumerate(messages, 1):
        has_place = is_logged_message(message) or is_item(message)
        if not has_place or not isinstance(message.get("role"), str | None):
            raise UsageError(f'{place}: message {number} is not an object with a "role"')
        role = role_of(message) or message.get("role")
        if role not in (None, *ROLES) and role_of(restated([message])[0]) not in ROLES:
            raise UsageError(f"{place}: message {number}: {unknown_name('role', str(role), ROLES)}")


def _recognizes(value: Any) -> bool:
    if isinstance(value, list):
        return not value or any(map(is_logged_message, value))
    return _request_in(value) is not None


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    return (conversation_in(value, place) for value, place in entries)


FORMAT = LogFormat(name="chat messages", recognizes=_recognizes, read=_read, scope="entry", rank=9)
