"""Mines bills that follow from their rows, and tools that work out arithmetic."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations, product

from harness_lab.learn.columns import Column
from harness_lab.learn.evidence import holds_on
from harness_lab.learn.subjects import Subject
from harness_lab.learn.sums import FOR_SUM, numbers_among
from harness_lab.rules.kinds.bill import Bill
from harness_lab.rules.kinds.computes import Computes, is_arithmetic
from harness_lab.rules.rule import Rule
from harness_lab.rules.selectors import EACH

FOR_FEE = 3
FOR_ARITHMETIC = 2
_MOST_FEES = 3
_MOST_TRIED = 6


def bill_rules(subject: Subject) -> Iterator[Rule]:
    in_lists = [c for c in subject.outputs if c.pattern.count(EACH) == 1]
    numbers = [c for c in numbers_among(in_lists) if len(c.groups) >= FOR_SUM][:_MOST_TRIED]
    lists = [c.selector for c in in_lists if c.pattern[-1] is EACH][:_MOST_TRIED]
    tariffs = [c.selector for c in subject.outputs if _may_choose_a_fee(c)][:_MOST_TRIED]
    for ledger, rows in permutations(numbers, 2):
        # Where there is one row at most, a total cannot be told from a copy.
        if ledger.is_derived or all(len(values) == 1 for values in rows.by_sample.values()):
            continue
        drafts = (
            Bill(at=ledger.selector, rows=rows.selector, per=per, by=by)
            for by, per in product([None, *tariffs], [None, *lists])
        )
        if bill := next(filter(None, (_fitted(draft, subject) for draft in drafts)), None):
            yield bill


def _may_choose_a_fee(column: Column) -> bool:
    is_plain = column.is_single and column.holds_only(str, bool) and not column.is_sensitive
    return is_plain and 1 < len(set(column.values)) <= _MOST_FEES


def _fitted(draft: Bill, subject: Subject) -> Bill | None:
    fees: dict[str, float] = {} if draft.by else {"": 0}
    groups: dict[str, set[int]] = defaultdict(set)
    totals = set()
    for group, view in subject.samples:
        if stated := draft.stated(view):
            paid, rows, heads = stated
            tariff, fee = draft.tariff(view), round(paid / heads - rows, 2) + 0.0
            if fees.setdefault(tariff, fee) != fee:
                return None
            groups[tariff].add(group)
            totals.add(paid)
    fees = {tariff: fee for tariff, fee in fees.items() if len(groups[tariff]) >= FOR_FEE}
    if not fees or min(len(totals), len(set().union(*groups.values()))) < FOR_SUM:
        return None
    return draft.model_copy(update={"fees": fees if draft.by else {}})


def arithmetic_rules(subject: Subject) -> Iterator[Rule]:
    sources = [c for c in subject.inputs if c.is_single and _holds_sums(c)]
    results = [c for c in subject.outputs if c.is_single and not c.children]
    for source, result in product(sources, results):
        rule = Computes(at=result.selector, source=source.selector)
        judged = holds_on(rule, subject.samples)
        if len({sample.group for sample in judged}) >= FOR_ARITHMETIC:
            result.is_derived = True
            yield rule
            if subject.step.layer == "tool":
                yield rule.model_copy(update={"blames": "model"})


def _holds_sums(column: Column) -> bool:
    written = [text for text in column.values if is_arithmetic(text)]
    has_operator = any(sign in text[1:] for text in written for sign in "+-*/")
    return has_operator and len(written) > len(column.values) / 2
