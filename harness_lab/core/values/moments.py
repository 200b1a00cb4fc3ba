"""What a date, a time or a UUID looks like. These differ between runs that are otherwise alike."""

import re

# Patterns as text, for use inside others.
DATE = r"\d{4}-\d\d-\d\d"
UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"

# Its group is the whole seconds.
EPOCH = re.compile(r"(1\d{9})(?:\d{3}){0,3}(?:\.\d+)?")
MOMENT_IN_PROSE = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}T?|\d\d?:\d\d[\d:.+Z]*(?: ?[AP]M)?"
    r"|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
    r"|(?:\d\d? )?\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
    r"(?: \d\d?(?:st|nd|rd|th)?,?)? \d+"
)
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_WEEKDAY = r"(?:(?:Mon|Fri|Sun)(?:day)?|Tue(?:sday)?|Wed(?:nesday)?|Thu(?:rsday)?|Sat(?:urday)?)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[APap][Mm])?(?:Z|[+-]\d\d:?\d\d)?"
_ANY_DATE = (
    rf"(?:{DATE}|\d{{4}}/\d\d/\d\d|\d\d?[/.-]\d\d?[/.-]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|(?:{_DAY}[ -]{_MONTH}|{_MONTH} +{_DAY})(?:,?[ -]\d{{4}})?|{_MONTH} \d{{4}})"
)
# One moment as programs write it, or a part of one.
MOMENT_TOKEN = (
    rf"\b(?:(?:{_WEEKDAY},? )?{_ANY_DATE}(?:[T ]{_TIME})?|{_TIME}|{_WEEKDAY}"
    r"|20\d{6}[_T-]\d{6})(?!\w)"
)
_OPENING = re.compile(rf"{DATE}|\d\d?:\d\d|\d\d?/\d\d?/")


def is_moment(value: object) -> bool:
    """Whether it is a text that begins as a date or a time does."""
    return isinstance(value, str) and _OPENING.match(value) is not None


def is_epoch(number: float) -> bool:
    """Whether a number could be a recent time since 1970, in seconds or a fraction of them."""
    return EPOCH.fullmatch(str(number)) is not None
