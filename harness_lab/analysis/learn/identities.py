"""Mines values that an id fixes, within a run or across runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.evidence import backed_by
from harness_lab.analysis.learn.names import is_identifier, names_an_id
from harness_lab.analysis.learn.subjects import Subject
from harness_lab.checks.rules.identity import Origin, digest
from harness_lab.checks.rules.kinds.agrees import Agrees, extends
from harness_lab.checks.rules.kinds.fresh import Fresh, twins_of
from harness_lab.checks.rules.kinds.known import Known
from harness_lab.checks.rules.relations import equal
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import EACH, KEYS, LINES, opened

FOR_AGREEMENT = 3
FOR_FRESHNESS = 3
# A model may ask one thing in two ways. It takes many questions to show that it does not.
FOR_FRESH_ANSWERS = 15
_MOST_REPEATS = 3
# Ids that come back in other cases, and their share of all ids, for a table to be a catalogue.
FOR_TABLE = 3
_RECURRING_SHARE = 0.1
_FEWEST_REPEATS = 6
_LONGEST_MEMORIZED = 400
_MOST_MEMORIZED = 20_000


def id_of(records: Column) -> Column | None:
    """The field that best tells the records apart."""
    count = sum(isinstance(value, dict) for _, value in records.contents)
    fields = [c for c in records.children.values() if len(c.cells) == count and _may_be_id(c)]
    return max(fields, key=lambda c: (_is_named_id(c), len(set(c.values))), default=None)


def _is_named_id(column: Column) -> bool:
    return names_an_id(column.name)


def _may_be_id(column: Column) -> bool:
    if not isinstance(column.pattern[-1], str) or not column.holds_only(str, int):
        return False
    if column.children or column.is_cargo or column.is_sensitive:
        return False
    if _is_named_id(column):
        return True
    # A name will do among the rows of a list, if no list has it twice.
    rows = column.by_sample.values()
    is_unique = all(len(set(row)) == len(row) for row in rows) and any(len(r) > 1 for r in rows)
    is_label = column.name in ("name", "title", "key") or all(map(is_identifier, column.values))
    return is_unique and is_label


def _keyed_records(subject: Subject) -> Iterator[tuple[Column, Column]]:
    for column in subject.outputs:
        if column.form == "record" and (identity := id_of(column)):
            yield column, identity


def agreement_rules(subjects: list[Subject], source: Origin) -> Iterator[tuple[Subject, Rule]]:
    found = [
        (subject, records, _compare(subject, records, identity, source))
        for subject in subjects
        for records, identity in _keyed_records(subject)
    ]
    # A row's id may only point elsewhere, as a payment's card does. Any step can show that.
    unsteady = {
        (subject.step.layer, seen.rule.id, name)
        for subject, records, seen in found
        if source == "earlier" and EACH in records.pattern
        for name in seen.changed
    }
    for subject, records, seen in found:
        is_row = EACH in records.pattern
        names = [
            name
            for name, tasks in seen.tasks.items()
            if len(tasks) >= FOR_AGREEMENT and name not in seen.rewritten
            if not (is_row and (subject.step.layer, seen.rule.id, name) in unsteady)
        ]
        if names and not records.is_settled:
            fields = [name for name in names if name not in seen.changed]
            grows = [name for name in names if name in seen.changed]
            yield subject, seen.rule.model_copy(update={"fields": fields, "grows": grows})
            for column in (inner for name in names for inner in records.children[name].walk()):
                column.is_settled = True
                column.is_derived |= source == "input"


class _Comparison(NamedTuple):
    """For each field, the tasks where an id came back; and the fields that were not the same."""

    rule: Agrees
    tasks: dict[str, set[int]]
    changed: set[str]
    rewritten: set[str]


def _compare(subject: Subject, records: Column, identity: Column, source: Origin) -> _Comparison:
    # What a call is asked to set may change, even if it never did while learning.
    asked_for = {column.name for column in subject.inputs} if source == "earlier" else set()
    names = [
        key
        for key, child in records.children.items()
        if isinstance(key, str) and child is not identity and not child.is_copy
        if key not in asked_for
    ]
    rule = Agrees(at=records.selector, id=identity.name, source=source)
    seen = _Comparison(rule, defaultdict(set), set(), set())
    for view in subject.samples if names else ():
        for _, name, value, before in rule.pairs(view, names):
            seen.tasks[name].add(view.task)
            if not equal(value, before):
                seen.changed.add(name)
                if not extends(value, before):
                    seen.rewritten.add(name)
    return seen


def freshness_rules(subject: Subject) -> Iterator[Rule]:
    """Strict only where different inputs hardly ever gave one output, in any two runs."""
    judged = [(s.task, twins) for s in subject.samples if (twins := twins_of(s)) is not None]
    if subject.step.is_checker or len(dict(judged)) < FOR_FRESHNESS:
        return
    views = [view for view in subject.samples if opened(view.output)]
    answered = {digest(s.question): digest(s.output) for s in views}
    if len(answered) < (FOR_FRESH_ANSWERS if subject.answers_a_model else FOR_FRESHNESS):
        return
    variety = len(set(answered.values())) / len(answered)
    most = max(len(twins) for _, twins in judged)
    if most == 0 and variety >= 0.97:
        yield Fresh()
    elif most <= _MOST_REPEATS and variety >= 0.7:
        yield Fresh(repeats=most + 1)


class _Site(NamedTuple):
    """One place where ids stand with their values. Sites of one `table` share what they saw."""

    subject: Subject
    rule: Known
    table: tuple[str, ...]


@dataclass
class _Table:
    values: dict[str, Any] = field(default_factory=dict)
    tasks: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))


def memorized_rules(subjects: list[Subject]) -> Iterator[tuple[Subject, Rule]]:
    """Tables of values by id, but none from a step that was seen to be live."""
    steady = [subject for subject in subjects if not _is_live(subject)]
    sites = [(site, _entries(site)) for subject in steady for site in _sites(subject)]
    sites.sort(key=lambda pair: -len(pair[1].values))
    tables: dict[tuple[str, ...], _Table] = defaultdict(_Table)
    joined = []
    for site, own in sites:
        table = tables[site.table]
        if own.values and all(equal(table.values.get(k, v), v) for k, v in own.values.items()):
            table.values |= own.values
            for key, tasks in own.tasks.items():
                table.tasks[key] |= tasks
            joined.append((site, own, table))
    catalogues = {site.table for site, own, table in joined if _is_catalogue(own, table)}
    for site, _, table in joined:
        if site.table in catalogues:
            values = dict(sorted(table.values.items())[:_MOST_MEMORIZED])
            rule = site.rule.model_copy(update={"values": values})
            yield site.subject, backed_by(rule, len(set().union(*table.tasks.values())))


def _is_live(subject: Subject) -> bool:
    """It gave two answers to one question, as the first thing that it was asked in a run."""
    answers: dict[str, Any] = {}
    firsts = (view for view in subject.samples if view.call.index == 0)
    return any(answers.setdefault(digest(v.question), v.output) != v.output for v in firsts)


def _is_catalogue(own: _Table, table: _Table) -> bool:
    """Each id that another case had too is a held-back test. A customer's own ids have none."""
    recurring = [key for key in own.values if len(table.tasks[key]) > 1]
    repeats = sum(len(table.tasks[key]) - 1 for key in recurring)
    commonest = max(Counter(map(digest, table.values.values())).values())
    return (
        len(recurring) >= max(FOR_TABLE, _RECURRING_SHARE * len(own.values))
        and repeats >= _FEWEST_REPEATS
        and commonest < 0.9 * len(table.values)
    )


