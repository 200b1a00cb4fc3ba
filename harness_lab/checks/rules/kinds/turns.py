"""The `turns` rule: the speakers of a chat take turns."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import ClassVar, Literal

from pydantic import Field

from harness_lab.chat.audit import repeats, successions
from harness_lab.chat.message import Message
from harness_lab.chat.messages import (
    message_text,
)
from harness_lab.checks.rules.call_view import CallView, Chat
from harness_lab.checks.rules.marks import ESCAPED, MARKS, blot_in, breaks_off
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.decoding import wrongly_decoded
from harness_lab.core.values.describe import brief

TurnMark = Literal[
    "mask",
    "mask token",
    "abbreviation",
    "escape",
    "placeholder",
    "failure",
    "error",
    "loose end",
    "blank",
    "blot",
    "escaping",
    "structure",
    "misread",
    "break-off",
]
REPLAYED = "calls > the same calls"

_SIGNS: dict[str, Callable[[str], object]] = {
    **{name: pattern.search for name, pattern in MARKS.items()},
    "blot": blot_in,
    "escaping": ESCAPED.search,
    "misread": wrongly_decoded,
    "break-off": breaks_off,
}
_LONG_ID = 12


class Turns(Rule):
    """Who may not speak after whom, and the marks that a user's turn never shows.

    A history that arrives broken was stored that way, so only the context layer answers for it.
    """

    kind = "turns"
    order = 40
    fewest_tasks = 8
    tolerates_dirt = True
    channel: ClassVar[Channel] = "contract"

    never: list[str] = Field(default=[])
    marks: list[TurnMark] = Field(default=[])

    @property
    def claim(self) -> str:
        return "turns" if self.never else "marks"

    def judge(self, view: CallView) -> Verdict:
        if not isinstance(view.output, Chat):
            is_lost = view.output == [] and view.call.layer == "context"
            return self._objection(Chat(messages=[])) if is_lost else None
        reason = self._objection(view.output, first_new_message(view))
        if reason and view.call.layer != "context":
            given = [value for value in view.input.values() if isinstance(value, Chat)]
            if any(map(self._objection, given)):
                return None
        return reason or True

    def _objection(self, chat: Chat, start: int = 0) -> str | None:
        for position, sign in oddities_of(chat, self.marks, start):
            if sign == "start > end" and sign in self.never:
                return Objection.at((), "there is no turn to answer, as there is in healthy runs")
            if sign in self.never:
                return Objection.at(
                    (position,), f"the turns go {sign}, which healthy runs never do"
                )
            if sign in self.marks:
                said = brief(chat["messages"][position].get("content"))
                return Objection.at((position,), f"the user's turn shows a new {sign}: {said}")
        return None

    def loosened(self, view: CallView) -> Rule:
        seen = {sign for _, sign in oddities_of(view.output or Chat(messages=[]), self.marks)}
        never, marks = ([s for s in signs if s not in seen] for signs in (self.never, self.marks))
        return self.model_copy(update={"never": never, "marks": marks})

    def summary(self) -> str:
        claims = {"the speakers take turns": self.never, "the user's words are whole": self.marks}
        return ", and ".join(claim for claim, signs in claims.items() if signs)


def first_new_message(view: CallView) -> int:
    """The messages before it are those of the step's last call, and were judged then."""
    earlier = view.earlier(view.call.layer)
    last = next((other for other in earlier if other.call.step == view.call.step), None)
    if last is None or not isinstance(before := last.output, Chat):
        return 0
    size = len(before["messages"])
    is_known = view.output.history.continues(before.history)
    return size if is_known or view.output["messages"][:size] == before["messages"] else 0


def oddities_of(chat: Chat, marks: Sequence[str], start: int = 0) -> Iterator[tuple[int, str]]:
    """From `start` on, the marks in users' turns, and each change of speaker as `user > tool`."""
    messages, changes, last = chat.history.messages, [], None
    for mark in successions(messages, start):
        position, last = mark.at or 0, mark.message
        changes.append((position, f"{_speaker(mark.other)} > {_speaker(last)}"))
        if last.calls and _is_replayed(messages, position):
            changes.append((position, REPLAYED))
        elif last.is_user_turn:
            text, content = message_text(last.raw), last.raw.get("content")
            yield from ((position, sign) for sign in _signs_in(text, tuple(marks)))
            if not isinstance(content, list):
                if not text.strip():
                    yield position, "blank"
            elif not all(isinstance(part, dict) for part in content):
                yield position, "structure"
    yield from changes
    last = last or next(
        (message for message in reversed(messages) if message.role != "system"), None
    )
    if _speaker(last) in ("start", "assistant"):
        yield max(0, len(messages) - 1), f"{_speaker(last)} > end"


@lru_cache(maxsize=64)
def _signs_in(text: str, marks: tuple[str, ...]) -> tuple[str, ...]:
    """Each step that hands the chat on is held to the same marks."""
    return tuple(mark for mark in marks if mark in _SIGNS and _SIGNS[mark](text))


def _is_replayed(messages: list[Message], position: int) -> bool:
    """A model that repeats a call gets a new id for it, unless its provider has no real ids."""
    call, start = messages[position].calls[0], position - 1 - len(messages[position].calls)
    if start < 0 or not call.id or str(call.name) in str(call.id):
        return False
    exchange = messages[start : position + 1]
    if not any(mark.earlier[0] == 0 and mark.message.calls for mark in repeats(exchange)):
        return False
    others = [other.id for earlier in messages[:start] for other in earlier.calls]
    return len(str(call.id)) > _LONG_ID or (bool(others) and call.id not in others)


def _speaker(message: Message | None) -> str:
    if message is None:
        return "start"
    return "user" if message.is_user_turn else message.role


RULE = Turns
