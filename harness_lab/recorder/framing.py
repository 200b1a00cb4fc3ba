"""Between a call's plain headers and body, and the form that they have on the wire."""

import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from .calls import HttpCall, HttpReply

# These describe the bytes on the wire, and not a body that was decoded or changed.
_FRAMING = ("content-encoding", "content-length", "transfer-encoding")
_EVENT_ENDS = {"text/event-stream": rb"\r\n\r\n|\n\n|\r\r", "application/x-ndjson": rb"\n"}
_GZIP, _GZIP_OR_ZLIB, _BARE_DEFLATE = 31, 47, -15


class Headers(Mapping[str, str]):
    """Finds a name in any case. `lines` keeps repeated names apart, as cookies need."""

    def __init__(self, lines: Iterable[tuple[Any, Any]]) -> None:
        self.lines = [(_text(name), _text(value)) for name, value in lines]
        self._joined: dict[str, tuple[str, str]] = {}
        for name, value in self.lines:
            first = self._joined.get(name.lower())
            self._joined[name.lower()] = (name, f"{first[1]}, {value}" if first else value)

    def __getitem__(self, name: str) -> str:
        return self._joined[name.lower()][1]

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._joined.values())

    def __len__(self) -> int:
        return len(self._joined)


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def call_of(
    method: str, url: str, headers: Headers, body: Any, timeout: Any, *, in_process: bool = False
) -> HttpCall:
    """`body` is whatever the client was given to send."""
    content = _bytes_in(body)
    return HttpCall(
        url,
        urlsplit(url).path,
        headers,
        decompressed(headers, content or b""),
        timeout if isinstance(timeout, int | float) else None,
        method.upper(),
        in_process,
        body_is_known=content is not None,
    )


def _bytes_in(body: Any) -> bytes | None:
    if body is None:
        return b""
    if isinstance(body, str):
        return body.encode(errors="replace")
    if isinstance(body, io.BytesIO):
        return body.getvalue()[body.tell() :]
    return bytes(body) if isinstance(body, bytes | bytearray | memoryview) else None


def decompressed(headers: Mapping[str, str], body: bytes) -> bytes:
    """As far as it goes, since a program may stop reading early. Any other body stays as it is."""
    encoding = headers.get("content-encoding", "").lower()
    if encoding not in ("gzip", "x-gzip", "deflate"):
        return body
    for form in (_GZIP_OR_ZLIB, _BARE_DEFLATE) if encoding == "deflate" else (_GZIP_OR_ZLIB,):
        members, rest = [], body
        try:
            while rest:
                decoder = zlib.decompressobj(form)
                members.append(decoder.decompress(rest))
                rest = decoder.unused_data
        except zlib.error:
            pass
        if members:
            return b"".join(members)
    return body


def unframed(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    """The headers that hold for any body."""
    lines = headers.lines if isinstance(headers, Headers) else headers.items()
    return [(name, value) for name, value in lines if name.lower() not in _FRAMING]


class Served(NamedTuple):
    """A reply as a server would send it. If it `breaks`, the connection ends after the pieces."""

    status: int
    reason: str
    headers: list[tuple[str, str]]
    pieces: list[bytes]
    chunked: bool
    breaks: bool

    def on_the_wire(self) -> list[bytes]:
        """In HTTP/1.1: the head, and then what each read gives."""
        lines = [f"HTTP/1.1 {self.status} {self.reason}", *map(": ".join, self.headers), "", ""]
        wire = ["\r\n".join(lines).encode("latin-1", "replace")]
        if not self.chunked:
            return wire + self.pieces
        wire += [b"%x\r\n%b\r\n" % (len(piece), piece) for piece in self.pieces]
        if not self.breaks:
            wire[-1] += b"0\r\n\r\n"
        return wire


def served(reply: HttpReply, method: str) -> Served:
    """A reply whose headers say gzip is compressed again, for a program that reads it raw."""
    given, headers = Headers(reply.headers.items()), unframed(reply.headers)
    reason = _reason_for(reply.status)
    if method == "HEAD" or reply.status in (204, 304):
        return Served(reply.status, reason, given.lines, [], chunked=False, breaks=False)
    event_end = _EVENT_ENDS.get(given.get("content-type", "").partition(";")[0].strip().lower())
    pieces = _events(reply.body, event_end) if event_end else [reply.body]
    pieces = [piece for piece in pieces if piece]
    if pieces and given.get("content-encoding") == "gzip":
        pieces = _gzipped(pieces)
        headers.append(("Content-Encoding", "gzip"))
    breaks = reply.error is not None
    chunked = breaks or event_end is not None or "transfer-encoding" in given
    length = ("Content-Length", str(sum(map(len, pieces))))
    headers.append(("Transfer-Encoding", "chunked") if chunked else length)
    return Served(reply.status, reason, headers, pieces, chunked, breaks)


def _reason_for(status: int) -> str:
    try:
        return HTTPStatus(status).phrase
    except ValueError:
        return ""


def _events(body: bytes, event_end: bytes) -> list[bytes]:
    cuts = [0, *(found.end() for found in re.finditer(event_end, body)), len(body)]
    return [body[start:end] for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007


def _gzipped(pieces: list[bytes]) -> list[bytes]:
    encoder = zlib.compressobj(1, wbits=_GZIP)
    packed = [encoder.compress(piece) + encoder.flush(zlib.Z_SYNC_FLUSH) for piece in pieces]
    packed[-1] += encoder.flush()
    return packed
