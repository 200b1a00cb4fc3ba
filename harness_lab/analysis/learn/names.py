"""What the name of a field, or the look of a value, says about it in any domain."""

import re
from functools import lru_cache
from typing import Any

from harness_lab.core.values.moments import is_moment
from harness_lab.recorder.secrets.redacting import REDACTED, without_secrets

_ID_NAME = re.compile(
    r"(?i:(?:^|[_ -])(?:id|uuid|sku|code|ref|number)s?|userid)$|[a-z](?:Id|ID)s?$"
)
_TOKEN = re.compile(r"(?=\S*\d)\S{4,80}")
_OPERATOR = re.compile(r"\w[(\[*<>;]")
_DECIMAL = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")


def names_an_id(name: str) -> bool:
    return _ID_NAME.search(name) is not None


# The same texts are asked about once for each share of tasks that is held back.
@lru_cache(maxsize=1 << 15)
def holds_a_secret(text: str) -> bool:
    return REDACTED in text or without_secrets(text) != text


def is_token(value: Any) -> bool:
    """One word with a digit in it: an id, a date, a number, an address."""
    return isinstance(value, str) and _TOKEN.fullmatch(value) is not None


def is_expression(text: str) -> bool:
    """Code or arithmetic, which may be one word today and several tomorrow."""
    return _OPERATOR.search(text) is not None


def is_identifier(value: Any) -> bool:
    if not is_token(value):
        return False
    return not (is_moment(value) or _DECIMAL.fullmatch(value) or is_expression(value))
