"""Makes a conversation of a session file, which lists what happened in the order that it did."""

from collections.abc import Iterable, Sequence
from typing import Any

from harness_lab.chat.logged import logged_chat
from harness_lab.chat.logs.failures import failed_call
from harness_lab.chat.logs.formats.messages import conversation_in
from harness_lab.chat.logs.log_format import LoggedChat
from harness_lab.chat.messages import calls_in
from harness_lab.chat.model import RawMessage
from harness_lab.chat.refusals import ProviderError

# A message in any dialect, or the error that a model call got.
Happening = RawMessage | ProviderError


def session(
    happened: Iterable[Happening], keys: dict[str, Any], place: str, unknown: Sequence[str] = ()
) -> LoggedChat:
    """A failed call is recovered if the model replied later."""
    messages: list[RawMessage] = []
    failures: list[tuple[int, ProviderError]] = []
    for each in happened:
        if isinstance(each, ProviderError):
            failures.append((len(messages), each))
        # After a failure, people send their last message again.
        elif not (failures and failures[-1][0] == len(messages) and messages[-1:] == [each]):
            messages.append(each)
    chat, unread = _normal(messages)
    replies = sum(message.get("role") == "assistant" for message in chat)
    crashes = [failed_call(_normal(messages[:at])[0], error) for at, error in failures]
    given = {key: part for key, part in keys.items() if part}
    read = conversation_in({**given, "messages": chat}, place)
    return read._replace(
        unknown=(*read.unknown, *unread, *unknown),
        read_as=None,
        crashes=[*read.crashes, *(c._replace(recovered=c.turn <= replies) for c in crashes)],
        is_exact=True,
    )


def _normal(messages: list[RawMessage]) -> tuple[list[RawMessage], list[str]]:
    """Each result goes right after its call, as in a request. A file has it where it ended."""
    chat, unknown = logged_chat(messages)
    turns: list[list[RawMessage]] = []
    waiting: dict[str, list[RawMessage]] = {}
    for message in chat:
        call_id = str(message.get("tool_call_id"))
        if message.get("role") == "tool" and call_id in waiting:
            waiting.pop(call_id).append(message)
        else:
            turns.append([message])
            waiting |= {str(call.id): turns[-1] for call in calls_in(message)}
    return [message for turn in turns for message in turn], unknown
