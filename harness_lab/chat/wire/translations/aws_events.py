"""The binary framing of Bedrock's streams.

A message is its length, that of its headers, a checksum, the headers, the payload and a checksum.
"""

import base64
import struct
from collections.abc import Iterator

from harness_lab.chat.events import Event, error_body, json_or_text
from harness_lab.chat.model import field

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_PRELUDE = struct.Struct(">III")
_CHECKSUM_SIZE = 4
# By a header's type. Bytes and text have their length before them.
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def read_aws_events(body: bytes) -> Iterator[Event]:
    """The complete messages. A `chunk` gives the model's own event that it wraps."""
    start = 0
    while start + _PRELUDE.size <= len(body):
        size, headers_size, _ = _PRELUDE.unpack_from(body, start)
        payload_start, end = start + _PRELUDE.size + headers_size, start + size
        if not payload_start + _CHECKSUM_SIZE <= end <= len(body):
            return
        headers = dict(_headers(body[start + _PRELUDE.size : payload_start]))
        yield _event(headers, body[payload_start : end - _CHECKSUM_SIZE])
        start = end


def _headers(raw: bytes) -> Iterator[tuple[str, str]]:
    while raw:
        name, kind, raw = raw[1 : 1 + raw[0]], raw[1 + raw[0]], raw[2 + raw[0] :]
        if (size := _VALUE_SIZES.get(kind)) is None:
            size, raw = int.from_bytes(raw[:2]), raw[2:]
        yield name.decode(), raw[:size].decode(errors="replace")
        raw = raw[size:]


def _event(headers: dict[str, str], payload: bytes) -> Event:
    data = json_or_text(payload.decode(errors="replace"))
    if kind := headers.get(":exception-type") or headers.get(":error-code"):
        message = field(data, "message") or headers.get(":error-message", "")
        return Event(error_body(kind, message), "error")
    if headers.get(":event-type") != "chunk":
        return Event(data, headers.get(":event-type"))
    wrapped = json_or_text(base64.b64decode(data["bytes"]).decode(errors="replace"))
    return Event(wrapped, field(wrapped, "type"))
