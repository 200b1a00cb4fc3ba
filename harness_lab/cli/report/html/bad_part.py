"""Finds the part of a call that a diagnosis objects to.

It gives the call's values with that part blanked. The page then marks it just as it marks a
difference from a clean run.
"""

from typing import Any

from harness_lab.analysis.diagnose.cases import CaseReport, nearest_part
from harness_lab.analysis.diagnose.good_runs import RULE
from harness_lab.chat.messages import message_text, messages_in
from harness_lab.cli.report.html.trace_view import Sides, sides_of
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import brief
from harness_lab.core.values.differences import CHANGE_WIDTH
from harness_lab.core.values.parts import replace_part
from harness_lab.core.values.paths import parse_path

_BLANK = "\0"
_QUOTED = 40


def without_bad_part(call: Call, report: CaseReport) -> Sides:
    fault, (inputs, output) = report.findings[0], sides_of(call)
    if fault.rule != RULE:
        return Sides(inputs, _blanked(output, report.field or "$", fault.actual))
    # A comparison may speak of the output, of an input, or of the turns that these hold.
    values = [output, *inputs]
    for path, _, actual in report.diff.changes:
        at = next((at for at, value in enumerate(values) if _holds(value, path, actual)), None)
        if at is None:
            values = [_without_quoted(value, actual) for value in values]
        else:
            values[at] = _blanked(values[at], path, actual)
    return Sides(values[1:], values[0])


def _quoted_in(description: str | None) -> str:
    return (description or "").strip("'\".")[:_QUOTED]


def _holds(value: Any, path: str, description: str) -> bool:
    found, part = nearest_part(value, path)
    if found not in (path, path.replace("$.messages", "$", 1)):
        return False
    if isinstance(part, str) and description[0] in "'\"" and _quoted_in(description):
        return _quoted_in(description) in repr(part)
    return brief(part, CHANGE_WIDTH) == description


def _blanked(value: Any, written_path: str, actual: str | None) -> Any:
    path, part = nearest_part(value, written_path)
    quoted = _quoted_in(actual)
    if isinstance(part, str) and quoted and part.count(quoted) == 1 and not part.startswith(quoted):
        return replace_part(value, parse_path(path), part.replace(quoted, _BLANK))
    if len(messages_in(part) or ()) > 1:
        # To mark every message would point at none.
        return value
    return replace_part(value, parse_path(path), _BLANK)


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
