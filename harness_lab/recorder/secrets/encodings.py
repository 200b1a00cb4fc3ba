"""Reads text that was escaped or written in Base64, and tells where its parts stood."""

import binascii
import re
from bisect import bisect
from collections.abc import Iterator

from .looks import Span, compiled

MOST_LAYERS = 5

_ESCAPE = (
    r"""\\(?:u[0-9a-fA-F]{4}|x[0-7][0-9a-fA-F]|[nrtbf"'/\\])|%[0-7][0-9a-fA-F]"""
    r"|&(?:quot|amp|lt|gt|#\d\d|#x[2-7][0-9a-fA-F]);|\x1b\[[\d;]{0,16}m"
)
_ENTITIES = {"&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
# Tools wrap it at 64 or 76 columns.
_BASE64 = r"(?a)(?:[\w+/-]{64,76}\r?\n *(?=[\w+/-]{2}))*[\w+/-]+={0,2}"
_SHORTEST_BASE64 = 16
_SHORTEST_TEXT = 10
_SHORTEST_FILE = 400
_STANDARD = bytes.maketrans(b"-_", b"+/")
_PRINTABLE = bytes(32 <= byte < 127 or byte in b"\t\r\n" for byte in range(256))


def unescaped(text: str) -> str:
    """With one layer of JSON, URL, HTML and terminal escapes taken off."""
    return compiled(_ESCAPE).sub(_character_of, text)


def _character_of(match: re.Match[str]) -> str:
    escape = match[0]
    if escape.startswith("&#"):
        return chr(int(escape[3:-1], 16) if "x" in escape else int(escape[2:-1]))
    if escape[0] == "&":
        return _ENTITIES[escape]
    if escape[0] == "%":
        return chr(int(escape[1:], 16))
    if escape[1] in "ux":
        return chr(int(escape[2:], 16))
    return "\n" if escape[1] in "nrbf[" else "\t" if escape[1] == "t" else escape[1]


def in_the_escaped(text: str, spans: list[Span]) -> list[Span]:
    """Where these spans of `unescaped(text)` are in the text."""
    if not spans:
        return spans
    ends, lost = [], [0]
    for match in compiled(_ESCAPE).finditer(text):
        lost.append(lost[-1] + len(match[0]) - 1)
        ends.append(match.end() - lost[-1])
    return [(a + lost[bisect(ends, a)], b + lost[bisect(ends, b)]) for a, b in spans]


def runs_in(data: bytes, members: bytes, shortest: int) -> Iterator[Span]:
    """Long runs of the bytes that the table `members` maps to 1. A pattern is many times slower."""
    marks, opening, end = data.translate(members) + b"\0", b"\1" * shortest, 0
    while (start := marks.find(opening, end)) >= 0:
        end = marks.find(0, start)
        yield start, end


def is_a_file(word: str) -> bool:
    """In the Base64 of an image, any short prefix turns up by chance."""
    is_likely = len(word) >= _SHORTEST_FILE and "+" in word and "/" in word
    return is_likely and compiled("[A-Za-z0-9+/]+=*").fullmatch(word) is not None


def base64_texts(text: str, start: int, end: int) -> Iterator[tuple[Span, str]]:
    """Each stretch of Base64 that begins within these bounds, with the text that it holds."""
    while start < end and (match := compiled(_BASE64).search(text, start)) and match.start() < end:
        start = match.end()
        if len(match[0]) < _SHORTEST_BASE64:
            continue
        data = match[0].encode().translate(_STANDARD, b"\r\n =")
        texts: list[bytes] = []
        # It may have lost its beginning, or follow a path.
        for shift in range(4):
            whole = len(data) - ((len(data) - shift) % 4 == 1)
            decoded = binascii.a2b_base64(data[shift:whole] + b"==")
            texts += (decoded[a:b] for a, b in runs_in(decoded, _PRINTABLE, _SHORTEST_TEXT))
        yield match.span(), b"\n".join(texts).decode()
