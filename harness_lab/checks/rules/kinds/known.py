"""The `known` rule: an id has the value that it had in the healthy runs."""

from collections.abc import Iterator
from typing import Any

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.identity import digest, is_key, namesakes
from harness_lab.checks.rules.relations import changed, equal
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.selectors import parse_selector
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief


class Known(Rule):
    """Each value is the one that its id had while learning. With `digests`, only those are kept."""

    kind = "known"
    order = 140
    fewest_tasks = 15
    memorizes = True

    at: Selector
    id: Selector
    digests: bool = False
    values: dict[str, Any]

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        for path, key, value in self.entries(view):
            if key not in self.values:
                continue
            if equal(value, self.values[key]):
                verdict = True
            elif self.digests:
                return Objection.at(path, "healthy runs gave another answer to this input")
            elif not (self.is_inherited(view, key, value) or _may_be_changed(view, key)):
                return changed(path, value, self.values[key], f"in healthy runs {brief(key)}")
        return verdict

    def entries(self, view: CallView) -> Iterator[tuple[Any, str, Any]]:
        ids, found = view.values(self.id), view.find(self.at)
        if len(ids) == len(found):
            for identity, (path, value) in zip(ids, found, strict=True):
                if self.digests:
                    yield path, digest(identity), digest(value)
                elif is_key(identity):
                    yield path, str(identity), value

    def is_inherited(self, view: CallView, key: str, value: Any) -> bool:
        """A value that an earlier call of the run gave is not this call's doing."""
        id_name, name = parse_selector(self.id)[-1], parse_selector(self.at)[-1]
        if not (isinstance(id_name, str) and isinstance(name, str)):
            return False
        return any(
            name in record and equal(record[name], value)
            for record in namesakes(view, id_name, key, "earlier")
        )

    def summary(self) -> str:
        return f"{self.at} is fixed by {self.id} ({len(self.values)} memorized)"


def _may_be_changed(view: CallView, key: str) -> bool:
    """An earlier tool was given the id, so the run itself may have changed the record."""
    earlier = view.earlier("tool") if view.call.layer == "tool" else ()
    return any(
        key in other.argument_values for other in earlier if other.call.step != view.call.step
    )


RULE = Known
