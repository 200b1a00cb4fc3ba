"""The `ranks` rule: which of the rows that a step is handed it picks, and in which order."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Any, Literal, NamedTuple

from harness_lab.checks.rules.call_view import CallView, Chat, Handed, handed_to, texts_in
from harness_lab.checks.rules.relations import is_number
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.checks.rules.selectors import opened
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief

# The natural logarithm of the odds against the healthy calls having ranked so by chance.
_BEYOND_LUCK = math.log(1e6)
_MOST_ROWS = 200
_SHORTEST_LABEL = 3
_CALLS_SEARCHED = 20


class _Row(NamedTuple):
    rank: float
    # Where its label stands in the output, or -1.
    place: int
    label: str


class Ranks(Rule):
    """Ranks the rows of `source`, or of its field `rows`, by their field `by` or else by position.

    A row is picked if its text, or that of its field `label`, is in the output. `picks` demands
    that no row is picked over one that ranks first, and `order` that they come out by rank.
    """

    kind = "ranks"
    order = 102

    demand: Literal["picks", "order"]
    first: Literal["lowest", "highest"]
    source: Handed
    rows: str | None = None
    label: str | int | None = None
    by: str | int | None = None

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        if not calls or calls[0].call.layer == "model":
            return
        found = dict.fromkeys(
            way for view in calls[:_CALLS_SEARCHED] for way in _ways_to_rank(view)
        )
        settled = set()
        for (source, rows, label, by), demand, first in product(
            found, ("picks", "order"), ("lowest", "highest")
        ):
            rule = cls(demand=demand, first=first, source=source, rows=rows, label=label, by=by)
            # Rows that arrive sorted fit their position too, but it is the score that counts.
            if (source, rows, demand) not in settled and rule._is_beyond_luck(calls):
                settled.add((source, rows, demand))
                yield rule

    def _is_beyond_luck(self, calls: Sequence[CallView]) -> bool:
        odds = {}
        for view in calls:
            rows = self._ranked(view)
            if isinstance(verdict := self._verdict(rows), str):
                return False
            picked = sum(row.place >= 0 for row in rows)
            if verdict:
                ways = math.comb(len(rows), picked) if self.demand == "picks" else picked
                # The same rows again are no new evidence.
                odds[tuple(rows)] = math.log(ways)
        return len(odds) >= self.fewest_tasks and sum(odds.values()) > _BEYOND_LUCK

    def judge(self, view: CallView) -> Verdict:
        return self._verdict(self._ranked(view))

    def _verdict(self, rows: list[_Row]) -> Verdict:
        picked = [row for row in rows if row.place >= 0]
        pairs = list(pairwise(sorted(picked, key=lambda row: row.place)))
        if self.demand == "picks":
            left = [row for row in rows if row.place < 0]
            pairs = [(max(picked), min(left))] if picked and left else []
        for ahead, behind in pairs:
            if ahead.rank > behind.rank:
                was = "picked over" if self.demand == "picks" else "put before"
                wrong, right = brief(ahead.label), brief(behind.label)
                reason = f"{wrong} was {was} {right}, but the {self._ranking} comes first"
                return Objection(reason, expected=right, actual=wrong)
        return True if any(ahead.rank < behind.rank for ahead, behind in pairs) else None

    def _ranked(self, view: CallView) -> list[_Row]:
        listed = _lists_in(handed_to(view).get(self.source)).get(self.rows, [])
        labels: list[Any] = [
            row if self.label is None else _fields(row).get(self.label) for row in listed
        ]
        scores: list[Any] = [
            at if self.by is None else _fields(r).get(self.by) for at, r in enumerate(listed)
        ]
        if not all(isinstance(label, str) for label in labels) or not all(map(is_number, scores)):
            return []
        shown, given = "\n".join(texts_in(view.output)), "\n".join(labels)
        sign = 1 if self.first == "lowest" else -1
        return [
            _Row(sign * score, shown.find(label), label)
            for label, score in zip(labels, scores, strict=True)
            # A label that stands in two places does not say which row was picked.
            if len(label) >= _SHORTEST_LABEL and given.count(label) == 1 and shown.count(label) < 2
        ]

    @property
    def _ranking(self) -> str:
        return f"{self.first} {'position' if self.by is None else repr(self.by)}"

    def summary(self) -> str:
        verb = "picks" if self.demand == "picks" else "orders"
        return f"{verb} the rows of {self.source} by {self._ranking}"


def _fields(row: Any) -> dict[Any, Any]:
    """A row is a record, a pair such as `(text, score)`, or a pair that holds a record."""
    if not isinstance(row, dict | list):
        return {}
    fields = dict(row.items() if isinstance(row, dict) else enumerate(row))
    for key, inner in list(fields.items()):
        if isinstance(inner, dict):
            fields |= {f"{key}.{name}": part for name, part in inner.items()}
    return fields


def _lists_in(value: Any) -> dict[str | None, list[Any]]:
    value = opened(value)
    if isinstance(value, Chat):
        return {}
    parts = value.items() if isinstance(value, dict) else [(None, value)]
    return {key: p for key, p in parts if isinstance(p, list) and 1 < len(p) <= _MOST_ROWS}


def _ways_to_rank(view: CallView) -> Iterator[tuple[str, str | None, Any, Any]]:
    for source, value in handed_to(view).items():
        for name, rows in _lists_in(value).items() if value != view.output else ():
            fields = _fields(rows[0])
            texts = Counter({k: len(part) for k, part in fields.items() if isinstance(part, str)})
            labels = [key for key, _ in texts.most_common(3)] if fields else [None]
            scores = [key for key, part in fields.items() if is_number(part)][:6]
            yield from ((source, name, label, by) for by in (*scores, None) for label in labels)


RULE = Ranks
