"""The `stock` rule: a stock check that held on the healthy runs, stored by its name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Self

from pydantic import model_validator

from harness_lab.checks.overriding import FallbackCheck
from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.checks.rules.rule_set import RuleSet
from harness_lab.checks.rules.stock_checks import STEP_CHECKS, WHOLE_RUN_CHECKS
from harness_lab.core.errors import unknown_name
from harness_lab.core.records.check import Blame, RunCheck
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Trace


class Stock(Rule):
    """A check on the whole run is applied once the run is over, and allows the `allowing` steps."""

    kind = "stock"
    order = 15

    check: str
    allowing: list[str] = []

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.check not in STEP_CHECKS and self.check not in WHOLE_RUN_CHECKS:
            raise unknown_name("stock check", self.check, [*STEP_CHECKS, *WHOLE_RUN_CHECKS])
        return self

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        # Views of single tool calls in a reply are no outputs of the step.
        if not calls or _is_one_call(calls[0].output):
            return
        layer = calls[0].call.layer
        for name, stock in STEP_CHECKS.items():
            if layer in stock.layers:
                tried = (v for v in calls if stock.is_tried_by(v.call, _trace_of(v)))
                if next(islice(tried, cls.fewest_tasks - 1, None), None):
                    yield cls(check=name)
        traces = [Trace(trace) for trace in {id(v.trace): v.trace for v in calls}.values()]
        for name, whole in WHOLE_RUN_CHECKS.items():
            if layer == whole.layer and (allowed := whole.allowed_by(traces)) is not None:
                yield cls(check=name, allowing=allowed)

    @property
    def demands(self) -> int:
        """None for a check on the whole run: made unusual, it would mute the automatic one."""
        return int(self.check in STEP_CHECKS)

    def judge(self, view: CallView) -> Verdict:
        if self.check not in STEP_CHECKS:
            return True
        check = STEP_CHECKS[self.check].check
        failed = check.failure(view.call.result.read(), view.call, _trace_of(view))
        if failed is None:
            return True
        return Objection.reworded(failed.reason, f"{self.check}: {failed.reason}")

    def summary(self) -> str:
        return self.check + f", allowing {', '.join(self.allowing)}" * bool(self.allowing)


def stock_run_checks(rule_set: RuleSet) -> Iterator[RunCheck]:
    """The checks on the whole run that a rule set names, each once."""
    stored = [r for entry in rule_set.values() for r in entry.rules if isinstance(r, Stock)]
    for name, whole in WHOLE_RUN_CHECKS.items():
        if rules := [rule for rule in stored if rule.check == name]:
            check = whole.make(*(step for rule in rules for step in rule.allowing))
            # It must not replace the automatic check, which on a log sees more.
            if name == "turns_stored_once":
                check = FallbackCheck(check.layer, check.rule, check.judge)
            is_fault = any(rule.severity == "fault" for rule in rules)
            as_unusual = partial(_reworded, check, severity="unusual")
            yield check if is_fault else replace(check, judge=as_unusual)


def _reworded(check: RunCheck, run: Run, **changes: Any) -> Any:
    answer = check.judge(run)
    reason = answer.reason if isinstance(answer, Blame) else answer
    if isinstance(reason, str):
        reason = Objection.reworded(reason, reason, **changes)
    return Blame(reason, answer.call) if isinstance(answer, Blame) else reason


def _trace_of(view: CallView) -> Trace:
    return view.trace if isinstance(view.trace, Trace) else Trace(view.trace)


def _is_one_call(output: Any) -> bool:
    return isinstance(output, dict) and output.keys() == {"call_id", "arguments"}


RULE = Stock
