"""The audit of a history: every way in which a list of messages is odd, as typed marks.

It only describes. Stock checks, learned rules, `diagnose` and `compare` each pick the marks that
they hold against a harness.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from harness_lab.chat.dialects.openai_responses import is_aside, stands_for_earlier
from harness_lab.chat.message import Message
from harness_lab.chat.messages import (
    call_places,
    continues_reply,
    is_only_words,
    result_places,
    role_of,
)
from harness_lab.chat.model import Place
from harness_lab.chat.unknown import is_unknown_item


class Flaw(StrEnum):
    """The kinds of mark."""

    # Within one history.
    UNANSWERED = "unanswered"
    UNASKED = "unasked"
    SAME_ID = "same id"
    AGAIN = "again"
    FOLLOWS = "follows"
    # Against the messages that it should carry on.
    DROPPED = "dropped"
    REWRITTEN = "rewritten"
    ADDED = "added"
    SURPLUS = "twice"
    SHUFFLED = "shuffled"


class Mark(NamedTuple):
    """One oddity of `message`, which stands at `at` in the history. A dropped one has no place.

    `other` is the message that it repeats, follows or was made from, and `earlier` has the first
    and the latest place of one that it repeats. `call` names the call that lacks its partner.
    """

    flaw: Flaw
    at: int | None
    message: Message
    other: Message | None = None
    earlier: tuple[int, ...] = ()
    call: Any = None

    @property
    def is_in_a_row(self) -> bool:
        """Whether the message repeats the one right before it."""
        return bool(self.earlier) and self.earlier[-1] + 1 == self.at


def pairing(
    messages: Sequence[Any], *, open_start: bool = False, open_end: bool = False
) -> Iterator[Mark]:
    """Pairs a result with the nearest call, since ids may be used again in a later turn.

    It reads the messages as they were written, since each API has its rules for where a result
    stands. With `open_start`, the server holds earlier turns, whose calls the results may answer.
    With `open_end`, the last calls may still be waiting.
    """
    waiting: list[Place] = []
    running: list[Place] = []
    # Some APIs spread one reply over several messages.
    spread = False
    asked_at = 0

    def unanswered(at: int) -> Mark:
        call = waiting[0]
        waiting.clear()
        return Mark(Flaw.UNANSWERED, at, Message.of(messages[asked_at]), call=_label(call))

    for at, message in enumerate(messages):
        if not waiting and is_only_words(message):
            continue
        role = role_of(message)
        if role in (None, "assistant", "developer") and (
            is_aside(message) or is_unknown_item(message)
        ):
            open_start = open_start or stands_for_earlier(message)
            continue
        results = () if role == "assistant" else result_places(message)
        if waiting and results and _follow_text(results):
            yield unanswered(at)
        for result in results:
            call = _taken(waiting, result) or _taken(running, result)
            if call is None and not open_start:
                yield Mark(Flaw.UNASKED, at, Message.of(message), call=_label(result))
            if call and not result.final:
                running.append(call)
        if waiting and not results and not (spread and role == "assistant"):
            yield unanswered(at)
        if role == "assistant" and (calls := call_places(message)):
            spread, asked_at = continues_reply(message), at
            for call in calls:
                if call.id and any(call.id == other.id for other in waiting):
                    yield Mark(Flaw.SAME_ID, at, Message.of(message), call=call.id)
                (waiting if call.final else running).append(call)
    if waiting and not open_end:
        yield unanswered(asked_at)


def _follow_text(results: Sequence[Place]) -> bool:
    """Results that are blocks of a message, and are paired by id, must come first in it."""
    last = results[-1]
    return last.tool is None and len(last.within) == 2 and last.within[1] != len(results) - 1


def _taken(calls: list[Place], result: Place) -> Place | None:
    for at, call in enumerate(calls):
        if result.answers(call):
            return calls.pop(at)
    return None


def _label(place: Place) -> Any:
    return place.id if place.id or place.tool is None else place.tool


def repeats(messages: Sequence[Message]) -> Iterator[Mark]:
    """Each message that says what an earlier one did."""
    places: dict[Message, tuple[int, int]] = {}
    for at, message in enumerate(messages):
        if (earlier := places.get(message)) is not None:
            yield Mark(Flaw.AGAIN, at, message, messages[earlier[1]], earlier)
        places[message] = at if earlier is None else earlier[0], at


def successions(messages: Sequence[Message], start: int = 0) -> Iterator[Mark]:
    """From `start` on, each turn with the one before it. Instructions are no turns."""
    before = (messages[at] for at in reversed(range(start)))
    last = next((message for message in before if message.role != "system"), None)
    for at in range(start, len(messages)):
        if (message := messages[at]).role != "system":
            yield Mark(Flaw.FOLLOWS, at, message, last)
            last = message


def departures(due: Sequence[Message], sent: Sequence[Message]) -> Iterator[Mark]:
    """How the messages that are `sent` depart from those that they should carry on."""
    places, known = {message: at for at, message in reversed(list(enumerate(sent)))}, set(due)
    new = {
        message: at for message, at in sorted(places.items(), key=_place) if message not in known
    }
    # The user's words have no id, so new ones cannot be told from rewritten ones.
    by_ids = {(m.role, m.ids): m for m in reversed(new) if m.role != "user"}
    rewritten = set()
    for message in due:
        if message in places:
            continue
        if (heir := by_ids.get((message.role, message.ids))) is None:
            yield Mark(Flaw.DROPPED, None, message)
        else:
            rewritten.add(heir)
            yield Mark(Flaw.REWRITTEN, places[heir], heir, message)
    yield from (Mark(Flaw.ADDED, at, m) for m, at in new.items() if m not in rewritten)
    if sent and _in_another_order(due, sent):
        yield Mark(Flaw.SHUFFLED, None, sent[0])


def _place(entry: tuple[Message, int]) -> int:
    return entry[1]


def _in_another_order(earlier: Sequence[Message], sent: Sequence[Message]) -> bool:
    """Whether the turns that are sent again have moved. Any copy of a repeated one may be kept."""
    had = {turn for turn in earlier if turn.role != "system"}
    spoken = [turn for turn in sent if turn.role != "system"]
    if spoken and spoken[-1].role == "user" and had.issuperset(spoken[:-1]):
        # The user may say again what a trimmer has dropped.
        spoken.pop()
    rest = iter(earlier)
    return not all(turn in rest for turn in dict.fromkeys(spoken) if turn in had)


def surplus(sent: Sequence[Message], made: Iterable[Message]) -> Iterator[Mark]:
    """Each message that stands once more than it was made, if it was made at all."""
    left = Counter(made)
    for at, message in enumerate(sent):
        if message in left:
            left[message] -= 1
            if left[message] < 0:
                yield Mark(Flaw.SURPLUS, at, message)
