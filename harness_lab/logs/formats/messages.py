"""A list of messages in any dialect, or a request that holds one under `messages`."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.dialects import anthropic, openai_responses
from harness_lab.chat.model import ROLES, text_of
from harness_lab.chat.normal import chat_messages, chat_tools
from harness_lab.errors import UsageError, unknown_name
from harness_lab.logs.log_format import Conversation, LogEntry, LogFormat

_ITEM_TYPES = tuple(openai_responses.ROLE_OF_TYPE)


def is_message(value: Any) -> bool:
    """Whether a JSON value is one message, and so no conversation."""
    return isinstance(value, dict) and (
        isinstance(value.get("role"), str) or value.get("type") in _ITEM_TYPES
    )


def _recognizes(value: Any) -> bool:
    if isinstance(value, list):
        return not value or any(map(is_message, value))
    return isinstance(value, dict) and isinstance(value.get("messages"), list)


def _read(entries: Sequence[LogEntry]) -> Iterator[Conversation]:
    for value, place in entries:
        metadata = dict(value) if isinstance(value, dict) else {"messages": value}
        messages = metadata.pop("messages")
        _refuse_strangers(messages, place)
        if "tools" in metadata:
            metadata["tools"] = chat_tools(metadata["tools"])
        if instructions := text_of(metadata.pop(anthropic.INSTRUCTIONS_KEY, None)):
            messages = [{"role": "system", "content": instructions}, *messages]
        yield Conversation(chat_messages(messages), metadata)


def _refuse_strangers(messages: list[Any], place: str) -> None:
    for number, message in enumerate(messages, 1):
        if not is_message(message):
            raise UsageError(f'{place}: message {number} is not an object with a "role"')
        if (role := message.get("role", "tool")) not in ROLES:
            raise UsageError(f"{place}: message {number}: {unknown_name('role', str(role), ROLES)}")


FORMAT = LogFormat(name="chat messages", recognizes=_recognizes, read=_read, scope="entry", rank=9)
