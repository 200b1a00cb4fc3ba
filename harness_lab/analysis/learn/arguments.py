"""Mines rules about the arguments that a tool accepted. They blame the model, which made them."""

from collections.abc import Iterator

from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.evidence import backed_by, holds_on
from harness_lab.analysis.learn.names import is_expression, is_identifier, names_an_id
from harness_lab.analysis.learn.samples import tasks_in
from harness_lab.analysis.learn.subjects import Pools, Subject
from harness_lab.analysis.learn.texts import field_rules
from harness_lab.analysis.learn.values import value_rules
from harness_lab.checks.rules.kinds.grounded import Grounded
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import LINES

FOR_GROUNDED_ID = 4
FOR_GROUNDED_WORD = 15


def argument_rules(subjects: list[Subject], pools: Pools) -> Iterator[tuple[Subject, Rule]]:
    """Formats, characters and ids. A model may pass any number, choice or length."""
    fields = [(subject, c) for subject in subjects for c in _model_made(subject)]
    rules = {c: Grounded(at=c.selector, blames="model", whole=True) for _, c in fields}
    judged = {column: holds_on(rules[column], subject.samples) for subject, column in fields}
    for subject, column in fields:
        for rule in (*value_rules(column, pools), *field_rules(column, pools)):
            if rule.claim in ("format", "text"):
                yield subject, rule.model_copy(update={"blames": "model"})
        # A value that the model composes for one tool, it may compose for any.
        pool = [judged[member] for member in pools.of(column) if member in judged]
        tasks = tasks_in(view for views in pool for view in views)
        if all(pool) and tasks >= _needed(column):
            yield subject, backed_by(rules[column], tasks)


def _needed(column: Column) -> float:
    if column.is_sensitive or not column.holds_only(str, int):
        return float("inf")
    if any(is_expression(str(value)) for value in column.values):
        return float("inf")
    if names_an_id(column.name) or all(map(is_identifier, column.values)):
        return FOR_GROUNDED_ID
    is_word = all(isinstance(value, str) and value.istitle() for value in column.values)
    return FOR_GROUNDED_WORD if is_word else float("inf")


def _model_made(subject: Subject) -> list[Column]:
    """The input fields of a tool step whose every call a model had asked for."""
    if not subject.answers_a_model:
        return []
    is_wrapped = any(column.name == "arguments" for column in subject.inputs)
    return [
        column
        for column in subject.inputs
        if column.holds_only(str, int, list)
        and LINES not in column.pattern
        and not column.has_secret_name
        if not is_wrapped or "arguments" in column.pattern
    ]
