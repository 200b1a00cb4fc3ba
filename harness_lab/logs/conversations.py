"""Reads conversation logs: JSON Lines or a JSON list, of lists or objects with `messages`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from harness_lab.errors import UsageError
from harness_lab.files.reading import read_json_values
from harness_lab.files.writing import FilePath
from harness_lab.records.messages import Message, text_of


class Conversation(NamedTuple):
    """OpenAI chat messages, and the other keys of the object that held them."""

    messages: list[Message]
    metadata: dict[str, Any]


def read_conversations(path: FilePath) -> list[Conversation]:
    conversations = [
        _conversation(entry, f"{path}, {place}")
        for line, value in read_json_values(path)
        for place, entry in _entries(value, line)
    ]
    if not conversations:
        raise UsageError(f"{path}: no conversations in the file")
    return conversations


def _entries(value: Any, line: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and not any(isinstance(i, dict) and "role" in i for i in value):
        for number, entry in enumerate(value, 1):
            yield f"line {line}, conversation {number}", entry
    else:
        yield f"line {line}", value


def _conversation(entry: Any, place: str) -> Conversation:
    metadata = dict(entry) if isinstance(entry, dict) else {"messages": entry}
    messages = metadata.pop("messages", None)
    if not isinstance(messages, list):
        raise UsageError(f'{place}: expected a list of messages, or an object with "messages"')
    for number, message in enumerate(messages, 1):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise UsageError(f'{place}: message {number} is not an object with a "role"')
    return Conversation([_with_plain_text(message) for message in messages], metadata)


def _with_plain_text(message: Message) -> Message:
    content = message.get("content")
    only_text = isinstance(content, list) and all(
        isinstance(part, dict) and part.get("type") == "text" for part in content
    )
    return {**message, "content": text_of(content)} if only_text else message
