"""Remembers secrets by their pieces, since a part that a fault cut off has no known shape."""

import re
import threading
from collections.abc import Iterator
from itertools import compress, count

from harness_lab.values.secret_shapes import Span

PIECE = 8
# Any eight characters hold four that begin at a multiple of four, so most text needs only those.
_SAMPLE = 4
_MOST_PIECES = 400_000
_WORD = re.compile(r"[-_ ]?(?<![A-Za-z])[A-Za-z][a-z]{5,11}(?![A-Za-z])[-_ ]?")
_MIXED = re.compile(r"(?=.*[A-Z])(?=.*\d).{24}", re.DOTALL)


class Pieces:
    """Past a limit, the older half is forgotten."""

    def __init__(self) -> None:
        # True for a piece that gives a secret away, False for one of an ordinary word.
        self._telling: dict[str, bool] = {}
        self._samples: set[int] = set()
        self._adding = threading.Lock()
        # Rises whenever a text might be cut otherwise than before.
        self.version = 0

    def add(self, secret: str) -> None:
        """A word of it, such as `password` in `test-password`, is not cut out of other text."""
        words = () if _MIXED.match(secret) or secret.isalpha() else _WORD.finditer(secret)
        ordinary = {at for word in words for at in range(word.start(), word.end() - PIECE + 1)}
        with self._adding:
            is_news = len(self._telling) > _MOST_PIECES
            if is_news:
                self._telling = dict([*self._telling.items()][_MOST_PIECES // 2 :])
                self._samples = {sample for piece in self._telling for sample in _samples(piece)}
            for at in range(len(secret) - PIECE + 1):
                piece = secret[at : at + PIECE]
                before = self._telling.pop(piece, None)
                self._telling[piece] = before or at not in ordinary
                is_news |= self._telling[piece] != before
            self._samples.update(_samples(secret))
            self.version += is_news

    def spans_in(self, text: str) -> Iterator[Span]:
        """Each stretch of the text that is made of pieces."""
        samples = _every_fourth(text)
        if not self._telling or self._samples.isdisjoint(samples):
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


def _every_fourth(text: str) -> memoryview:
    """Each four characters as one number, which is quicker to make and look up than a string."""
    return memoryview(text.encode("ascii", "replace"))[: len(text) - len(text) % _SAMPLE].cast("I")


def _samples(text: str) -> Iterator[int]:
    return (sample for shift in range(_SAMPLE) for sample in _every_fourth(text[shift:]))