def _entries(site: _Site) -> _Table:
    """Nothing, if one id has two values."""
    table = _Table()
    for view in site.subject.samples:
        for _, key, value in site.rule.entries(view):
            if not site.rule.is_inherited(view, key, value):
                if not equal(table.values.setdefault(key, value), value):
                    return _Table()
                table.tasks[key].add(view.task)
    return table


def _sites(subject: Subject) -> Iterator[_Site]:
    step = subject.step

    def site(values: Column, ids: Column, *table: str) -> Iterator[_Site]:
        is_small = all(len(str(value)) <= _LONGEST_MEMORIZED for value in values.values)
        is_private = any(column.is_sensitive for column in (ids, *values.walk()))
        if is_small and not (is_private or values.is_derived):
            yield _Site(subject, Known(at=values.selector, id=ids.selector, values={}), table)

    for records, identity in _keyed_records(subject):
        for child in records.children.values():
            if child is not identity:
                yield from site(child, identity, step.layer, identity.name, child.name)
    for column in subject.outputs:
        if column.pattern[-1] is EACH and not (column.form == "record" and id_of(column)):
            for ids in _parallel_ids(column, subject):
                yield from site(column, ids, step.name, ids.selector, column.selector)


def _parallel_ids(values: Column, subject: Subject) -> Iterator[Column]:
    """A map's keys, or a list in the input that has one item for each value."""
    if values.parent is not None and values.parent.form == "map":
        yield values.parent.children[KEYS]
        return
    for ids in subject.inputs:
        if EACH in ids.pattern and LINES not in ids.pattern and ids.holds_only(str):
            sizes = ((len(ids.by_sample.get(p, ())), len(v)) for p, v in values.by_sample.items())
            if all(given == got for given, got in sizes):
                yield ids
