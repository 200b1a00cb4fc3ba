"""What mishandled text looks like: the one list for stock checks and learned rules."""

import re
from functools import lru_cache

# Stock checks have no healthy runs to go by, so they use only these three unmistakable forms.

# A token that a redactor puts in place of private data.
MASK = re.compile(
    r"[<\[](?:[A-Z][A-Z_]*_\d+|(?i:redacted|masked)[\w: -]{0,40}|[A-Z_]+_REDACTED|PERSON"
    r"|EMAIL(?:_ADDRESS)?|PHONE(?:_NUMBER)?|CREDIT_CARD|(?:US_)?SSN|IP_ADDRESS|API_KEY)[>\]]"
)


# `{{`, which JSON never has; a Jinja tag; `{name}`, unless it follows a slash as in a route, or a
# word or a brace as in LaTeX.
TEMPLATE_RESIDUE = re.compile(r"\{(?:\{\s*[\"'\\]*\w*|%-?\s*\w+|(?<![/\w\\}^]\{)[A-Za-z_][\w.]+\})")


# How a failure reads at the start of a line, with or without a heading before it.
ERROR_LINE = re.compile(
    r"^\W{0,4}(?:[^\n:]{0,60}summary[^\n:]{0,60}:\W{0,4})?"
    r"(?P<error>(?:error(?::| code| \d| generating| while| during)|[\w.]+(?:error|exception):"
    r"|exception:|traceback \(most|an error occurred|summar\w+ (?:\w+ )?failed"
    r"|(?:failed|unable) to (?:summar|generate)|rate limit (?:reached|exceeded)"
    r"|(?:the )?request timed out|connection (?:error|reset|refused)"
    r"|[45]\d\d (?:bad |too many req|internal server|service unav|gateway time)).*)",
    re.IGNORECASE | re.MULTILINE,
)


_STAND_IN = re.compile(
    r"(?:[\[<(][^\W\d][\w-]{2,24}(?: [\w-]{1,16})?[\]>)]|([*#~_•\u2580-\u25ff])\1{2,})\Z"
)
_RUN = re.compile(r"([^\d\s])\1{3}")
_START = 40


def blot_in(text: str) -> re.Match[str] | None:
    """A text that only stands in for one: a word or two in brackets, or mostly one character."""
    if found := _STAND_IN.match(text):
        return found
    run = _RUN.search(text, 0, _START)
    return run if run and text.count(run[1]) > 0.6 * len("".join(text.split())) else None


_PLAIN_WORD = re.compile(r"[a-z][a-z'\u2019]*,?")


def breaks_off(text: str) -> bool:
    """A sentence that stops on a plain word. A short answer, a name or an item of a list may."""
    words = text.rpartition("\n")[2].rsplit(maxsplit=3)
    if len(words) < 3 or not _PLAIN_WORD.fullmatch(words[-1]):
        return False
    return words[0][0].isalpha() and not any(word.endswith(":") for word in words[-3:])


# A whole text that went through an HTML escaper: it has such an entity, and no sign left to escape.
ESCAPED = re.compile(r"""\A(?=[^<>"]*+\Z)(?s:.*?)&(?:lt|gt|quot|#x27|#0?39);""")


# What mishandled text looks like in any domain. A field is held to the marks it never showed.
MARKS = {
    name: re.compile(pattern)
    for name, pattern in {
        "mask": r"\*{4}|^\*+$|(?<![\w*])\*{3}(?![\w*])|[xX]{5}|^[xX]{3,}$|#{5}|[•█●]{2}"
        r"|\w\*{3}[\w@]|[xX]{4}[- ]?\d|^(?:#{2,}|_{3,}|\?{3,})$"
        r"|[\[<](?i:redacted|masked|hidden|removed)[\]>]|\bREDACTED\b|[\[<][A-Z]{2,20}_\d+[\]>]",
        # Named apart, since a stored `mask` rule was never tried against these on healthy runs.
        "mask token": MASK.pattern,
        "abbreviation": r"^.{1,12}(?:\.\.\.|…)(?!\s\S{2}).{1,8}$",
        "escape": r"&(?:amp|lt|gt|quot|apos|#x?[0-9a-fA-F]{1,6});|\\u[0-9a-fA-F]{4}|\\[n\"]|\ufffd",
        "placeholder": r"\{\{|\{\s?[A-Za-z_][\w.]{0,40}\s?\}|%\(\w{1,40}\)s",
        "printed structure": r"[\[{(]'[^'\n]{0,200}'[:,\])]|\[object Object\]| object at 0x",
        "failure": r"(?i)timed out|rate limit|too many requests|bad gateway|internal server error"
        r"|service unavailable|connection (?:reset|refused)|traceback \(most",
        "error": r"(?i)^\W{0,3}(?:an? )?(?:\w{0,30}error|exception)\b",
        "symbol": r"[*<>{}\[\]|\\…]|\.\.\.",
        "cut": r"(?:[^\W\d]|[ ,(])\Z",
        # Sentences that stop on a plain word. A short answer, an id or an address needs no stop.
        "loose end": r"(?s)\A.{24,}\s[A-Za-z][a-z']*,? ?\Z",
    }.items()
}
_AROUND = 3


@lru_cache(maxsize=8192)
def marks_in(text: str, names: frozenset[str]) -> tuple[tuple[str, str], ...]:
    """Each of those marks in the text, with the characters around it."""
    found = ((name, pattern.search(text)) for name, pattern in MARKS.items() if name in names)
    return tuple(
        (name, text[max(0, match.start() - _AROUND) : match.end() + _AROUND])
        for name, match in found
        if match
    )
