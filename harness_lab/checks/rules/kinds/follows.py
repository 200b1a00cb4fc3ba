"""The `follows` rule: a checker's verdict follows from what its judge said."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.messages import message_text, reply_in
from harness_lab.checks.rules.call_view import CallView, Handed, handed_to
from harness_lab.checks.rules.relations import is_number
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import brief
from harness_lab.core.values.notation import data_in

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_OPENING = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,2}(?= *(?:[^\w ]|$))")
_FEWEST_ALIKE = 3


class Follows(Rule):
    """The checker says no whenever its judge's `field`, or whole reply, opens with one of `words`
    or is a score beyond a limit. A yes is not demanded: a checker may have other reasons for a no.
    """

    kind = "follows"
    order = 91

    source: Handed
    field: str | None = None
    words: list[str] = []
    at_least: float | None = None
    at_most: float | None = None

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        said: dict[tuple[str, str | None], list[tuple[Any, bool]]] = defaultdict(list)
        for view in calls:
            for source, reply in handed_to(view).items() if view.call.rejected is not None else ():
                for field, reading in _readings(reply) if source.startswith("output") else ():
                    said[source, field].append((reading, bool(view.call.rejected)))
        for (source, field), pairs in said.items():
            noes, yeses = ([r for r, no in pairs if no is wanted] for wanted in (True, False))
            if min(len(noes), len(yeses)) < _FEWEST_ALIKE or set(noes) & set(yeses):
                continue
            if not all(map(is_number, noes + yeses)):
                words = {w for w in noes if isinstance(w, str) and noes.count(w) >= _FEWEST_ALIKE}
                if words:
                    yield cls(source=source, field=field, words=sorted(words))
            elif min(noes) > max(yeses):
                yield cls(source=source, field=field, at_least=min(noes))
            elif max(noes) < min(yeses):
                yield cls(source=source, field=field, at_most=max(noes))

    def judge(self, view: CallView) -> Verdict:
        reading = dict(_readings(handed_to(view).get(self.source))).get(self.field)
        if not self._means_no(reading) or (said_no := _said_no(view.call)) is None:
            return None
        reason = f"it did not say no, although the {self.source} says {brief(reading)}"
        return said_no or Objection(reason, expected="no", actual=brief(view.output))

    def _means_no(self, reading: Any) -> bool:
        if not is_number(reading):
            return reading in self.words
        too_high = self.at_least is not None and reading >= self.at_least
        return bool(too_high or (self.at_most is not None and reading <= self.at_most))

    def summary(self) -> str:
        limit = f"at least {self.at_least}" if self.at_most is None else f"at most {self.at_most}"
        return f"says no whenever the {self.source} says {' or '.join(self.words) or limit}"


def _said_no(call: Call) -> bool | None:
    """In a live run, exit checks come before the call is marked as a no."""
    step = getattr(call, "spec", None)
    return step.says_no(call.output) if step and call.rejected is None else call.rejected


def _readings(reply: Any) -> Iterator[tuple[str | None, Any]]:
    """The score or the opening words of a reply, or of each of its fields."""
    reply = data_in(reply if (message := reply_in(reply)) is None else message_text(message))
    for field, part in reply.items() if isinstance(reply, dict) else [(None, reply)]:
        if is_number(part):
            yield field, float(part)
        elif isinstance(part, bool):
            yield field, str(part).lower()
        elif isinstance(part, str) and (score := _NUMBER.search(part[:24])):
            yield field, float(score[0])
        elif isinstance(part, str) and (opening := _OPENING.match(part.strip(" *\n"))):
            yield field, opening[0].lower()


RULE = Follows
