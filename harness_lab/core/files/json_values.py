"""Reads JSON and JSON Lines as a stream of values. Only the value at hand is held in memory."""

import codecs
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.files.kinds import GZIP_MAGIC
from harness_lab.core.files.limits import refuse_large_size
from harness_lab.core.files.writing import FilePath

_BLOCK = 1 << 16
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError)


class DamagedFile(UsageError):
    """The rest of a file cannot be unpacked or decoded. The text so far is sound."""


def whole_lines(path: FilePath, largest: int | None = None) -> Iterator[str]:
    """The text in pieces that end where a line does. Bytes that are not UTF-8 become surrogates."""
    unfinished: list[str] = []
    try:
        for text in _decoded(path, largest):
            lines, line_end, rest = text.rpartition("\n")
            if line_end:
                piece, unfinished = "".join([*unfinished, lines, line_end]), []
                yield piece
            unfinished.append(rest)
    except _DAMAGE as error:
        raise DamagedFile(f"{path}: the file is cut off or damaged ({error})") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    piece, unfinished = "".join(unfinished), []
    yield piece


def _decoded(path: FilePath, largest: int | None) -> Iterator[str]:
    with open(path, "rb") as file:
        refuse_large_size(os.fstat(file.fileno()).st_size, path, largest)
        is_gzip = file.peek(2).startswith(GZIP_MAGIC)
        stream = _unpacked(file, path, largest) if is_gzip else file
        encoding = json.detect_encoding(stream.peek(4)[:4])
        characters = codecs.getincrementaldecoder(encoding)("surrogateescape")
        decoder, size = io.IncrementalNewlineDecoder(characters, translate=True), 0
        while block := stream.read1(_BLOCK):
            # A pipe has no size beforehand.
            refuse_large_size(size := size + len(block), path, largest)
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)


def _unpacked(file: io.BufferedReader, path: FilePath, largest: int | None) -> gzip.GzipFile:
    """Measured first, so that a file past the limit is refused before any of it is worked on."""
    if file.seekable():
        with suppress(*_DAMAGE), gzip.GzipFile(fileobj=file) as measured:
            while measured.read1(16 * _BLOCK):
                refuse_large_size(measured.tell(), f"{path}, unpacked", largest)
        file.seek(0)
    return gzip.GzipFile(fileobj=file)


# Takes what is wrong with a line, and the line's place.
OnBroken = Callable[[UsageError, str], None]

# Files that were joined have a byte-order mark at each seam.
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder()
# A value of many lines is parsed anew with each reading, so each must bring much more.
_GROWTH = 8


def read_json_values(
    path: FilePath, on_broken: OnBroken | None = None, largest: int | None = None
) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the file with the line it starts on: one for JSON, many for JSON Lines.

    A broken line is refused, unless `on_broken` is there to be told of it.
    """
    cursor = _Cursor(path, largest)
    try:
        while cursor.to_next_value():
            try:
                yield cursor.line, cursor.take_value()
            except _BrokenLine as error:
                if on_broken is None:
                    raise
                for line in cursor.leave_broken_value():
                    on_broken(error, f"{path}, line {line}")
    except DamagedFile as error:
        if on_broken is None:
            raise
        on_broken(error, f"{path}, line {cursor.line}")


class _BrokenLine(UsageError):
    """The lines after it may be sound."""


class _Cursor:
    """A position in a file, of which `_text` holds some whole lines."""

    def __init__(self, path: FilePath, largest: int | None) -> None:
        self.line = 1
        self._path = path
        self._pieces = whole_lines(path, largest)
        self._text, self._at = "", 0

    def to_next_value(self) -> bool:
        while not (start := _NOT_BLANK.search(self._text, self._at)):
            self._move_to(len(self._text))
            if not self._read_on():
                return False
            if self._text.isspace():
                self._move_to(len(self._text))
        self._move_to(start.start())
        return True

    def take_value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                text, at = self._text, self._at
                if _NOT_BLANK.search(text, error.pos) or not self._read_on():
                    self._refuse_undecoded(min(error.pos + 1, len(text)))
                    raise self._broken(
                        f"not valid JSON ({error.msg})", _lines_to_blame(text[at : error.pos])
                    ) from None
            except RecursionError:
                raise self._broken("JSON nested too deeply") from None
            except ValueError as error:
                raise self._broken(f"not valid JSON ({error})") from None
            else:
                self._refuse_undecoded(end)
                self._move_to(end)
                return value

    def leave_broken_value(self) -> Iterator[int]:
        """Its lines: one, or for an indented value all until the next that starts at the margin."""
        yield self.line
        is_indented = self._rest_of_line().strip() in ("{", "[")
        while is_indented and (self._at < len(self._text) or self._read_on()):
            if self._text[self._at] not in " \t\n]}":
                return
            line = self.line
            if self._rest_of_line().strip():
                yield line

    def _rest_of_line(self) -> str:
        start = self._at
        self._move_to(self._text.find("\n", start) + 1 or len(self._text))
        return self._text[start : self._at]

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_on(self) -> bool:
        """False at the end of the file, where nothing changes."""
        more, wanted = [], (len(self._text) - self._at) * _GROWTH
        for piece in filter(None, self._pieces):
            more.append(piece)
            if (wanted := wanted - len(piece)) < 0:
                break
        if more:
            self._text, self._at = "".join(filter(None, [self._text[self._at :], *more])), 0
        return bool(more)

    def _refuse_undecoded(self, end: int) -> None:
        if not self._text.isascii() and (found := _UNDECODED.search(self._text, self._at, end)):
            below = self._text.count("\n", self._at, found.start())
            raise self._broken("not UTF-8 text; save the file as UTF-8", below)

    def _broken(self, reason: str, lines_below: int = 0) -> _BrokenLine:
        return _BrokenLine(f"{self._path}, line {self.line + lines_below}: {reason}")


def _lines_to_blame(parsed: str) -> int:
    """How far below its start a value broke, given the text up to the break."""
    # A cut line of JSON Lines is noticed only on the next line, but the cut one is to blame.
    first_line, _, rest = parsed.partition("\n")
    was_cut = len(first_line.strip()) > 1 and rest.lstrip()[:1] in ("", "{", "[")
    return 0 if was_cut else parsed.count("\n")
