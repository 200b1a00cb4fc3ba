"""Finds the amounts, currencies and dates that an English text could be said to give."""

import re
from collections.abc import Iterator
from decimal import Decimal

_CODES = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|"
    "MYR|NGN|NOK|NZD|PHP|PLN|RON|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
# The currencies that a sign or a word may stand for.
_SIGNS = {
    r"€|\beuros?\b": "EUR",
    r"£|\bpounds?\b|\bsterling\b": "GBP",
    r"\$|\bdollars?\b": "USD CAD AUD NZD SGD HKD TWD MXN",
    r"¥|￥|\byen\b|\byuan\b|\bRMB\b": "JPY CNY",
    r"₹|\brupees?\b": "INR",
    r"\bfrancs?\b": "CHF",
}
_CURRENCY = rf"(?:(?<![A-Za-z])(?:{_CODES})(?![A-Za-z])|(?i:{'|'.join(_SIGNS)}))"
_BEFORE = re.compile(rf"{_CURRENCY}\s*\Z")
_AFTER = re.compile(rf"\s*(?:US\s+)?{_CURRENCY}")
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w-])-(?=[€£$¥₹]?\d)[€£$¥₹]?)?"
    r"(?<!\d)(?P<digits>\d+(?:[.,']\d+|[ \u00a0\u202f]\d{3}(?!\d))*)"
    r"(?:\s*(?P<scale>thousand|million|billion)\b)?"
)
_SCALES = {None: 1, "thousand": 10**3, "million": 10**6, "billion": 10**9}

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<m>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"\b{form}(?!\d)", re.IGNORECASE)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<d>\d\d?)[-/.](?P<m>\d\d?)[-/.](?P<y>\d{4})",
        r"(?P<m>\d\d?)[-/.](?P<d>\d\d?)[-/.](?P<y>\d{4})",
        rf"{_DAY}[\s-]+(?:day\s+)?(?:of\s+)?{_MONTH},?[\s-]+(?P<y>\d{{4}})",
        rf"{_MONTH}\s+{_DAY},?\s+(?P<y>\d{{4}})",
    )
]


def sums_in(text: str) -> set[Decimal]:
    """The numbers that stand beside a currency."""
    return {
        value
        for found in _NUMBER.finditer(text)
        if _BEFORE.search(text, max(0, found.start() - 16), found.start("digits"))
        or _AFTER.match(text, found.end())
        for value in _readings(found)
    }


def numbers_in(text: str) -> set[Decimal]:
    return {value for found in _NUMBER.finditer(text) for value in _readings(found)}


def _readings(found: re.Match[str]) -> Iterator[Decimal]:
    """`1.250` is 1250 in Berlin and 1.25 in Boston, so it supports both."""
    digits = re.sub(r"[^\d.,]", "", found["digits"])
    factor = _SCALES[found["scale"]] * (-1 if found["minus"] else 1)
    for group, point in (",.", ".,"):
        whole = rf"\d+(?:[{group}]\d\d)*(?:[{group}]\d{{3}})+|\d+"
        if re.fullmatch(rf"(?:{whole})(?:[{point}]\d+)?", digits):
            yield Decimal(digits.replace(group, "").replace(point, ".")) * factor


def names_currency(text: str, code: str) -> bool:
    return bool(re.search(rf"(?<![A-Za-z]){code}(?![A-Za-z])", text)) or any(
        code in codes.split() and re.search(sign, text, re.IGNORECASE)
        for sign, codes in _SIGNS.items()
    )


def dates_in(text: str) -> set[str]:
    """As YYYY-MM-DD, real or not. `01/02/2024` supports both of its readings."""
    return {
        f"{found['y']}-{_month(found['m']):02}-{int(found['d']):02}"
        for form in _DATES
        for found in form.finditer(text)
    }


def _month(written: str) -> int:
    return int(written) if written.isdigit() else _MONTHS.index(written.casefold()) + 1
