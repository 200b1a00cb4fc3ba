"""Rules about text."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from harness_lab.chat.messages import INSTRUCTION_ROLES, is_user_turn, message_text
from harness_lab.errors import unknown_name
from harness_lab.records.diagnosis import Channel
from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView, Chat
from harness_lab.rules.rule import Rule, Selector, Verdict
from harness_lab.rules.selectors import lines_of, opened
from harness_lab.values.describe import brief

# What mishandled text looks like in any domain. A field is held to the marks it never showed.
MARKS = {
    name: re.compile(pattern)
    for name, pattern in {
        "mask": r"\*{4}|^\*+$|(?<![\w*])\*{3}(?![\w*])|[xX]{5}|^[xX]{3,}$|#{5}|[•█●]{2}"
        r"|\w\*{3}[\w@]|[xX]{4}[- ]?\d|^(?:#{2,}|_{3,}|\?{3,})$"
        r"|[\[<](?i:redacted|masked|hidden|removed)[\]>]|\bREDACTED\b|[\[<][A-Z]{2,20}_\d+[\]>]",
        "abbreviation": r"^.{1,12}(?:\.\.\.|…)(?!\s\S{2}).{1,8}$",
        "escape": r"&(?:amp|lt|gt|quot|apos|#x?[0-9a-fA-F]{1,6});|\\u[0-9a-fA-F]{4}|\\[n\"]|\ufffd",
        "placeholder": r"\{\{|\{\s?[A-Za-z_][\w.]{0,40}\s?\}|%\(\w{1,40}\)s",
        "printed structure": r"[\[{(]'[^'\n]{0,200}'[:,\])]|\[object Object\]| object at 0x",
        "failure": r"(?i)timed out|rate limit|too many requests|bad gateway|internal server error"
        r"|service unavailable|connection (?:reset|refused)|traceback \(most",
        "error": r"(?i)^\W{0,3}(?:an? )?(?:\w{0,30}error|exception)\b",
        "symbol": r"[*<>{}\[\]|\\…]|\.\.\.",
        "cut": r"(?:[^\W\d]|[ ,(])\Z",
        # Sentences that stop on a plain word. A short answer, an id or an address needs no stop.
        "loose end": r"(?s)\A.{24,}\s[A-Za-z][a-z']*,? ?\Z",
    }.items()
}
_AROUND = 3

TurnMark = Literal[
    "mask", "abbreviation", "escape", "failure", "error", "loose end", "blank", "structure"
]


def texts_at(scene: CallView, selector: str) -> Iterator[tuple[Any, str]]:
    for path, value in scene.find(selector):
        if isinstance(value, str) and opened(value) is value:
            yield path, value


class Clean(Rule):
    """A mark that the step was handed is somebody's data, and no fault of the step."""

    kind = "clean"
    channel: ClassVar[Channel] = "contract"

    at: list[Selector]
    marks: list[str]

    @field_validator("marks")
    @classmethod
    def _known_marks(cls, marks: list[str]) -> list[str]:
        for mark in marks:
            if mark not in MARKS:
                raise unknown_name("mark", mark, MARKS)
        return marks

    def judge(self, scene: CallView) -> Verdict:
        verdict: Verdict = None
        for selector in self.at:
            for path, text in texts_at(scene, selector):
                verdict = True
                for mark, sign in marks_in(text):
                    if mark in self.marks and not _was_handed(sign, scene):
                        return Objection.at(path, f"shows a new {mark}: {brief(sign)}")
        return verdict

    def summary(self) -> str:
        more = f" and {len(self.at) - 1} more" if len(self.at) > 1 else ""
        return f"no {', '.join(self.marks)} in {self.at[0]}{more}"


@lru_cache(maxsize=8192)
def marks_in(text: str) -> tuple[tuple[str, str], ...]:
    """Each mark in the text, with the characters around it."""
    found = ((name, pattern.search(text)) for name, pattern in MARKS.items())
    return tuple(
        (name, text[max(0, match.start() - _AROUND) : match.end() + _AROUND])
        for name, match in found
        if match
    )


def _was_handed(sign: str, scene: CallView) -> bool:
    """Its words must be there too: a lone symbol or a few letters are in any long input."""
    core = sign.strip()
    return any(text == sign or (len(core) > 6 and core in text) for text in texts_in(scene.input))


