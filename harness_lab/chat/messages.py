"""Reads a chat in any dialect: roles, text, calls, results, instructions, tools and replies.

Messages may be dicts or the libraries' own objects. Nothing here raises on a value of another
shape. These functions run on every message of every turn, so they settle the normal form at once
and ask the dialects about the rest.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

from harness_lab.chat.dialects.openai_chat import OTHER_ANSWERS, THOUGHTS
from harness_lab.chat.model import HOLDS, HOSTED_CALLS, ROLES, Place, Tool
from harness_lab.chat.model import INSTRUCTION_ROLES as INSTRUCTION_ROLES
from harness_lab.chat.model import RawMessage as RawMessage
from harness_lab.chat.model import ToolCall as ToolCall
from harness_lab.chat.model import ToolResult as ToolResult
from harness_lab.chat.model import field as field
from harness_lab.chat.model import text_of as text_of
from harness_lab.chat.registry import DIALECTS

INSTRUCTIONS_KEYS = [key for d in reversed(DIALECTS) for key in d.instructions_keys]
HELD_KEYS = [key for d in DIALECTS for key in d.held_keys]
# A state may hold both `messages` and an `input`, so the normal form's key comes first.
_MESSAGES_KEYS = dict.fromkeys(["messages", *(d.messages_key for d in DIALECTS if d.messages_key)])
_OTHER_CONTENT_KEYS = [d.content_key for d in DIALECTS if d.content_key != "content"]
_FINISH_KEYS = [d.finish_key for d in DIALECTS if d.finish_key]
_ROLE_OF_NAME = {name: role for d in DIALECTS for name, role in d.role_of_name.items()}
_ROLE_OF_TYPE = {kind: role for d in DIALECTS for kind, role in d.role_of_type.items()}
_ENDINGS = {own: normal for d in DIALECTS for own, normal in d.endings.items()}
_ROLE_FINDERS = [d.implied_role for d in DIALECTS if d.implied_role]
_CALL_FINDERS = [d.find_calls for d in DIALECTS if d.find_calls]
_CALL_READERS = [d.read_call for d in DIALECTS if d.read_call]
_RESULT_FINDERS = [d.find_results for d in DIALECTS if d.find_results]
_REPLY_FINDERS = [d.find_reply for d in DIALECTS if d.find_reply]
_METADATA_FINDERS = [d.find_metadata for d in DIALECTS if d.find_metadata]
_BARE_KEYS = frozenset({"role", "content", "tool_calls", "refusal", "id", "type", "function"})


def role_of(message: Any) -> str | None:
    """None for a value that is not a message."""
    role = message.get("role") if type(message) is dict else field(message, "role")
    if isinstance(role, str):
        return _ROLE_OF_NAME.get(role, role) or None
    kind = field(message, "type")
    if isinstance(kind, str):
        return _ROLE_OF_TYPE.get(kind)
    return next(filter(None, (find(message) for find in _ROLE_FINDERS)), None)


def content_of(message: Any) -> Any:
    """A message's text or list of parts; None where it has neither."""
    content = field(message, "content")
    for key in _OTHER_CONTENT_KEYS:
        content = field(message, key) if content is None else content
    return content


def message_text(message: Any) -> str:
    """What a message says, without its calls."""
    content = field(message, "content")
    return content if type(content) is str else text_of(content_of(message))


def _is_normal(message: Any) -> bool:
    """A dict with text or null as its content, and no `type`, is in no other dialect."""
    if type(message) is not dict or "type" in message:
        return False
    content = message.get("content", ())
    return content is None or type(content) is str


def is_only_words(message: Any) -> bool:
    """A quick proof that it is a speaker's text, with no call or result. False proves nothing."""
    if type(message) is not dict or len(message) != 2 or type(message.get("content")) is not str:
        return False
    return message.get("role") in ("user", "assistant", "system")


def call_places(message: Any) -> Sequence[Place]:
    """Where the message holds tool calls."""
    if _is_normal(message) and not message.get("tool_calls"):
        return ()
    for find in _CALL_FINDERS:
        if places := find(message):
            return places
    return ()


def result_places(message: Any) -> Sequence[Place]:
    """Where the message holds tool results."""
    if _is_normal(message):
        return [Place(message, (), "tool_call_id")] if message.get("role") == "tool" else ()
    role = role_of(message)
    for find in _RESULT_FINDERS:
        if places := find(message, role):
            return places
    return ()


def calls_in(message: Any) -> list[ToolCall]:
    """The tool calls that a message makes."""
    if type(message) is dict and type(listed := message.get("tool_calls")) is list and listed:
        return [read_call(call) for call in listed]
    places = () if is_only_words(message) else call_places(message)
    return [read_call(place.record) for place in places] if places else []


def read_call(call: Any) -> ToolCall:
    """One call in any dialect, or a bare record with a `name` and `arguments`."""
    if _is_bare(call) and call.get("type") == "function" and type(call.get("function")) is dict:
        function = call["function"]
        return ToolCall(call.get("id"), function.get("name"), function.get("arguments", ""), True)
    for read in _CALL_READERS:
        if (found := read(call)) is not None:
            return found
    arguments = field(call, "arguments")
    return ToolCall(field(call, "id"), field(call, "name"), arguments, arguments is not None)


def results_in(message: Any) -> list[ToolResult]:
    """The tool results that a message brings."""
    if _is_normal(message):
        is_result = message.get("role") == "tool"
        return [ToolResult(message.get("tool_call_id"), message["content"])] if is_result else []
    return [ToolResult(p.id, p.content, p.final) for p in result_places(message)]


def continues_reply(message: Any) -> bool:
    """Whether the message may be one piece of a reply, as a Responses item is."""
    return any(d.continues_reply(message) for d in DIALECTS if d.continues_reply)


