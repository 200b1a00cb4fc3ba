"""Finds where a text holds a secret: by its shape, or by what stands before it.

Every repetition that can fail is bounded, so the time is linear in the text.
"""

import html
import re
from bisect import bisect
from collections.abc import Iterator

from harness_lab.values.secret_names import (
    REDACTED,
    is_credential,
    looks_generated,
    names_a_secret,
)

Span = tuple[int, int]

_KEY_SHAPES = re.compile(
    r"""
      (?<![A-Za-z0-9])(?:sk|rk)[-_](?=[\w-]{0,200}?[A-Z0-9])[\w-]{16,}  # OpenAI, Anthropic, Stripe
    | (?<![A-Za-z0-9])sk-[\w-]{20,}
    | sk[-_](?:(?:proj|ant|svcacct|admin|or|live|test)[-_]|(?=[A-Za-z0-9]{40}))
      (?=[\w-]{0,40}?[A-Z])(?=[\w-]{0,40}?\d)[\w-]{20,}          # Those, run into a word
    | (?:AKIA|ASIA)[A-Z0-9]{16}                                  # AWS
    | (?:AIza|ya29\.)[\w-]{30,}                                  # Google
    | (?:gh[pousr]|github_pat|hf|gsk|lsv2|whsec)_[A-Za-z0-9_]{20,}  # GitHub, Hugging Face, others
    | (?:xox[abprs]|glpat|xai)-[\w-]{16,}                        # Slack, GitLab, xAI
    | eyJ[\w-]{8,500}+\.[\w-]{8,}+\.[\w-]{8,}                    # JSON web tokens
    | -----BEGIN[A-Z ]{0,20}PRIVATE\ KEY[A-Z ]{0,8}-----(?:[^-"'\\]++|-(?!----)|\\++[nr/])*+
      (?:-----END[A-Z ]{0,40}-----)?
    """,
    re.VERBOSE,
)
# Every match above begins with one of these. Looking for them first is ten times quicker.
_KEY_HINTS = (
    *("sk-", "sk_", "rk-", "rk_", "akia", "asia", "aiza", "ya29.", "eyj", "-----begin", "xox"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "hf_", "gsk_", "lsv2_", "whsec_"),
    *("glpat-", "xai-"),
)
_NAME_HINTS = ("pass", "pwd", "secret", "key", "token", "auth", "credential", "cookie", "jwt")
_SCHEME_HINTS = ("bearer", "authorization", "://", "curl", "-signature")
_HINTS = (*_NAME_HINTS, *_SCHEME_HINTS, *_KEY_HINTS, "_pat_", "%2d", "%5f", "%3a", "%253a")
# By the rarest character of each: one character is found, or missed, far sooner than a word.
_RAREST = {hint: next(c for c in "%_-:zjxkwpu" + hint if c in hint) for hint in _HINTS}
_HINT_GROUPS = [(c, [h for h in _HINTS if _RAREST[h] == c]) for c in set(_RAREST.values())]

