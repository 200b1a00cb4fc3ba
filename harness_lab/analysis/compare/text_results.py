"""Tells a tool's result from a person's words, where both come as the user's message."""

import re
from typing import Any

from harness_lab.analysis.compare.history import replies_of
from harness_lab.chat.message import Message
from harness_lab.core.records.trace import Call, Trace

_CALL = re.compile(
    r"""^\W{0,4}(?:action|tool|function)[\w ]{0,8}\W{0,2}:|<(?:tool|function|action|invoke)[\w =]*>
      | "(?:action|tool|function|tool_name)"\s*: | "name"\s*:[^{}]{1,99}"(?:arguments|args)" """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_RESULT = re.compile(
    r"\W{0,4}(?:observation|(?:tool|function|execution)[_ ](?:result|output|response|log))s?\b"
    r"[^\n:>]{0,40}[:>\]]",
    re.IGNORECASE,
)


def brings_result(before: Any, message: Any) -> bool:
    """Whether it answers a call that the model wrote as text, or is headed as a result."""
    asked, answer = Message.of(before), Message.of(message)
    if (asked.role, answer.role) != ("assistant", "user"):
        return False
    return _is_result(asked.text, answer.text)


def differ_in_added_result(good: Trace, call: Call, old: Any, new: Any) -> bool:
    """For a prompt that grows as one text: whether two part only after the model's last call."""
    earlier = [reply for reply in good.of_layer("model") if reply.started < call.started]
    if not earlier or not (replies := replies_of(earlier[-1])) or not replies[-1].text.strip():
        return False
    head, asked, answer = Message.of(old).text.rpartition(replies[-1].text.strip())
    return (
        bool(asked) and Message.of(new).text.startswith(head + asked) and _is_result(asked, answer)
    )


def _is_result(asked: str, answer: str) -> bool:
    return bool(_RESULT.match(answer) or _CALL.search(asked))
