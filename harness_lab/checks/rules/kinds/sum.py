"""The `sum` rule: a number is a sum, a product or a count of others."""

import math
from typing import Any, Literal

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.relations import is_number
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.core.records.finding import Objection

How = Literal["total", "each", "count"]


def computed(terms: list[list[list[Any]]], how: How) -> list[float] | None:
    """Each term is a product of columns. None where they are not numbers, or do not line up."""
    columns = [column for term in terms for column in term]
    if not columns or not all(terms) or not all(columns):
        return None
    if how == "count":
        return [len(columns[0])]
    if not all(is_number(value) for column in columns for value in column):
        return None
    try:
        products = [[math.prod(row) for row in zip(*term, strict=True)] for term in terms]
        if how == "total":
            return [sum(map(sum, products))]
        return [sum(row) for row in zip(*products, strict=True)]
    except ValueError:
        return None


class Sum(Rule):
    """A number is a sum, a product or a count of others.

    `factor` times the sum of the `terms`: over all rows, for each row, or a count of items.
    """

    kind = "sum"
    order = 60

    at: Selector
    terms: list[list[Selector]]
    how: How = "total"
    factor: float = 1.0
    tolerance: float = 1e-6

    def judge(self, view: CallView) -> Verdict:
        found = view.find(self.at)
        due = computed([[view.values(column) for column in t] for t in self.terms], self.how)
        if due is None or len(due) != len(found) or not all(is_number(v) for _, v in found):
            return None
        for (path, value), amount in zip(found, due, strict=True):
            expected = self.factor * amount
            if not math.isclose(value, expected, abs_tol=max(self.tolerance, 0)):
                return Objection.at(
                    path,
                    f"{value}, but {self._formula} is {expected:.10g}",
                    expected=f"{expected:.10g}",
                    actual=str(value),
                )
        return True

    @property
    def _formula(self) -> str:
        inside = " + ".join(" * ".join(term) for term in self.terms)
        name = {"total": "sum", "each": "", "count": "count"}[self.how]
        return f"{name}({inside})" if self.factor == 1 else f"{self.factor:g} * {name}({inside})"

    def summary(self) -> str:
        return f"{self.at} = {self._formula}"


RULE = Sum
