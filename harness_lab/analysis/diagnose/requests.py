"""What the spans say each model call was sent, played as the context step's output."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from harness_lab.chat.audit import departures
from harness_lab.chat.history import History
from harness_lab.chat.messages import INSTRUCTION_ROLES, RawMessage, instructions_in, message_text
from harness_lab.checks.wording import words_in
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.compare import ABSENT, Difference
from harness_lab.core.values.differences import both_sides, differences
from harness_lab.core.values.parts import embedded_json
from harness_lab.core.values.paths import format_path


class RecordedRequests:
    def __init__(self) -> None:
        self._requests: Iterator[list[RawMessage] | None] = iter(())

    def start(self, requests: Iterable[list[RawMessage] | None]) -> None:
        self._requests = iter(requests)

    def next(self, history: list[RawMessage]) -> list[RawMessage]:
        request = next(self._requests, None)
        if request is None:
            return list(history)
        # Instructions may be written anew for each turn. To lose some is the fault, not to reword.
        sent, first = _leading_instructions(request), _leading_instructions(history)
        if len(instructions_in(request)) >= len(instructions_in(history)):
            return first + request[len(sent) :]
        return request


def _leading_instructions(messages: list[RawMessage]) -> list[RawMessage]:
    return list(takewhile(lambda message: message["role"] in INSTRUCTION_ROLES, messages))


def results_delivered(request: list[RawMessage], history: list[RawMessage]) -> bool | str:
    """The newest tool results reach the model as the tools returned them, or shortened."""
    made, sent = History(history).messages, History(request).messages
    newest = list(takewhile(lambda message: message.results, reversed(made)))
    for mark in departures(newest, sent[::-1]):
        if mark.other and (
            change := _change(message_text(mark.other.raw), message_text(mark.message.raw))
        ):
            position = len(sent) - 1 - (mark.at or 0)
            old, new = both_sides(change, 80)
            path = (position, "content", *change.path)
            reason = f"the tool returned {old}, but the model was sent {new}"
            return Objection(
                f"at {format_path(path)}: {reason}", path=path, expected=old, actual=new
            )
    return True


def _change(returned: str, sent: str) -> Difference | None:
    """Frameworks print, wrap and cut results in their own ways, and none of that counts."""
    if embedded_json(returned) is not None and embedded_json(sent) is not None:
        leaves = (d for d in differences(returned, sent) if ABSENT not in (d.left, d.right))
        return next((d for d in leaves if _unrelated(str(d.left), str(d.right))), None)
    return Difference((), returned, sent) if _unrelated(returned, sent) else None


def _unrelated(returned: str, sent: str) -> bool:
    before, after = (set(words_in(text)) for text in (returned, sent))
    if not before or not after:
        return bool(before)
    return len(before & after) * 2 <= min(len(before), len(after))
