"""Accounts for each request by its own run, so that it does not matter what the model chose."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from harness_lab.chat.messages import (
    is_message_list,
    messages_in,
    reply_in,
    reply_items,
    role_of,
)
from harness_lab.compare.changes import words_in
from harness_lab.compare.held import input_of
from harness_lab.compare.turns import Turn, in_another_order, turn_of
from harness_lab.records.trace import Call, Trace
from harness_lab.values.compare import ABSENT, Difference
from harness_lab.values.growth import added_to
from harness_lab.values.notation import data_in

# A side call, such as a judge's, may stand between two requests of one conversation.
_LOOK_BACK = 4


class Mark(NamedTuple):
    """One way in which a request does not follow from the run so far.

    `size` is how many characters the request would have had with nothing left out.
    """

    manner: str
    role: str
    difference: Difference
    size: int


def chat_in(value: Any) -> Sequence[Any] | None:
    """The messages of a request or a history. None for any other value."""
    messages = messages_in(value) if isinstance(value, list | dict) else None
    return messages if is_message_list(messages) else None


class Chats:
    """`chat_in` for the requests of one or two runs. Of one that has grown, it reads the end."""

    def __init__(self) -> None:
        self._latest: list[list[Any]] = []

    def in_value(self, value: Any) -> Sequence[Any] | None:
        if any(value is known for known in self._latest):
            return value  # type: ignore[no-any-return]
        for at, known in enumerate(self._latest):
            if value and type(value) is list and value[0] is known[0]:
                new = added_to(known, value, or_equal=True)
                if new is not None and all(map(role_of, new)):
                    self._latest[at] = value
                    return value
        chat = chat_in(value)
        if chat is value and type(value) is list:
            self._latest = [*self._latest[-1:], value]
        return chat


def replies_of(call: Call) -> list[Turn]:
    """The messages that a model step returned. Empty where it returns something else."""
    output = call.output
    reply = reply_in(output) if isinstance(output, dict) else None
    messages = [reply] if reply is not None else reply_items(output) or (chat_in(output) or ())[-1:]
    return [turn for turn in map(turn_of, messages) if turn.role == "assistant"]


def marks_in(trace: Trace) -> dict[tuple[int, str], list[Mark]]:
    """The marks of each request, by the id of its call and by "input" or "output"."""
    events = [(call.started, False, at) for at, call in enumerate(trace)]
    events += [(call.finished, True, at) for at, call in enumerate(trace) if call.finished]
    account, chats, found = _Account(), Chats(), {}
    for _, ended, at in sorted(events):
        call = trace[at]
        side = "output" if ended else "input"
        if ended and call.layer in ("model", "tool"):
            account.note(call)
        elif call.layer in ("prompt", "context", "model"):
            chat = chats.in_value(call.output if ended else input_of(call))
            if chat and (marks := account.marks((call.step, side), chat)):
                found[id(call), side] = marks
    return found


class _Request(NamedTuple):
    turns: list[Turn]
    replies_before: int
    results_before: int
    chat: Sequence[Any]


class _SoFar:
    """The turns of a request that has only grown, and the ids of their calls and results."""

    def __init__(self) -> None:
        self._turns: list[Turn] = []
        self._sent: set[Turn] = set()
        self._asked: set[str] = set()
        self._answered: set[str] = set()

    def stays_sound(self, before: list[Turn], new: list[Turn], turns: list[Turn]) -> bool:
        """Whether no new turn repeats another, and every call has its result."""
        if before is not self._turns:
            self._sent, self._asked, self._answered = set(), set(), set()
            self._add(before)
        known, self._turns = len(self._sent), turns
        self._add(new)
        return len(self._sent) == known + len(new) and self._asked == self._answered

    def _add(self, turns: list[Turn]) -> None:
        self._sent.update(turns)
        self._asked.update(id for turn in turns if turn.calls for id in turn.ids)
        self._answered.update(id for turn in turns if turn.role == "tool" for id in turn.ids)


class _Account:
    def __init__(self) -> None:
        self._replies: list[Turn] = []
        self._results: list[Any] = []
        self._earlier: dict[tuple[str, str], list[_Request]] = {}
        self._turns: dict[int, Turn] = {}
        self._known: dict[tuple[int, ...], tuple[_Request, list[Mark]]] = {}
        self._so_far = _SoFar()

    def note(self, call: Call) -> None:
        if call.raised is not None or (call.parent and call.parent.layer == call.layer):
            return
        if call.layer == "model":
            self._replies += replies_of(call)
        elif "@" not in call.step and chat_in(call.output) is None:
            self._results.append(call.output)

    def marks(self, place: tuple[str, str], chat: Sequence[Any]) -> list[Mark]:
        earlier = self._earlier.setdefault(place, [])
        # Steps that hand a request on unchanged share it, and so its marks.
        key = id(chat), len(self._replies), id(earlier[-1]) if earlier else 0
        if key not in self._known:
            self._known[key] = self._read(chat, earlier[-_LOOK_BACK:])
        request, marks = self._known[key]
        earlier.append(request)
        return marks

    def _read(self, chat: Sequence[Any], earlier: list[_Request]) -> tuple[_Request, list[Mark]]:
        added = added_to(earlier[-1].chat, chat, or_equal=True) if earlier else None
        new = list(map(self._turn, chat if added is None else added))
        turns = new if added is None else earlier[-1].turns + new
        request = _Request(turns, len(self._replies), len(self._results), chat)
        if added is not None and self._follows(earlier[-1], new, turns):
            return request, []
        return request, list(self._marks(turns, earlier))

    def _follows(self, last: _Request, new: list[Turn], turns: list[Turn]) -> bool:
        """A quick proof that a request which has only grown has no mark."""
        replies = self._replies[last.replies_before : last.replies_before + 1]
        if not self._so_far.stays_sound(last.turns, new, turns) or new[: len(replies)] != replies:
            return False
        return not any(self._results_changed(Counter(new[len(replies) :]), last))

    def _turn(self, message: Any) -> Turn:
        if id(message) not in self._turns:
            self._turns[id(message)] = turn_of(message)
        return self._turns[id(message)]

    def _marks(self, turns: list[Turn], earlier: list[_Request]) -> Iterator[Mark]:
        if not earlier:
            return
        sent = Counter(turns)
        last = earlier[-1]
        if turns[: len(last.turns)] != last.turns:
            last = max(reversed(earlier), key=lambda r: len(sent.keys() & set(r.turns)))
        replies = self._replies[last.replies_before :][:1]
        due = [turn for turn in [*last.turns, *replies] if turn.role != "system"]
        added = sent - Counter([*last.turns, *replies])
        size = sum(len(turn.text) + 1 for turn in {*due, *turns})
        for manner, turn, old, new in (
            *self._doubled(sent, added),
            *_left_out(due, sent, added),
            *_unpaired(turns),
            *self._results_changed(added, last),
        ):
            at = (turns.index(turn),) if turn in sent else ()
            yield Mark(manner, turn.role, Difference(at, old, new), size)
        if in_another_order(due, turns):
            roles = ([turn.role for turn in side] for side in (due, turns))
            yield Mark("shuffled", "any", Difference((), *roles), size)

    def _doubled(self, sent: Counter[Turn], added: Counter[Turn]) -> Iterator[Any]:
        new_from_user = sum(count for turn, count in added.items() if turn.role == "user")
        for turn in added:
            if turn.role == "assistant":
                is_twice = sent[turn] > self._replies.count(turn) > 0
            elif turn.role == "tool":
                asked = sum(n * t.ids.count(turn.ids[0]) for t, n in sent.items() if t.calls)
                is_twice = sent[turn] > max(asked, 1)
            else:
                is_twice = sent[turn] > 1 and (turn.role != "user" or new_from_user > 1)
            if is_twice:
                yield "twice", turn, _shown(turn), [_shown(turn)] * sent[turn]

    def _results_changed(self, added: Counter[Turn], last: _Request) -> Iterator[Any]:
        delivered = [turn for turn in added if turn.role == "tool"]
        sent = words_in([turn.text for turn in delivered]) | {"none", "null", "true", "false"}
        results = self._results[last.results_before :]
        # A result beyond those that the model asked for is not due to it.
        for result in results if len(results) <= len(delivered) else ():
            if not any(result == turn.text for turn in delivered):
                returned = words_in(data_in(result))
                if not returned <= sent:
                    nearest = max(delivered, key=lambda turn: len(returned & words_in(turn.text)))
                    yield "undelivered", nearest, result, nearest.text


def _left_out(due: list[Turn], sent: Counter[Turn], added: Counter[Turn]) -> Iterator[Any]:
    for turn in due:
        if turn not in sent:
            alike = (t for t in added if t.role == turn.role and t.ids == turn.ids)
            rewritten = next(alike, None) if turn.role != "user" else None
            if rewritten is None:
                yield "dropped", turn, _shown(turn), ABSENT
            else:
                yield "rewritten", rewritten, _shown(turn), _shown(rewritten)


def _unpaired(turns: list[Turn]) -> Iterator[Any]:
    asked = {id for turn in turns if turn.calls for id in turn.ids}
    answered = {id for turn in turns if turn.role == "tool" for id in turn.ids}
    for turn in turns if asked != answered else ():
        if turn.calls and not answered.issuperset(turn.ids):
            yield "unanswered", turn, "a result for each call", _shown(turn)
        elif turn.role == "tool" and not asked.issuperset(turn.ids):
            yield "unasked", turn, "a call for each result", _shown(turn)


def _shown(turn: Turn) -> str:
    return turn.text or ", ".join(f"{name}({arguments})" for name, arguments in turn.calls)
