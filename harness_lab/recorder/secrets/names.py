"""Whether a name, with the value that it is given, is a credential."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from .looks import compiled, looks_generated, looks_random

REDACTED = "[redacted]"

# Names are matched as lower-case words with one space between.
_WORD_BREAK = r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])"
_CERTAIN = (
    r"(?:pass ?(?:word|wd|phrase)|secret|(?:api|secret|secret access|private) ?key"
    r"|(?:access|api|auth|authorization|bearer|refresh|session|\bid) ?token"
    r"|^(?:http |proxy )?authorization|\b(?:db|smtp|mysql|redis|admin) (?:pass|pwd))$"
)
_POSSIBLE = (
    r"(?:token|credentials?|creds|cookies?|cookie jar|password hash"
    r"|\b(?:pass|pwd|auth|jwt|authorization)"
    r"|(?:password|secret|api ?key|(?:access|auth|refresh) ?token)(?:s| ?\d+| value| base)"
    r"|\b(?:access|account|admin|app|auth|client|encryption|license|master|service|session"
    r"|signing|subscription) ?key|amz signature"
    # Services whose keys gitleaks knows by the name beside them. See `secret_keys.py`.
    r"|\b(?:adafruit|airtable|algolia|bittrex|cloudflare|codecov|cohere|coinbase|confluent|datadog"
    r"|discord|dropbox|etsy|fastly|finnhub|flickr|heroku|hubspot|intercom|jfrog|kraken|kucoin"
    r"|launchdarkly|mailchimp|mailgun|mapbox|meraki|netlify|new ?relic|okta|plaid|rapidapi|sendbird"
    r"|sentry|snyk|sumo|twitch|twitter|yandex|zendesk)(?: \w+)? key)$"
)
_VARIABLE_KEY = r"[A-Z0-9_]+_KEY"
# Places in a list, pieces of text and keys of a table.
_ORDINARY = (
    r"(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|idempotency"
    r"|request|start|stop|end|eos|bos|pad|mask|public|primary|foreign|partition|sort|cache|object"
    r"|boarding) ?(?:token|key|pass)$"
)
# A step or a flag, such as `reset_password`, whose value may be anything.
_ACTION = (
    r"(?:get|fetch|read|load|check|verify|validate|reset|change|update|rotate|has|is|needs"
    r"|requires?|forgot|use|show) "
)
_HEADER = r"(?i)(?:proxy-)?authorization|(?:x-(?:goog-)?)?api-key"
_IN_TRANSIT = (
    r"auth(?!ors?\b)|credential|key(?!word)|secret|\bsig|signature|token|hmac|passw|sess"
    r"|\b(?:k|pw|sid|code|app ?id|access|ticket|otp|pat|sas|csrf|xsrf)$"
)
_VARIABLE = (
    r"(?:key|secret|token|pass(?:word|wd|phrase)?)s?\b"
    r"|\b(?:pwd|pw|pat|auth|creds|credentials?|cookies?|salt|jwt|bearer|dsn|webhook)\b"
)
_ABOUT_A_SECRET = r"\b(?:id|name|file|path|dir|sock|arn|model|host|endpoint|header|version)$"
_NEVER_STORED = (
    r"(?i)secret|passw|passphrase|credential|cookie|authorization|signature|token(?!s|iz)"
    r"|(?:api|access|private|session)[_ -]?key|^(?:key|pin|cvv|ssn)$"
)
_SHORTEST_COOKIE = 6
_LONGEST_NAME = 80
_MOST_FIELDS = 32


def _words_of(name: str) -> str:
    return compiled(_WORD_BREAK).sub(" ", name).strip().lower()


@lru_cache(maxsize=4096)
def _certainty(name: str) -> bool | None:
    """True if whatever has this name is a secret, None if its looks decide."""
    words = _words_of(name)
    if compiled(_ORDINARY).search(words):
        return False
    if compiled(_CERTAIN).search(words):
        return None if compiled(_ACTION).match(words) else True
    return (
        None
        if compiled(_POSSIBLE).search(words) or compiled(_VARIABLE_KEY).fullmatch(name)
        else False
    )


def _certainty_of(name: object) -> bool | None:
    return isinstance(name, str) and len(name) <= _LONGEST_NAME and _certainty(name)


def names_a_secret(name: object) -> bool:
    """Whether any text of this name is a secret, as `password` is and `token` is not."""
    return _certainty_of(name) is True


def may_name_a_secret(name: str) -> bool:
    """Wider than what is redacted: a rule that is not learned costs less than a leak."""
    return _certainty_of(name) is not False or compiled(_NEVER_STORED).search(name) is not None


@lru_cache(maxsize=1024)
def may_carry_credential(header_or_parameter: str) -> bool:
    """These hold none of the harness's own data, so a bare `key` or `sig` is suspect too."""
    words = _words_of(header_or_parameter)
    is_suspect = _certainty_of(header_or_parameter) is not False or compiled(_IN_TRANSIT).search(
        words
    )
    return bool(is_suspect) and not compiled(_ORDINARY).search(words)


