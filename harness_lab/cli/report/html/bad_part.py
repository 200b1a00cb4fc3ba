"""Finds the part of a call that a diagnosis objects to.

It gives the call's values with that part blanked. The page then marks it just as it marks a
difference from a clean run.
"""

import re
from typing import Any

from harness_lab.analysis.diagnose.cases import CaseReport, nearest_part
from harness_lab.analysis.diagnose.good_runs import RULE
from harness_lab.chat.messages import message_text, messages_in
from harness_lab.cli.report.html.trace_view import Sides, sides_of
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import brief
from harness_lab.core.values.differences import CHANGE_WIDTH, shared_opening
from harness_lab.core.values.parts import replace_part
from harness_lab.core.values.paths import parse_path

_BLANK = "\0"
_QUOTED = 40
# What a message quotes, or a placeholder that it names.
_QUOTE = re.compile(r"'[^']{2,}'|\"[^\"]{2,}\"|[<{\[]+\w+[>}\]]+")


def without_bad_part(call: Call, report: CaseReport) -> Sides:
    fault, (inputs, output) = report.findings[0], sides_of(call)
    if fault.rule != RULE:
        return Sides(inputs, _blanked(output, report.field or "$", fault))
    # A comparison may speak of the output, of an input, or of the turns that these hold.
    values = [output, *inputs]
    for (path, _, actual), (_, good, now) in zip(
        report.diff.changes, report.diff.parts, strict=False
    ):
        if (mended := _with_text(values, now, good)) != values:
            values = mended
            continue
        at = next((at for at, value in enumerate(values) if _holds(value, path, actual)), None)
        if at is None:
            values = [_without_quoted(value, actual) for value in values]
        else:
            values[at] = _blanked(values[at], path, fault)
    return Sides(values[1:], values[0])


def _with_text(value: Any, bad: Any, good: Any) -> Any:
    """With the good run's text in place of a long bad one, so that each edit is marked."""
    if not (isinstance(bad, str) and isinstance(good, str) and len(bad) > _QUOTED):
        return value
    if isinstance(value, list):
        return [_with_text(item, bad, good) for item in value]
    if isinstance(value, dict):
        return {key: _with_text(item, bad, good) for key, item in value.items()}
    return good if value == bad else value


def _quoted_in(description: str | None) -> str:
    return (description or "").strip("'\".")[:_QUOTED]


def _holds(value: Any, path: str, description: str) -> bool:
    found, part = nearest_part(value, path)
    if found not in (path, path.replace("$.messages", "$", 1)):
        return False
    if isinstance(part, str) and description[0] in "'\"" and _quoted_in(description):
        return _quoted_in(description) in repr(part)
    return brief(part, CHANGE_WIDTH) == description


def _blanked(value: Any, written_path: str, fault: Finding) -> Any:
    path, part = nearest_part(value, written_path)
    if isinstance(part, str) and (blanked := _blanked_text(part, fault)) != part:
        return replace_part(value, parse_path(path), blanked)
    if len(messages_in(part) or ()) > 1:
        # To mark every message would point at none.
        return value
    return replace_part(value, parse_path(path), _BLANK)


def _blanked_text(text: str, fault: Finding) -> str:
    """Where it parts from what was expected, or else what the finding quotes from inside it."""
    expected, actual = _unquoted(fault.expected), _unquoted(fault.actual)
    if (shared := shared_opening(expected, actual)) and text.count(actual) == 1:
        at = text.index(actual) + shared
        return f"{text[:at]}{_BLANK}{text[at + 1 :]}"
    quotes = [actual[:_QUOTED], *_QUOTE.findall(fault.message or "")]
    inside = (q for q in map(_unquoted, quotes) if q and q in text and not text.startswith(q))
    return text.replace(quote, _BLANK) if (quote := next(inside, None)) else text


def _unquoted(description: str | None) -> str:
    return (description or "").strip("'\".").replace("\\n", "\n")


def _without_quoted(value: Any, description: str) -> Any:
    """Blanks the messages whose text the description quotes."""
    messages = messages_in(value)
    if not messages:
        return value

    def is_quoted(message: Any) -> bool:
        text = message_text(message)
        return bool(text) and repr(text)[:_QUOTED] in description

    blanked = [_BLANK if is_quoted(message) else message for message in messages]
    if isinstance(value, dict) and "messages" in value:
        return {**value, "messages": blanked}
    return blanked if messages is value else value
