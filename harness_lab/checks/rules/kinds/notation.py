"""The `notation` rule: data is written as it was, in JSON, YAML or as a Python repr."""

from typing import ClassVar

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief
from harness_lab.core.values.notation import Notation, read_text

_NAMES = {"json": "JSON", "yaml": "YAML", "python": "a Python repr", "text": "plain text"}


class WrittenIn(Rule):
    """An output that is text is in one of these notations."""

    kind = "notation"
    order = 5
    fewest_tasks = 2
    tolerates_dirt = True
    channel: ClassVar[Channel] = "contract"

    of: list[Notation]

    def judge(self, view: CallView) -> Verdict:
        if not view.text:
            return None
        notation, data = read_text(view.text)
        # `[]` is the same in all three, and `[1, 2]` in two.
        is_shared = not data or ("python" in self.of and repr(data) == view.text)
        if notation in self.of or (notation != "text" and is_shared):
            return True
        reason = f"{_NAMES[notation]} in place of {self._due}: {brief(view.text)}"
        return Objection.at((), reason, expected=self._due, actual=_NAMES[notation])

    @property
    def _due(self) -> str:
        return " or ".join(_NAMES[notation] for notation in self.of)

    def loosened(self, view: CallView) -> Rule:
        return self.model_copy(update={"of": [*self.of, read_text(view.text or "").notation]})

    def summary(self) -> str:
        return f"output is {self._due}"


RULE = WrittenIn
