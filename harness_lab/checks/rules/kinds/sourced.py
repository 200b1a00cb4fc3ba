"""The `sourced` rule: a step hands on no id or number from outside its own run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.checks.rules.call_view import LOOKBACK, CallView, Chat
from harness_lab.checks.rules.relations import facts_by_form, facts_of
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief

_FEWEST_FACTS = 10


class Sourced(Rule):
    """Each id or number of these `forms` in the output is in the input, or earlier in the run.

    A shared cache, a default argument or a session that is not reset brings in another case's.
    """

    kind = "sourced"
    order = 106

    forms: list[str]

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        # A model works out numbers and gives examples, and a tool has a store of its own.
        if not calls or calls[0].call.layer in ("model", "tool"):
            return
        seen: dict[str, set[str]] = {}
        used: Counter[str] = Counter()
        broken: set[str] = set()
        for view in calls:
            for form, facts in _made_by(view).items():
                if form not in broken and _unsourced(facts, view):
                    broken.add(form)
                seen.setdefault(form, set()).update(facts)
                used[form] += 1
            # A step that brings in ids of its own may bring in any form of them.
            if broken - {"number", "long number"}:
                return
        enough = (form for form in seen if min(used[form], len(seen[form])) >= _FEWEST_FACTS)
        forms = {*enough} - broken
        # A number in a template may be edited any day.
        if forms := forms - ({"number"} if calls[0].call.layer == "prompt" else set()):
            yield cls(forms=sorted(forms))

    def judge(self, view: CallView) -> Verdict:
        made = _made_by(view)
        facts = {fact for form in self.forms for fact in made.get(form, ())}
        if foreign := _unsourced(facts, view):
            actual = brief(min(foreign))
            return Objection(f"{actual} is nowhere in its input or in this run", actual=actual)
        return True if facts else None

    def summary(self) -> str:
        return f"its ids and numbers come from its own run ({', '.join(self.forms)})"


def _made_by(view: CallView) -> dict[str, set[str]]:
    output: Any = view.output
    # Nothing shows what a stand-in with no input was made from.
    if (view.call.stand_in and not view.input) or output in view.input.values():
        return {}
    return facts_by_form(output["turns"] if isinstance(output, Chat) else output)


def _unsourced(facts: set[str], view: CallView) -> set[str]:
    if not facts:
        return facts
    left = {fact for fact in facts if fact.lower() not in view.input_text}
    now = view.call.finished or float("inf")
    others = [c for c in view.trace if c.started != view.call.started and c.started < now]
    for call in [view.call, *reversed(others[-LOOKBACK:])]:
        if not left:
            break
        had_ended = call is not view.call and (call.finished or now) < now
        known = facts_of([call.inputs.read(), call.result.read() if had_ended else None])
        left = {fact for fact in left if fact.lower() not in known}
    return left


RULE = Sourced