def is_secret_variable(name: str, value: str) -> bool:
    """In the environment the telling word may stand anywhere, as in `API_KEY_STAGING`."""
    words = _words_of(name)
    if is_credential(name, value):
        return True
    if compiled(_ORDINARY).search(words) or compiled(_ABOUT_A_SECRET).search(words):
        return False
    if not compiled(_VARIABLE).search(words) or value.startswith(("/", "~", "./")):
        return False
    if "://" in value:
        return words.endswith(("dsn", "webhook", "webhook url")) and looks_random(value)
    return looks_generated(value) or looks_random(value)


def is_secret_cookie(name: str, value: str) -> bool:
    """`theme=dark` is not, and nor are a cookie's attributes."""
    if name.lower() in ("name", "domain", "path", "expires", "url") or REDACTED in value:
        return False
    is_named = may_carry_credential(name) and len(value) >= _SHORTEST_COOKIE and not value.isalpha()
    return is_named or looks_generated(value) or looks_random(value)


def _with_cookies_hidden(jar: Any, name: str = "") -> Any:
    if isinstance(jar, dict):
        return {key: _with_cookies_hidden(part, str(key)) for key, part in jar.items()}
    if isinstance(jar, list | tuple):
        return [_with_cookies_hidden(part, name) for part in jar]
    return REDACTED if isinstance(jar, str) and is_secret_cookie(name, jar) else jar


def _is_a_jar(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, dict) for item in items)


def is_credential(name: object, value: Any) -> bool:
    """A schema of this name is not, nor is an empty value."""
    certainty = _certainty_of(name)
    if certainty is False:
        return False
    if "cookie" in str(name).lower():
        if _is_a_jar(value):
            return bool(_with_cookies_hidden(value) != value)
        if isinstance(value, str) and (pairs := compiled(r"([\w.-]+)=([^;\s]+)").findall(value)):
            return any(is_secret_cookie(*pair) for pair in pairs)
    if isinstance(value, list | tuple):
        # A list of words or sentences is more likely a schema's types, or a form's errors.
        texts = (item for item in value if isinstance(item, str) and " " not in item)
        return any(looks_generated(text) or (certainty and not text.isalpha()) for text in texts)
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if certainty:
        return value != "" if isinstance(value, str) else type(value) is int and value > 99_999
    return isinstance(value, str) and looks_generated(value.partition(";")[0])


def is_secret_header(items: Sequence[object]) -> bool:
    """HTTP libraries hold headers as (name, value) pairs. Two names of fields are no such pair."""
    if len(items) != 2 or not isinstance(items[0], str) or not isinstance(items[1], str):
        return False
    name, value = items[0], items[1]
    if compiled(_HEADER).fullmatch(name):
        return True
    return is_credential(name, value) and (looks_generated(value) or looks_random(value))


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
    if _is_a_jar(value):
        return _with_cookies_hidden(value)
    if isinstance(value, list | tuple):
        return [REDACTED if isinstance(item, str) else item for item in value]
    return REDACTED
