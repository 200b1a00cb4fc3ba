"""Finds e-mail addresses, card numbers, bank accounts and national ids in a text."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness_lab.recorder.secrets.looks import Span, compiled

EMAIL, CARD, ACCOUNT, NATIONAL_ID = "email", "card", "account", "national id"


class Found(NamedTuple):
    start: int
    end: int
    kind: str


_SHORTEST, _LONGEST = 6, 96
_MOST_LETTERS = 8
_SIGN = r"[@\d](?:(?<=@)|\d[\s.-]{0,8}\d\d|\d\d[\s.A-Z-])"
_EMAIL = (
    r"(?<![^\W_])(?<!://)[^\W_](?:[\w.+%-]|'(?=[^\W_]{2,20}@)(?<=\b[oOdD]')){0,63}"
    r"@(?!\dx\.)(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}(?![^\W\d_])"
)
# A value is no part of a word or of a fraction. `\n` and `%20` end in a letter or digit too.
_START = r"(?:(?<![A-Za-z0-9])(?<!\d\.)|(?<=\\[nrt])|(?<=%20))"
_END = r"(?![A-Za-z0-9]|\.\d*[1-9])"
_GAP = r"(?:[.-]|\s{1,8})"
_CARD = rf"[2-6]\d{{3}}(?:\d{{9,15}}|(?:{_GAP}\d{{4,6}}){{2,3}}(?:{_GAP}\d{{1,3}})?)"
_ISSUERS = r"(?:4\d|5[0-8]|2[2-7]|35|6\d)\d{14}|4\d{12}|3[47]\d{13}|3[0689]\d{12}|(?:4\d|62)\d{17}"


def _compact(value: str) -> str:
    return compiled(r"[\W_]").sub("", value).upper()


def _is_a_card(value: str) -> bool:
    """It has an issuer's prefix and length, and Luhn's check digit. No timestamp has the first."""
    digits = _compact(value)
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    is_checked = (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
    return is_checked and compiled(_ISSUERS).fullmatch(digits) is not None


def _is_an_iban(value: str) -> bool:
    text = _compact(value)
    return len(text) >= 15 and int("".join(str(int(c, 36)) for c in text[4:] + text[:4])) % 97 == 1


def _is_a_spanish_id(value: str) -> bool:
    text = _compact(value)
    number = int(text[:-1].translate(str.maketrans("XYZ", "012")))
    return text[-1] == "TRWAGMYFPDXBNJZSQVHLCKE"[number % 23]


def _is_a_chinese_id(value: str) -> bool:
    digits = (10 if digit == "X" else int(digit) for digit in reversed(value))
    return sum(digit << place for place, digit in enumerate(digits)) % 11 == 1


_SHAPES: tuple[tuple[str, str, Callable[[str], bool]], ...] = (
    (CARD, _CARD, _is_a_card),
    (ACCOUNT, r"[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?:[ -][A-Z\d]{1,4}){3,8})", _is_an_iban),
    (ACCOUNT, r"[a-z]{2}\d\d[a-z]{0,4}\d{7,26}", _is_an_iban),
    (NATIONAL_ID, r"(?<!\d-)\d{3}(?:-\d\d-| \d\d )\d{4}(?!-\d)", bool),  # United States
    (NATIONAL_ID, r"[A-Z]{2}(?:\d{6}|(?: \d\d){3} )[A-D]", bool),  # United Kingdom
    (NATIONAL_ID, r"[\dXYZ]-?\d{7}-?[A-Z]", _is_a_spanish_id),
    (NATIONAL_ID, r"[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]", bool),  # Italy
    (NATIONAL_ID, r"[12] \d\d [01]\d \d[\dAB] \d{3} \d{3}(?: \d\d)?", bool),  # France
    (NATIONAL_ID, r"756\.\d{4}\.\d{4}\.\d\d", bool),  # Switzerland
    (NATIONAL_ID, r"\d{3}\.\d{3}\.\d{3}-\d\d", bool),  # Brazil
    (NATIONAL_ID, r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d", bool),  # Mexico
    (NATIONAL_ID, r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]", _is_a_chinese_id),
)

# A number with no shape of its own is known by the name before it.
_NAMES = {
    CARD: r"(?:credit|debit)?card|cc|pan",
    ACCOUNT: r"iban|bban|clabe|sort.?code|routing|bank.?account|acct"
    r"|account(?:.?(?:number|num|no)|(?!\W{1,8}[A-Z]\d))",
    NATIONAL_ID: r"ssn|social.?security|social.?insurance|national.?(?:id|insurance|identity)"
    r"|passport|tax.?(?:payer.?)?(?:id|number)|driver'?s?.?licen[cs]e|i?tin|sin|nino|nhs|aadhaa?r"
    r"|bsn|pesel|cpf|dni|curp|personnummer",
}
_WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_LINK = (
    r"(?:[\s\"'`:=#.,*(){}\[\]>|\\]|[_-]?(?i:numbers?|num|no|is|was|value|expected|got)\b){1,24}"
)
_NUMBER = r"[A-Z]{0,5}\d[A-Z\d]*(?:[ .-][A-Z]{0,4}\d[A-Z\d]*){0,8}"
_DATE_OR_AMOUNT = r"\d{4}-\d\d-\d\d\b.*|\d+\.\d\d?(?: .*)?"
_FEWEST_DIGITS = {CARD: 12, ACCOUNT: 6, NATIONAL_ID: 4}


def personal_data_in(text: str) -> list[Found]:
    """What it finds may overlap."""
    found = []
    for offset, end in _regions_of(text):
        region = text[offset:end]
        within = (*_emails_in(region), *_shaped_in(region), *_named_in(region))
        found += [Found(offset + each.start, offset + each.end, each.kind) for each in within]
    return found


def _regions_of(text: str) -> Iterator[Span]:
    """The patterns are slow, and most of a text is far from any at sign or longer number."""
    start = end = 0
    for sign in compiled(_SIGN).finditer(text):
        if sign.start() - _LONGEST > end:
            if end:
                yield start, end
            start = sign.start() - _LONGEST
        end = sign.end() + _LONGEST
    if end:
        yield start, end


def _emails_in(text: str) -> Iterator[Found]:
    for match in compiled(_EMAIL).finditer(text) if "@" in text else ():
        if not match[0].startswith("git@"):
            yield Found(*match.span(), EMAIL)


def _shaped_in(text: str) -> Iterator[Found]:
    shapes = "|".join(f"({pattern})" for _, pattern, _ in _SHAPES)
    for opening in compiled(rf"(?a){_START}(?=(?:{shapes}){_END})").finditer(text):
        start = opening.start()
        for kind, pattern, is_valid in _SHAPES:
            match = compiled(f"(?a)(?:{pattern}){_END}").match(text, start)
            # What follows, such as a card's expiry, may look like one more group.
            while match and not is_valid(match[0]):
                match = _without_last_group(match)
            if match:
                yield Found(start, match.end(), kind)


def _without_last_group(match: re.Match[str]) -> re.Match[str] | None:
    last = compiled(r"\W+\w+$").search(match[0])
    return last and match.re.match(match.string, match.start(), match.start() + last.start())


def _named_in(text: str) -> Iterator[Found]:
    names = "|".join(f"({name})" for name in _NAMES.values())
    pattern = rf"{_WORD_START}(?i:(?:{names})s?){_LINK}(?P<number>{_NUMBER})"
    for match in compiled(pattern).finditer(text):
        kind = next(kind for kind, name in zip(_NAMES, match.groups(), strict=False) if name)
        number = match["number"]
        is_long = sum(map(str.isdigit, number)) >= _FEWEST_DIGITS[kind] and len(number) >= _SHORTEST
        if is_long and not compiled(_DATE_OR_AMOUNT).fullmatch(number):
            yield Found(*match.span("number"), kind)


def _unbroken_around(text: str, offset: int, at: int) -> str:
    """As far as one number could reach. In data, such as JSON, that is not far."""
    sides = text[offset:at][::-1], text[at : at + _LONGEST]
    return "".join(compiled(r"[^\w\s.-]").split(side, 1)[0].rstrip() for side in sides)


def safe_cut(text: str, at: int) -> int:
    """Where to cut the text, at or before `at`. Half a card number could no longer be masked."""
    offset = max(0, at - _LONGEST)
    is_near_a_digit = compiled(r"\d").search(text, max(0, at - _MOST_LETTERS), at + _MOST_LETTERS)
    is_in_a_number = is_near_a_digit and len(_unbroken_around(text, offset, at)) >= _SHORTEST
    if not is_in_a_number and "@" not in text[offset : at + _LONGEST]:
        return at
    around = personal_data_in(text[offset : at + _LONGEST])
    return min([at, *(offset + f.start for f in around if f.start < at - offset < f.end)])
