"""From healthy runs to a rule set."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from harness_lab.errors import UsageError
from harness_lab.files.writing import json_scrubber
from harness_lab.learn import identities, texts
from harness_lab.learn.amounts import arithmetic_rules, bill_rules
from harness_lab.learn.arguments import argument_rules
from harness_lab.learn.chats import chat_rules
from harness_lab.learn.echoes import echo_rules
from harness_lab.learn.evidence import holds_on, with_support
from harness_lab.learn.filters import filter_rules
from harness_lab.learn.formats import Texts
from harness_lab.learn.refusals import refusals_of
from harness_lab.learn.samples import Corpus, Sample, StepSamples, gather
from harness_lab.learn.shapes import ShapeMiner
from harness_lab.learn.subjects import Pools, Subject, subjects_of
from harness_lab.learn.sums import sum_rules
from harness_lab.learn.verdicts import canaries_of, trigger_rules
from harness_lab.records.run import Run
from harness_lab.rules.call_view import is_converted
from harness_lab.rules.file import to_document
from harness_lab.rules.kinds.shape import Shape
from harness_lab.rules.registry import rule_kinds
from harness_lab.rules.rule import Rule
from harness_lab.rules.rule_set import Refusals, RuleSet, StepRules

FEWEST_CASES = 5


class Learned(NamedTuple):
    """`cases` counts independent ones. `too_rare` names the steps that got no rule."""

    rule_set: RuleSet
    runs: int
    cases: int
    too_rare: list[str]

    def to_document(self) -> dict[str, Any]:
        return to_document(self.rule_set, learned_from={"runs": self.runs, "cases": self.cases})


def learn(runs: Iterable[Run], *, memorize: bool = True, by_customer: bool = True) -> Learned:
    return learn_from(gather(runs, by_customer=by_customer), memorize=memorize)


def learn_from(corpus: Corpus, *, memorize: bool = True) -> Learned:
    runs, cases = len(corpus.groups), len(set(corpus.groups))
    _require_enough(corpus, runs, cases)
    of_tools = refusals_of(corpus.steps)
    refusals = {s.name: of_tools if s.layer == "tool" else Refusals() for s in corpus.steps}
    rule_set = {s.name: StepRules([], refusals[s.name], canaries_of(s)) for s in corpus.steps}
    subjects = [each for s in corpus.steps for each in subjects_of(s, refusals[s.name])]
    scrub = json_scrubber()
    refused = _refused(corpus.steps, of_tools)
    for subject, rule in _proposals(subjects, _by_group(refused), memorize):
        judged = holds_on(rule, subject.samples)
        if not judged and rule.applies_to_refusals and subject.step.layer == "tool":
            judged = holds_on(rule, subject.samples + refused)
        # Redacted on its way to the file, a rule would demand what no run gives.
        if judged and scrub(written := rule.to_dict()) == written:
            aimed = rule.model_copy(update={"tool": subject.tool})
            rule_set[subject.step.name].rules.append(with_support(aimed, judged))
    for entry in rule_set.values():
        entry.rules.sort(key=lambda rule: rule.order)
    with_rules = {name: entry for name, entry in rule_set.items() if entry.rules or entry.canaries}
    return Learned(with_rules, runs, cases, [name for name in rule_set if name not in with_rules])


def _require_enough(corpus: Corpus, runs: int, cases: int) -> None:
    if runs and not corpus.steps:
        raise UsageError("nothing to learn: the runs call no step; declare steps with hl.layer")
    if cases < FEWEST_CASES:
        alike = f" in {runs} runs (repeats, and runs of one customer, count once)" * (cases < runs)
        raise UsageError(
            f"too few runs to learn from: {cases} independent healthy cases{alike}; "
            f"it takes at least {FEWEST_CASES}, and 30 or more is better"
        )


def _refused(steps: list[StepSamples], refusals: Refusals) -> list[Sample]:
    samples = (sample for step in steps if step.layer == "tool" for sample in step.samples)
    in_words = (sample for sample in samples if isinstance(sample.view.output, str))
    return [sample for sample in in_words if sample.view.output.startswith(refusals.starts)]


def _by_group(samples: list[Sample]) -> Texts:
    texts = defaultdict(set)
    for group, view in samples:
        texts[group].add(view.output)
    return texts


def _proposals(
    subjects: list[Subject], refused: Texts, memorize: bool
) -> Iterator[tuple[Subject, Rule]]:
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
    for mine in (filter_rules, sum_rules, bill_rules, arithmetic_rules, trigger_rules):
        yield from ((subject, rule) for subject in coded for rule in mine(subject))
    for subject in subjects:
        if _can_be_held_back(subject, pools):
            in_place = refused if subject in tools else {}
            yield from ((subject, rule) for rule in _own_rules(subject, pools, in_place, memorize))
    yield from ((subject, rule) for subject in tools for rule in identities.twin_rules(subject))
    yield from argument_rules(tools, pools)
    if memorize:
        yield from identities.memorized_rules(coded)
    for subject in subjects:
        calls = [sample.view for sample in subject.samples]
        for kind in rule_kinds().values():
            if subject.groups > 1 and (memorize or not kind.memorizes):
                yield from ((subject, rule) for rule in kind.propose(calls))


def _can_be_held_back(subject: Subject, pools: Pools) -> bool:
    """One case is enough only where other cases, of other steps, have all the same fields."""
    fields = [column for column in subject.output.walk() if column.name]
    shared = (set().union(*(member.groups for member in pools.of(c))) for c in fields)
    return subject.groups > 1 or (bool(fields) and all(len(groups) > 1 for groups in shared))


def _own_rules(subject: Subject, pools: Pools, refused: Texts, memorize: bool) -> Iterator[Rule]:
    # A model may try any value; what a tool accepts is judged by `argument_rules`.
    miner = ShapeMiner(pools, subject.tool is None, subject.step.is_checker)
    schema = miner.schema(subject.output)
    if any(is_converted(sample.view.output) for sample in subject.samples):
        yield Shape(schema={"type": "array", "items": {"type": "object"}})
        yield Shape(schema=schema, at="output.messages")
    else:
        yield Shape(schema=schema)
    if subject.is_chat:
        yield from chat_rules(subject)
    if subject.relays_a_chat:
        return
    yield from texts.clean_rules(subject, pools, refused)
    yield from texts.template_rules(subject)
    if subject.tool is None:
        yield from identities.freshness_rules(subject)
    if memorize:
        yield from texts.vocabulary_rules(subject, pools, refused)
