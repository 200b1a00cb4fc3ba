"""Recognizes secrets in text, so that no message or file carries one."""

import os
import re
import threading
from collections.abc import Sequence
from functools import lru_cache

from harness_lab.errors import UsageError

REDACTED = "[redacted]"
PATTERNS_VARIABLE = "HARNESS_LAB_REDACT"

_MOST_WITHHELD = 256
_withheld: tuple[str, ...] = ()
_withholding = threading.Lock()

_KEY_SHAPES = re.compile(
    r"""
      (?<![A-Za-z0-9])(?:sk|rk)[-_](?=[\w-]*[A-Z0-9])[\w-]{16,}   # OpenAI, Anthropic, Stripe
    | (?<![A-Za-z0-9])sk-[\w-]{20,}
    | (?:AKIA|ASIA)[A-Z0-9]{16}                                  # AWS
    | AIza[\w-]{30,}                                             # Google
    | (?:gh[pousr]|github_pat|hf|gsk|lsv2)_[A-Za-z0-9_]{20,}     # GitHub, Hugging Face, others
    | (?:xox[abprs]|glpat|xai)-[\w-]{16,}                        # Slack, GitLab, xAI
    | (?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}               # JSON web tokens
    | -----BEGIN[A-Z ]*PRIVATE\ KEY-----[^-]*(?:-----END[A-Z ]*PRIVATE\ KEY-----)?
    """,
    re.VERBOSE,
)
# Every match above holds one of these. Looking for them first is ten times quicker.
_KEY_HINTS = re.compile(r"[-_](?:[\w-]{16}|----)|A[KSI]|eyJ")
_SECRET_NAMES = r"(?:proxy-)?authorization|(?:x-(?:goog-)?)?api[-_]?key"
_SECRET_NAME = re.compile(_SECRET_NAMES, re.IGNORECASE)
# In a pair only a header's name counts: `api_key` may be one of two field names.
_SECRET_HEADERS = r"(?:proxy-)?authorization|(?:x-(?:goog-)?)?api-key"
_SECRET_HEADER = re.compile(_SECRET_HEADERS, re.IGNORECASE)
_QUOTE = r"""(?:\\*["']|&\#3[49];|&quot;)"""
_CREDENTIALS = re.compile(
    rf"""
    ( authorization{_QUOTE}?\s*[:=]\s*{_QUOTE}?(?:bearer|basic|token|digest)\ +
    | (?:{_SECRET_NAMES}){_QUOTE}?\s*[:=]\s*(?:\[?{_QUOTE})?(?=[\w.~+/=-]{{12}})
    | (?:{_SECRET_HEADERS}){_QUOTE},\s*b?{_QUOTE}(?:(?:bearer|basic|token|digest)\ +)?
      (?=[\w.~+/=-]{{12}})
    | \bbearer\ +(?=[\w.~+/=-]{{16}})
    )[\w.~+/=-]+
    """,
    re.IGNORECASE | re.VERBOSE,
)


def redact(pattern: str) -> None:
    """Adds a regular expression whose matches are left out of every file and message."""
    _compile(pattern)
    # The environment carries the patterns, so that worker processes get them too.
    known = os.environ.get(PATTERNS_VARIABLE, "").splitlines()
    os.environ[PATTERNS_VARIABLE] = "\n".join(dict.fromkeys([*known, pattern]))


def withhold(secret: str) -> None:
    """Adds a literal secret, for this process only. The newest few hundred are remembered."""
    global _withheld
    if secret and secret not in _withheld:
        with _withholding:
            _withheld = (secret, *_withheld[: _MOST_WITHHELD - 1])


def without_secrets(text: str) -> str:
    # The longest first, since one secret may be part of another.
    for secret in sorted(_withheld, key=len, reverse=True) if _withheld else ():
        text = text.replace(secret, REDACTED)
    if _KEY_HINTS.search(text):
        text = _KEY_SHAPES.sub(REDACTED, text)
    lowered = text.casefold()
    if "key" in lowered or "bearer" in lowered or "authorization" in lowered:
        text = _CREDENTIALS.sub(rf"\1{REDACTED}", text)
    for pattern in _compile(os.environ.get(PATTERNS_VARIABLE, "")):
        text = pattern.sub(REDACTED, text)
    return text


def names_a_secret(key: object) -> bool:
    return isinstance(key, str) and _SECRET_NAME.fullmatch(key) is not None


def is_secret_header(items: Sequence[object]) -> bool:
    """HTTP libraries hold headers as (name, value) pairs."""
    return (
        len(items) == 2
        and isinstance(items[0], str)
        and isinstance(items[1], str)
        and _SECRET_HEADER.fullmatch(items[0]) is not None
    )


@lru_cache(maxsize=8)
def _compile(patterns: str) -> tuple[re.Pattern[str], ...]:
    try:
        return tuple(re.compile(line) for line in patterns.splitlines() if line)
    except re.error as error:
        raise UsageError(f"cannot read the redaction pattern {error.pattern!r}: {error}") from None
