"""Holds extracted fields against the text: nothing invented, and nothing plainly overlooked."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from harness_lab.demos.extraction.mentions import dates_in, names_currency, numbers_in, sums_in
from harness_lab.values.describe import brief

_LEGAL_FORM = re.compile(r"\b(?:Ltd|Limited|LLC|LLP|Inc|Corp|PLC|plc|GmbH|AG|BV|SA|Oy|AB)\b")
_LABELLED_NUMBER = re.compile(
    r"\b(?:contract|agreement)\s+(?:no\b\.?|number|ref\w*\.?|#)[\s:#]*[\w/-]*\d", re.IGNORECASE
)
_NAME_GOES_ON = re.compile(r",? +(?!AND\b)[A-Z&]")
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
    return any(
        _LEGAL_FORM.search(party) or not _NAME_GOES_ON.match(text, place.end())
        for place in _places(party, text)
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
