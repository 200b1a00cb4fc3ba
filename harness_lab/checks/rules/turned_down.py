"""Tells a tool's own "no" to a model's call from a result that was damaged."""

import re

from harness_lab.checks.rules.call_view import CallView
from harness_lab.core.values.notation import read_text
from harness_lab.core.values.parts import walk

ERROR_LABEL = re.compile(r"(?i)[\w.]{0,60}(?:error|exception)\b[^\n:]{0,60}:")

_LONGEST_ANSWER = 400
_SHORTEST_QUOTE = 3
_WORD = re.compile(r"[a-z]{4,}")


def was_turned_down(view: CallView) -> bool:
    """A sentence about this very call: it quotes an argument, or is an error in the call's terms.

    A tool may never have had to refuse while learning. An outage knows nothing of the call.
    """
    text = view.text
    if view.call.layer != "tool" or not text or len(text) > _LONGEST_ANSWER:
        return False
    asker = next(view.earlier("model"), None)
    if not (asker and asker.tool_calls and text[0].isalpha()):
        return False
    is_error = ERROR_LABEL.match(text) is not None
    if not is_error and ("\n" in text or read_text(text).notation != "text"):
        return False
    values = (value for value in view.argument_values if _SHORTEST_QUOTE <= len(value) < len(text))
    if any(value in text for value in values):
        return True
    keys = (str(path[-1]) for path, _ in walk(view.question) if path)
    names = " ".join([view.call.name.name, *keys])
    return is_error and any(word.rstrip("s") in text.lower() for word in _WORD.findall(names))
