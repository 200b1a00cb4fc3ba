"""Finds signs of tool calls that are still unread once a logged chat is in the normal form."""

import re
from collections.abc import Iterator
from itertools import pairwise

from harness_lab.chat.model import RawMessage, field, text_of

_CALL_KEY = re.compile(r"(tool|function)s?_?(call|use|invocation|request|result)s?|actions?", re.I)
_READ_KEYS = ("tool_calls", "function_call")
_CALL_MARKUP = re.compile(
    r"<(?:tool_call|tool_use|function_calls|execute_\w+)>|<function=|<invoke name=|\[TOOL_CALLS]"
    r"|<\|python_tag\|>|^Action(?: \d+)?:",
    re.MULTILINE,
)
# Code, a tag or JSON is a call only where the next turn reads as its result.
_MAYBE_CALL = re.compile(r"```|</\w+>|\A\s*[{\[]")
_RESULT_MARKUP = re.compile(
    r"\s*(?:<(?:returncode|output|observation|(?:tool|function)_(?:response|result|output)s?)\b"
    r"|\[TOOL_RESULTS]|(?:observation(?: \d+)?|exitcode|(?:tool|function) (?:result|output)):"
    r"|execution (?:result|output))",
    re.IGNORECASE,
)


def unseen_calls(chat: list[RawMessage], *, offers_tools: bool) -> list[str]:
    """A name for each sign. A chat that has one cannot be judged by the calls that were read."""
    found = [sign for message in chat for sign in _in_keys(message)]
    if not any(message.get("tool_calls") for message in chat):
        in_text = (_calls_in_text(*turns, offers_tools) for turns in pairwise(chat))
        found += ["a tool call written in text"] * sum(in_text)
    return found


def _in_keys(message: RawMessage) -> Iterator[str]:
    role, calls = message.get("role"), message.get("tool_calls")
    if role == "tool":
        return
    if calls and role != "assistant":
        yield f"tool calls in the role {role}"
    elif calls and isinstance(calls, list):
        for call in calls:
            is_read = isinstance(field(call, "function"), dict) or field(call, "type") == "custom"
            if isinstance(call, dict) and not is_read and call.keys() - {"id", "type", "function"}:
                yield f"a tool call with the keys {', '.join(sorted(call))}"
    elif calls:
        yield "tool_calls that is not a list"
    else:
        others = (key for key, part in message.items() if part and key not in _READ_KEYS)
        yield from (f"the key {key}" for key in others if _CALL_KEY.fullmatch(key))
    if isinstance(message.get("content"), dict) and role != "function":
        yield "content that is an object"


def _calls_in_text(reply: RawMessage, after: RawMessage, offers_tools: bool) -> bool:
    """Where tools are offered, a call in text that nothing answers is the model's own slip."""
    if reply.get("role") != "assistant" or after.get("role") == "assistant":
        return False
    said = text_of(reply.get("content"))
    has_markup = bool(_CALL_MARKUP.search(said))
    if _RESULT_MARKUP.match(text_of(after.get("content"))):
        return has_markup or bool(_MAYBE_CALL.search(said))
    return has_markup and (not offers_tools or after.get("role") == "tool")
