"""Judges a run of another case by those of its calls whose input a good run had too."""

from collections import defaultdict
from functools import cached_property

from harness_lab.analysis.compare.alignment import aligned, input_key
from harness_lab.analysis.compare.changes import Change, Standing
from harness_lab.analysis.compare.diffing import deltas_between
from harness_lab.analysis.compare.evidence import Evidence
from harness_lab.analysis.compare.explaining import explained
from harness_lab.analysis.compare.held import has_input
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, Trace

_MOST_COMPARED = 16


class KnownInputs:
    """A step without arguments has no input to go by, so it is never judged here."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, measured = evidence, evidence.among_good
        self._model_varies = measured.model_varies or not measured.pairs

    @cached_property
    def _calls(self) -> dict[tuple[str, str], list[tuple[Call, Run]]]:
        known = defaultdict(list)
        for run in self._evidence.good.runs:
            for call in filter(self._can_judge, run.trace):
                known[call.step, input_key(call)].append((call, run))
        return known

    def _can_judge(self, call: Call) -> bool:
        varies = call.layer == "model" and self._model_varies
        return call.succeeded and has_input(call) and not varies

    def changes_in(self, run: Run) -> list[Change] | None:
        """Those that are not explained. None if no call has a good run's input."""
        judged = []
        for call in filter(self._can_judge, run.trace):
            if twins := self._calls.get((call.step, input_key(call))):
                found = (self._changes(twin, (call, run)) for twin in twins[:_MOST_COMPARED])
                judged.append(min(found, key=len))
        return [change for changes in judged for change in changes] if judged else None

    def _changes(self, *sides: tuple[Call, Run]) -> list[Change]:
        good, new = (Run(None, "", Trace([call]), facts=run.facts) for call, run in sides)
        deltas = deltas_between(good, new, aligned(good.trace, new.trace))
        changes = explained(good, new, deltas, self._evidence).changes
        return [change for change in changes if change.standing is not Standing.EXPLAINED]
