"""Keeps the credentials in a request out of every file and message."""

import re
from collections.abc import Iterable
from typing import Any

from harness_lab.files.writing import json_scrubber
from harness_lab.values.secrets import REDACTED, withhold

_HEADER_OR_PARAMETER = re.compile(r"auth|cookie|credential|key|passw|secret|sig|token", re.I)
# Narrower, since a body holds the harness's own data: `page_token` and `key` must replay as sent.
_FIELD = re.compile(
    r"(?:(?:api|access|secret|private)[-_]?key|authorization|credentials?|password|secret"
    r"|(?:access|api|auth|authorization|bearer|refresh|session)[-_]?token)$",
    re.I,
)
_SHORTEST = 8
_LONGEST_WORD = 15


def withhold_credentials(named: Iterable[tuple[str, str]], body: dict[str, Any]) -> None:
    """Remembers them by value, because a key may have any shape and an upstream may echo it."""
    values = [value for name, value in named if _HEADER_OR_PARAMETER.search(name)]
    _masked({key: part for key, part in body.items() if key not in ("messages", "tools")}, values)
    for value in values:
        # The last word of `Bearer KEY`, and each value of `a=1; b=2`.
        for secret in re.split(r"[\s;]+(?:[\w-]+=(?=[^=]))?|^[\w-]+=(?=[^=])", value):
            # Placeholders such as "anything" would otherwise be cut out of ordinary text.
            is_word = secret.isalpha() and len(secret) <= _LONGEST_WORD
            if len(secret) >= _SHORTEST and not is_word:
                withhold(secret)


def without_credentials(value: Any) -> Any:
    return json_scrubber()(_masked(value, []))


def _masked(value: Any, found: list[str]) -> Any:
    if isinstance(value, list | tuple):
        return [_masked(item, found) for item in value]
    if not isinstance(value, dict):
        return value
    secrets = {k: part for k, part in value.items() if isinstance(part, str) and _FIELD.search(k)}
    found += secrets.values()
    return {k: REDACTED if k in secrets else _masked(part, found) for k, part in value.items()}
