"""Accounts for each request by its own run, so that it does not matter what the model chose."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from harness_lab.analysis.compare.held import input_of
from harness_lab.chat.audit import Flaw, Mark, departures, pairing
from harness_lab.chat.history import History, chat_in
from harness_lab.chat.message import Message
from harness_lab.chat.messages import (
    reply_in,
    reply_items,
)
from harness_lab.core.records.step_name import StepKind
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.compare import ABSENT, Difference
from harness_lab.core.values.notation import data_in
from harness_lab.core.values.words import words_in

STARTED_OVER = "started over"
# A side call, such as a judge's, may stand between two requests of one conversation.
_LOOK_BACK = 4
# How a message is odd, the message, and what to show before and after.
_Found = tuple[str, Message, Any, Any]


class Oddity(NamedTuple):
    """One way in which a request does not follow from the run so far.

    `size` is how many characters the request would have had with nothing left out.
    """

    manner: str
    role: str
    difference: Difference
    size: int


def replies_of(call: Call) -> list[Message]:
    """The messages that a model step returned. Empty where it returns something else."""
    output = call.output
    reply = reply_in(output) if isinstance(output, dict) else None
    messages = [reply] if reply is not None else reply_items(output) or (chat_in(output) or ())[-1:]
    return [message for message in map(Message.of, messages) if message.role == "assistant"]


def marks_in(trace: Trace) -> dict[tuple[int, str], list[Oddity]]:
    """What is odd in each request, by the id of its call and by "input" or "output"."""
    events = [(call.started, False, at) for at, call in enumerate(trace)]
    events += [(call.finished, True, at) for at, call in enumerate(trace) if call.finished]
    accounts, found = defaultdict[str, _Account](_Account), {}
    for _, ended, at in sorted(events):
        call = trace[at]
        if _is_beneath(call):
            continue
        side, account = "output" if ended else "input", accounts[call.name.agent]
        if ended and call.layer in ("model", "tool"):
            account.note(call)
        elif call.layer in ("prompt", "context", "model"):
            history = History.found_in(call.output if ended else input_of(call))
            if history and (oddities := account.oddities((call.step, side), history)):
                found[id(call), side] = oddities
    return found


def _is_beneath(call: Call) -> bool:
    """Nothing that such a call returns is due to the model."""
    return call.name.kind is StepKind.HTTP or bool(call.recorded and call.recorded.is_found)


class _Request(NamedTuple):
    history: History
    replies_before: int
    results_before: int
    is_paired: bool


class _Account:
    """What the model and the tools have made so far, and the requests that each step has seen."""

    def __init__(self) -> None:
        self._replies: list[Message] = []
        self._results: list[Any] = []
        self._earlier: dict[tuple[str, str], list[_Request]] = {}
        self._known: dict[tuple[int, ...], tuple[_Request, list[Oddity]]] = {}

    def note(self, call: Call) -> None:
        if call.raised is not None or (call.parent and call.parent.layer == call.layer):
            return
        if call.layer == "model":
            self._replies += replies_of(call)
        elif not call.name.is_record and chat_in(call.output) is None:
            self._results.append(call.output)

    def oddities(self, place: tuple[str, str], history: History) -> list[Oddity]:
        earlier = self._earlier.setdefault(place, [])
        # Steps that hand a request on unchanged share it, and so its marks.
        key = id(history.raw), len(self._replies), id(earlier[-1]) if earlier else 0
        if key not in self._known:
            self._known[key] = self._started_over(history, earlier) or self._read(
                history, earlier[-_LOOK_BACK:]
            )
        request, oddities = self._known[key]
        earlier.append(request)
        return oddities

    def _started_over(
        self, history: History, earlier: list[_Request]
    ) -> tuple[_Request, list[Oddity]] | None:
        """The first request again, after the history had grown: all that followed is done twice."""
        if len(earlier) < 2 or not len(history) == len(earlier[0].history) < len(
            earlier[-1].history
        ):
            return None
        if history.messages != earlier[0].history.messages:
            return None
        shown = (each.messages[-1].shown for each in (earlier[-1].history, history))
        request = _Request(history, len(self._replies), len(self._results), earlier[0].is_paired)
        return request, [Oddity(STARTED_OVER, "any", Difference((), *shown), 0)]

    def _read(self, history: History, earlier: list[_Request]) -> tuple[_Request, list[Oddity]]:
        made = len(self._replies), len(self._results)
        if earlier and self._only_goes_on(history, earlier[-1]):
            return _Request(history, *made, is_paired=True), []
        unpaired = list(pairing(history.raw))
        oddities = self._oddities(history.messages, unpaired, earlier) if earlier else []
        return _Request(history, *made, is_paired=not unpaired), oddities

    def _only_goes_on(self, history: History, last: _Request) -> bool:
        """A quick proof that a request which has only grown has no mark."""
        if not (last.is_paired and history.continues(last.history)):
            return False
        new, replies = history.messages_from(len(last.history)), self._replies_since(last)
        rest = new[len(replies) :]
        return (
            new[: len(replies)] == replies
            and sum(message.role != "tool" for message in rest) <= 1
            and all(message.role in ("tool", "user") for message in rest)
            and not any(pairing(history.raw[len(last.history) :]))
            and not any(self._results_changed(rest, last))
        )

    def _replies_since(self, request: _Request) -> list[Message]:
        return self._replies[request.replies_before : request.replies_before + 1]

    def _oddities(
        self, sent: list[Message], unpaired: list[Mark], earlier: list[_Request]
    ) -> list[Oddity]:
        times, last = Counter(sent), earlier[-1]
        if sent[: len(last.history)] != last.history.messages:
            last = max(reversed(earlier), key=lambda r: len(times.keys() & set(r.history.messages)))
        carried = [*last.history.messages, *self._replies_since(last)]
        due = [message for message in carried if message.role != "system"]
        added = times - Counter(carried)
        marks = list(departures(due, sent))
        size = sum(len(message.text) + 1 for message in {*due, *sent})
        found = [
            *self._doubled(times, added),
            *(_left_out(mark) for mark in marks if mark.flaw in (Flaw.DROPPED, Flaw.REWRITTEN)),
            *_without_partner(unpaired, sent),
            *self._results_changed(added, last),
        ]
        oddities = [
            Oddity(manner, message.role, Difference(_path_to(message, sent, times), old, new), size)
            for manner, message, old, new in found
        ]
        if any(mark.flaw is Flaw.SHUFFLED for mark in marks):
            roles = ([message.role for message in side] for side in (due, sent))
            oddities.append(Oddity(Flaw.SHUFFLED.value, "any", Difference((), *roles), size))
        return oddities

    def _doubled(self, sent: Counter[Message], added: Counter[Message]) -> Iterator[_Found]:
        new_from_user = sum(count for message, count in added.items() if message.role == "user")
        for message in added:
            if message.role == "assistant":
                made = self._replies.count(message)
            elif message.role == "tool":
                asked = (n * m.ids.count(message.ids[0]) for m, n in sent.items() if m.calls)
                made = max(sum(asked), 1)
            else:
                made = 0 if message.role == "user" and new_from_user == 1 else 1
            if sent[message] > made > 0:
                yield Flaw.SURPLUS.value, message, message.shown, [message.shown] * sent[message]

    def _results_changed(self, added: Iterable[Message], last: _Request) -> Iterator[_Found]:
        delivered = [message for message in added if message.role == "tool"]
        sent = words_in([message.text for message in delivered]) | {"none", "null", "true", "false"}
        results = self._results[last.results_before :]
        # A result beyond those that the model asked for is not due to it.
        for result in results if len(results) <= len(delivered) else ():
            if not any(result == message.text for message in delivered):
                returned = words_in(data_in(result))
                if not returned <= sent:
                    nearest = max(delivered, key=lambda m: len(returned & words_in(m.text)))
                    yield "undelivered", nearest, result, nearest.text


def _path_to(message: Message, sent: list[Message], times: Counter[Message]) -> tuple[int, ...]:
    return (sent.index(message),) if message in times else ()


def _left_out(mark: Mark) -> _Found:
    if mark.other is None:
        return mark.flaw.value, mark.message, mark.message.shown, ABSENT
    return mark.flaw.value, mark.message, mark.other.shown, mark.message.shown


def _without_partner(unpaired: list[Mark], sent: list[Message]) -> Iterator[_Found]:
    """A partner that only stands in the wrong place shows as a change of order."""
    asked = {call_id for message in sent if message.calls for call_id in message.ids}
    answered = {call_id for message in sent if message.results for call_id in message.ids}
    for mark in unpaired:
        message = mark.message
        if mark.flaw is Flaw.UNANSWERED and not answered.issuperset(message.ids):
            yield mark.flaw.value, message, "a result for each call", message.shown
        elif mark.flaw is Flaw.UNASKED and not asked.issuperset(message.ids):
            yield mark.flaw.value, message, "a call for each result", message.shown
