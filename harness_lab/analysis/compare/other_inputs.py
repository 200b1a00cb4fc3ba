"""Judges a run of another case by those of its calls whose input a good run had too."""

from collections import defaultdict
from functools import cached_property

from harness_lab.analysis.compare.alignment import input_key
from harness_lab.analysis.compare.changes import Change
from harness_lab.analysis.compare.held import has_input
from harness_lab.analysis.compare.pair.walk import changes_between
from harness_lab.analysis.compare.same_cases import SameCases
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, Trace

_MOST_COMPARED = 16


class KnownInputs:
    """A step without arguments has no input to go by, so it is never judged here."""

    def __init__(self, same: SameCases) -> None:
        self._habits, self._model_varies = same.stats, same.variation.model_varies

    @cached_property
    def _calls(self) -> dict[tuple[str, str], list[Call]]:
        known = defaultdict(list)
        for calls in self._habits.calls.values():
            for call in filter(self._can_judge, calls):
                known[call.step, input_key(call)].append(call)
        return known

    def _can_judge(self, call: Call) -> bool:
        varies = call.layer == "model" and self._model_varies
        return call.succeeded and has_input(call) and not varies

    def changes_in(self, run: Run) -> list[Change] | None:
        """None if no call has a good run's input."""
        judged = []
        for call in filter(self._can_judge, run.trace):
            if twins := self._calls.get((call.step, input_key(call))):
                judged.append(
                    min((self._changes(t, call) for t in twins[:_MOST_COMPARED]), key=len)
                )
        return [change for changes in judged for change in changes] if judged else None

    def _changes(self, good: Call, call: Call) -> list[Change]:
        before, now = (Run(None, "", Trace([each])) for each in (good, call))
        found = changes_between(before, now, self._habits)
        return [c for c in found if c.certainty == "firm" and not self._habits.varies(c.signature)]
