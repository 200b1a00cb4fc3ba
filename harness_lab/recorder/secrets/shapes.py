"""Finds where a text holds a secret: by its shape, or by what stands before it.

Patterns are slow, so they are tried only at long words and at the few words that announce a
secret. Every repetition that can fail is bounded, so the time is linear in the text.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from .encodings import (
    MOST_LAYERS,
    base64_texts,
    in_the_escaped,
    is_a_file,
    runs_in,
    unescaped,
)
from .keys import SHORTEST_KEY, keys_in
from .looks import Span, compiled, looks_generated, looks_random
from .names import (
    REDACTED,
    is_credential,
    is_secret_cookie,
    may_carry_credential,
    names_a_secret,
)

Finder = Callable[[str], Iterable[Span]]

_IN_A_KEY = bytes(bytes([byte]).isalnum() or byte in b"_.+/=~:|-" for byte in range(256))
# Most long words are names, paths and times. In a key, letters run into digits or change case.
_MAY_BE_A_KEY = r"[A-Z0-9_-](?:(?<=[a-z][A-Z0-9])|(?<=\d)[A-Za-z]|[A-Z0-9]{9}|[a-z]{16}|(?<=sk-))"
_NAME_HINTS = ("pass", "pwd", "secret", "key", "token", "auth", "cred", "cookie", "jwt")
_HINTS = (*_NAME_HINTS, "bearer", "curl ", "://", "-----begin")

_ANNOUNCED = r"""(?ix)
      authorization["']?\s{0,8}[:=,]\s{0,8}(?:\[?b?["'])?(?:bearer|basic|token|digest)[ +]{1,8}
      ([\w.~+/=-]+)
    | \bbearer[ +]{1,8}([\w.~+/=-]{16,})
    | ://[^\s:/?\#"'<>\[]{0,128}:(?!\d{1,5}[/?\#,;])([^\s"<>\\]{1,256}?)
      @(?=[\w\[/%.-])(?![^\s/?"'<>,@\\]{0,256}@)
    | ://((?=[a-z]{0,128}\d)\w{20,128}):?@
    | curl\ [^\n]{0,200}?(?<!\S)(?:-u|--user)\ ["']?[^\s:]{1,128}:([^\s"'\\]+)
    | (-----BEGIN[A-Z ]{0,20}PRIVATE\ KEY[A-Z ]{0,8}-----(?:[^-"'\\]+|-(?!----)|\\+[nr/])*
      (?:-----END[A-Z ]{0,40}-----)?)
"""
_NAME_END = r"""(?ix)
    -?[a-z0-9_]{3,24}
    (?P<sign> ["']?\]?[ \t]{0,32}(?:=>|:=|=(?!=)|:)[ \t]{0,32} | ["'],\s{0,32} | > | \  )
"""
_VALUE = r"""(?x)
      (?:\[?b?)(?P<quote>["'])(?![\s,:}\])])(?P<quoted>(?:(?!(?P=quote))[^\\\n]|\\.)+)
    | (?P<bare>(?![{\[(])(?:[^\s"'\\&;,<>`]|[&;,](?![\w.-]{1,40}=|\#?\w{1,8};)(?=\w))+)
"""
_PARAMETER_VALUE = r"=(?!https?[:%]|/\w+/|%2F\w+%2F)([\w%.~+/:!*-]{8,}=*)"
_COOKIES = r"""(?ix)
    (?: cookie(?:s|_?jar)?["']?\]?[ \t]{0,8}[:=,(]\s{0,8} | (?<=<)cookie[ ] | (?<=--)cookie[ ]
      | curl\ [^\n]{0,200}?\ -b\ )
    (?: (?P<jar> \{[^{}]{0,8192} | \[\s{0,32}\{[^\[\]]{0,8192} )
      | \[?b?["']?(?P<line> (?:[\w.%-]{1,80}=(?:"[^"\s;]*"|[^\s;"'\\<>]*)(?:;\ ?|,\ )?){1,200} ) )
"""
_COOKIE_IN_A_LINE = r"""([\w.%-]{1,80})="?([^\s;"]+)"""
_COOKIE_IN_A_JAR = r"""([\w.%-]{1,80})["']\s?:\s?["']([^\s"'\\]+)"""
_JUDGED = 200
_NEAR = 64
_REFERENCE = r"\$?\{.*\}|\$[A-Z_]+|%\(?\w*\)?s|<.*>|[*.]+|\[redacted.*"
_CODE = (
    r"(?i:none|null|nil|true|false|str|string|required|optional)|[A-Za-z_.]+[(\[].*|(?:\w+:)?/.*"
    r"|[A-Za-z_]+(?:\.[A-Za-z_]+)+|(?:[a-z]+_)*(?:password|secret|key|token)|(?:[A-Z]+_)+[A-Z]+"
)
# These can hide any character. The other escapes matter only beside a hint or a long word.
_DISGUISES = {"%": "%[2-7][0-9a-fA-F]", "\\": r"\\(?:u00[2-7]|x[2-7]|/)", "&": "&#", "\x1b": "\x1b"}


def secret_spans(text: str, known: Finder = lambda _: ()) -> list[Span]:
    """They may overlap. `known` finds further ones, in the text and in all that it encodes."""
    found = _spans(text, known, MOST_LAYERS)
    if "+" in text and (" " not in text or compiled(_DISGUISES["%"]).search(text)):
        # A form writes a space so.
        found += _spans(compiled("[A-Za-z0-9+/]+").sub(_with_spaces, text), known, MOST_LAYERS)
    return found


def _with_spaces(run: re.Match[str]) -> str:
    return run[0] if is_a_file(run[0]) else run[0].replace("+", " ")


def _spans(text: str, known: Finder, layers: int) -> list[Span]:
    # One byte for each character, so that positions hold.
    data = text.encode("ascii", "replace")
    hints = sorted(_hints_in(data.lower().decode()))
    may_be_a_key = compiled(_MAY_BE_A_KEY).search
    words = [span for span in runs_in(data, _IN_A_KEY, SHORTEST_KEY) if may_be_a_key(text, *span)]
    found = [*known(text), *_parameters(text)]
    if hints:
        found += _announced(text, hints)
        found += _cookies(text, [at for at, hint in hints if hint in ("cookie", "curl ")])
        found += _assigned(text, [at for at, hint in hints if hint in _NAME_HINTS])
    for start, end in words:
        if not is_a_file(word := text[start:end]):
            found += ((start + a, start + b) for a, b in keys_in(word))
    if not layers:
        return found
    found += _in_base64(text, words, known, layers - 1)
    if (found or _may_hide_one(text, hints, words)) and (plain := unescaped(text)) != text:
        found += in_the_escaped(text, _spans(plain, known, layers - 1))
    return found


def _hints_in(lowered: str) -> Iterator[tuple[int, str]]:
    for hint in _HINTS:
        at = -1
        while (at := lowered.find(hint, at + 1)) >= 0:
            yield at, hint


def _may_hide_one(text: str, hints: list[tuple[int, str]], words: list[Span]) -> bool:
    escape_in = compiled(r"\\|&\w{2,4};").search
    return (
        any(text[start - 1 : start] == "\\" for start, _ in words)
        or any(escape_in(text, max(0, at - 2), at + _NEAR) for at, _ in hints)
        or any(sign in text and compiled(rest).search(text) for sign, rest in _DISGUISES.items())
    )


def _in_base64(text: str, words: list[Span], known: Finder, layers: int) -> Iterator[Span]:
    reached = 0
    for start, end in words:
        for span, decoded in base64_texts(text, max(start, reached), end):
            reached = span[1]
            if decoded and _spans(decoded, known, layers):
                yield span


def _announced(text: str, hints: list[tuple[int, str]]) -> Iterator[Span]:
    reached = 0
    for at, _ in hints:
        if at >= reached and (match := compiled(_ANNOUNCED).match(text, at)):
            start, reached = match.span(match.lastindex or 0)
            if not compiled(_REFERENCE).fullmatch(text, start, reached):
                yield start, reached


def _name_before(text: str, end: int) -> str:
    backwards = compiled(r"[\w-]*").match(text[max(0, end - _NEAR) : end][::-1])
    return backwards[0][::-1] if backwards else ""


def _parameters(text: str) -> Iterator[Span]:
    for match in compiled(_PARAMETER_VALUE).finditer(text):
        name = _name_before(text, match.start())
        in_a_url = text.endswith(("?", "&", "#", ";"), 0, match.start() - len(name))
        if in_a_url and may_carry_credential(name) and looks_random(match[1]):
            yield match.span(1)


def _cookies(text: str, starts: list[int]) -> Iterator[Span]:
    for at in starts:
        if match := compiled(_COOKIES).match(text, at):
            pair = compiled(_COOKIE_IN_A_JAR if match["jar"] else _COOKIE_IN_A_LINE)
            cookies = pair.finditer(text, *match.span("jar" if match["jar"] else "line"))
            yield from (each.span(2) for each in cookies if is_secret_cookie(each[1], each[2]))


def _assigned(text: str, starts: list[int]) -> Iterator[Span]:
    reached = 0
    for at in starts:
        match = compiled(_NAME_END).match(text, at)
        if match is None or match.end() < reached:
            continue
        sign, name = match["sign"], _name_before(text, match.start("sign"))
        if sign == " " and not name.startswith("--"):
            continue
        value = compiled(_VALUE).match(text, match.end(), match.end() + _JUDGED)
        if value and _is_secret(name, sign, value):
            whole = compiled(_VALUE).match(text, match.end()) or value
            start, reached = whole.span("quoted" if whole["quoted"] else "bare")
            yield start, start + len(whole["bare"].rstrip(")]}")) if whole["bare"] else reached


def _is_secret(name: str, sign: str, match: re.Match[str]) -> bool:
    value = match["quoted"] or match["bare"].rstrip(")]}")
    if compiled(_REFERENCE).fullmatch(value) or REDACTED in value or not is_credential(name, value):
        return False
    if "," in sign:
        return bool(match["quoted"]) and looks_generated(value)
    if match["quoted"]:
        return not value.lower().startswith(("bearer ", "basic ", "token ", "digest "))
    # After a quoted name, a bare value is JSON's number or null.
    if sign.startswith(("'", '"')) or compiled(_CODE).fullmatch(value):
        return False
    after = match.string[match.end() : match.end() + 2]
    if sign == ">":
        return after == "</"
    if sign in ("=", " ") or looks_generated(value):
        return not value.startswith("--")
    # In prose, as in "password: ask the owner", a word is only a word.
    is_word = value.rstrip(".:!?").isalpha()
    ends_line = after[:1] in ("", "\n", "\r") and value.isalpha() and "auth" not in name.lower()
    return names_a_secret(name) and len(value) >= 6 and (ends_line or not is_word)
