"""Fills a recorded call from requests, replies and results as instrumentations store them."""

from typing import Any

from harness_lab.chat.dialects.gemini import snake_case
from harness_lab.chat.logged import is_logged_message, logged_chat, logged_reply, logged_request
from harness_lab.chat.logs.calls import RecordedCall
from harness_lab.chat.logs.spans import structured
from harness_lab.chat.messages import (
    INSTRUCTIONS_KEYS,
    calls_in,
    ending_of,
    field,
    instructions_beside,
    message_text,
    role_of,
)
from harness_lab.chat.model import EARLY_ENDINGS, ROLES, RawMessage, content_text
from harness_lab.chat.normal import joined_replies

# What OpenInference and Google's ADK store where content is turned off.
HIDDEN = ("__REDACTED__", "<elided>")
_HISTORY_KEYS = ("messages", "input", "contents")
# Some of LangChain's tracers print a whole chat as one prompt, which is not what was sent.
_PRINTED_ROLES = ("System: ", "Human: ")
_CONTINUATION_KEYS = ("previous_response_id", "conversation")


def read_request(call: RecordedCall, stored: Any) -> None:
    """`stored` is a list of messages in any dialect, a request's body, or a prompt."""
    given = structured(stored)
    instructions: list[RawMessage] = []
    if isinstance(given, dict) and not is_logged_message(given):
        if not any(given.get(key) for key in _HISTORY_KEYS):
            given = {"messages": given.get("prompt") or given.get("prompts"), **given}
        if not any(given.get(key) for key in _HISTORY_KEYS):
            call.unknown += _shape_of("request", structured(stored))
            return
        instructions, messages, keys, is_continuation = logged_request(given)
        read_keys(call, keys)
        if is_continuation or ("model" in given and call.is_continuation is None):
            call.is_continuation = is_continuation
        given = messages
    # LangChain takes a batch of histories.
    if isinstance(given, list) and given and isinstance(given[0], list):
        given = given if isinstance(next(iter(given[0]), None), str) else given[0]
    listed = given if isinstance(given, list) else [given] if given else []
    said = [{"role": "user", "content": each} if type(each) is str else each for each in listed]
    is_printed_chat = len(listed) == 1 and str(listed[0]).startswith(_PRINTED_ROLES)
    if not is_printed_chat and (chat := _chat(call, said)):
        call.request = instructions + chat


def read_keys(call: RecordedCall, stored: Any) -> None:
    """Adds the tools and settings in a request's other keys. Those known already stay."""
    if not isinstance(keys := structured(stored), dict):
        return
    for name, value in keys.items():
        if structured(value) not in (None, [], "", *HIDDEN):
            call.keys.setdefault(snake_case(str(name)), structured(value))
    if any(keys.get(key) for key in _CONTINUATION_KEYS):
        call.is_continuation = True


def read_reply(call: RecordedCall, stored: Any, finish_reason: Any = None) -> None:
    """`stored` is a completion, the messages or items of one reply, or its text."""
    given = structured(stored)
    if given in (None, "", [], {}, *HIDDEN):
        return
    items = _reply_items(given)
    if items is None:
        # An answer in JSON cannot be told from a completion of an unknown shape.
        if isinstance(given, dict | list):
            call.unknown += _shape_of("reply", given)
            return
        items = [{"role": "assistant", "content": content_text(stored)}]
    said = [m for m in _chat(call, items, may_be_empty=True) if m["role"] == "assistant"]
    if not said:
        return
    reply = said[0]
    for piece in said[1:]:
        reply = joined_replies(reply, piece)
    reply = {key: value for key, value in reply.items() if key != "finish_reason"}
    endings = (ending_of(each) for each in (given, items[0], {"finish_reason": finish_reason}))
    if (ending := next(filter(None, endings), None)) in EARLY_ENDINGS:
        reply["finish_reason"] = ending
    call.reply = reply
    call.response_id = call.response_id or field(given, "id")
    if field(given, "object") == "response":
        _read_echo(call, given)


def read_result(call: RecordedCall, stored: Any) -> None:
    """`stored` is what a tool returned, or the message that a framework made of that."""
    if stored is None or stored in HIDDEN:
        return
    given = structured(stored)
    chat, _ = logged_chat([given]) if isinstance(given, dict) else ([], [])
    if len(chat) == 1 and chat[0].get("role") == "tool" and chat[0].get("tool_call_id"):
        call.call_id = call.call_id or chat[0]["tool_call_id"]
        call.result = message_text(chat[0])
    else:
        call.result = content_text(stored)


def _reply_items(given: Any) -> list[Any] | None:
    if isinstance(given, list):
        if given and isinstance(given[0], dict) and "message" in given[0]:
            return _reply_items({"choices": given})
        return given if any(map(is_logged_message, given)) else None
    if not isinstance(given, dict):
        return None
    if generations := given.get("generations"):
        first = generations[0] if isinstance(generations, list) else None
        first = first[0] if isinstance(first, list) and first else first
        return [field(first, "message") or {"role": "assistant", "content": field(first, "text")}]
    if role_of(given.get("content")):
        return [given["content"]]
    return logged_reply(given)


def _read_echo(call: RecordedCall, response: dict[str, Any]) -> None:
    """A Responses reply repeats the request's instructions, tools and settings."""
    read_keys(call, {key: value for key, value in response.items() if key != "output"})
    if call.is_continuation is None and "previous_response_id" in response:
        call.is_continuation = False
    texts = instructions_beside({key: response.get(key) for key in INSTRUCTIONS_KEYS})
    if texts and call.request and message_text(call.request[0]) != texts[0]:
        call.request.insert(0, {"role": "system", "content": texts[0]})


def _chat(call: RecordedCall, entries: list[Any], may_be_empty: bool = False) -> list[RawMessage]:
    """Empty where content is hidden. Calls that were made together become one message again."""
    messages, unknown = logged_chat(entries)
    call.unknown += unknown
    call.unknown += [f"role {m.get('role')}" for m in messages if m.get("role") not in ROLES]
    chat: list[RawMessage] = []
    for message in (m for m in messages if m.get("role") in ROLES):
        if chat and chat[-1]["role"] == message["role"] == "assistant" and calls_in(message):
            chat[-1] = joined_replies(chat[-1], message)
        else:
            chat.append(message)
    if any(message.get("content") in HIDDEN for message in chat):
        return []
    return chat if may_be_empty or any(m.get("content") or calls_in(m) for m in chat) else []


def _shape_of(what: str, value: Any) -> list[str]:
    if not value:
        return []
    keys = ", ".join(map(str, list(value)[:4])) if isinstance(value, dict) else None
    return [f"a {what} with the keys {keys}" if keys else f"a {what} that is a list"]
