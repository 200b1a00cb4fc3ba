"""Reads HTTP archives: HAR 1.1 and 1.2."""

import base64
import math
from contextlib import suppress
from datetime import datetime
from email.message import Message
from typing import Any
from urllib.parse import urlencode

from harness_lab.chat.recording.captured_call import CapturedCall, CaptureFormat
from harness_lab.recorder.calls import HttpReply, NoAnswer
from harness_lab.recorder.framing import Headers, call_of

_NO_CONTENT = "was not saved; export the HAR with its content embedded"
# Chromium's own code for a call that the page gave up.
_GIVEN_UP = "net::ERR_ABORTED"
# A field of its own, in what its tools and Playwright export.
_OF_CHROMIUM = "_transferSize"
# Browsers read the five bytes that it leaves out as Latin-1 does.
_BYTES_OF_WINDOWS_1252 = {
    ord(shown): byte
    for byte in range(0x80, 0xA0)
    if (shown := bytes([byte]).decode("cp1252", "ignore"))
}
# A start is rounded to this, which must not make two calls in a row seem to overlap.
_MILLISECOND = 0.001


def _entries_in(value: Any) -> list[Any] | None:
    match value:
        case {"log": {"entries": list(entries)}} if "messages" not in value:
            return entries
    return None


def _read(entry: Any) -> CapturedCall | None:
    request, response = entry["request"], entry["response"]
    if request["url"].startswith(("data:", "blob:")):
        return None
    call = call_of(request["method"], request["url"], _headers_of(request), _sent(request), None)
    failure = response.get("_error") or response.get("_failureText")
    if response["status"] <= 0:
        ending = GeneratorExit() if failure == _GIVEN_UP else NoAnswer()
        return CapturedCall(call, ending, _times_of(entry))
    content = response["content"]
    headers = _headers_of(response, content.get("mimeType"))
    body = _bytes_of(content, headers.get("content-type", ""))
    if _OF_CHROMIUM in response and not content.get("encoding"):
        body = _as_chromium_got_it(body, headers.get("content-type", ""))
    error = NoAnswer() if failure and failure != _GIVEN_UP else None
    reply = HttpReply(response["status"], headers, body, not failure, error)
    # Browsers also give the size 0 to a stream that they did not keep.
    is_stream = "event-stream" in headers.get("content-type", "")
    is_kept = content.get("text") is not None and content.get("size", 0) <= 0
    is_empty = is_kept or (content.get("size") == 0 and not is_stream)
    lacks = None if body or failure or is_empty else _NO_CONTENT
    return CapturedCall(call, reply, _times_of(entry), lacks)


def _headers_of(message: Any, content_type: str | None = None) -> Headers:
    """Without those of HTTP/2 that only repeat the method, the URL or the status."""
    lines = [(each["name"], each["value"]) for each in message.get("headers") or ()]
    if content_type and "content-type" not in Headers(lines):
        lines.append(("content-type", content_type))
    return Headers(line for line in lines if not line[0].startswith(":"))


def _sent(request: Any) -> Any:
    """The body, or `...` where there was one and the file lacks it."""
    posted = request.get("postData") or {}
    if posted.get("text"):
        return _bytes_of(posted, "")
    if posted.get("params") and "urlencoded" in posted.get("mimeType", ""):
        return urlencode([(each["name"], each.get("value", "")) for each in posted["params"]])
    return ... if request.get("bodySize", 0) > 0 else None


def _bytes_of(content: Any, content_type: str) -> bytes:
    """A HAR holds text as UTF-8, whatever the character set that it was sent in."""
    text: str = content.get("text") or ""
    if encoding := content.get("encoding"):
        if encoding != "base64":
            raise ValueError(f"its body has the unknown encoding {encoding!r}")
        return base64.b64decode("".join(text.split()), validate=True)
    header = Message()
    header["content-type"] = content_type
    with suppress(LookupError, UnicodeError):
        return text.encode(header.get_content_charset("utf-8"))
    return text.encode(errors="replace")


def _as_chromium_got_it(body: bytes, content_type: str) -> bytes:
    """It saves text that names no character set as if it were Windows-1252, a stream's too."""
    if content_type.startswith("text/") and "charset" not in content_type.lower():
        with suppress(UnicodeError):
            return (
                body.decode().translate(_BYTES_OF_WINDOWS_1252).encode("latin-1").decode().encode()
            )
    return body


def _times_of(entry: Any) -> tuple[float, float] | None:
    if not entry.get("startedDateTime"):
        return None
    began = datetime.fromisoformat(entry["startedDateTime"]).timestamp()
    took = entry.get("time") or 0
    if not isinstance(took, int | float) or not math.isfinite(took):
        raise ValueError(f"its time is {took!r}, and no number of milliseconds")
    return began, began + max(took / 1000 - _MILLISECOND, _MILLISECOND / 2)


HAR = CaptureFormat(
    "a HAR file",
    "a HAR file has no tools' own calls, no output and no exit code",
    _entries_in,
    _read,
)
