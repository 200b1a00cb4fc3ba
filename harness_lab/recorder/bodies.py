"""The bytes of a request or a reply as JSON data, structured where that loses nothing."""

import binascii
import json
from collections.abc import Iterator
from typing import Any

from .parts import Line
from .secrets.looks import compiled
from .secrets.redacting import without_secrets

LARGEST_BODY = 8 << 20
# The ways in which servers write JSON. A tool may hand on the very text.
LAYOUTS: dict[str, dict[str, Any]] = {
    "spaced": {},
    "tight": {"separators": (",", ":")},
    "spaced unicode": {"ensure_ascii": False},
    "tight unicode": {"separators": (",", ":"), "ensure_ascii": False},
}
# The keys under which streams bring a text piece by piece.
_PIECE = (
    r'"(content|text|delta|arguments|partial_json|thinking|reasoning_content)":\s*'
    r'"([^"\\]*(?:\\.[^"\\]*)*)"'
)


def request_fields(body: bytes) -> Line:
    """`request` for a JSON object, and else `request_text` or `request_base64`."""
    if not body:
        return {}
    if body.lstrip()[:1] == b"{" and isinstance(parsed := _parsed(body), dict):
        return {"request": parsed}
    return _unstructured("request", body)


def reply_fields(body: bytes, *, of_a_model: bool) -> Line:
    """`reply` for JSON, and else `reply_text` or `reply_base64`."""
    if not body:
        return {}
    if len(body) <= LARGEST_BODY and isinstance(parsed := _parsed(body), dict):
        for name, layout in LAYOUTS.items():
            if json.dumps(parsed, **layout).encode(errors="replace") == body:
                return {"reply": parsed, "layout": name}
        if of_a_model:
            return {"reply": parsed}
    fields = _unstructured("reply", body)
    if of_a_model and "reply_text" in fields:
        fields["reply_text"] = _without_split_secrets(fields["reply_text"])
    return fields


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _unstructured(key: str, body: bytes) -> Line:
    if len(body) > LARGEST_BODY:
        return {f"{key}_left_out": len(body)}
    try:
        return {f"{key}_text": body.decode()}
    except UnicodeDecodeError:
        text = body.decode("latin-1")
        if without_secrets(text) != text:
            return {f"{key}_left_out": len(body)}
        return {f"{key}_base64": binascii.b2a_base64(body, newline=False).decode()}


def _without_split_secrets(stream: str) -> str:
    """A secret that comes in pieces can be recognized only once they are joined."""
    by_key: dict[str, list[Any]] = {}
    for piece in compiled(_PIECE).finditer(stream):
        by_key.setdefault(piece[1], []).append(piece)
    edits = sorted(edit for pieces in by_key.values() for edit in _edits(pieces))
    for start, end, text in reversed(edits):
        stream = stream[:start] + text + stream[end:]
    return stream


def _edits(pieces: list[Any]) -> Iterator[tuple[int, int, str]]:
    """The pieces that hold a secret become one, and the others stay as they came."""
    texts = [_parsed(b'"%b"' % piece[2].encode()) or "" for piece in pieces]
    whole = "".join(texts)
    if (clean := without_secrets(whole)) == whole:
        return
    first, last = 0, len(texts)
    while first < last - 1 and clean.startswith(texts[first]):
        clean, first = clean[len(texts[first]) :], first + 1
    while first < last - 1 and clean.endswith(texts[last - 1]):
        clean, last = clean[: len(clean) - len(texts[last - 1])], last - 1
    for at in range(first, last):
        yield pieces[at].start(2), pieces[at].end(2), json.dumps(clean)[1:-1] if at == first else ""
