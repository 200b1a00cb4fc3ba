"""Mines rules for a step that returns a list of chat messages."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

from harness_lab.chat.messages import message_text
from harness_lab.learn.evidence import holds_on
from harness_lab.learn.subjects import Subject
from harness_lab.learn.texts import instruction_rules
from harness_lab.rules.call_view import Chat
from harness_lab.rules.kinds.echo import Echo, How
from harness_lab.rules.kinds.turns import TurnMark, Turns, oddities_of
from harness_lab.rules.rule import Rule
from harness_lab.rules.selectors import format_selector

FOR_TURNS = 8
FOR_FINISHED_TURNS = 100
_LONG_TURN = 30

# What losing a message leaves. Parallel calls, and trimming whole pairs, leave none of these.
_GAPS = ("start > assistant", "assistant > assistant", "user > user", "tool > user")
_AFTER_TRIMMING: tuple[tuple[str, How], ...] = (
    ("instructions", "equal"),
    ("turns[*]", "covers"),
    ("turns[*]", "among"),
    ("turns[-1]", "equal"),
)


def chat_rules(subject: Subject) -> Iterator[Rule]:
    given = subject.samples[0].view.input
    instructions_pass_through = False
    for key in (key for key, value in given.items() if isinstance(value, Chat)):
        source = format_selector(("input", key))
        for echo in _echoes(subject, source):
            instructions_pass_through |= "turns" not in echo.at
            yield echo
    # Instructions that only pass through are judged once, in the layer that owns them.
    if subject.step.layer == "prompt" or not instructions_pass_through:
        texts: dict[int, set[str]] = defaultdict(set)
        for group, view in subject.samples:
            texts[group].add(view.output["instructions"])
        if all("" not in of_group for of_group in texts.values()):
            yield from instruction_rules(texts)
    if subject.groups >= FOR_TURNS:
        seen = {sign for _, view in subject.samples for _, sign in oddities_of(view.output)}
        # That people finish their sentences shows only in turns that are long enough to tell.
        if _long_turns(subject) < FOR_FINISHED_TURNS:
            seen.add("loose end")
        never = [gap for gap in _GAPS if gap not in seen]
        yield Turns(never=never, marks=[mark for mark in get_args(TurnMark) if mark not in seen])


def _long_turns(subject: Subject) -> int:
    turns = (turn for _, view in subject.samples for turn in view.output["turns"])
    said = {message_text(turn) for turn in turns if turn["role"] == "user"}
    return sum(len(text) > _LONG_TURN for text in said)


def _echoes(subject: Subject, source: str) -> list[Echo]:
    for choices in (
        (("messages[*]", "equal"),),
        (("turns[*]", "equal"), _AFTER_TRIMMING[0]),
        _AFTER_TRIMMING,
    ):
        echoes = [Echo(at=f"output.{at}", source=f"{source}.{at}", how=how) for at, how in choices]
        holding = [echo for echo in echoes if holds_on(echo, subject.samples)]
        if holding[:1] == echoes[:1]:
            break
    return holding