def texts_in(value: Any) -> Iterator[str]:
    value = opened(value["turns"] if isinstance(value, Chat) else value)
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)


class Uncut(Rule):
    """A new value is welcome, unless it is a known one that stops in the middle of a word."""

    kind = "uncut"
    channel: ClassVar[Channel] = "contract"

    at: Selector
    values: list[str]

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self.values)

    def judge(self, scene: CallView) -> Verdict:
        verdict: Verdict = None
        for path, text in texts_at(scene, self.at):
            verdict = True
            if whole := completion_of(text, self._in_order):
                return Objection.at(
                    path,
                    f"{brief(text)} is {brief(whole)} cut short",
                    expected=brief(whole),
                    actual=brief(text),
                )
        return verdict

    def summary(self) -> str:
        return f"{self.at} is no known value cut short"


def completion_of(text: str, in_order: list[str]) -> str | None:
    position = bisect_left(in_order, text)
    whole = in_order[position] if position < len(in_order) else ""
    if not text or whole == text or not whole.startswith(text):
        return None
    in_a_word = text[-1].isalpha() and whole[len(text)].isalpha()
    return whole if in_a_word or not text[-1].isalnum() else None


class Lines(Rule):
    """The text holds every line of one template, in order; if `exact`, it holds no other."""

    kind = "lines"
    channel: ClassVar[Channel] = "contract"

    at: Selector
    templates: list[list[str]]
    exact: bool = False

    def judge(self, scene: CallView) -> Verdict:
        verdict: Verdict = None
        for path, text in texts_at(scene, self.at) if self.templates else ():
            verdict, lines = True, lines_of(text)
            if lines in self.templates:
                continue
            present = set(lines)
            nearest = max(
                self.templates, key=lambda t: sum(x in present for x in t) / (len(t) or 1)
            )
            if reason := self._difference(lines, nearest):
                return Objection.at(path, f"{reason}")
        return verdict

    def _difference(self, lines: list[str], template: list[str]) -> str | None:
        rest = iter(lines)
        for line in template:
            if line not in rest:
                return f"this line is gone or changed: {brief(line, 160)}"
        if not self.exact:
            return None
        added = next((line for line in lines if line not in template), "a repeated one")
        return f"this line is new: {brief(added, 160)}"

    def summary(self) -> str:
        return f"{self.at} keeps its fixed lines"


class Turns(Rule):
    """Who may not speak after whom, and the marks that a user's turn never shows.

    A history that arrives broken was stored that way, so only the context layer answers for it.
    """

    kind = "turns"
    channel: ClassVar[Channel] = "contract"

    never: list[str] = Field(default=[])
    marks: list[TurnMark] = Field(default=[])

    def judge(self, scene: CallView) -> Verdict:
        if not isinstance(scene.output, Chat):
            return None
        reason = self._objection(scene.output)
        if reason and scene.call.layer != "context":
            given = [value for value in scene.input.values() if isinstance(value, Chat)]
            if any(map(self._objection, given)):
                return None
        return reason or True

    def _objection(self, chat: Chat) -> str | None:
        for position, sign in oddities_of(chat):
            if sign in self.never:
                return Objection.at(
                    (position,), f"the turns go {sign}, which healthy runs never do"
                )
            if sign in self.marks:
                said = brief(chat["messages"][position].get("content"))
                return Objection.at((position,), f"the user's turn shows a new {sign}: {said}")
        return None

    def summary(self) -> str:
        return "the speakers take turns, and the user's words are whole"


def oddities_of(chat: Chat) -> Iterator[tuple[int, str]]:
    """Each change of speaker, as `user > assistant`, and each mark in a user's turn."""
    speakers = [(0, "start")]
    for position, message in enumerate(chat["messages"]):
        role = message["role"]
        if role == "user" and not is_user_turn(message):
            role = "tool"
        if role not in INSTRUCTION_ROLES:
            speakers.append((position, role))
        if role == "user":
            text = message_text(message)
            yield from ((position, mark) for mark, _ in marks_in(text))
            content = message.get("content")
            if not isinstance(content, list):
                yield from [(position, "blank")] * (not text.strip())
            elif not all(isinstance(part, dict) for part in content):
                yield position, "structure"
    for (_, first), (position, second) in pairwise(speakers):
        yield position, f"{first} > {second}"
