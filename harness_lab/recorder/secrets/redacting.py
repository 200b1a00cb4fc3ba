"""Takes secrets out of text, so that no message or file carries one.

This package imports nothing else of ours, and runs on Python 3.10.
"""

import binascii
import json
import marshal
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from operator import is_
from typing import Any

from .encodings import is_a_file, unescaped
from .looks import compiled
from .names import REDACTED as REDACTED
from .names import (
    credentials_in,
    is_secret_variable,
    with_credentials_hidden,
)
from .names import is_secret_header as is_secret_header
from .pieces import PIECE, Pieces
from .shapes import secret_spans

PATTERNS_VARIABLE = "HARNESS_LAB_REDACT"

# Makes JSON data of any object.
Converter = Callable[[Any], Any]

_withheld = Pieces()
_searched: dict[bytes, set[str]] = {}
_VALUES_REMEMBERED = 4096
_SHORTEST_PASSWORD = 6
_LONGEST_KEY = 512
_LONGEST_CACHED = 20_000
_LONGEST_REMEMBERED = 50_000
# What is the same around every secret of a kind, and so tells nothing.
_WRAPPING = r"-----[A-Z ]{1,40}-----|^(?i:bearer|basic|token|digest) |\[redacted\]"
_PLACEHOLDER = (
    r"(?i)[${<].*[}>]|(?:your|my|dummy|example)[-_ ]api[-_ ]key\D*|(.)\1*"
    r"|password|postgres|rabbitmq|required|optional|redacted|incorrect"
)
_ONE_WORD = r"[A-Za-z][a-z]{1,11}|[A-Z]{1,12}"


def without_secrets(text: str) -> str:
    """The text with a mark in place of each secret, and of each piece of a withheld one."""
    return redactor_for_now()(text)


def redactor_for_now() -> Callable[[str], str]:
    """`without_secrets` for many texts in a row. It is of no use once more has been withheld."""
    _withhold_the_environment()
    return _redactor(_withheld.patterns, _withheld, _withheld.version)


@lru_cache(maxsize=1)
def _redactor(patterns: str, *_withheld_now: object) -> Callable[[str], str]:
    """Runs repeat their instructions, and trials their messages."""
    plain = partial(_redacted, patterns)
    short, long = lru_cache(maxsize=2048)(plain), lru_cache(maxsize=128)(plain)

    def redact(text: str) -> str:
        if len(text) < 200:
            return short(text)
        return long(text) if len(text) <= _LONGEST_REMEMBERED else plain(text)

    return redact


def _redacted(patterns: str, text: str) -> str:
    if len(text) >= _SHORTEST_PASSWORD and (spans := secret_spans(text, _withheld.spans_in)):
        kept: list[str] = []
        reached = 0
        for start, end in sorted(spans):
            if start > reached or not kept:
                kept.append(text[reached:start])
            reached = max(reached, end)
        text = REDACTED.join([*kept, text[reached:]])
    for pattern in _compile(patterns):
        text = pattern.sub(REDACTED, text)
    return text


def text_redactor() -> Callable[[str], str]:
    """`without_secrets` for one document, which may hold a text many times."""
    return cache(without_secrets)


def withhold(secret: str) -> None:
    """From now on, this process redacts it wherever it stands."""
    for part in compiled(_WRAPPING).split(secret):
        # A short word or number is in too many other texts.
        shortest = PIECE if part.isalpha() or part.isdigit() else _SHORTEST_PASSWORD
        if len(part) >= shortest and not compiled(_PLACEHOLDER).fullmatch(part):
            for form in _forms_of(part):
                _withheld.add(form)


def _forms_of(secret: str) -> Iterator[str]:
    """As it is, and in the encodings that a search would not take the time to undo."""
    yield secret
    if (in_json := json.dumps(secret)[1:-1]) != secret:
        yield in_json
    if len(secret) < 2 * PIECE:
        yield binascii.b2a_base64(secret.encode(errors="replace"), newline=False).decode()


def _withhold_the_environment() -> None:
    """A program may load its keys at any time. Only the raw mapping is quick to compare."""
    variables = getattr(os.environ, "_data", os.environ)
    if variables == _withheld.environment:
        return
    seen = dict(variables)
    for name, value in os.environ.copy().items():
        for secret in _secrets_of_variable(name, value):
            withhold(secret)
    _withheld.environment, _withheld.patterns = seen, os.environ.get(PATTERNS_VARIABLE, "")


