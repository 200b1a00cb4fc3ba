"""The `template` rule: a text is fixed wording with slots, or a fixed wrapper around free text."""

from typing import Annotated, ClassVar

from pydantic import Field

from harness_lab.checks.rules.call_view import CallView, texts_at
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.turned_down import unwrapped
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief


def fits(text: str, pieces: list[str]) -> bool:
    """The text is these pieces in order, with anything between two of them."""
    if len(pieces) == 1:
        return text == pieces[0]
    position, end = len(pieces[0]), len(text) - len(pieces[-1])
    if position > end or not (text.startswith(pieces[0]) and text.endswith(pieces[-1])):
        return False
    for piece in pieces[1:-1]:
        if (position := text.find(piece, position, end)) < 0:
            return False
        position += len(piece)
    return True


def _is_edit(text: str, pieces: list[str]) -> bool:
    fixed, words = " ".join(pieces).split(), text.split()
    ends = ["".join(pieces[0].split()[:1]), "".join(pieces[-1].split()[-1:])]
    lost = sum(word not in text for word in fixed)
    return fits(text.strip(), ends) and len(words) >= len(fixed) and 0 < lost <= len(fixed) / 3


class Template(Rule):
    """Each text fits one of the `templates`: lists of fixed pieces, with a slot between them.

    With `allows_edits`, a text that begins and ends as usual, with a few other words between, is
    only unusual: what stood still while learning may have been the name of the machine.
    """

    kind = "template"
    order = 25
    fewest_tasks = 8
    tolerates_dirt = True
    channel: ClassVar[Channel] = "contract"

    at: Selector
    templates: list[Annotated[list[str], Field(min_length=1)]] = Field(min_length=1)
    allows_edits: bool = False

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        for path, text in texts_at(view, self.at):
            if not any(fits(text, pieces) for pieces in self.templates):
                reason = f"{brief(text)} does not have the form {self._due}"
                is_edit = self.allows_edits and any(_is_edit(text, p) for p in self.templates)
                details = {"expected": self._due, "actual": brief(text)}
                severity = "unusual" if is_edit else "fault"
                return Objection.at(path, reason, severity=severity, **details)
            verdict = True
        return verdict

    def expects_an_answer(self, view: CallView) -> bool:
        """A text that begins as usual is the usual answer, damaged."""
        starts = tuple(pieces[0] for pieces in self.templates if pieces[0])
        return not str(unwrapped(view.returned)).startswith(starts)

    @property
    def _due(self) -> str:
        return " or ".join(brief("…".join(pieces), 80) for pieces in self.templates)

    def summary(self) -> str:
        return f"{self.at} has the form {self._due}"


RULE = Template
