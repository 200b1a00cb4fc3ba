"""From healthy runs to a rule set."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from harness_lab.analysis.learn import identities
from harness_lab.analysis.learn.arguments import argument_rules
from harness_lab.analysis.learn.budget import DEFAULT_BUDGET, Estimate, spend
from harness_lab.analysis.learn.chats import chat_rules
from harness_lab.analysis.learn.echoes import echo_rules
from harness_lab.analysis.learn.evidence import (
    SET_BY_CODE,
    Breach,
    backed_by,
    holds_on,
    most_dirty,
    with_support,
)
from harness_lab.analysis.learn.filters import filter_rules
from harness_lab.analysis.learn.refusals import (
    Fruitless,
    answers_rule,
    fruitless_tools,
    refusals_of,
)
from harness_lab.analysis.learn.samples import Corpus, gather, tasks_in
from harness_lab.analysis.learn.shapes import ShapeMiner, shape_rules
from harness_lab.analysis.learn.subjects import Pools, Subject, subjects_of
from harness_lab.analysis.learn.sums import sum_rules
from harness_lab.analysis.learn.texts import FOR_BORROWING, borrowed_rule, text_rules
from harness_lab.analysis.learn.values import value_rules
from harness_lab.analysis.learn.verdicts import canaries_of, trigger_rules
from harness_lab.checks.rules.call_view import is_converted
from harness_lab.checks.rules.file import rule_kinds, to_document
from harness_lab.checks.rules.kinds.notation import WrittenIn
from harness_lab.checks.rules.kinds.shape import Shape
from harness_lab.checks.rules.kinds.stock import Stock
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import Refusals, RuleSet, StepRules
from harness_lab.checks.rules.selectors import LINES, opened
from harness_lab.core.errors import UsageError
from harness_lab.core.records.run import Run
from harness_lab.core.values.notation import read_text
from harness_lab.recorder.secrets.scrubbing import json_scrubber

FEWEST_TASKS = 5


class Learned(NamedTuple):
    """A rule set, and what a person should know about the runs that it came from."""

    rule_set: RuleSet
    estimate: Estimate
    # For each step that was called: in how many calls, and in how many tasks.
    calls: dict[str, tuple[int, int]]
    odd: list[Breach]
    fruitless: list[Fruitless]

    @property
    def runs(self) -> int:
        """How many runs it was learned from."""
        return self.estimate.runs

    @property
    def cases(self) -> int:
        """How many independent tasks those are."""
        return self.estimate.tasks

    @property
    def too_rare(self) -> list[str]:
        """The steps that got no rule."""
        return [name for name in self.calls if name not in self.rule_set]

    def to_document(self) -> dict[str, Any]:
        """The checks file."""
        about = {"runs": self.runs, "cases": self.cases, "steps": list(self.rule_set)}
        alarms = {"budget": self.estimate.budget, "expected": round(self.estimate.rate, 4)}
        return to_document(self.rule_set, learned_from=about, false_alarms=alarms)


def learn(runs: Iterable[Run], *, memorize: bool = True, budget: float = DEFAULT_BUDGET) -> Learned:
    """Learns from runs that are all taken to be healthy."""
    return learn_from(gather(enumerate(runs)), memorize=memorize, budget=budget)


def learn_from(corpus: Corpus, *, memorize: bool = True, budget: float = DEFAULT_BUDGET) -> Learned:
    """Mines rules, and makes faults of those that `budget`, a share of runs, can afford."""
    _require_enough(corpus)
    rule_set = mined(corpus, memorize)
    estimate = spend(rule_set, corpus, partial(mined, memorize=memorize), budget)
    scrub = json_scrubber()
    for step in corpus.steps:
        entry = rule_set[step.name]
        entry.canaries = canaries_of(step)
        # Redacted on its way to the file, a rule would demand what no run gives.
        entry.rules = [rule for rule in entry.rules if scrub(stored := rule.to_dict()) == stored]
    return Learned(
        {name: entry for name, entry in rule_set.items() if entry.rules or entry.canaries},
        estimate,
        {step.name: (len(step.samples), tasks_in(step.samples)) for step in corpus.steps},
        _seldom(estimate.breaches, most_dirty(estimate.tasks, estimate.runs)),
        sorted(fruitless_tools(corpus.steps), key=lambda tool: -(tool.empty**2) / tool.calls),
    )


def _seldom(breaches: list[Breach], most: int) -> list[Breach]:
    """Those that at most so many runs share, the best supported first: they may be damage."""
    alike: dict[object, set[int]] = defaultdict(set)
    for breach in breaches:
        alike[breach.step, breach.reason].add(breach.run)
    seldom = [b for b in breaches if len(alike[b.step, b.reason]) <= max(1, most)]
    return sorted(seldom, key=lambda breach: -breach.rule.tasks)


def _require_enough(corpus: Corpus) -> None:
    runs, tasks = len(corpus.tasks), len(set(corpus.tasks))
    if runs and not corpus.steps:
        raise UsageError("nothing to learn: the runs call no step; declare steps with hl.layer")
    if tasks < FEWEST_TASKS:
        alike = f" in {runs} runs (runs of one task count once; see --group-by)" * (tasks < runs)
        raise UsageError(
            f"too few runs to learn from: {tasks} independent healthy tasks{alike}; "
            f"it takes at least {FEWEST_TASKS}, and 30 or more is better"
        )


def mined(corpus: Corpus, memorize: bool = True) -> RuleSet:
    """Every rule that holds, before the budget is spent."""
    refusals = refusals_of(corpus.steps)
    rule_set = {
        step.name: StepRules([], refusals.get(step.name, Refusals()), reads=step.reads)
        for step in corpus.steps
    }
    spared = most_dirty(len(set(corpus.tasks)), len(corpus.tasks))
    subjects = [
        subject
        for step in corpus.steps
        for subject in subjects_of(step, rule_set[step.name].refusals, spared)
    ]
    for subject, rule in _proposals(subjects, memorize):
        spared = most_dirty(subject.tasks, subject.runs, by_code=rule.claim in SET_BY_CODE)
        calls = subject.samples + subject.empty if subject.empty else subject.samples
        if judged := holds_on(rule, calls, spared if rule.tolerates_dirt else 0):
            rule_set[subject.step.name].rules.append(with_support(rule, judged, subject.tool))
    for entry in rule_set.values():
        entry.rules.sort(key=lambda rule: rule.order)
    return rule_set


def _proposals(subjects: list[Subject], memorize: bool) -> Iterator[tuple[Subject, Rule]]:
    """Relations come first: what they explain needs no format, range or table of its own."""
    coded = [subject for subject in subjects if not (subject.relays_a_chat or subject.is_reply)]
    tools = [subject for subject in coded if subject.step.layer == "tool"]
    pools = Pools(
        [(subject.step.layer, subject.output) for subject in subjects]
        + [("tool", subject.input) for subject in tools]
    )
    yield from identities.agreement_rules(coded, "earlier")
    yield from ((subject, rule) for subject in coded for rule in echo_rules(subject))
    yield from identities.agreement_rules(coded, "input")
    for mine in (filter_rules, sum_rules, trigger_rules):
        yield from ((subject, rule) for subject in coded for rule in mine(subject))
    for subject in tools:
        if subject.answers_a_model:
            yield from ((subject, rule) for rule in answers_rule(subject.samples))
    for subject in subjects:
        if _can_be_held_back(subject, pools):
            miner = ShapeMiner(pools, subject.is_reply, subject.tool is not None)
            yield from ((subject, rule) for rule in _own_rules(subject, miner))
        elif subject in tools:
            yield from ((subject, rule) for rule in _borrowed_rules(subject, tools, pools))
    yield from argument_rules(tools, pools)
    if memorize:
        yield from identities.memorized_rules(coded)
    for subject in subjects:
        for kind in rule_kinds().values():
            if subject.tasks > 1 and (memorize or not kind.memorizes):
                proposed = kind.propose(subject.samples)
                yield from ((subject, rule) for rule in proposed if not _is_declared(rule, subject))


def _is_declared(rule: Rule, subject: Subject) -> bool:
    """A stock check that the step has anyway would only run twice."""
    checks = subject.step.declared.checks if subject.step.declared else ()
    return isinstance(rule, Stock) and any(check.rule == rule.check for check in checks)


def _can_be_held_back(subject: Subject, pools: Pools) -> bool:
    """One task is enough only where other tasks, of other steps, have all the same fields."""
    fields = [column for column in subject.output.walk() if column.name]
    shared = (set().union(*(member.tasks for member in pools.of(c))) for c in fields)
    return subject.tasks > 1 or (bool(fields) and all(len(tasks) > 1 for tasks in shared))


def _own_rules(subject: Subject, miner: ShapeMiner) -> Iterator[Rule]:
    schema = miner.schema(subject.output)
    if any(is_converted(view.output) for view in subject.samples):
        yield Shape(schema={"type": "array", "items": {"type": "object"}})
        yield from shape_rules(schema, "output.messages")
    else:
        # Apart, so that the type is still a fault where the rest is too thin to be one.
        if subject.tool is None and len(schema) > 1:
            yield Shape(schema={"type": schema["type"]})
        yield from shape_rules(schema, "output")
    if subject.is_chat:
        yield from chat_rules(subject)
    if subject.relays_a_chat:
        return
    yield from text_rules(subject, miner.pools)
    # A model may try any value. What a tool accepts is judged by `argument_rules`.
    if not subject.is_reply:
        yield from _notation_rule(subject)
        for column in subject.output.walk():
            for rule in value_rules(column, miner.pools, of_checker=subject.step.is_checker):
                # Sooner or later a model asks for something of which there is none.
                if rule.claim == "filled" and column.parent is None and subject.answers_a_model:
                    rule.severity = "unusual"
                yield rule
        yield from identities.freshness_rules(subject)


def _borrowed_rules(subject: Subject, tools: list[Subject], pools: Pools) -> Iterator[Rule]:
    """For a tool that one task called. It keeps to its notation if all the other tools did."""
    for column in subject.output.walk():
        if column.texts and LINES not in column.pattern and not column.is_cargo:
            yield from borrowed_rule(column, pools)
    others = [tool for tool in tools if any(tool.gives_data)]
    tasks = tasks_in(view for tool in others for view in tool.samples)
    if tasks >= FOR_BORROWING and all(all(tool.gives_data) for tool in others):
        yield from (backed_by(rule, WrittenIn.fewest_tasks) for rule in _notation_rule(subject))


def _notation_rule(subject: Subject) -> Iterator[Rule]:
    written = Counter(
        read_text(view.text).notation if opened(view.output) is not view.output else "text"
        for view in subject.samples
        if view.text and opened(view.output)
    )
    if written and "text" not in written:
        yield WrittenIn(of=sorted(written))
