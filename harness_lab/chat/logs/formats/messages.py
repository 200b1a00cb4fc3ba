"""A list of messages in any dialect, a request body, or a request with its response."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.events import json_or_text
from harness_lab.chat.logged import (
    HELD_CALL,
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
from harness_lab.chat.logs.failures import (
    error_of_exchange,
    failed_call,
    is_about_exchange,
    refusal_of_run,
)
from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.messages import calls_in, field, role_of
from harness_lab.chat.model import ROLES, RawMessage
from harness_lab.chat.refusals import ProviderError
from harness_lab.chat.tasks import REACH_OF_TOOLS, ReachOfTools
from harness_lab.chat.tools import adds_tools
from harness_lab.chat.wire.model_reply import EVENT_STREAM, JSON, ModelReply
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.limits import refuse_deep_nesting

# Where gateways, batch files and Bedrock's invocation logs keep the two bodies.
_REQUEST_KEYS = ("request", "request_body", "requestBody", "body", "input")
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "output")
_BODY_KEYS = ("body", "inputBodyJson", "outputBodyJson")
_FIRST_FRAME = re.compile(r"^data:", re.MULTILINE)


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
    is_sent = is_pair or (was_sent(body) and not key)
    if is_sent and _ends_waiting(chat):
        # A stored history may end on a waiting call. A request must go on to its result.
        chat.append({"role": "user", "content": ""})
    awaits_reply = is_pair or not chat or chat[-1].get("role") != "assistant"
    reply, error = _answer(keys, key) if awaits_reply else (None, None)
    if error and not is_pair and not is_about_exchange(keys, _body_of(keys.get(str(key)))):
        error = None
    if awaits_reply and not reply and not error:
        error = refusal_of_run(keys)
    past_turns = sum(message.get("role") == "assistant" for message in chat)
    was_asked = is_sent or bool(reply) or (awaits_reply and "model" in body)
    reach = ReachOfTools(past_turns if was_asked else 0, not adds_tools(body))
    if reach != ReachOfTools():
        keys[REACH_OF_TOOLS] = reach
    crashes = [failed_call(chat, error)] if error else []
    if reply:
        del keys[str(key)]
        replied, unread = logged_chat(reply)
        # The server that answered has paired these results with their calls.
        unknown = [kind for kind in unknown if kind != HELD_CALL]
        chat, unknown = [*chat, *replied], [*unknown, *unread]
    elif key and awaits_reply and not error and (is_pair or "messages" not in body):
        unknown.append(f"the key {key}")
    unknown += unseen_calls(chat, offers_tools=bool(keys.get("tools")))
    name = f"{dialect_name(body)} messages"
    return LoggedChat(chat, keys, tuple(unknown), name, crashes, is_exact=is_sent)


def _answer(keys: dict[str, Any], key: str | None) -> tuple[list[Any] | None, ProviderError | None]:
    """The reply under `key` as messages, or else the error that came in its place."""
    held = keys[key] if key else None
    body = _body_of(held)
    if stream := _stream_in(body):
        if stream.error or stream.broke_off:
            return None, stream.error or ProviderError(
                None, "the stream ended with no finish reason"
            )
        body = stream.completion
    reply = None if field(body, "error") else logged_reply(body)
    return (reply, None) if reply else (None, error_of_exchange(keys, held, body))


def _stream_in(body: Any) -> ModelReply | None:
    """A streamed reply is kept as the text of its events, or as a list of their data."""
    if isinstance(body, str) and _FIRST_FRAME.search(body):
        # A log may have trimmed the blank line that ends the last event.
        return ModelReply(200, EVENT_STREAM, f"{body}\n\n")
    if isinstance(body, list) and body and not any(map(is_logged_message, body)):
        chunks = ModelReply(200, JSON, json.dumps(body))
        return chunks if chunks.message else None
    return None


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
