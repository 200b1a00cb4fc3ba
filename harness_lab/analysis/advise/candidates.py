"""The rules that could be advised, and the few that are enough for a set of misses."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness_lab.analysis.learn.mining import Learned, mined
from harness_lab.analysis.learn.records import record_of
from harness_lab.analysis.learn.samples import Corpus, StepSamples, tasks_in
from harness_lab.checks.rules.call_view import CallView, RunViews
from harness_lab.checks.rules.file import from_document
from harness_lab.checks.rules.kinds.stock import Stock
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import RuleSet, StepRules
from harness_lab.checks.rules.stock_checks import STEP_CHECKS
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.trace import Trace
from harness_lab.recorder.secrets.scrubbing import json_scrubber

# Beyond the budget, only the sorts of rule that caught this much for each false alarm elsewhere.
# That leaves out ranges, lengths and lists of choices, which a few cases always draw too tight.
_LEAST_WORTH_FOR_RISK = 10


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """One piece of advice: a rule, or the canaries, to add to one step.

    Without `is_in_budget`, too few cases back it to keep to the budget for false alarms.
    """

    step: str
    layer: str
    entry: StepRules
    is_in_budget: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers get the entry as it is written, since a compiled schema cannot be pickled."""
        return _read_candidate, (self.step, self.layer, self.written, self.is_in_budget)

    @property
    def rule(self) -> Rule:
        return self.entry.rules[0]

    @property
    def kind(self) -> str:
        return self.rule.channel if self.entry.rules else "canary"

    @property
    def written(self) -> dict[str, Any]:
        return self.entry.to_dict()

    def with_rule(self, rule: Rule) -> "Candidate":
        return replace(self, entry=replace(self.entry, rules=[rule]))

    def objection_to(self, view: CallView) -> Objection | None:
        if not self.entry.applying_to(view, self.entry.rules):
            return None
        return self.rule.objection(view, may_turn_down=self.entry.may_turn_down)

    def fails_on(self, views: "Views") -> bool:
        objections = map(self.objection_to, views.get(self.step, ()))
        return any(objection and objection.severity == "fault" for objection in objections)


def _read_candidate(step: str, layer: str, entry: dict[str, Any], is_in_budget: bool) -> Candidate:
    rules = from_document({"steps": {step: entry}}, "a candidate")[step]
    return Candidate(step, layer, rules, is_in_budget)


# The calls that returned, by their step.
Views = dict[str, list[CallView]]


def views_of(traces: Iterable[Trace], candidates: Iterable[Candidate]) -> Views:
    """Stored traces, read so that the candidates can judge them without another run."""
    notations = {candidate.step: candidate.entry.reads for candidate in candidates}
    views: Views = {step: [] for step in notations}
    for trace in traces:
        run_views = RunViews(trace, notations)
        for call in trace:
            if call.step in views and call.raised is None and call.finished is not None:
                views[call.step].append(run_views.keep(call))
    return views


def rulebook_of(candidates: Iterable[Candidate]) -> RuleSet:
    rule_set: RuleSet = {}
    for candidate in candidates:
        entry = rule_set.setdefault(candidate.step, replace(candidate.entry, rules=[], canaries=[]))
        entry.rules += candidate.entry.rules
        entry.canaries += candidate.entry.canaries
    return rule_set


def candidates_in(corpus: Corpus, learned: Learned | None, *, memorize: bool) -> list[Candidate]:
    """Those within the budget first and then the least risky, and of equals the smallest.

    `learn` spends its budget on every step, which leaves little for a tool that few cases call.
    """
    bought = {
        (step, _written(rule))
        for step, entry in (learned.rule_set if learned else {}).items()
        for rule in entry.rules
        if rule.severity == "fault"
    }
    breaches = learned.estimate.breaches if learned else []
    broken = {_place(breach.step, breach.rule) for breach in breaches}
    rule_set, scrub, found = mined(corpus, memorize), json_scrubber(), []
    for step in corpus.steps:
        entry = rule_set[step.name]
        for rule in (*filter(_is_backed, entry.rules), *_stock_rules(step)):
            is_in_budget = (step.name, _written(rule)) in bought
            record = record_of(rule, step.layer)
            is_safe = record.worth >= _LEAST_WORTH_FOR_RISK * record.risk
            is_safe = is_safe and _place(step.name, rule) not in broken
            # Redacted on its way to the file, a rule would demand what no run gives.
            if (is_in_budget or is_safe) and scrub(stored := rule.to_dict()) == stored:
                whole = Candidate(step.name, step.layer, entry, is_in_budget).with_rule(rule)
                parts = (part.model_copy(update={"support": rule.support}) for part in rule.parts())
                found += [*map(whole.with_rule, parts), whole]
    return sorted(found, key=_preference)


def _preference(candidate: Candidate) -> tuple[float, int]:
    risk = 0 if candidate.is_in_budget else record_of(candidate.rule, candidate.layer).risk
    return risk, len(_written(candidate.rule))


def _is_backed(rule: Rule) -> bool:
    is_fault = rule.severity == "fault" and rule.tasks >= rule.fewest_tasks
    return is_fault and not isinstance(rule, Stock)


def _stock_rules(step: StepSamples) -> Iterator[Rule]:
    """A stock check is not fitted to the runs, so one call that tried it is enough."""
    for name, stock in STEP_CHECKS.items():
        if step.layer in stock.layers:
            tried = [
                view for view in step.samples if stock.is_tried_by(view.call, Trace(view.trace))
            ]
            if tried:
                yield Stock(check=name, support={"calls": len(tried), "cases": tasks_in(tried)})


def _written(rule: Rule) -> str:
    return json.dumps(rule.model_copy(update={"support": {}}).to_dict())


def _place(step: str, rule: Rule) -> tuple[object, ...]:
    return step, rule.claim, rule.tool, getattr(rule, "at", None)


def fewest_closing(closers: Sequence[Collection[int]]) -> list[int]:
    """Takes, for each miss, the positions of the candidates that close it. Earlier ones win."""
    chosen = {min(found) for found in closers if found}
    for position in sorted(chosen, reverse=True):
        if all(len(chosen.intersection(found)) > 1 for found in closers if position in found):
            chosen.remove(position)
    return sorted(chosen)
