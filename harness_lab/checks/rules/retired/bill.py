"""The `bill` rule: an amount paid follows from its rows."""

from pydantic import Field

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.relations import CENT, is_number
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.selectors import objection_to


class Bill(Rule):
    """A ledger's only entry is the sum of the `rows`, plus a fee, for each item of `per`.

    The value at `by` chooses among the `fees`. A ledger with more entries has been adjusted, and
    one that an earlier call showed was judged there.
    """

    kind = "bill"
    order = 70

    at: Selector
    rows: Selector
    per: Selector | None = None
    by: Selector | None = None
    fees: dict[str, float] = Field(default={})

    def judge(self, view: CallView) -> Verdict:
        stated = self.stated(view)
        if stated is None or (self.by and self.tariff(view) not in self.fees):
            return None
        paid, rows, heads = stated
        due = (rows + self.fees.get(self.tariff(view), 0)) * heads
        if abs(paid - due) <= CENT:
            return True
        if any(other.values(self.at) == [paid] for other in view.earlier(view.call.layer)):
            return None
        return objection_to(
            self.at,
            f"{paid}, but {self._formula} is {due:.10g}",
            expected=f"{due:.10g}",
            actual=str(paid),
        )

    def stated(self, view: CallView) -> tuple[float, float, int] | None:
        """What was paid, the sum of the rows, and how many times that is due."""
        paid, rows = view.values(self.at), view.values(self.rows)
        heads = len(view.values(self.per)) if self.per else 1
        if len(paid) != 1 or not (rows and heads and all(map(is_number, paid + rows))):
            return None
        return paid[0], sum(rows), heads

    def tariff(self, view: CallView) -> str:
        return "".join(map(str, view.values(self.by))) if self.by else ""

    @property
    def _formula(self) -> str:
        one = f"(sum({self.rows}) + the fee for {self.by})" if self.by else f"sum({self.rows})"
        return f"{one} * count({self.per})" if self.per else one

    def summary(self) -> str:
        return f"{self.at} = {self._formula}"


RULE = Bill
