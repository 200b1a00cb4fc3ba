"""Holds extracted fields against the text: nothing invented, and nothing plainly overlooked."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from harness_lab.core.values.describe import brief
from harness_lab.demos.extraction.mentions import dates_in, names_currency, numbers_in, sums_in

_LEGAL_FORM = re.compile(r"\b(?:Ltd|Limited|LLC|LLP|Inc|Corp|PLC|plc|GmbH|AG|BV|SA|Oy|AB)\b")
_LABELLED_NUMBER = re.compile(
    r"\b(?:contract|agreement)\s+(?:no\b\.?|number|ref\w*\.?|#)[\s:#]*[\w/-]*\d", re.IGNORECASE
)
# What follows a name on its line: a mark inside a word, a bracket, or particles and the next word.
_PARTICLES = (
    "de|del|della|der|den|des|di|do|dos|da|du|la|le|les|van|von|und|et|y|of|the|for|al|el|bin"
)
_INSIDE_A_WORD = re.compile(r"[^\w\s]\w|[\u0300-\u036f\u00ad\u200b-\u200d]")
_POSSESSIVE = re.compile(r"['\u2019]s\b")
_WORD_AFTER = re.compile(
    rf"(?:,|[^\w\s.,;:)\]\"\u201d]?)[^\S\n]+(?:[-\u2013/][^\S\n]+|\((?=\w+\) [A-Z]))?"
    rf"(?:(?:{_PARTICLES})\s+|[dl]['\u2019])*(?!AND\b)(\S)"
)
_WORD_BEFORE = re.compile(
    rf"(?:(\w)[^\w\s]|(?<!\S)([^\s(]\S*)(?:[^\S\n]+(?:{_PARTICLES}))*[^\S\n]+)\Z"
)
_LEADS_TO_A_NAME = ("between", "and", "by", "with", "the", "from", "to")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|St|Dr|Mr|Mrs|Ms|Mt|Bros|Co|Intl)\Z")
# A wrapped line: capitalized words, and then the sentence goes on.
_REST_ON_NEXT_LINE = re.compile(
    rf"\r?\n(?:{_LEGAL_FORM.pattern}|(?:[A-Z&][\w'&-]* ?)+(?:,| and\b| \())"
)
_PARTIES_IN_A_CONTRACT = 2


def ungrounded(fields: dict[str, Any], text: str) -> Iterator[str]:
    sums, dates = sums_in(text), dates_in(text)
    parties = fields["parties"] or []
    # For each field: whether the text seems to give it, and whether it gives a certain value.
    tests: dict[str, tuple[object, Callable[[Any], object]]] = {
        "number": (_LABELLED_NUMBER.search(text), lambda v: _places(v, text, r"[\w/-]")),
        "amount": (sums, lambda v: Decimal(str(v)) in (sums or numbers_in(text))),
        "currency": (sums, lambda v: names_currency(text, v)),
        "date": (dates, dates.__contains__),
    }
    for name, (is_given, gives) in tests.items():
        if fields[name] is None and is_given:
            yield f"{name} is null, but the text seems to give one"
        elif fields[name] is not None and not gives(fields[name]):
            yield f"{name} {brief(fields[name])} is not in the text"
    for party in parties:
        if not _is_whole_name(party, text):
            yield f"party {brief(party)} is not a whole name in the text"
    if len(parties) < _PARTIES_IN_A_CONTRACT and _names_another_company(text, parties):
        yield "parties lacks a company that the text names"


def _places(phrase: str, text: str, neighbour: str = r"\w") -> list[re.Match[str]]:
    """Where the phrase stands by itself, whatever its case and line breaks."""
    words = r"\s+".join(map(re.escape, phrase.split()))
    pattern = rf"(?<!{neighbour}){words}(?!{neighbour})"
    return list(re.finditer(pattern, text, re.IGNORECASE)) if words else []


def _is_whole_name(party: str, text: str) -> bool:
    """A short form may stand alone later on, so the first place in the text decides."""
    return any(
        not _began_earlier(text, place.start()) and not _goes_on(party, text, place.end())
        for place in _places(party, text)[:1]
    )


def _began_earlier(text: str, start: int) -> bool:
    found = _WORD_BEFORE.search(text, max(0, start - 80), start)
    if found is None or found[1]:
        return found is not None and not found[0].endswith((":", "(", ","))
    word = found[2]
    if word.endswith("."):
        return bool(_ABBREVIATION.search(word[:-1]))
    opens_a_sentence = not text[: found.start()].strip(" ")[-1:].strip(".\n") and " of " in found[0]
    if word.casefold() in _LEADS_TO_A_NAME or word[-1] in ",:;)" or opens_a_sentence:
        return False
    return word[0].isupper() or word in ("&", "+")


def _goes_on(party: str, text: str, end: int) -> bool:
    if _LEGAL_FORM.fullmatch(party.split()[-1].rstrip(".")):
        return bool(re.match(r" (?:&|\+) Co\b", text[end : end + 8]))
    if _INSIDE_A_WORD.match(text, end):
        possessive = _POSSESSIVE.match(text, end)
        return not possessive or _goes_on(party, text, possessive.end())
    if text.startswith(". ", end):
        return bool(_ABBREVIATION.search(party))
    if text.startswith(("\n", "\r\n"), end):
        return bool(_REST_ON_NEXT_LINE.match(text, end))
    found = _WORD_AFTER.match(text, end)
    return found is not None and (
        found[1].isupper() or found[1] in "&+" or (found[1].isdigit() and text[end] != ",")
    )


def _names_another_company(text: str, parties: list[str]) -> bool:
    named = [place for party in parties for place in _places(party, text)]
    return any(
        not any(place.start() <= form.start() < place.end() for place in named)
        for form in _LEGAL_FORM.finditer(text)
    )


def is_sentence_of(text: str, quote: str) -> bool:
    """It ends where a sentence or a line does, so a quote that was cut short fails."""
    wanted = " ".join(quote.split()).rstrip(".;")
    ends = (text[place.end() : place.end() + 1] for place in _places(wanted, text))
    return any(end in ("", ".", ";", "\n") for end in ends)
