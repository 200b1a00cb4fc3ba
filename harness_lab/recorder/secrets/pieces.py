"""Remembers secrets, to find them where they have neither their name nor their shape."""

import threading
from collections.abc import Iterator
from itertools import compress, count

from .looks import Span, compiled, is_speakable, random_spans

PIECE = 8
# Any eight characters hold four that begin at a multiple of four, so most text needs only those.
_SAMPLE = 4
_MOST_PIECES = 400_000
_MOST_PHRASES = 1000
_FEWEST_RANDOM = 5
_FEWEST_DISTINCT = 4
_OPENING = 12


class Pieces:
    """A random secret is known by any eight characters, since a fault may cut it anywhere.

    One made of words and numbers is known only where it stands by itself, or its words would be
    cut out of ordinary names. Past a limit, the older half of either kind is forgotten.
    """

    def __init__(self) -> None:
        # True for a piece that gives a secret away, False for one that a name may have too.
        self._telling: dict[str, bool] = {}
        self._samples: set[int] = set()
        self._phrases: tuple[str, ...] = ()
        self._adding = threading.Lock()
        # The environment whose secrets are among these.
        self.environment: object = None
        self.patterns = ""
        # Rises whenever a text might be cut otherwise than before.
        self.version = 0

    def add(self, secret: str) -> None:
        telling = _telling_pieces(secret)
        with self._adding:
            is_news = self._make_room()
            if any(telling):
                for at, tells in enumerate(telling):
                    piece = secret[at : at + PIECE]
                    before = self._telling.pop(piece, None)
                    self._telling[piece] = before or tells
                    is_news |= self._telling[piece] != before
                self._samples.update(_samples(secret))
            elif secret not in self._phrases:
                self._phrases += (secret,)
                is_news = True
            self.version += is_news

    def _make_room(self) -> bool:
        if len(self._telling) > _MOST_PIECES:
            self._telling = dict([*self._telling.items()][_MOST_PIECES // 2 :])
            self._samples = {sample for piece in self._telling for sample in _samples(piece)}
        elif len(self._phrases) > _MOST_PHRASES:
            self._phrases = self._phrases[_MOST_PHRASES // 2 :]
        else:
            return False
        self.environment = None
        return True

    def spans_in(self, text: str) -> list[Span]:
        found = list(self._stretches_in(text)) if self._telling else []
        for phrase in self._phrases:
            if phrase[:_OPENING] in text:
                found += _occurrences(phrase, text)
        return found

    def _stretches_in(self, text: str) -> Iterator[Span]:
        samples = _every_fourth(text)
        if self._samples.isdisjoint(samples):
            return
        start, end, tells = 0, 0, False
        for number in compress(count(), map(self._samples.__contains__, samples)):
            for at in range(max(0, _SAMPLE * (number - 1) + 1), _SAMPLE * number + 1):
                if (telling := self._telling.get(text[at : at + PIECE])) is None:
                    continue
                if at >= end:
                    if tells:
                        yield start, end
                    start, tells = at, False
                end, tells = at + PIECE, tells or telling
        if tells:
            yield start, end


def _telling_pieces(secret: str) -> list[bool]:
    is_random = bytearray(len(secret))
    for start, end in random_spans(secret):
        is_random[start:end] = b"\1" * (end - start)
    for word in compiled("[A-Z]?[a-z]{6,}").finditer(secret):
        if is_speakable(word[0]):
            is_random[word.start() : word.end()] = bytes(len(word[0]))

    def tells(at: int) -> bool:
        piece = secret[at : at + PIECE]
        is_varied = len(set(piece)) >= _FEWEST_DISTINCT and not piece.isdigit()
        return is_varied and sum(is_random[at : at + PIECE]) >= _FEWEST_RANDOM

    return list(map(tells, range(len(secret) - PIECE + 1)))


def _occurrences(phrase: str, text: str) -> Iterator[Span]:
    """Where it stands whole, or breaks off inside one of its words, and is no part of a name."""
    start = -1
    while (start := text.find(phrase[:_OPENING], start + 1)) >= 0:
        differs = (at for at, own in enumerate(phrase) if not text.startswith(own, start + at))
        length = next(differs, len(phrase))
        is_it = length == len(phrase) or phrase[length - 1 : length + 1].isalnum()
        begins = compiled(r"(?<!\w)|(?<=\\[nrt])|(?<=%\w\w)").match(text, start)
        if is_it and begins and not compiled(r"\w").match(text, start + length):
            yield start, start + length


def _every_fourth(text: str) -> memoryview:
    """Each four characters as one number, which is quicker to make and look up than a string."""
    return memoryview(text.encode("ascii", "replace"))[: len(text) - len(text) % _SAMPLE].cast("I")


def _samples(text: str) -> Iterator[int]:
    return (sample for shift in range(_SAMPLE) for sample in _every_fourth(text[shift:]))
