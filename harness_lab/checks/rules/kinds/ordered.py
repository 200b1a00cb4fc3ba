"""The `ordered` rule: the rows that a step gives are sorted by one of their numbers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.checks.rules.call_view import CallView, Chat
from harness_lab.checks.rules.relations import is_number, out_of_order
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.selectors import EACH, format_selector, opened
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief

_BEYOND_LUCK = math.log(1e6)
_FEWEST_LISTS = 10


class Ordered(Rule):
    """The numbers at `at` rise, or with `falling` fall. Equal ones may follow each other."""

    kind = "ordered"
    order = 103

    at: Selector
    falling: bool = False

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        if not calls or calls[0].call.layer == "model":
            return
        for at in dict.fromkeys(at for view in calls for at in _number_columns(view.output)):
            columns = [view.values(at) for view in calls]
            lists = {tuple(c) for c in columns if all(map(is_number, c)) and len(set(c)) > 1}
            odds = sum(math.lgamma(len(set(numbers)) + 1) for numbers in lists)
            # Rising whole numbers are mostly ids, in the order in which rows happened to be stored.
            is_measure = any(type(number) is float for numbers in lists for number in numbers)
            if len(lists) >= _FEWEST_LISTS and odds > _BEYOND_LUCK:
                for falling in (True, False) if is_measure else (True,):
                    if not any(out_of_order(column, falling=falling) for column in lists):
                        yield cls(at=at, falling=falling)

    def judge(self, view: CallView) -> Verdict:
        found = [(path, value) for path, value in view.find(self.at) if is_number(value)]
        for at in out_of_order([value for _, value in found], falling=self.falling):
            (_, before), (path, value) = found[at - 1 : at + 1]
            reason = f"{value} follows {before}, but these {'fall' if self.falling else 'rise'}"
            return Objection.at(path, reason, actual=brief(value))
        return True if len(found) > 1 else None

    def summary(self) -> str:
        return f"{self.at} is in {'falling' if self.falling else 'rising'} order"


def _number_columns(output: Any) -> Iterator[str]:
    output = opened(output)
    inside = output.items() if isinstance(output, dict) and not isinstance(output, Chat) else ()
    for path, rows in [((), output), *(((key,), part) for key, part in inside)]:
        if isinstance(rows, list) and len(rows) > 1 and isinstance(row := rows[0], dict | list):
            for key, value in row.items() if isinstance(row, dict) else enumerate(row):
                if is_number(value):
                    yield format_selector(("output", *path, EACH, key))


RULE = Ordered
