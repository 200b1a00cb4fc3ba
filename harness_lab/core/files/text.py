"""Reads a file's text piece by piece, whether gzipped or not, within the limit on size."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress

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
