"""The `opening` rule: the task that code writes into a chat's first turn keeps its wording."""

import re
from typing import ClassVar

from pydantic import Field

from harness_lab.chat.messages import is_user_turn, message_text
from harness_lab.checks.rules.call_view import CallView, Chat
from harness_lab.checks.rules.kinds.template import fits
from harness_lab.checks.rules.marks import TEMPLATE_RESIDUE
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief

_MOST_EDITED_WORDS = 3
_WORD = re.compile(r"\w+")


class Opening(Rule):
    """The user's first turn is these `pieces`, with a slot between them.

    It is judged on a run's first request only, since a history may rightly be trimmed later.
    An edit of a few words is unusual, and no fault.
    """

    kind = "opening"
    order = 45
    fewest_tasks = 6
    tolerates_dirt = True
    channel: ClassVar[Channel] = "contract"

    pieces: list[str] = Field(min_length=1)
    has_no_placeholder: bool = False

    def judge(self, view: CallView) -> Verdict:
        if (found := opening_of(view)) is None:
            return None
        position, text = found
        if self.has_no_placeholder and (left := TEMPLATE_RESIDUE.search(text)):
            return Objection.at(
                (position,), f"the first turn shows a placeholder: {brief(left[0])}"
            )
        if fits(text, self.pieces):
            return True
        lost = set(words_in(self.pieces)) - set(_WORD.findall(text))
        return Objection.at(
            (position,),
            f"the first turn does not have the form {self._due}: {brief(text)}",
            expected=self._due,
            actual=brief(text),
            severity="fault" if len(lost) > _MOST_EDITED_WORDS else "unusual",
        )

    @property
    def _due(self) -> str:
        return brief("…".join(self.pieces), 80)

    def summary(self) -> str:
        return f"the first turn has the form {self._due}"


def opening_of(view: CallView) -> tuple[int, str] | None:
    """The position and the text of the user's first turn, in a step's first call."""
    if view.call.index or not isinstance(view.output, Chat):
        return None
    turns = enumerate(view.output["messages"])
    return next(((at, message_text(turn)) for at, turn in turns if is_user_turn(turn)), None)


def words_in(pieces: list[str]) -> list[str]:
    return _WORD.findall(" ".join(pieces))


RULE = Opening
