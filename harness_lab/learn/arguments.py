"""Mines rules about the arguments that a tool accepted. They blame the model, which made them."""

from collections.abc import Iterator

from harness_lab.learn.columns import Column
from harness_lab.learn.evidence import holds_on
from harness_lab.learn.names import is_identifier, names_an_id
from harness_lab.learn.shapes import ShapeMiner
from harness_lab.learn.subjects import Pools, Subject
from harness_lab.rules.kinds.grounded import Grounded
from harness_lab.rules.kinds.shape import Shape
from harness_lab.rules.kinds.whole import Whole, is_name
from harness_lab.rules.rule import Rule
from harness_lab.rules.selectors import LINES

FOR_WHOLE = 2
FOR_GROUNDED_ID = 4
FOR_GROUNDED_WORD = 15
_OF_VALUES: tuple[str, ...] = ("pattern", "enum", "minItems")


def argument_rules(subjects: list[Subject], pools: Pools) -> Iterator[tuple[Subject, Rule]]:
    fields = [(subject, c) for subject in subjects for c in _model_made(subject)]
    rules = {column: Grounded(at=column.selector, blames="model") for _, column in fields}
    judged = {column: holds_on(rules[column], subject.samples) for subject, column in fields}
    miner = ShapeMiner(pools)
    for subject, column in fields:
        schema = miner.schema(column)
        if formed := {key: schema[key] for key in _OF_VALUES if key in schema}:
            yield subject, Shape(at=column.selector, schema=formed, blames="model")
        if len(column.groups) >= FOR_WHOLE and all(map(is_name, column.values)):
            yield subject, _whole_rule(column, subject)
        # A value that the model composes for one tool, it may compose for any.
        pool = [judged[member] for member in pools.of(column) if member in judged]
        groups = {sample.group for samples in pool for sample in samples}
        if all(pool) and len(groups) >= _needed(column):
            yield subject, rules[column]


def _whole_rule(column: Column, subject: Subject) -> Rule:
    """A word cut short is no guess, so a refusal does not excuse it, unless healthy runs did so."""
    rule = Whole(at=column.selector, blames="model")
    answered = {id(sample.view) for sample in subject.samples}
    refused = [sample for sample in subject.step.samples if id(sample.view) not in answered]
    return rule.model_copy(update={"refused_too": bool(holds_on(rule, refused))})


def _needed(column: Column) -> float:
    if not column.holds_only(str, int):
        return float("inf")
    if names_an_id(column.name) or all(map(is_identifier, column.values)):
        return FOR_GROUNDED_ID
    is_word = all(isinstance(value, str) and value.istitle() for value in column.values)
    return FOR_GROUNDED_WORD if is_word else float("inf")


def _model_made(subject: Subject) -> list[Column]:
    """The input fields of a tool step whose every call a model had asked for."""
    views = [sample.view for sample in subject.samples]
    makers = (next(view.earlier("model"), None) for view in views)
    if subject.step.layer != "tool" or not all(maker and maker.tool_calls for maker in makers):
        return []
    is_wrapped = any(column.name == "arguments" for column in subject.inputs)
    return [
        column
        for column in subject.inputs
        if column.holds_only(str, int, list)
        and LINES not in column.pattern
        and not column.is_sensitive
        if not is_wrapped or "arguments" in column.pattern
    ]
