"""The `answers` rule: a tool gives data, and no message in its place."""

from typing import ClassVar

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.checks.rules.turned_down import (
    LONGEST_SENTENCE,
    is_about_the_call,
    is_marked_as_error,
    is_sentence,
    reported_under,
    unwrapped,
)
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief
from harness_lab.core.values.notation import data_in


class Answers(Rule):
    """A message is judged by this rule alone, so that a tool's refusals cost no other rule.

    One that the tool's own code made is only unusual: it is structured, or is about the call.
    The usual answers have no keys but `keys`, and none of them lacks one of `always`. Of a tool
    that answers `in_prose`, only structured messages can be told apart.
    """

    kind = "answers"
    order = 1
    fewest_tasks = 2
    channel: ClassVar[Channel] = "contract"

    keys: list[str] = []
    always: list[str] = []
    in_prose: bool = False

    @property
    def demands(self) -> int:
        return int(not self.in_prose)

    def judges_alone(self, view: CallView) -> bool:
        return self._sentence(view) is not None or self._is_report(view)

    def _sentence(self, view: CallView) -> str | None:
        text = unwrapped(view.returned)
        # YAML that was cut after its first field looks like a labelled sentence.
        if self.in_prose or not is_sentence(text) or text.partition(":")[0] in self.keys:
            return None
        return str(text)

    def _is_report(self, view: CallView) -> bool:
        content = unwrapped(view.output)
        if self.in_prose and isinstance(content, str) and len(content) <= LONGEST_SENTENCE:
            content = data_in(content)
        key = reported_under(content, self.keys)
        # A key that the call asked for is that of a map.
        if key is None or key in view.argument_values:
            return is_marked_as_error(view.output)
        return not self.always or any(usual not in content for usual in self.always)

    def judge(self, view: CallView) -> Verdict:
        if not self.judges_alone(view):
            return True
        sentence = None if is_marked_as_error(view.output) else self._sentence(view)
        is_own = sentence is None or is_about_the_call(sentence, view)
        said = brief(unwrapped(view.returned))
        reason = f"a message in place of data: {said}"
        return Objection.at((), reason, actual=said, severity="unusual" if is_own else "fault")

    def expects_an_answer(self, view: CallView) -> bool:
        return False

    def summary(self) -> str:
        return "it answers with data, and not with a message"


RULE = Answers
