"""The `turns` rule: the speakers of a chat take turns."""

from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar, Literal

from pydantic import Field

from harness_lab.chat.messages import INSTRUCTION_ROLES, is_user_turn, message_text
from harness_lab.records.diagnosis import Channel
from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView, Chat
from harness_lab.rules.marks import marks_in
from harness_lab.rules.rule import Rule, Verdict
from harness_lab.values.describe import brief

TurnMark = Literal[
    "mask",
    "mask token",
    "abbreviation",
    "escape",
    "failure",
    "error",
    "loose end",
    "blank",
    "structure",
]


class Turns(Rule):
    """Who may not speak after whom, and the marks that a user's turn never shows.

    A history that arrives broken was stored that way, so only the context layer answers for it.
    """

    kind = "turns"
    order = 40
    channel: ClassVar[Channel] = "contract"

    never: list[str] = Field(default=[])
    marks: list[TurnMark] = Field(default=[])

    def judge(self, view: CallView) -> Verdict:
        if not isinstance(view.output, Chat):
            return None
        reason = self._objection(view.output)
        if reason and view.call.layer != "context":
            given = [value for value in view.input.values() if isinstance(value, Chat)]
            if any(map(self._objection, given)):
                return None
        return reason or True

    def _objection(self, chat: Chat) -> str | None:
        for position, sign in oddities_of(chat):
            if sign in self.never:
                return Objection.at(
                    (position,), f"the turns go {sign}, which healthy runs never do"
                )
            if sign in self.marks:
                said = brief(chat["messages"][position].get("content"))
                return Objection.at((position,), f"the user's turn shows a new {sign}: {said}")
        return None

    def summary(self) -> str:
        return "the speakers take turns, and the user's words are whole"


def oddities_of(chat: Chat) -> Iterator[tuple[int, str]]:
    """Each change of speaker, as `user > assistant`, and each mark in a user's turn."""
    speakers = [(0, "start")]
    for position, message in enumerate(chat["messages"]):
        role = message["role"]
        if role == "user" and not is_user_turn(message):
            role = "tool"
        if role not in INSTRUCTION_ROLES:
            speakers.append((position, role))
        if role == "user":
            text = message_text(message)
            yield from ((position, mark) for mark, _ in marks_in(text))
            content = message.get("content")
            if not isinstance(content, list):
                yield from [(position, "blank")] * (not text.strip())
            elif not all(isinstance(part, dict) for part in content):
                yield position, "structure"
    for (_, first), (position, second) in pairwise(speakers):
        yield position, f"{first} > {second}"


RULE = Turns
