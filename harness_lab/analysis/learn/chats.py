"""Mines rules for a step that returns a list of chat messages."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from harness_lab.analysis.learn.evidence import holds_on, most_dirty
from harness_lab.analysis.learn.names import holds_a_secret
from harness_lab.analysis.learn.subjects import Subject
from harness_lab.analysis.learn.templates import lines_rule, opening_rule
from harness_lab.chat.messages import message_text
from harness_lab.checks.rules.call_view import Chat
from harness_lab.checks.rules.kinds.echo import Echo, How
from harness_lab.checks.rules.kinds.opening import opening_of
from harness_lab.checks.rules.kinds.shape import Shape
from harness_lab.checks.rules.kinds.text import FORMS, Form, Text
from harness_lab.checks.rules.kinds.turns import (
    REPLAYED,
    TurnMark,
    Turns,
    first_new_message,
    oddities_of,
)
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import format_selector

# How many different turns of users must be free of a mark.
FOR_NO_ESCAPES = 10
FOR_NO_BRACES = 100
FOR_NO_BREAK_OFF = 60

_MARKS: tuple[TurnMark, ...] = (
    "blank",
    "blot",
    "structure",
    "escape",
    "escaping",
    "placeholder",
    "misread",
    "break-off",
)
_CONTENT = {"type": ["string", "array", "null"], "items": {"type": "object"}}
_FULL_STOP = re.compile(r"[.!?]\W*\Z")
_FINISHED_SHARE = 0.9
_MARKUP = re.compile(r"[{}\\`<]|&#?\w+;")

# What losing a message leaves. Parallel calls, and trimming whole pairs, leave none of these.
_NO_OPENING = ("start > assistant", "start > end")
_BY_CODE = (*_NO_OPENING, REPLAYED)
_GAPS = (*_BY_CODE, "assistant > assistant", "assistant > end", "user > user", "tool > user")
_AFTER_TRIMMING: tuple[tuple[str, How], ...] = (
    ("instructions", "equal"),
    ("turns[*]", "covers"),
    ("turns[*]", "among"),
    ("turns[-1]", "equal"),
)


def chat_rules(subject: Subject) -> Iterator[Rule]:
    given = subject.samples[0].input
    instructions_pass_through = False
    for key in (key for key, value in given.items() if isinstance(value, Chat)):
        source = format_selector(("input", key))
        for echo in _echoes(subject, source):
            instructions_pass_through |= "turns" not in echo.at
            yield echo
    turns = _turns_rule(subject)
    user_opens = {*_NO_OPENING} <= {*turns.never} and subject.tasks >= Turns.fewest_tasks
    # Instructions that only pass through are judged once, in the layer that owns them.
    if subject.step.layer == "prompt" or not instructions_pass_through:
        yield from _instruction_rules(subject, user_opens and subject.step.layer == "prompt")
    # Apart, since people surprise more often than the order of turns does.
    yield Turns(never=turns.never)
    yield Turns(marks=turns.marks)
    # A step with code of its own is given the first turn, and only has to keep it.
    if subject.step.layer == "context" and subject.samples[0].call.stand_in:
        openings: dict[int, set[str]] = defaultdict(set)
        for view in subject.samples:
            if found := opening_of(view):
                openings[view.task].add(found[1])
        yield from opening_rule(openings)


def _instruction_rules(subject: Subject, user_opens: bool) -> Iterator[Rule]:
    at = "output.instructions"
    texts: dict[int, set[str]] = defaultdict(set)
    for view in subject.samples:
        texts[view.task].add(view.output["instructions"])
    for lines in lines_rule(at, texts, subject.runs):
        yield lines.model_copy(update={"user_opens": user_opens})
    if subject.step.layer == "prompt" and any(map(any, texts.values())):
        yield Shape(at="output.messages[0].content", schema=_CONTENT)
    distinct = set().union(*texts.values())
    forms: list[Form] = ["placeholder", "entity"]
    never = [form for form in forms if not any(map(FORMS[form], distinct))]
    # Instructions that vary hold somebody's data, in which anything may stand.
    is_fixed = len(distinct) <= max(1, len(texts) / 4) and any(distinct)
    if never and is_fixed and not any(map(holds_a_secret, distinct)):
        yield Text(at=at, never=never)


def _turns_rule(subject: Subject) -> Turns:
    runs_with: dict[str, set[int]] = defaultdict(set)
    runs_with["start > end"] = {view.run for view in subject.empty}
    said = set()
    for view in subject.samples:
        start = first_new_message(view)
        said |= {message_text(m) for m in view.output["messages"][start:] if m["role"] == "user"}
        for _, sign in oddities_of(view.output, _MARKS, start):
            runs_with[sign].add(view.run)
    spared = most_dirty(subject.tasks, subject.runs, by_code=True)
    are_plain = sum(bool(_MARKUP.search(text)) for text in said) <= min(1, spared)
    finished = sum(bool(_FULL_STOP.search(text[-8:])) for text in said)
    # Many people leave out the full stop, so one who did takes far more turns to outweigh.
    for_break_off = FOR_NO_BREAK_OFF * (4 if runs_with["break-off"] else 1)
    needed = {
        "escape": FOR_NO_ESCAPES if are_plain else math.inf,
        "placeholder": FOR_NO_BRACES if are_plain else math.inf,
        "break-off": for_break_off if finished >= _FINISHED_SHARE * len(said) else math.inf,
    }
    marks = [m for m in _MARKS if len(said) >= needed.get(m, 0)]
    runs_with["assistant > assistant"] |= runs_with["assistant > end"]
    # Code decides how a chat opens. A user who writes twice may be rare and healthy.
    never = [gap for gap in _GAPS if len(runs_with[gap]) <= spared * (gap in _BY_CODE)]
    return Turns(never=never, marks=[m for m in marks if len(runs_with[m]) <= min(1, spared)])


def _echoes(subject: Subject, source: str) -> list[Echo]:
    for choices in (
        (("messages", "equal"),),
        (("turns", "equal"), _AFTER_TRIMMING[0]),
        _AFTER_TRIMMING,
    ):
        echoes = [Echo(at=f"output.{at}", source=f"{source}.{at}", how=how) for at, how in choices]
        holding = [echo for echo in echoes if holds_on(echo, subject.samples)]
        if holding[:1] == echoes[:1]:
            break
    return holding
