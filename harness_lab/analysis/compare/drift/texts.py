"""The traits of one text."""

import re
from collections.abc import Iterator
from functools import lru_cache

from harness_lab.analysis.compare.drift.vocabulary import Trait
from harness_lab.checks.rules.marks import ERROR_LINE, MARKS
from harness_lab.core.values.decoding import wrongly_decoded
from harness_lab.core.values.moments import MOMENT_IN_PROSE

# Marks are looked for at the two ends of a long text, so that its length costs little.
_END = 400
_SHORT = 48
_FEW_WORDS = 12
_MOST_SENTENCES = 400
_MARKS = {
    "a mask": (MARKS["mask"], MARKS["mask token"]),
    "an escape sequence": (MARKS["escape"],),
    "an unfilled placeholder": (MARKS["placeholder"],),
    "a printed object": (MARKS["printed structure"],),
}
# What a text must have to hold a mark at all. Most have none of it.
_MAY_BE_MARKED = re.compile(r"[*#•█●\[<&\\{%(_?\ufffd]|[xX]{3}|REDACTED| object at 0x")
_CLASSES = {
    ("letters", "capital letters"): re.compile(r"[A-Z]"),
    ("letters", "small letters"): re.compile(r"[a-z]"),
    ("letters", "line breaks"): re.compile(r"\n"),
    ("letters", "spaces"): re.compile(r" "),
    ("letters", "digits"): re.compile(r"\d"),
    ("letters", "characters outside ASCII"): re.compile(r"[^\x00-\x7f]"),
    ("characters", "markup"): re.compile(r"\*\*|`|</\w"),
    ("mark", "control characters"): re.compile(r"[\x00-\x08\x0b-\x1f]"),
}
_WORD = re.compile(r"[^\W\d_]+")
_DIGITS = re.compile(r"\d+")
_LETTERS = re.compile(r"[^\W\d_]+")
_OPENS_DATA = re.compile(r"""\s*(?:\[\s*)*(?:\{\s*["']|\[\s*["'{])""")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s+")


@lru_cache(maxsize=16384)
def text_traits(text: str) -> frozenset[Trait]:
    """For a text that holds no data in any notation."""
    if not text.strip():
        return frozenset({("type", "text"), ("empty", "")})
    traits = [("type", "text"), *_marks(text), *edge_traits(text)]
    traits += [trait for trait, pattern in _CLASSES.items() if pattern.search(text)]
    if len(text) <= _SHORT and " " not in text and _DIGITS.search(text):
        traits.append(("pattern", repr(_DIGITS.sub("9", _LETTERS.sub("a", text)))))
    elif text.count(" ") < _FEW_WORDS and len(text) < _END:
        traits += [("word", repr(word)) for word in words_in(text)]
    return frozenset(traits)


def edge_traits(text: str) -> list[Trait]:
    """A wrapper, a cut or a limit on the length shows at the ends."""
    if len(text) <= _SHORT // 2 or not text.strip():
        return []
    last = text[-1]
    ending = "a letter or digit" if last.isalnum() else repr(last)
    first_word = (text.lstrip()[:_SHORT].split(maxsplit=1))[0]
    last_word = (text.rstrip()[-_SHORT:].rsplit(maxsplit=1))[-1]
    return [
        ("begins", repr(without_numbers(first_word))),
        ("ends", repr(without_numbers(last_word))),
        ("ends", ending),
        *length_traits(text),
    ]


def length_traits(text: str) -> list[Trait]:
    """People choose round numbers for limits."""
    is_round = len(text) % 10 == 0 or len(text).bit_count() == 1
    return [("exact length", f"{len(text)} characters")] if is_round else []


def _marks(text: str) -> Iterator[Trait]:
    ends = text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}"
    if _MAY_BE_MARKED.search(ends):
        for name, patterns in _MARKS.items():
            if any(pattern.search(ends) for pattern in patterns):
                yield "mark", name
    if wrongly_decoded(text):
        yield "mark", "wrongly decoded text"
    if MARKS["error"].match(text) or ERROR_LINE.match(text[:_END]):
        yield "error", ""
    if _OPENS_DATA.match(text):
        yield "broken", ""
    if text.startswith(('"{', '"[', '"\\"')):
        yield "wrapped", ""
    half = len(text) // 2
    if half > _SHORT // 2 and text[:half].strip() == text[half:].strip():
        yield "twice", "text"


@lru_cache(maxsize=256)
def instruction_traits(text: str) -> frozenset[Trait]:
    """Code writes a prompt, so each of its sentences is a trait."""
    # Today's date in the instructions is no change of them.
    sentences = _SENTENCE_END.split(MOMENT_IN_PROSE.sub("<date>", text))
    distinct = list(dict.fromkeys(filter(None, map(str.strip, sentences))))
    half = _MOST_SENTENCES // 2
    said = {("says", repr(sentence)) for sentence in (*distinct[:half], *distinct[-half:])}
    marks = {("mark", name) for name, all_ in _MARKS.items() if any(p.search(text) for p in all_)}
    own = {
        trait for trait in text_traits(text) if trait[0] not in ("exact length", "begins", "ends")
    }
    return frozenset(said | marks | own)


def words_in(text: str) -> set[str]:
    """The distinct words at the start of a text, in small letters."""
    return set(_WORD.findall(text[:_END].casefold()))


def without_numbers(text: str) -> str:
    """The same for texts that differ only in their numbers."""
    return _DIGITS.sub("9", text)
