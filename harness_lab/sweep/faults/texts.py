"""Operators on what a text says: its encoding, its ids and numbers, or all of it."""

import re
from typing import Any

from harness_lab.core.values.facts import facts_in
from harness_lab.sweep.faults.model import Example, FaultContext, Operator
from harness_lab.sweep.faults.shapes import is_text
from harness_lab.sweep.faults.wordings import error_message, masked

_WORD = re.compile(r"\w++(?:[-.,@+:]\w++)*+", re.ASCII)
# How the text was written, how it is read, and what the reader does with what it cannot read.
_MIX_UPS = (
    *(("utf-8", read_as, "replace") for read_as in ("latin-1", "cp1252", "mac_roman", "cp437")),
    ("utf-8", "cp1251", "replace"),
    ("utf-8", "ascii", "ignore"),
    ("cp1252", "utf-8", "replace"),
    ("ascii", "ascii", "strict"),
)


def _misdecode(text: str, context: FaultContext) -> str:
    written_as, read_as, errors = context.rng.choice(_MIX_UPS)
    return text.encode(written_as, "replace").decode(read_as, errors)


def _is_fact(word: str) -> bool:
    return not word.isalpha() and any(facts_in(word))


def _has_fact_among_words(part: Any) -> bool:
    if not is_text(part) or _WORD.fullmatch(part):
        return False
    return any(_is_fact(word[0]) for word in _WORD.finditer(part))


def _drop_fact(text: str, context: FaultContext) -> str:
    """Every mention goes, with a space beside it, so that the text shows no gap."""
    lost = context.rng.choice([word for word in _WORD.findall(text) if _is_fact(word)])
    kept, start = [], 0
    for word in _WORD.finditer(text):
        if word[0] == lost:
            kept.append(text[start : word.start()].removesuffix(" "))
            start = word.end() + (word.start() == 0 and text.startswith(" ", word.end()))
    return "".join(kept) + text[start:]


OPERATORS = (
    Operator(
        "drop_id_or_number",
        "missing",
        _drop_fact,
        "Leaves one id or number out of a text",
        _has_fact_among_words,
        example=Example("Ana wants order A-1042 refunded"),
    ),
    Operator(
        "misdecode_text",
        "corrupt",
        _misdecode,
        "Reads a text in another encoding than it was written in",
        lambda part: is_text(part) and not part.isascii(),
        example=Example({"city": "São Paulo"}),
    ),
    Operator(
        "random_error_text",
        "corrupt",
        lambda _, context: error_message(context.rng),
        "Puts a made-up error message where one string should be",
        is_text,
        example=Example({"forecast": "sunny"}),
    ),
    Operator(
        "random_mask",
        "corrupt",
        lambda text, context: masked(text, context.rng),
        "Masks one string in a made-up style",
        is_text,
        example=Example({"account": "PT50000201231234"}),
    ),
)
