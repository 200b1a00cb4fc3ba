"""Mines which rows a filter lets through."""

from collections.abc import Iterator
from typing import Any

from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.subjects import Subject
from harness_lab.checks.rules.conditions import Test
from harness_lab.checks.rules.kinds.keeps import Keeps
from harness_lab.checks.rules.relations import is_number, strays
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import EACH

FOR_FILTER = 5
_MOST_CHOICES = 6


def filter_rules(subject: Subject) -> Iterator[Rule]:
    lists = [column for column in subject.inputs if column.pattern[-1] is EACH and column.form]
    for rows in lists:
        fields = [c for c in rows.children.values() if len(c.cells) == len(rows.cells)]
        pairs = ((t, s) for t in subject.outputs if t.is_derived for s in (rows, *fields))
        for target, source in pairs:
            if (survived := _survivors(target, source)) is not None:
                for decider in (field for field in fields if not field.is_sensitive):
                    for test, value in _conditions(decider, survived):
                        at, given, when = target.selector, source.selector, decider.selector
                        yield Keeps(at=at, source=given, when=when, test=test, value=value)
                break


def _survivors(target: Column, source: Column) -> list[bool] | None:
    """For each row, whether it got through. None unless enough cases lost some and kept some."""
    survived: list[bool] = []
    losing, keeping = set(), set()
    for position, rows in source.by_sample.items():
        got = target.by_sample.get(position, [])
        if strays(got, rows) or len(set(map(repr, rows))) < len(rows):
            return None
        survived += [row in got for row in rows]
        losing |= {source.samples[position].task} if len(got) < len(rows) else set()
        keeping |= {source.samples[position].task} if got else set()
    return survived if min(len(losing), len(keeping)) >= FOR_FILTER else None


def _conditions(decider: Column, survived: list[bool]) -> Iterator[tuple[Test, Any]]:
    """Only a field that parts the kept rows from the lost ones without one exception."""
    passed = [
        value for value, got_through in zip(decider.values, survived, strict=True) if got_through
    ]
    lost = [
        value
        for value, got_through in zip(decider.values, survived, strict=True)
        if not got_through
    ]
    if all(map(is_number, decider.values)):
        if min(passed) > max(lost):
            yield "at_least", min(passed)
        elif max(passed) < min(lost):
            yield "at_most", max(passed)
    elif decider.holds_only(str, bool) and not set(passed) & set(lost):
        choices = list(dict.fromkeys(passed))
        yield from (("equals", choice) for choice in choices if len(choices) <= _MOST_CHOICES)
