"""Reads the cassettes of vcrpy, format 1."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from harness_lab.chat.recording.captured_call import CapturedCall, CaptureFormat
from harness_lab.core.files.kinds import start_of
from harness_lab.core.files.writing import FilePath
from harness_lab.recorder.calls import HttpReply
from harness_lab.recorder.framing import Headers, call_of, decompressed

_OPENING = re.compile(r"^interactions:(?:\s|#.*+)*+(?:\[\]|-\s+(?:request|response):)", re.M)
# Where pydantic-ai's serializer, which other projects copy, keeps a JSON body as data.
_PARSED = "parsed_body"


def is_yaml_cassette(path: FilePath) -> bool:
    """By its content, since vcrpy adds no suffix of its own. A pipe can be read only once."""
    with suppress(OSError):
        return os.path.isfile(path) and _OPENING.search(start_of(path)) is not None
    return False


def _interactions_in(value: Any) -> list[Any] | None:
    match value:
        case {"interactions": list(found), "version": _} if "messages" not in value:
            return found
        case {"interactions": [{"request": {"uri": _}}, *_] as found}:
            return list(found)
    return None


def _read(interaction: Any) -> CapturedCall:
    request, response = interaction["request"], interaction["response"]
    sent = _as_bytes(request[_PARSED if _PARSED in request else "body"])
    call = call_of(request["method"], request["uri"], _headers_of(request), sent, None)
    if "status_code" in response:
        # As earlier releases wrote the replies of httpx.
        status, stored = response["status_code"], response["content"]
    elif _PARSED in response:
        status, stored = response["status"]["code"], response[_PARSED]
    else:
        status, stored = response["status"]["code"], (response["body"] or {}).get("string")
    headers, body, lacks = _headers_of(response), _as_bytes(stored), None
    encoding = headers.get("content-encoding", "identity")
    # Some clients hand vcrpy a body that is unpacked already, and it then stands there as text.
    if isinstance(stored, bytes) and stored and encoding != "identity":
        body = decompressed(headers, stored)
        if body == stored:
            lacks = f"cannot be unpacked as {encoding}; record with decode_compressed_response=True"
    return CapturedCall(call, HttpReply(status, headers, body), reply_lacks=lacks)


def _headers_of(message: Any) -> Headers:
    return Headers(
        (name, value)
        for name, values in (message.get("headers") or {}).items()
        for value in (values if isinstance(values, list) else [values])
    )


def _as_bytes(body: Any) -> bytes:
    """What aiohttp was given as `json=` may stand there as data."""
    if body is None or isinstance(body, bytes):
        return body or b""
    return (body if isinstance(body, str) else json.dumps(body)).encode(errors="replace")


CASSETTE = CaptureFormat(
    "a vcrpy cassette",
    "a vcrpy cassette has no times, no tools' own calls, no output and no exit code",
    _interactions_in,
    _read,
)