_AFTER_A_SCHEME = re.compile(
    r"""
      authorization["']?\s{0,8}[:=,]\s{0,8}(?:\[?b?["'])?(?:bearer|basic|token|digest)[ +]{1,8}
      ([\w.~+/=-]+)
    | \bbearer[ +]{1,8}([\w.~+/=-]{16,})
    | ://[^\s:/?\#"'<>\[]{0,128}+:(?!\d{1,5}[/?\#,;])([^\s"<>\\]{1,256}?)
      @(?=[\w\[/%.-])(?![^\s/?"'<>,@\\]{0,256}+@)
    | curl\ [^\n]{0,200}?(?<!\S)(?:-u|--user)\ ["']?[^\s:]{1,128}+:([^\s"'\\]+)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NAME_END = re.compile(
    rf"""
    (?:{"|".join(_NAME_HINTS)}|signature)[a-z0-9_]{{0,14}}+
    (?P<sign> ["']?\]?[ \t]{{0,32}}(?:=>|:=|=(?!=)|:)[ \t]{{0,32}} | ["'],\s{{0,32}} | > | \  )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NAME_BACKWARDS = re.compile(r"[\w-]*")
_VALUE = re.compile(
    r"""
      (?:\[?b?)(?P<quote>["'])(?![\s,:}\])])(?P<quoted>(?:(?!(?P=quote))[^\\\n]|\\.)++)
    | (?P<bare>(?![{\[(])(?:[^\s"'\\&;,<>`]|[&;,](?![\w.-]{1,40}=|\#?\w{1,8};)(?=\w))++)
    """,
    re.VERBOSE,
)
_JUDGED = 200
_REFERENCE = re.compile(r"\$?\{.*\}|\$[A-Z_]+|%\(?\w*\)?s|<.*>|[*.]+|\[redacted.*")
_CODE = re.compile(
    r"(?i:none|null|nil|true|false|str|string|required|optional)|[A-Za-z_.]+[(\[].*|(?:\w+:)?/.*"
    r"|[A-Za-z_]+(?:\.[A-Za-z_]+)+|(?:[a-z]+_)*(?:password|secret|key|token)|(?:[A-Z]+_)+[A-Z]+"
)
_ESCAPE = re.compile(
    r"""\\(?:u00[0-7][0-9a-fA-F]|x[0-7][0-9a-fA-F]|[nrtbf"'/\\])|%[0-7][0-9a-fA-F]"""
    r"|&(?:quot|amp|lt|gt|\#\d\d|\#x[2-7][0-9a-fA-F]);|\x1b\[[\d;]{0,16}m"
)
_MOST_LAYERS = 5


def secret_spans(text: str) -> list[Span]:
    """They may overlap. Text that is escaped, even several times over, is read as it was meant."""
    if not (hints := _hints_in(text)):
        return []
    found = _spans(text, _MOST_LAYERS, hints)
    if "+" in text and ("%" in text or " " not in text):
        # A form writes a space so.
        found += _spans(text.replace("+", " "), _MOST_LAYERS)
    return found


def _hints_in(text: str) -> set[str]:
    lowered = text.lower()
    likely = (hints for rarest, hints in _HINT_GROUPS if rarest in lowered)
    return {hint for hints in likely for hint in hints if hint in lowered}


def _matches(pattern: re.Pattern[str], text: str, openings: set[str]) -> Iterator[re.Match[str]]:
    """As `finditer`, for a pattern whose matches begin with one of these, in any case."""
    lowered = text.lower()
    # These letters have another length in lower case, or match `s` and `i` though they stay.
    if len(lowered) != len(text) or "\u017f" in text or "\u0131" in text:
        yield from pattern.finditer(text)
        return
    starts = []
    for opening in openings:
        at = -1
        while (at := lowered.find(opening, at + 1)) >= 0:
            starts.append(at)
    reached = 0
    for at in sorted(starts):
        if at >= reached and (match := pattern.match(text, at)):
            reached = match.end()
            yield match


def _spans(text: str, layers: int, hints: set[str] | None = None) -> list[Span]:
    found: list[Span] = []
    hints = hints or _hints_in(text)
    if keys := hints.intersection(_KEY_HINTS):
        found += (match.span() for match in _matches(_KEY_SHAPES, text, keys))
    if hints & {"bearer", "authorization", "curl"} or ("://" in hints and "@" in text):
        matches = _AFTER_A_SCHEME.finditer(text)
        spans = (match.span(match.lastindex or 0) for match in matches)
        found += (span for span in spans if not _REFERENCE.fullmatch(text, *span))
    if names := hints.intersection((*_NAME_HINTS, "-signature")):
        found += _assigned(text, {*names, "signature"})
    if layers and (decoded := _ESCAPE.sub(_decoded, text)) != text:
        found += _in_the_original(text, _spans(decoded, layers - 1))
    return found


def _assigned(text: str, names: set[str]) -> Iterator[Span]:
    reached = 0
    for match in _matches(_NAME_END, text, names):
        sign, end = match["sign"], match.start("sign")
        backwards = _NAME_BACKWARDS.match(text[max(0, end - 60) : end][::-1])
        name = backwards[0][::-1] if backwards else ""
        if match.end() < reached or (sign == " " and not name.startswith("--")):
            continue
        value = _VALUE.match(text, match.end(), match.end() + _JUDGED)
        if value and _is_secret(name, sign, value):
            whole = _VALUE.match(text, match.end()) or value
            start, reached = whole.span("quoted" if whole["quoted"] else "bare")
            yield start, start + len(whole["bare"].rstrip(")]}")) if whole["bare"] else reached


def _is_secret(name: str, sign: str, match: re.Match[str]) -> bool:
    value = match["quoted"] or match["bare"].rstrip(")]}")
    if _REFERENCE.fullmatch(value) or REDACTED in value or not is_credential(name, value):
        return False
    if "," in sign:
        return bool(match["quoted"]) and looks_generated(value)
    if match["quoted"]:
        return not value.lower().startswith(("bearer ", "basic ", "token ", "digest "))
    # After a quoted name, a bare value is JSON's number or null.
    if sign.startswith(("'", '"')) or _CODE.fullmatch(value):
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


def _decoded(match: re.Match[str]) -> str:
    """Always one character."""
    escape = match[0]
    if escape[0] == "&":
        return html.unescape(escape)[:1] or " "
    if escape[0] == "%" or escape[1] in "ux":
        return chr(int(escape[-2:], 16))
    return "\n" if escape[1] in "nrbf[" else "\t" if escape[1] == "t" else escape[1]


def _in_the_original(text: str, spans: list[Span]) -> list[Span]:
    if not spans:
        return spans
    ends, lost = [], [0]
    for match in _ESCAPE.finditer(text):
        lost.append(lost[-1] + len(match[0]) - 1)
        ends.append(match.end() - lost[-1])
    return [(a + lost[bisect(ends, a)], b + lost[bisect(ends, b)]) for a, b in spans]
