"""The `offers` rule: the model is offered the tools that go with its instructions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.identity import digest
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief


class Offers(Rule):
    """Under the instructions with this digest, the output has each of `names` as a key.

    Other instructions may be another agent's, so they are not judged.
    """

    kind = "offers"
    order = 110
    fewest_tasks = 10

    instructions: str
    names: list[str]

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        offered: dict[str, list[set[str]]] = defaultdict(list)
        for view in calls:
            if view.call.stand_in and view.call.layer == "prompt" and isinstance(view.output, dict):
                tools = {name for name, part in view.output.items() if isinstance(part, dict)}
                offered[_instructions_of(view)].append(tools)
        for instructions, lists in offered.items():
            # Tools that are picked anew for each request have no fixed list.
            is_fixed = len(lists) >= cls.fewest_tasks and lists.count(lists[0]) == len(lists)
            if instructions and lists[0] and is_fixed:
                yield cls(instructions=instructions, names=sorted(lists[0]))

    def judge(self, view: CallView) -> Verdict:
        if not isinstance(view.output, dict) or _instructions_of(view) != self.instructions:
            return None
        if lost := [name for name in self.names if name not in view.output]:
            reason = f"{brief(lost[0])} is not offered, as it always was with these instructions"
            return Objection(reason, expected=brief(self.names), actual=brief(list(view.output)))
        return True

    def summary(self) -> str:
        return f"offers {brief(self.names)} with the same instructions"


def _instructions_of(view: CallView) -> str:
    texts = (earlier.text for earlier in view.earlier("prompt") if earlier.call.stand_in)
    text = next((text for text in texts if text is not None), None)
    return digest(text) if text else ""


RULE = Offers
