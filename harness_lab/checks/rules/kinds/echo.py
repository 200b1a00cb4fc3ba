"""The `echo` rule: values in the output follow from other values of the same call."""

import re
from collections.abc import Callable
from typing import Literal

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.relations import Values, changed, equal, spelt, strays, unquoted
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.selectors import objection_to
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief

How = Literal[
    "equal", "reordered", "among", "covers", "count", "quotes_words", "quotes_in_order", "quotes"
]


def _stray_words(texts: Values, sources: Values) -> Values:
    """The sources that are no whole word of the texts, as `ana` is one of `ana_silva_12`."""
    words = set(re.findall(r"[^\W_]+", " ".join(map(str, texts)).casefold()))
    return [s for s in sources if not words.issuperset(re.findall(r"[^\W_]+", spelt(s)) or [""])]


HOLDS: dict[How, Callable[[Values, Values], bool]] = {
    "equal": equal,
    "reordered": lambda got, src: len(got) == len(src) and not strays(got, src) + strays(src, got),
    "among": lambda got, src: not strays(got, src),
    "covers": lambda got, src: not strays(src, got),
    "quotes_words": lambda got, src: not _stray_words(got, src),
    "quotes_in_order": lambda got, src: not unquoted(got, src, in_order=True),
    "quotes": lambda got, src: not unquoted(got, src, in_order=False),
}
KEEP_EVERY_ITEM = ("equal", "reordered")
_WORDS = {
    "equal": "equals",
    "reordered": "holds the same values as",
    "among": "is among",
    "covers": "holds all of",
    "count": "has as many items as",
    "quotes_words": "has among its words",
    "quotes_in_order": "quotes, in order,",
    "quotes": "quotes",
}


class Echo(Rule):
    """Values in the output follow from other values of the same call.

    `plus` is how many more items a `count` has than its source, such as a line of headings.
    `up_to` is where the count stops, for a step that keeps the best few.
    """

    kind = "echo"
    order = 50
    fewest_tasks = 3
    rests_on_arguments = True

    at: Selector
    source: Selector
    how: How = "equal"
    plus: int = 0
    up_to: int | None = None

    @property
    def claim(self) -> str:
        return "echo" if self.how == "equal" else "loose echo"

    def judge(self, view: CallView) -> Verdict:
        sources = view.values(self.source)
        if not sources:
            return None
        found = view.find(self.at)
        got = [value for _, value in found]
        if self.how == "count":
            due = min(len(sources), self.up_to or len(sources)) + self.plus
            wrong = objection_to(self.at, f"{len(got)} items, but {self.source} calls for {due}")
            return len(got) == due or wrong
        # A search may find nothing, which only the rules that keep every item object to.
        if HOLDS[self.how](got, sources) or not (got or self.how in KEEP_EVERY_ITEM):
            return True if got else None
        if self.how.startswith("quotes"):
            lost = unquoted(got, sources, in_order=self.how == "quotes_in_order")
            lost = lost or _stray_words(got, sources)
            if self.at.startswith("input"):
                return objection_to(
                    self.source, f"{brief(lost[0])} is not in {self.at}, or has moved"
                )
            return objection_to(self.at, f"does not quote {brief(lost[0])} from {self.source}")
        if self.how in ("covers", "reordered") and (lost := strays(sources, got)):
            return objection_to(self.at, f"lacks {brief(lost[0])} from {self.source}")
        if self.how in ("among", "reordered") and (new := strays(got, sources)):
            path = found[got.index(new[0])][0]
            return Objection.at(path, f"{brief(new[0])} is not in {self.source}")
        if len(got) != len(sources):
            return objection_to(self.at, f"{len(got)} items, and {self.source} has {len(sources)}")
        (path, value), source = next(
            (mine, theirs)
            for mine, theirs in zip(found, sources, strict=True)
            if not equal(mine[1], theirs)
        )
        return changed(path, value, source, self.source)

    def summary(self) -> str:
        plus = f", {self.plus:+}" if self.plus else ""
        up_to = f", up to {self.up_to}" if self.up_to else ""
        return f"{self.at} {_WORDS[self.how]} {self.source}{plus}{up_to}"


RULE = Echo
