"""Mines rules about text: marks that never show, fixed lines, words that are never cut."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from harness_lab.learn.columns import Column
from harness_lab.learn.formats import Texts
from harness_lab.learn.holdout import fit_with_holdout
from harness_lab.learn.names import holds_a_secret, is_token
from harness_lab.learn.subjects import Pools, Subject
from harness_lab.rules.kinds.clean import Clean
from harness_lab.rules.kinds.lines import Lines
from harness_lab.rules.kinds.uncut import Uncut, completion_of
from harness_lab.rules.marks import MARKS, marks_in
from harness_lab.rules.rule import Rule
from harness_lab.rules.selectors import LINES, lines_of
from harness_lab.values.secrets import without_secrets

FOR_TEMPLATE = 4
FOR_VOCABULARY = 3
FOR_ENDINGS = 15
FOR_LOOSE_ENDS = 8
_SHORT = 60
_MOST_WORDS = 2000
# A date that stood still while the runs were made will move.
_MAY_CHANGE = re.compile(r"\d{4}-\d\d-\d\d")

Template = tuple[list[list[str]], bool]


def _text_columns(subject: Subject) -> Iterator[Column]:
    for column in subject.output.walk():
        if LINES not in column.pattern and not column.is_cargo:
            yield column


def clean_rules(subject: Subject, pools: Pools, refused: Texts) -> Iterator[Rule]:
    """`refused` holds the layer's refusals, which may stand in place of any whole output."""
    by_marks: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for column in _text_columns(subject):
        others = set().union(*refused.values()) if column is subject.output else set()
        if (column.texts or others) and not pools.is_sensitive(column):
            texts = pools.texts(column)
            by_marks[_absent_marks(texts, others, subject.is_reply)].append(column.selector)
    for marks, selectors in by_marks.items():
        if marks:
            yield Clean(at=selectors, marks=list(marks))


def _absent_marks(texts: Texts, others: set[str], by_model: bool) -> tuple[str, ...]:
    distinct = others.union(*texts.values())
    seen = {mark for text in distinct for mark, _ in marks_in(text)}
    is_prose = any(len(text) > _SHORT for text in distinct)
    if is_prose or others or by_model:
        seen.add("symbol")
    if others or not is_prose or len(texts) < FOR_ENDINGS:
        seen.add("cut")
    if others or not is_prose or len(texts) < FOR_LOOSE_ENDS:
        seen.add("loose end")
    if is_prose and by_model and len(texts) < FOR_LOOSE_ENDS:
        seen.add("error")
    return tuple(mark for mark in MARKS if mark not in seen)


def template_rules(subject: Subject) -> Iterator[Rule]:
    if subject.step.layer == "model" or subject.step.is_checker:
        return
    for column in _text_columns(subject):
        is_long = all(len(text) > _SHORT for texts in column.texts.values() for text in texts)
        is_own = column.is_single and not (column.is_derived or column.has_secret_name)
        if is_own and (is_long or LINES in column.children):
            yield from _template_rule(column.selector, column.texts)


def instruction_rules(texts: Texts) -> Iterator[Rule]:
    at = "output.instructions"
    templates = list(_template_rule(at, texts))
    yield from templates
    is_fixed = any(template.exact for template in templates)
    if not is_fixed and not any(holds_a_secret(text) for of in texts.values() for text in of):
        yield Clean(at=[at], marks=list(_absent_marks(texts, set(), False)))


def _template_rule(selector: str, texts: Texts) -> Iterator[Lines]:
    if len(texts) < FOR_TEMPLATE:
        return

    def holds(fitted: Template, text: str) -> bool:
        lines = lines_of(text)
        templates, exact = fitted
        return lines in templates if exact else any(set(t) <= set(lines) for t in templates)

    for fit in (_whole_texts, _lines_of_each_kind, _common_lines):
        if fitted := fit_with_holdout(texts, fit, holds):
            yield Lines(at=selector, templates=fitted[0], exact=fitted[1])
            return


def _whole_texts(texts: list[str]) -> Template | None:
    distinct = sorted(set(texts))
    if len(distinct) > max(1, len(texts) / FOR_TEMPLATE) or any(map(holds_a_secret, distinct)):
        return None
    return [lines_of(text) for text in distinct], True


def _lines_of_each_kind(texts: list[str]) -> Template | None:
    """Texts that share their longest line are taken to come from one template."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        kinds[max(lines_of(text), key=len, default="")].append(text)
    fitted = [_common_lines(alike) for alike in kinds.values()]
    if len(kinds) > len(texts) / FOR_TEMPLATE or None in fitted:
        return None
    return [found[0][0] for found in fitted if found], False


def _common_lines(texts: list[str]) -> Template | None:
    common = list(dict.fromkeys(lines_of(texts[0])))
    for text in set(texts):
        lines = set(lines_of(text))
        common = [line for line in common if line in lines]
    # A secret may span lines, so each must still be there once the whole text is redacted.
    public = set(lines_of(without_secrets(texts[0])))
    fixed_lines = [line for line in common if line in public and not holds_a_secret(line)]
    fixed_lines = [line for line in fixed_lines if not _MAY_CHANGE.search(line)]
    return ([fixed_lines], False) if fixed_lines else None


def vocabulary_rules(subject: Subject, pools: Pools, refused: Texts) -> Iterator[Rule]:
    for column in _text_columns(subject):
        texts = pools.texts(column) if column.texts else {}
        if column is subject.output and not texts:
            texts = dict(refused)
        is_own = not (column.is_derived or pools.is_sensitive(column))
        is_prose = any(len(text) > 2 * _SHORT for group in texts.values() for text in group)
        if is_own and not is_prose and (words := _vocabulary(texts)):
            yield Uncut(at=column.selector, values=words)


def _vocabulary(texts: Texts) -> list[str] | None:
    """Only what several cases share: one customer's words are no vocabulary, and are private."""
    seen_in = Counter(text for group in texts.values() for text in group)
    if len(texts) < FOR_VOCABULARY or sum(map(is_token, seen_in)) > len(seen_in) / 2:
        return None

    def fit(seen: list[str]) -> list[str]:
        return sorted(t for t, count in Counter(seen).items() if count > 1 and len(t) <= _SHORT)

    words = fit_with_holdout(texts, fit, lambda words, text: not completion_of(text, words))
    return words if words and len(words) <= _MOST_WORDS else None
