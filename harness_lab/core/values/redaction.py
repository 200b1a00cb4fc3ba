"""Joins the redaction of secrets, which stands alone, to our errors and our view of objects."""

import os
import re
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.redacting import PATTERNS_VARIABLE, withhold_all_in


def redact(pattern: str) -> None:
    """Adds a regular expression whose matches are left out of every file and message."""
    for line in pattern.splitlines():
        try:
            re.compile(line)
        except re.error as error:
            raise UsageError(f"cannot read the redaction pattern {line!r}: {error}") from None
    # The environment carries the patterns, so that worker processes get them too.
    known = os.environ.get(PATTERNS_VARIABLE, "").splitlines()
    os.environ[PATTERNS_VARIABLE] = "\n".join(dict.fromkeys([*known, pattern]))


def withhold_secrets_in(value: Any, *, healthy: bool = False) -> None:
    """As `withhold_all_in`, for any object."""
    withhold_all_in(value, to_plain, healthy=healthy)
