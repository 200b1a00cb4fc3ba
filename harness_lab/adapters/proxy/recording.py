"""Recordings: JSON Lines, a header and then one request with its reply to a line."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt

from harness_lab.chat.events import Event, as_text, json_or_text, write_array, write_events
from harness_lab.chat.registry import APIS
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import ModelRequest
from harness_lab.chat.wire.routes import said_by_route
from harness_lab.core.errors import NothingToScore, UsageError, unknown_name
from harness_lab.core.files.kinds import Kind
from harness_lab.core.files.reading import check_version, read_json_values
from harness_lab.core.files.validation import InvalidData, validated
from harness_lab.core.files.writing import FilePath, append_json_line, require_addable
from harness_lab.core.values.replies import Asked, NotRecorded, OnMiss, ReplyStore
from harness_lab.recorder.secrets.names import REDACTED
from harness_lab.recorder.secrets.scrubbing import json_scrubber

FORMAT = 1
KIND = "recording"


def request_key(api: str, body: dict[str, Any]) -> tuple[str, str]:
    return api, _digest(body)


def as_recorded(request: ModelRequest) -> dict[str, Any]:
    """The body, and what its API says in the URL: the model, and how the reply is streamed."""
    in_route = said_by_route(request.api, request.url)
    if "stream" in in_route:
        in_route["stream"] = "array" if request.streamed_as_array else "sse"
    return {**in_route, **request.body} if in_route else request.body


def _digest(body: dict[str, Any]) -> str:
    """Of the body as it is stored, so that a recording replays under another key."""
    return hashlib.sha256(json.dumps(json_scrubber()(body), sort_keys=True).encode()).hexdigest()


class RecordingWriter:
    """Adds to the file as each reply ends, so that a proxy which is killed loses nothing."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        require_addable(path, Kind.RECORDING)
        if not (Path(path).is_file() and _starts_a_recording(path)):
            append_json_line(path, {"format": FORMAT, "kind": KIND}, Kind.RECORDING)

    def add(self, api: str, asked: Asked, body: dict[str, Any], reply: ModelReply) -> None:
        line = {"api": api, "occurrence": asked.occurrence, "request": body}
        stored = json_scrubber()({**line, "reply": _stored(reply)})
        append_json_line(self._path, stored, Kind.RECORDING)


def _stored(reply: ModelReply) -> dict[str, Any]:
    head = {
        "status": reply.status,
        "content_type": reply.content_type,
        "headers": dict(reply.retry_headers),
    }
    if reply.streamed and reply.message is not None:
        # A secret that comes in pieces can be recognized only once they are joined.
        whole = reply.completion
        if (clean := json_scrubber()(whole)) != whole:
            reply = reply.with_completion(clean)
    if not reply.has_event_frames:
        return {**head, "body": json_or_text(reply.body)}
    events = [
        {"event": name, "data": data} if name else {"data": data} for data, name in reply.events
    ]
    return {**head, "events": events}


class _Event(BaseModel):
    event: str | None = None
    data: Any


class _Reply(BaseModel):
    status: int = Field(ge=200, le=599)
    content_type: str
    headers: dict[str, str] = {}
    body: Any = ""
    events: list[_Event] | None = None

    def on_the_wire(self) -> ModelReply:
        if self.events is None and self.status == 200 and isinstance(self.body, list):
            body = write_array(map(Event, self.body))
        elif self.events is None:
            body = as_text(self.body)
        else:
            body = write_events(Event(event.data, event.event) for event in self.events)
        return ModelReply(self.status, self.content_type, body, tuple(self.headers.items()))


def _known_api(name: str) -> str:
    if name not in (known := [api.name for api in APIS]):
        raise ValueError(unknown_name("API", name, known))
    return name


class _Line(BaseModel):
    api: Annotated[str, AfterValidator(_known_api)]
    occurrence: NonNegativeInt
    request: dict[str, Any]
    reply: _Reply


class Replay:
    """Where the file holds one request and occurrence twice, the later line counts."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        if not _starts_a_recording(path):
            raise UsageError(f"{path}: the file is empty")
        lines = list(_lines(path))
        self._replies = ReplyStore[_Reply](OnMiss.REFUSE)
        for line in lines:
            self._replies.add(
                Asked(request_key(line.api, line.request), line.occurrence), line.reply
            )
        texts = {field for line in lines for field in _text_fields(line.request)}
        shown = {name for name, is_hidden in texts if not is_hidden}
        self._hidden = {name for name, _ in texts} - shown

    def as_stored(self, value: Any) -> Any:
        """Hides the fields that the recording hides, whichever release or key made it."""
        if isinstance(value, list):
            return list(map(self.as_stored, value))
        if not isinstance(value, dict) or not self._hidden:
            return value
        return {
            key: REDACTED if key in self._hidden and isinstance(part, str) else self.as_stored(part)
            for key, part in value.items()
        }

    def reply_to(self, asked: Asked) -> ModelReply:
        try:
            return cast(_Reply, self._replies.reply_to(asked)).on_the_wire()
        except NotRecorded as miss:
            later = f"reply to occurrence {asked.occurrence + 1} of this request"
            lacking = later if miss.is_known else "request with this body"
            raise NothingToScore(f"{self._path} has no {lacking}") from None


def _text_fields(value: Any) -> Iterator[tuple[str, bool]]:
    """The name of each field that holds text, and whether that is redacted."""
    if isinstance(value, dict):
        yield from ((key, part == REDACTED) for key, part in value.items() if isinstance(part, str))
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from _text_fields(part)


def _starts_a_recording(path: FilePath) -> bool:
    """False for an empty file. Any other file is refused."""
    for _, header in read_json_values(path):
        if not _is_header(header, path):
            raise UsageError(f"{path}: not a recording that `harness-lab proxy` wrote")
        return True
    return False


def _is_header(value: Any, path: FilePath) -> bool:
    is_header = isinstance(value, dict) and value.get("kind") == KIND
    return is_header and bool(check_version(value, path, KIND, FORMAT))


def _lines(path: FilePath) -> Iterator[_Line]:
    for number, value in read_json_values(path):
        if _is_header(value, path):
            continue
        try:
            yield validated(_Line, value)
        except InvalidData as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