def is_message_list(value: Any) -> bool:
    """Rows that merely have a `role`, such as accounts, are not messages."""
    if type(value) not in (list, tuple) or not value or role_of(value[0]) not in ROLES:
        return False
    return _all_have_roles(value) and any(content_of(m) is not None for m in value)


def _all_have_roles(items: Sequence[Any]) -> bool:
    # Dicts with the usual roles are settled without a Python call for each.
    with suppress(TypeError):
        if set(map(dict.get, items, repeat("role"))).issubset(ROLES):
            return True
    return all(map(role_of, items))


def is_user_turn(message: Any) -> bool:
    """Anthropic sends tool results in the user's role; those alone are no turn of the user's."""
    return role_of(message) == "user" and (bool(message_text(message)) or not results_in(message))


def messages_in(value: Any) -> Sequence[Any] | None:
    """The messages in a list, in a request or state with `messages`, or in a tuple of these."""
    if isinstance(value, (list, tuple)):
        if not value or role_of(value[0]) or any(map(role_of, value)):
            return value
        inner = map(messages_in, value if isinstance(value, tuple) else ())
        return next((messages for messages in inner if messages), None)
    for name in () if _is_bare(value) else _MESSAGES_KEYS:
        if isinstance(held := field(value, name), list | tuple):
            return messages_in(held)
    return None


def held_by_server(request: Any) -> Any:
    """The id of the earlier turns, or of a stored prompt, that the server puts before a request."""
    if not isinstance(request, dict) or not any(map(request.get, HELD_KEYS)):
        return None
    # A harness's own state may have a `prompt` or a `conversation` too.
    owners = (d for d in DIALECTS if d.messages_key in request and "messages" not in request)
    given = (request.get(key) for dialect in owners for key in dialect.held_keys)
    return next((field(each, "id") or each for each in given if each), None)


def instructions_beside(request: Any) -> list[str]:
    """The instructions that a request keeps outside its messages."""
    if type(request) is list:
        return []
    given = (field(request, key) for key in INSTRUCTIONS_KEYS)
    return [
        text for each in given if each is not None and (text := text_of(each) or message_text(each))
    ]


def instructions_in(value: Any) -> list[str]:
    """The instructions beside a request's messages, and the system messages that lead those."""
    texts = instructions_beside(value)
    for message in messages_in(value) or ():
        if role_of(message) not in INSTRUCTION_ROLES:
            break
        texts.append(message_text(message))
    return [text for text in texts if text and not text.isspace()]


def read_tool(tool: Any) -> Tool | None:
    """An entry of a request's `tools`, or of an MCP server's. None for one without a name."""
    readings = (d.read_tool(tool) for d in DIALECTS if d.read_tool)
    found = next(filter(None, readings), Tool(field(tool, "name"), field(tool, "inputSchema")))
    return found if isinstance(found.name, str) else None


def reply_in(value: Any) -> Any:
    """The message of a completion or of one of its choices, or a message itself; else None."""
    if _is_bare(value):
        return value if role_of(value) else None
    value = _unwrapped(value)
    return next((m for m in (value, field(value, "message")) if role_of(m)), None)


def reply_items(response: Any) -> Sequence[Any] | None:
    """The items of a reply that is spread over several, as a Responses reply is."""
    items = field(response, "output")
    return None if items is None else messages_in(items)


def is_reply(value: Any) -> bool:
    """Whether plain data has the keys of a message or of a completion, sound or not."""
    return isinstance(value, dict) and ("role" in value or "choices" in value)


def answers_otherwise(reply: Any) -> bool:
    """Whether a reply holds something in place of content, such as a refusal."""
    return any(field(reply, key) for key in (*OTHER_ANSWERS, HOLDS, HOSTED_CALLS))


def is_empty_reply(reply: Any, ending: Any) -> bool:
    """For the normal form. Thinking is lawful alone, unless it used up the limit on tokens."""
    content = field(reply, "content")
    said = content.strip() if isinstance(content, str) else content
    if said or calls_in(reply) or ending == "content_filter":
        return False
    held = [*(key for key in OTHER_ANSWERS if field(reply, key)), *(field(reply, HOLDS) or ())]
    if ending == "length":
        held = [kind for kind in held if kind not in (*THOUGHTS, "thinking")]
    return not held and not field(reply, HOSTED_CALLS)


def finish_reason_of(reply: Any) -> Any:
    """Why the model stopped, in the provider's own word; None where the reply does not say."""
    if _is_bare(reply):
        return None
    holder = _unwrapped(reply)
    for key in _FINISH_KEYS:
        if reason := field(holder, key):
            return reason
    for find in _METADATA_FINDERS:
        if metadata := find(reply):
            return next(filter(None, (field(metadata, key) for key in _FINISH_KEYS)), None)
    return None


def ending_of(reply: Any) -> Any:
    """The finish reason as `stop`, `length`, `tool_calls`, `content_filter` or `failed`."""
    reason = finish_reason_of(reply)
    return _ENDINGS.get(reason, reason) if isinstance(reason, str) else reason


def rules_out_calls(finish_reason: Any, request: Any) -> bool:
    """Whether the provider gives this finish reason only to a reply without calls."""
    return any(d.rules_out_calls(finish_reason, request) for d in DIALECTS if d.rules_out_calls)


def _is_bare(value: Any) -> bool:
    """A dict with only a message's commonest keys wraps nothing and gives no finish reason."""
    return type(value) is dict and _BARE_KEYS.issuperset(value)


def _unwrapped(completion: Any) -> Any:
    for find in _REPLY_FINDERS:
        if (found := find(completion)) is not None:
            return found
    return completion