@lru_cache(maxsize=1024)
def _secrets_of_variable(name: str, value: str) -> frozenset[str]:
    """Under any name, a value may hold one, as a database's URL does."""
    if name == PATTERNS_VARIABLE:
        return frozenset()
    within = _secrets_in(value, "")
    is_one = is_secret_variable(name, value) and _is_worth_withholding(value, name)
    # Of a document, such as a service account's, the other fields are ordinary.
    return within | {value.strip()} if is_one and not (within and value[0] == "{") else within


def withhold_all_in(value: Any, to_plain: Converter, *, healthy: bool) -> None:
    """Withholds each secret that the value holds, before something parts it from its name or shape.

    Unless the value is `healthy`, a sentence in a credential's place is taken for an error's text.
    """
    for secret in _secrets_held_by(value, to_plain, os.environ.get(PATTERNS_VARIABLE, "")):
        if healthy or " " not in compiled(_WRAPPING).sub("", secret):
            withhold(secret)


def _secrets_held_by(value: Any, to_plain: Converter, patterns: str) -> set[str]:
    """The trials of a case meet the same values, and a digest is quicker than a search."""
    # It takes a tenth of the recorder's start, and few programs get here.
    import hashlib

    try:
        key = marshal.dumps((value, patterns))
        key = key if len(key) <= _LONGEST_KEY else hashlib.sha256(key).digest()
    except ValueError:
        key = None
    if key is None or (found := _searched.get(key)) is None:
        _gather(value, to_plain, patterns, found := set(), {})
        if len(_searched) >= _VALUES_REMEMBERED:
            _searched.clear()
        if key is not None:
            _searched[key] = found
    return found


def _gather(
    value: Any, to_plain: Converter, patterns: str, found: set[str], seen: dict[int, Any]
) -> None:
    pending = [value]
    # Each turn of a conversation holds the texts of all the turns before it.
    searched: set[str] = set()
    longest: Any = []
    while pending:
        part = pending.pop()
        kind = type(part)
        if kind is str:
            if len(part) >= PIECE and part not in searched:
                searched.add(part)
                search = _cached_secrets_in if len(part) <= _LONGEST_CACHED else _secrets_in
                found.update(search(part, patterns))
        elif kind not in (int, float, bool) and part is not None and id(part) not in seen:
            seen[id(part)] = part
            if kind is dict:
                for key in credentials_in(part):
                    texts = _hidden_in(to_plain(part[key]), with_credentials_hidden(part)[key])
                    found.update(text for text in texts if _is_worth_withholding(text, key))
                pending += (*part, *part.values())
            elif kind is list or kind is tuple:
                if is_secret_header(part) and _is_worth_withholding(part[1], part[0]):
                    found.add(part[1])
                # The turns of a logged conversation hold the same messages.
                if len(part) > len(longest) or not all(map(is_, part, longest)):
                    pending += part
                    if len(part) > len(longest) and type(part[0]) is dict:
                        longest = part
            else:
                pending.append(to_plain(part))


def _hidden_in(value: Any, shown: Any) -> Iterator[str]:
    """The texts and numbers of the value that have a mark in their place."""
    if isinstance(value, dict) and isinstance(shown, dict):
        value, shown = list(value.values()), list(shown.values())
    if isinstance(value, list) and isinstance(shown, list):
        for pair in zip(value, shown, strict=False):
            yield from _hidden_in(*pair)
    elif isinstance(value, str | int) and shown is REDACTED:
        yield str(value)


def _is_worth_withholding(secret: str, name: str) -> bool:
    """A word may be a password, but `approved` is no secret for being an `authorization`."""
    return "pass" in name.lower() or not compiled(_ONE_WORD).fullmatch(
        compiled(_WRAPPING).sub("", secret)
    )


def _secrets_in(text: str, patterns: str) -> frozenset[str]:
    found = {
        text[start:end]
        for start, end in secret_spans(text)
        if text[end : end + 1] == "@"
        or _is_worth_withholding(text[start:end], text[max(0, start - 16) : start])
    }
    # Most of an encoded file that holds a secret is no secret.
    found = {secret for secret in found if not (is_a_file(secret) and secret_spans(secret))}
    if found and text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            _gather(json.loads(text), lambda data: data, patterns, found, {})
    found.update(match[0] for pattern in _compile(patterns) for match in pattern.finditer(text))
    return frozenset({*found, *map(unescaped, found)})


_cached_secrets_in = lru_cache(maxsize=4096)(_secrets_in)


@lru_cache(maxsize=8)
def _compile(patterns: str) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(line) for line in patterns.splitlines() if line)
