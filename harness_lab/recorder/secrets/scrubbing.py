"""Takes secrets out of JSON data, and learns those that a request carries."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from .looks import compiled
from .names import REDACTED, is_secret_header, may_carry_credential, with_credentials_hidden
from .redacting import withhold, without_secrets

_LONGEST_WORD = 15


class Redacted(dict[str, Any]):
    """A JSON object that holds no secrets any more, and need not be searched again."""


def json_scrubber() -> Callable[[Any], Any]:
    """A function that redacts the strings in JSON data, so no pattern can break the syntax."""
    clean_text = lru_cache(maxsize=4096)(without_secrets)

    def scrub(value: Any) -> Any:
        if isinstance(value, str):
            return clean_text(value)
        if isinstance(value, Redacted):
            return value
        if isinstance(value, dict):
            return {scrub(key): scrub(part) for key, part in with_credentials_hidden(value).items()}
        if isinstance(value, list | tuple):
            return [value[0], REDACTED] if is_secret_header(value) else list(map(scrub, value))
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return value

    return scrub


def withhold_named(named: Iterable[tuple[str, str]]) -> None:
    """For headers and a URL's parameters. A key may have any shape, and a server may echo it."""
    for value in (value for name, value in named if may_carry_credential(name)):
        # The last word of `Bearer KEY`, and each value of `a=1; b=2`.
        for secret in compiled(r"[\s;]+(?:[\w-]+=(?=[^=]))?|^[\w-]+=(?=[^=])").split(value):
            # Placeholders such as "anything" would otherwise be cut out of ordinary text.
            if not (secret.isalpha() and len(secret) <= _LONGEST_WORD):
                withhold(secret)
