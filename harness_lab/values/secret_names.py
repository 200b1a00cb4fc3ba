"""Whether a name, with the value that it is given, is a credential."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

REDACTED = "[redacted]"

# Names are matched as lower-case words with one space between.
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
_CERTAIN = re.compile(
    r"(?:pass ?(?:word|wd|phrase)|secret|(?:api|secret|secret access|private) ?key"
    r"|(?:access|api|auth|authorization|bearer|refresh|session|\bid) ?token"
    r"|^(?:http |proxy )?authorization|\b(?:db|smtp|mysql|redis|admin) (?:pass|pwd))$"
)
_POSSIBLE = re.compile(
    r"(?:token|credentials?|cookie|\b(?:pass|pwd|auth|jwt|authorization)|password hash"
    r"|(?:password|secret|api ?key|(?:access|auth|refresh) ?token)(?:s| ?\d+| value| base)"
    r"|\b(?:access|account|admin|app|auth|client|encryption|license|master|service|session"
    r"|signing|subscription) ?key|amz signature)$"
)
_VARIABLE_KEY = re.compile(r"[A-Z0-9_]+_KEY")
# Places in a list, pieces of text and keys of a table.
_ORDINARY = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|idempotency"
    r"|request|start|stop|end|eos|bos|pad|mask|public|primary|foreign|partition|sort|cache|object"
    r"|boarding) ?(?:token|key|pass)$"
)
# A step or a flag, such as `reset_password`, whose value may be anything.
_ACTION = re.compile(
    r"(?:get|fetch|read|load|check|verify|validate|reset|change|update|rotate|has|is|needs"
    r"|requires?|forgot|use|show) "
)
_HEADER = re.compile(r"(?:proxy-)?authorization|(?:x-(?:goog-)?)?api-key", re.IGNORECASE)
_IN_TRANSIT = re.compile(r"auth|credential|key|secret|sig|token")
_NEVER_STORED = re.compile(
    r"(?i)secret|passw|passphrase|credential|cookie|authorization|signature|token(?!s|iz)"
    r"|(?:api|access|private|session)[_ -]?key|^(?:key|pin|cvv|ssn)$"
)
_SHORTEST_TOKEN = 12
_LONGEST_NAME = 80
_MOST_FIELDS = 32


@lru_cache(maxsize=4096)
def _certainty(name: str) -> bool | None:
    """True if whatever has this name is a secret, None if its looks decide."""
    words = _WORD_BREAK.sub(" ", name).strip().lower()
    if _ORDINARY.search(words):
        return False
    if _CERTAIN.search(words):
        return None if _ACTION.match(words) else True
    return None if _POSSIBLE.search(words) or _VARIABLE_KEY.fullmatch(name) else False


def _certainty_of(name: object) -> bool | None:
    return isinstance(name, str) and len(name) <= _LONGEST_NAME and _certainty(name)


def names_a_secret(name: object) -> bool:
    """Whether any text of this name is a secret, as `password` is and `token` is not."""
    return _certainty_of(name) is True


def may_name_a_secret(name: str) -> bool:
    """Wider than what is redacted: a rule that is not learned costs less than a leak."""
    return _certainty_of(name) is not False or _NEVER_STORED.search(name) is not None


def may_carry_credential(header_or_parameter: str) -> bool:
    """These hold none of the harness's own data, so a bare `key` or `sig` is suspect too."""
    words = _WORD_BREAK.sub(" ", header_or_parameter).strip().lower()
    is_suspect = _certainty_of(header_or_parameter) is not False or _IN_TRANSIT.search(words)
    return bool(is_suspect) and not _ORDINARY.search(words)


def is_credential(name: object, value: Any) -> bool:
    """A schema of this name is not, nor is an empty value."""
    certainty = _certainty_of(name)
    if certainty is False:
        return False
    if isinstance(value, list | tuple):
        # A list of words or sentences is more likely a schema's types, or a form's errors.
        texts = (item for item in value if isinstance(item, str) and " " not in item)
        return any(looks_generated(text) or (certainty and not text.isalpha()) for text in texts)
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if certainty:
        return value != "" if isinstance(value, str) else type(value) is int and value > 99_999
    return isinstance(value, str) and looks_generated(value.partition(";")[0])


def looks_generated(text: str) -> bool:
    """One long word with digits or changes of case, and not a path or an address."""
    if len(text) < _SHORTEST_TOKEN or " " in text or text[0] in "/~$<{" or "://" in text:
        return False
    return bool(re.search(r"\d", text)) or len(re.findall("[a-z][A-Z]", text)) > len(text) // 6


def is_secret_header(items: Sequence[object]) -> bool:
    """HTTP libraries hold headers as (name, value) pairs. Two names of fields are no such pair."""
    if len(items) != 2 or not isinstance(items[0], str) or not isinstance(items[1], str):
        return False
    name, value = items[0], items[1]
    return bool(_HEADER.fullmatch(name)) or (is_credential(name, value) and looks_generated(value))


@lru_cache(maxsize=1024)
def _suspects(keys: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(key for key in keys if _certainty_of(key) is not False)


def credentials_in(fields: dict[Any, Any]) -> list[Any]:
    """The keys whose values are credentials, also in `{"name": "DB_PASSWORD", "value": ...}`."""
    # Records repeat their keys. A large mapping is not worth remembering.
    suspects = _suspects(tuple(fields)) if len(fields) <= _MOST_FIELDS else fields
    found = [key for key in suspects if is_credential(key, fields[key])]
    if "value" in fields and is_credential(fields.get("name", fields.get("key")), fields["value"]):
        found.append("value")
    return found


def with_credentials_hidden(fields: dict[Any, Any]) -> dict[Any, Any]:
    """The same fields, one level deep, with a mark in place of each credential."""
    found = credentials_in(fields)
    return {**fields, **{key: _hidden(fields[key]) for key in found}} if found else fields


def _hidden(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [REDACTED if isinstance(item, str) else item for item in value]
    return REDACTED
