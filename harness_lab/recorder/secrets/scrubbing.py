"""Takes secrets out of JSON data, and learns those that a request carries."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

from .looks import compiled
from .names import REDACTED, is_secret_header, may_carry_credential, with_credentials_hidden
from .redacting import withhold, without_secrets

_LONGEST_WORD = 15


class Redacted(dict[str, Any]):
    """A JSON object that holds no secrets any more, and need not be searched again."""


def json_scrubber() -> Callable[[Any], Any]:
    """`scrubbed` for one document, which may hold a text many times."""
    return partial(scrubbed, lru_cache(maxsize=4096)(without_secrets))


def scrubbed(redact: Callable[[str], str], value: Any) -> Any:
    """Redacts the strings in JSON data one by one, so that no pattern can break the syntax."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        if isinstance(value, Redacted):
            return value
        clean = {}
        for key, part in with_credentials_hidden(value).items():
            name = redact(key) if type(key) is str else scrubbed(redact, key)
            clean[name] = redact(part) if type(part) is str else scrubbed(redact, part)
        return clean
    if isinstance(value, list | tuple):
        if is_secret_header(value):
            return [value[0], REDACTED]
        return [scrubbed(redact, item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def withhold_named(named: Iterable[tuple[str, str]]) -> None:
    """For headers and a URL's parameters. A key may have any shape, and a server may echo it."""
    for value in (value for name, value in named if may_carry_credential(name)):
        # The last word of `Bearer KEY`, and each value of `a=1; b=2`.
        for secret in compiled(r"[\s;]+(?:[\w-]+=(?=[^=]))?|^[\w-]+=(?=[^=])").split(value):
            # Placeholders such as "anything" would otherwise be cut out of ordinary text.
            if not (secret.isalpha() and len(secret) <= _LONGEST_WORD):
                withhold(secret)
