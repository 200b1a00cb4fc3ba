"""Tells a tool's own "no" to a model's call from a result that was damaged, by its form alone."""

import re
from collections.abc import Collection
from typing import Any

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.selectors import opened
from harness_lab.core.values.notation import read_text
from harness_lab.core.values.parts import walk

LONGEST_SENTENCE = 400
_LARGEST_REPORT = 4
_SHORTEST_QUOTE = 3
_WORDS_IN_A_HEADLINE = 4
_WORD = re.compile(r"[a-z]{4,}")
_TWO_WORDS = re.compile(r"\w\S* +\S*[^\W\d]")


def unwrapped(output: Any) -> Any:
    """What a result says, outside MCP's text block, list of one block, or result object."""
    match opened(output):
        case {"type": "text", "text": str(text)} | [{"type": "text", "text": str(text)}]:
            return opened(text)
        case {"content": [{"type": "text", "text": str(text)}]}:
            return opened(text)
        case content:
            return content


def is_marked_as_error(output: Any) -> bool:
    """By MCP's own flag, in either of its spellings."""
    content = opened(output)
    return isinstance(content, dict) and True in (content.get("isError"), content.get("is_error"))


def is_sentence(text: Any) -> bool:
    """A few words for a reader. `Label: words` is one, although YAML reads it as data."""
    if not isinstance(text, str) or len(text) > LONGEST_SENTENCE or not _TWO_WORDS.match(text):
        return False
    first, _, rest = text.strip().partition("\n")
    is_headline = len(first.split()) >= _WORDS_IN_A_HEADLINE
    return not rest or (is_headline and read_text(text).notation == "text")


def reported_under(content: Any, usual_keys: Collection[str]) -> str | None:
    """In a small object that stands in for the usual answer, the key that holds its reason."""
    if not isinstance(content, dict) or len(content) > _LARGEST_REPORT:
        return None
    unusual = (key for key in content if key not in usual_keys)
    return next((k for k in unusual if any(_is_reason(p) for _, p in walk(content[k]))), None)


def _is_reason(part: Any) -> bool:
    """Words, or a code such as `not_found`."""
    return isinstance(part, str) and part[:1].isalnum()


def is_about_the_call(sentence: str, view: CallView) -> bool:
    """It quotes an argument, or a word of the call's names. An outage knows nothing of the call."""
    size = len(sentence)
    if any(_SHORTEST_QUOTE <= len(v) < size and v in sentence for v in view.argument_values):
        return True
    keys = (str(path[-1]) for path, _ in walk(view.question) if path)
    names = " ".join([view.call.name.name, *keys]).lower()
    return any(word.rstrip("s") in sentence.lower() for word in _WORD.findall(names))


def was_turned_down(view: CallView) -> bool:
    """A tool answered a model with a sentence about this very call."""
    if view.call.layer != "tool" or not is_sentence(said := unwrapped(view.returned)):
        return False
    # Two words may be YAML that lost all but its first field.
    if len(said.split()) < 3:
        return False
    asker = next(view.earlier("model"), None)
    return bool(asker and asker.tool_calls) and is_about_the_call(said, view)
