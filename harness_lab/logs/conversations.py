"""Reads conversation logs (OpenAI, Anthropic, OTLP JSON) as OpenAI chat messages."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from harness_lab.chat.messages import Message, text_of
from harness_lab.chat.normal import chat_messages, chat_tools
from harness_lab.errors import UsageError, unknown_name
from harness_lab.files.limits import refuse_deep_nesting
from harness_lab.files.reading import read_json_values
from harness_lab.files.writing import FilePath
from harness_lab.logs.genai import AgentRun, agent_run
from harness_lab.logs.otlp import Span, agent_runs, is_otlp, spans_in

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# The items of OpenAI's Responses API that have no role.
_ITEM_TYPES = ("function_call", "function_call_output", "reasoning")


class Conversation(NamedTuple):
    """OpenAI chat messages, and the other keys of the object that held them."""

    messages: list[Message]
    metadata: dict[str, Any]


def read_conversations(path: FilePath) -> list[Conversation]:
    return [Conversation(entry.messages, entry.metadata) for entry in read_log(path)]


def read_log(path: FilePath) -> list[Conversation | AgentRun]:
    """As `read_conversations`, with all that spans know beyond the messages."""
    found: list[Conversation | AgentRun] = []
    spans: list[Span] = []
    for line, value in read_json_values(path):
        refuse_deep_nesting(value, f"{path}, line {line}")
        for place, entry in _entries(value, f"{path}, line {line}"):
            if is_otlp(entry):
                spans += spans_in(entry, place)
            else:
                found.append(_conversation(entry, place))
    # A run's spans may be spread over several lines. Spans of other kinds make one empty run.
    found += map(agent_run, agent_runs(spans) or ([[]] if spans else []))
    if not found:
        raise UsageError(f"{path}: no conversations in the file")
    return found


def _entries(value: Any, place: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and not any(map(_is_message, value)):
        for number, entry in enumerate(value, 1):
            yield f"{place}, conversation {number}", entry
    else:
        yield place, value


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and (
        isinstance(value.get("role"), str) or value.get("type") in _ITEM_TYPES
    )


def _conversation(entry: Any, place: str) -> Conversation:
    metadata = dict(entry) if isinstance(entry, dict) else {"messages": entry}
    messages = metadata.pop("messages", None)
    if not isinstance(messages, list):
        if metadata.get("kind") == "trace":
            raise UsageError(f"{place}: a stored trace, where a conversation log is needed")
        raise UsageError(f'{place}: expected a list of messages, or an object with "messages"')
    for number, message in enumerate(messages, 1):
        if not _is_message(message):
            raise UsageError(f'{place}: message {number} is not an object with a "role"')
        if (role := message.get("role", "tool")) not in _ROLES:
            raise UsageError(
                f"{place}: message {number}: {unknown_name('role', str(role), _ROLES)}"
            )
    if "tools" in metadata:
        metadata["tools"] = chat_tools(metadata["tools"])
    # Anthropic keeps the instructions beside the messages.
    if instructions := text_of(metadata.pop("system", None)):
        messages = [{"role": "system", "content": instructions}, *messages]
    return Conversation(chat_messages(messages), metadata)
