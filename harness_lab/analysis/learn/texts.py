"""Mines rules about text: its wording, its characters and its length."""

import re
from collections.abc import Iterator, Sequence

from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.evidence import backed_by
from harness_lab.analysis.learn.formats import Texts
from harness_lab.analysis.learn.names import holds_a_secret
from harness_lab.analysis.learn.subjects import Pools, Subject
from harness_lab.analysis.learn.templates import lines_rule, template_rule
from harness_lab.checks.rules.kinds.text import FORMS, Form, Text
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import LINES

FOR_PROSE = 15
FOR_BUILT_TEXT = 5
FOR_LENGTH = 8
FOR_BORROWING = 8
_VARIED = 8
_SHORT = 60
_LONG = 150
_FEW_WORDS = 4
_LABEL = re.compile(r"[\w .,'#@:/+&-]*")
# In code and markup any character may stand.
_MARKUP = re.compile(r"[{}\\`]|</|\w\(.*\)|\w ?= ?\S|&#?\w+;")
_MARKUP_SHARE = 0.05
_NEVER_IN_PROSE: list[Form] = ["placeholder", "entity", "repr", "no word", "blot"]
_NEVER_IN_LABELS: list[Form] = [*_NEVER_IN_PROSE, "symbol", "ellipsis", "filler"]


def text_rules(subject: Subject, pools: Pools) -> Iterator[Rule]:
    """What a model says in its own words is free."""
    for column in () if subject.is_reply else subject.output.walk():
        if column.texts and not column.is_cargo:
            if not (subject.step.layer == "model" or subject.step.is_checker):
                yield from _wording(subject, column)
            # What code builds from its input shows what the code does, in however few tasks.
            needed = FOR_BUILT_TEXT if subject.step.layer == "prompt" else FOR_PROSE
            yield from field_rules(column, pools, needed)


def field_rules(column: Column, pools: Pools, for_prose: int = FOR_PROSE) -> Iterator[Rule]:
    """The characters and the length of one field's texts."""
    if not column.texts or LINES in column.pattern:
        return
    if pools.is_sensitive(column):
        yield from borrowed_rule(column, pools)
        return
    if not column.is_copy:
        own = list(_character_rule(column, pools.texts(column), for_prose))
        yield from own
        yield from borrowed_rule(column, pools, own)
    if not column.is_derived:
        yield from _length_rule(column.selector, pools.texts(column))


def _wording(subject: Subject, column: Column) -> Iterator[Rule]:
    if column.is_copy or column.has_secret_name:
        return
    is_long = all(len(text) > _SHORT for texts in column.texts.values() for text in texts)
    lines = []
    if subject.step.layer == "prompt" and column.is_single and (is_long or column.children):
        lines = list(lines_rule(column.selector, column.texts, subject.runs))
    if lines or column.is_sensitive:
        yield from lines
    elif not (subject.step.layer == "prompt" and LINES in column.pattern):
        for template in template_rule(column):
            yield template.model_copy(update={"allows_edits": subject.step.layer == "tool"})


def _character_rule(column: Column, texts: Texts, for_prose: int) -> Iterator[Text]:
    """A label is held to every form that it never showed, prose to a few, and code to none."""
    distinct = set().union(*texts.values())
    is_label = all(_is_label(text) for text in distinct)
    if sum(bool(_MARKUP.search(text)) for text in distinct) > _MARKUP_SHARE * len(distinct):
        return
    forms = _NEVER_IN_LABELS if is_label else _NEVER_IN_PROSE
    never = [form for form in forms if not any(map(FORMS[form], distinct))]
    if _holds_documents(column, distinct):
        never = [form for form in never if form != "entity"]
    rule = Text(at=column.selector, never=never)
    if not is_label and len(texts) < for_prose:
        rule.severity = "unusual"
    if never and any(distinct):
        yield backed_by(rule, len(texts))


def borrowed_rule(column: Column, pools: Pools, own: Sequence[Text] = ()) -> Iterator[Rule]:
    """Forms that no field of the layer ever showed, for a field with too little of its own.

    Not for a whole result or a document, which may be anybody's file, or say `(no output)`.
    """
    distinct = set().union(*pools.texts(column).values())
    if column.parent is None or not any(distinct) or column.has_secret_name:
        return
    # Code may quote a key now and then. A field that is a secret will come redacted.
    if sum(map(holds_a_secret, distinct)) > _MARKUP_SHARE * len(distinct):
        return
    tasks, shown = pools.forms_in_layer(column)
    is_plain = not any("\n" in text or _MARKUP.search(text) for text in distinct)
    forms: list[Form] = ["blot", "placeholder", "entity"] if is_plain else ["blot", "escaping"]
    if is_plain and _holds_documents(column, distinct):
        forms.remove("entity")
    faults = [rule for rule in own if rule.severity == "fault" and rule.tasks >= Text.fewest_tasks]
    never = [f for f in forms if f not in shown and not any(f in rule.never for rule in faults)]
    if never and tasks >= FOR_BORROWING:
        yield backed_by(Text(at=column.selector, never=never), tasks)


def _holds_documents(column: Column, distinct: set[str]) -> bool:
    """Long prose that a tool fetched. Now and then it comes with the entities of its web page."""
    is_fetched = column.pattern[0] == "output" and column.samples[0].call.layer == "tool"
    return is_fetched and sum(len(text) > _LONG for text in distinct) > len(distinct) / 2


def _is_label(text: str) -> bool:
    return len(text) <= _SHORT and len(text.split()) <= _FEW_WORDS and bool(_LABEL.fullmatch(text))


def _length_rule(selector: str, texts: Texts) -> Iterator[Rule]:
    distinct = set().union(*texts.values())
    if len(texts) < FOR_LENGTH or not any(distinct):
        return
    words = max(len(text.split()) for text in distinct)
    if all(map(_is_label, distinct)):
        most = 2 * words + (len(distinct) < _VARIED)
        yield backed_by(Text(at=selector, most_words=most), len(texts))
