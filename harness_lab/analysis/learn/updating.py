"""Adds runs to a checks file: loosens the rules that they break, and touches nothing else."""

from typing import Any, NamedTuple

from harness_lab.analysis.learn.mining import FEWEST_TASKS, Learned, learn_from
from harness_lab.analysis.learn.samples import Corpus, StepSamples
from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.file import FORMAT, from_document, rule_from, to_document
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import StepRules
from harness_lab.checks.rules.stock_checks import WHOLE_RUN_CHECKS
from harness_lab.core.records.trace import Trace

# One call may break a rule in several ways.
_MOST_ROUNDS = 3


class Loosening(NamedTuple):
    """A rule of `step` now accepts what gave `reason`, or else is no longer a fault."""

    step: str
    reason: str
    only_unusual: bool


class Update(NamedTuple):
    """`added` holds the rules of steps that the file had never seen."""

    document: dict[str, Any]
    runs: int
    loosened: list[Loosening]
    added: Learned | None


def updated(
    document: dict[str, Any], source: str, corpus: Corpus, *, memorize: bool, budget: float
) -> Update:
    """Changes the file's own JSON in place, so that what the user added or deleted stays so."""
    rule_set, memorized = from_document(document, source), document.setdefault("memorized", {})
    loosened = []
    for step in (step for step in corpus.steps if step.name in rule_set):
        written, entry = document["steps"][step.name], rule_set[step.name]
        loosened += _loosen(step, written, entry, memorized)
        loosened += _allow(step, written)
    about = document.get("learned_from")
    about = document["learned_from"] = about if isinstance(about, dict) else {}
    known = about.get("steps")
    seen = [*(known if isinstance(known, list) else ()), *rule_set]
    added = None
    if len(set(corpus.tasks)) >= FEWEST_TASKS and any(s.name not in seen for s in corpus.steps):
        added = learn_from(corpus, memorize=memorize, budget=budget)
        added = added._replace(rule_set={n: e for n, e in added.rule_set.items() if n not in seen})
        for entry in added.rule_set.values():
            entry.canaries = []  # They have not been tried again.
        new = to_document(added.rule_set)
        document["steps"] |= new["steps"]
        memorized |= new["memorized"]
        about["steps"] = list(dict.fromkeys([*seen, *added.rule_set]))
    if isinstance(about.get("runs"), int):
        about["runs"] += len(corpus.tasks)
    document["format"] = FORMAT
    return Update(document, len(corpus.tasks), loosened, added)


def _loosen(
    step: StepSamples, written: dict[str, Any], entry: StepRules, memorized: dict[str, Any]
) -> list[Loosening]:
    found = []
    for fields in written.get("rules", ()):
        if (original := rule_from(fields, memorized)) is None:
            continue
        rule, reasons = original, []
        for view in step.samples:
            if entry.applying_to(view, [rule]) and (reason := rule.objection(view)):
                looser = _accepting(rule, view)
                reasons += [reason] * (looser != rule)
                rule = looser
        if reasons:
            before, after = original.to_dict(), rule.to_dict()
            for key in before.keys() - after.keys():
                fields.pop(key, None)
            fields |= {key: value for key, value in after.items() if before.get(key) != value}
            found.append(Loosening(step.name, reasons[0], rule.severity != original.severity))
    return found


def _allow(step: StepSamples, written: dict[str, Any]) -> list[Loosening]:
    """A stock check on the whole run, such as `no_loop`, is told which steps may do as they did."""
    found = []
    traces = [Trace(trace) for trace in {id(v.trace): v.trace for v in step.samples}.values()]
    for fields in written.get("rules", ()):
        check = WHOLE_RUN_CHECKS.get(fields["check"]) if fields["rule"] == "stock" else None
        allowed = fields.get("allowing", [])
        if check and (new := [name for name in check.caught_in(traces) if name not in allowed]):
            fields["allowing"] = [*allowed, *new]
            found.append(Loosening(step.name, f"{fields['check']} in {', '.join(new)}", False))
    return found


def _accepting(rule: Rule, view: CallView) -> Rule:
    looser = rule
    for _ in range(_MOST_ROUNDS):
        for call in [view] if rule.tool is None else view.calls_of(rule.tool):
            if isinstance(looser.judge(call), str):
                looser = looser.loosened(call)
        if looser.objection(view) is None:
            return looser
    return rule.model_copy(update={"severity": "unusual"})
