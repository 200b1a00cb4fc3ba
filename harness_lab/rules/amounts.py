"""Rules that work a number out: a bill from its rows, and the value of a written expression."""

import ast
import json
import math
import operator
import re
from typing import Any

from pydantic import Field

from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView
from harness_lab.rules.numbers import is_number
from harness_lab.rules.rule import Rule, Selector, Verdict
from harness_lab.rules.selectors import objection_to
from harness_lab.values.describe import brief

# What rounding to cents may cost.
CENT = 0.00501

_ARITHMETIC = re.compile(r"[\d\s.+\-*/()]{1,400}")
_OPERATIONS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


class Bill(Rule):
    """A ledger's only entry is the sum of the `rows`, plus a fee, for each item of `per`.

    The value at `by` chooses among the `fees`. A ledger with more entries has been adjusted, and
    one that an earlier call showed was judged there.
    """

    kind = "bill"

    at: Selector
    rows: Selector
    per: Selector | None = None
    by: Selector | None = None
    fees: dict[str, float] = Field(default={})

    def judge(self, scene: CallView) -> Verdict:
        stated = self.stated(scene)
        if stated is None or (self.by and self.tariff(scene) not in self.fees):
            return None
        paid, rows, heads = stated
        due = (rows + self.fees.get(self.tariff(scene), 0)) * heads
        if abs(paid - due) <= CENT:
            return True
        if any(other.values(self.at) == [paid] for other in scene.earlier(scene.call.layer)):
            return None
        return objection_to(
            self.at,
            f"{paid}, but {self._formula} is {due:.10g}",
            expected=f"{due:.10g}",
            actual=str(paid),
        )

    def stated(self, scene: CallView) -> tuple[float, float, int] | None:
        """What was paid, the sum of the rows, and how many times that is due."""
        paid, rows = scene.values(self.at), scene.values(self.rows)
        heads = len(scene.values(self.per)) if self.per else 1
        if len(paid) != 1 or not (rows and heads and all(map(is_number, paid + rows))):
            return None
        return paid[0], sum(rows), heads

    def tariff(self, scene: CallView) -> str:
        return "".join(map(str, scene.values(self.by))) if self.by else ""

    @property
    def _formula(self) -> str:
        one = f"(sum({self.rows}) + the fee for {self.by})" if self.by else f"sum({self.rows})"
        return f"{one} * count({self.per})" if self.per else one

    def summary(self) -> str:
        return f"{self.at} = {self._formula}"


class Computes(Rule):
    """The number is the value of the arithmetic at `source`.

    With `blames`, it demands only that the arithmetic has no loose end.
    """

    kind = "computes"
    rests_on_arguments = True

    at: Selector
    source: Selector

    def judge(self, scene: CallView) -> Verdict:
        texts, found = scene.values(self.source), scene.find(self.at)
        if len(texts) != 1 or len(found) != 1 or not is_arithmetic(texts[0]):
            return None
        text, (path, value) = texts[0].strip(), found[0]
        if self.blames:
            is_whole = text.count("(") == text.count(")") and not text.endswith(tuple("+-*/"))
            return is_whole or objection_to(self.source, f"{brief(text)} breaks off")
        if (due := value_of(text)) is None:
            return None
        if math.isclose(_number_in(value), due, abs_tol=CENT):
            return True
        return Objection.at(
            path,
            f"{brief(value)}, but {brief(text)} is {due:.10g}",
            expected=f"{due:.10g}",
            actual=brief(value),
        )

    def summary(self) -> str:
        if self.blames:
            return f"{self.source} is a whole expression"
        return f"{self.at} is the value of {self.source}"


def is_arithmetic(value: Any) -> bool:
    return isinstance(value, str) and _ARITHMETIC.fullmatch(value) is not None


def value_of(text: str) -> float | None:
    """Only the four basic operations. The text is parsed, and never run."""
    try:
        return _worked_out(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, KeyError, TypeError, ArithmeticError, RecursionError):
        return None


def _worked_out(node: ast.expr) -> float:
    if isinstance(node, ast.BinOp):
        return float(_OPERATIONS[type(node.op)](_worked_out(node.left), _worked_out(node.right)))
    if isinstance(node, ast.UnaryOp):
        return float(_OPERATIONS[type(node.op)](_worked_out(node.operand)))
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return float(node.value)
    raise TypeError(type(node).__name__)


def _number_in(value: Any) -> float:
    try:
        return float(json.loads(value) if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return math.nan
