"""Converts messages and tools of any dialect to the normal form."""

from collections.abc import Iterable
from typing import Any

from harness_lab.chat.dialect import CallsSoFar
from harness_lab.chat.messages import calls_in, continues_reply, is_message_list, read_tool
from harness_lab.chat.model import HOLDS, HOSTED_CALLS, RawMessage, field, text_of, tool_message
from harness_lab.chat.registry import DIALECTS
from harness_lab.chat.tools import each_tool
from harness_lab.core.values.plain import to_plain

_CONVERTERS = [dialect.to_normal for dialect in DIALECTS if dialect.to_normal]
_TEXT_PARTS = tuple(kind for dialect in DIALECTS for kind in dialect.text_parts)


def chat_messages(messages: Iterable[RawMessage]) -> list[RawMessage]:
    """Normal messages stay as they are, except that a list of text parts becomes its text."""
    chat: list[RawMessage] = []
    so_far = CallsSoFar()
    is_open = False
    for message in messages:
        for converted in _converted(message, so_far):
            normal, role = _with_flat_text(converted), converted.get("role")
            is_piece = role == "assistant" and not _is_plain(message) and continues_reply(message)
            follows = role == "assistant" and chat and chat[-1].get("role") == "assistant"
            if follows and (is_piece or is_open):
                chat[-1] = joined_replies(chat[-1], normal)
            else:
                chat.append(normal)
                is_open = False
                if role == "assistant":
                    so_far.waiting = []
            is_open = is_open or is_piece
            if role == "tool":
                answered = normal.get("tool_call_id")
                so_far.waiting = [call for call in so_far.waiting if call.id != answered]
            for call in calls_in(normal):
                so_far.names[str(call.id)] = call.name
                so_far.waiting.append(call)
    return chat


def _is_plain(message: RawMessage) -> bool:
    """Whether it is in the normal form at first sight, so that no dialect need be asked."""
    if "type" in message or "function_call" in message or message.get("role") == "function":
        return False
    content = message.get("content", ())
    return "role" in message and (content is None or type(content) is str)


def joined_replies(reply: RawMessage, piece: RawMessage) -> RawMessage:
    """One reply from two pieces of it."""
    joined = {**piece, **reply}
    for key in ("tool_calls", HOSTED_CALLS):
        if piece.get(key):
            joined[key] = [*(reply.get(key) or ()), *piece[key]]
    said = [each["content"] for each in (reply, piece) if each.get("content")]
    if any(not isinstance(each, str) for each in said):
        parts = (each if type(each) is list else [{"type": "text", "text": each}] for each in said)
        joined["content"] = [part for each in parts for part in each]
    elif said:
        joined["content"] = "".join(said)
    if said or joined.get("tool_calls"):
        joined.pop(HOLDS, None)
    return joined


def with_results_from_text(chat: list[RawMessage], reply: RawMessage | None) -> list[RawMessage]:
    """The last turn as calls and results, where a harness sends those back as plain text.

    `reply` is what the model last said. If it made calls that `chat` does not show, then what
    follows the assistant's last turn answers them. Any other chat comes back itself.
    """
    calls = calls_in(reply) if reply else []
    turns = (at for at in reversed(range(len(chat))) if chat[at].get("role") == "assistant")
    if not calls or (last := next(turns, None)) is None or calls_in(chat[last]):
        return chat
    after = chat[last + 1 :]
    if not after or any(message.get("role") != "user" for message in after):
        return chat
    texts = [text_of(message.get("content")) for message in after]
    if len(texts) != len(calls):
        # One text holds them all, and does not say where each ends.
        tools = "+".join(sorted({str(call.name) for call in calls}))
        calls, texts = [calls[0]._replace(name=tools)], ["\n".join(texts)]
    made = [call.in_normal_form() for call in calls]
    results = (tool_message(c.id, c.name, text) for c, text in zip(calls, texts, strict=True))
    return [*chat[:last], {"role": "assistant", "content": None, "tool_calls": made}, *results]


def as_chat(value: Any) -> list[RawMessage] | None:
    """A list of messages as dicts that each have a `role`; None for any other value.

    A list that is so already comes back itself, damaged or not, so that paths into it hold.
    """
    if type(value) is not list or not value:
        return None
    have_roles = all(type(item) is dict and type(item.get("role")) is str for item in value)
    # Rows of staff have roles too.
    if have_roles and any("content" in item for item in value):
        return value
    if not is_message_list(value):
        return None
    plain = to_plain(value)
    chat = chat_messages(plain) if all(isinstance(item, dict) for item in plain) else []
    return chat if chat and all(type(m.get("role")) is str for m in chat) else None


def chat_tools(tools: Any) -> Any:
    """Tool definitions in the normal form. Those that the provider runs stay as they are."""
    return list(map(_chat_tool, each_tool(tools))) if isinstance(tools, list) else tools


def _converted(message: RawMessage, so_far: CallsSoFar) -> list[RawMessage]:
    for convert in () if _is_plain(message) else _CONVERTERS:
        if (converted := convert(message, so_far)) is not None:
            return converted
    return [dict(message)]


def flat_text(content: Any) -> Any:
    """A list of text parts as its text. Any other content comes back itself."""
    only_text = isinstance(content, list) and all(field(p, "type") in _TEXT_PARTS for p in content)
    return text_of(content) if only_text else content


def _with_flat_text(message: RawMessage) -> RawMessage:
    flat = flat_text(content := message.get("content"))
    return message if flat is content else {**message, "content": flat}


def _chat_tool(definition: Any) -> Any:
    is_flat = isinstance(definition, dict) and "name" in definition and "function" not in definition
    if not is_flat or (tool := read_tool(definition)) is None:
        return definition
    function = {"name": tool.name, "parameters": tool.schema or {}}
    if definition.get("description"):
        function["description"] = definition["description"]
    return {"type": "function", "function": function}
