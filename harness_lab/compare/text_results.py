"""Tells a tool's result from a person's words, where both come as the user's message."""

import re
from typing import Any

from harness_lab.compare.history import turn_of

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
    asked, answer = turn_of(before), turn_of(message)
    if (asked.role, answer.role) != ("assistant", "user"):
        return False
    return bool(_RESULT.match(answer.text) or _CALL.search(asked.text))
