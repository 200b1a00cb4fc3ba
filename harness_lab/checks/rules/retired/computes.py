"""The `computes` rule: a number is the value of a written expression."""

import ast
import json
import math
import operator
import re
from typing import Any

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.relations import CENT
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.selectors import objection_to
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief

_ARITHMETIC = re.compile(r"[\d\s.+\-*/()]{1,400}")
_OPERATIONS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


class Computes(Rule):
    """The number is the value of the arithmetic at `source`.

    With `blames`, it demands only that the arithmetic has no loose end.
    """

    kind = "computes"
    order = 80
    rests_on_arguments = True

    at: Selector
    source: Selector

    def judge(self, view: CallView) -> Verdict:
        texts, found = view.values(self.source), view.find(self.at)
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


RULE = Computes
