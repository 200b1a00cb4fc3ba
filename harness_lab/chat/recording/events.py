"""The shape of a recording, format 2. Keys that it does not know are ignored."""

import base64
import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field

from harness_lab.chat.events import Event as StreamEvent
from harness_lab.chat.events import write_events
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import ModelRequest, model_request
from harness_lab.core.files.validation import Stored
from harness_lab.core.records.recorded import RunFacts
from harness_lab.recorder.bodies import LAYOUTS

_LOOPBACK = ("localhost", "::1", "0.0.0.0")
# The openai and anthropic clients try these again, and any status from 500.
_RETRIED = (408, 409, 429)
# In a service, a value that is older than this is not of the run.
_SECONDS_BEFORE_A_RUN = 600


class Program(Stored):
    """A command that was watched as a whole. `steps` has the layer of each `--step`."""

    program: str
    command: list[str]
    started: float
    commit: str | None = None
    steps: dict[str, str] = Field(default_factory=dict)
    through_proxy: bool = False


class Process(Stored):
    process: str
    program: str | None = None
    python: str | None = None
    started: float = 0.0
    utc_offset: int = 0
    folder: str | None = None
    temp: str | None = None
    host: str | None = None
    steps: dict[str, str] = Field(default_factory=dict)


class End(Stored):
    """How a command ended. With `troubles`, some of what it did is missing."""

    exit: int
    ended: float = 0.0
    packages: dict[str, str] = Field(default_factory=dict)
    troubles: list[str] = Field(default_factory=list)
    has_effects: bool = False
    # Set for a recording that was not of a command, so that it can stand beside one that is.
    is_assumed: bool = False


class Event(Stored):
    """Something that a process did.

    `parent` is the step that it happened in, and `after` the last call of a model in its context.
    `run` names its conversation, where that is settled.
    """

    event: str
    id: str
    process: str = ""
    began: float = 0.0
    ended: float = 0.0
    task: str = ""
    parent: str | None = None
    after: str | None = None
    test: str | None = None
    run: str | None = None
    source: str | None = None
    cancelled: bool = False


class Http(Event):
    """One request and its reply. Of each, at most one of the forms is set.

    `variables` held its key. `served` and `doubt` are a replay's: see `Recorded`.
    """

    method: str
    url: str
    agent: str | None = None
    request: Any = None
    request_text: str | None = None
    request_base64: str | None = None
    request_left_out: Any = None
    status: int | None = Field(default=None, ge=100, le=599)
    headers: dict[str, str] = Field(default_factory=dict)
    reply: Any = None
    layout: str | None = None
    reply_events: list[dict[str, Any]] | None = None
    reply_text: str | None = None
    reply_base64: str | None = None
    reply_left_out: Any = None
    left_early: bool = False
    error: str | None = None
    in_process: bool = False
    over_websocket: bool = False
    own: bool = False
    variables: list[str] = Field(default_factory=list)
    served: str | None = None
    doubt: str | None = None

    @property
    def asked(self) -> ModelRequest | None:
        """None unless it asks a model, in an API that we can read."""
        is_model = self.event == "model" and not self.own
        return model_request(self.url, self.request) if is_model else None

    @property
    def sent(self) -> Any:
        """The body of the request, in whichever form it has."""
        return (
            self.request if self.request is not None else self.request_text or self.request_base64
        )

    @property
    def reply_bytes(self) -> bytes:
        if self.reply_base64 is not None:
            return base64.b64decode(self.reply_base64)
        if self.reply_events is not None:
            text = write_events(
                StreamEvent(e.get("data"), e.get("event")) for e in self.reply_events
            )
        elif self.reply is not None:
            text = json.dumps(self.reply, **LAYOUTS.get(self.layout or "", {}))
        else:
            text = self.reply_text or ""
        return text.encode(errors="replace")

    @property
    def model_reply(self) -> ModelReply | None:
        if self.status is None:
            return None
        kind = self.headers.get("content-type", "")
        return ModelReply.of_bytes(self.status, kind, self.reply_bytes)

    @property
    def may_be_retried(self) -> bool:
        status = self.status or 0
        return self.error is not None or status >= 500 or status in _RETRIED

    @property
    def origin(self) -> str:
        return origin_of(self.url)


def origin_of(url: str) -> str:
    """The host and any port. The names of this machine are all `localhost`."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return ""
    host = "localhost" if host in _LOOPBACK or host.startswith("127.") else host
    return host if port is None else f"{host}:{port}"


class Raising(Event):
    """`text` and `frames` are set for a failure, and not for control flow."""

    raised: str | None = None
    text: str | None = None
    frames: list[dict[str, Any]] = Field(default_factory=list)
    in_thread: bool = False

    @property
    def described(self) -> str:
        return f"{self.raised}: {self.text}" if self.text else str(self.raised)

    @property
    def line_that_raised(self) -> str | None:
        return next((str(f.get("at")) for f in reversed(self.frames) if f.get("own")), None)


class Function(Raising):
    """A call of one of the user's functions.

    `found` says that nobody named or declared it. `about` has the words that it was asked about.
    """

    name: str
    layer: str
    found: bool = False
    about: str = ""
    args: dict[str, Any] = Field(default_factory=dict)
    result: dict[str, Any] = Field(default_factory=dict)
    failed: list[dict[str, Any]] = Field(default_factory=list)
    rejected: bool | None = None


class TestOutcome(Event):
    __test__ = False

    outcome: str
    text: str = ""


EVENTS: dict[str, type[Event]] = {
    "model": Http,
    "http": Http,
    "step": Function,
    "crash": Raising,
    "test": TestOutcome,
}


@dataclass(eq=False)
class Recording:
    """One command, or else all the processes that watched themselves.

    `lacks` says what a file of an earlier format could not hold. `notes` are lines that other
    code reads, by their event.
    """

    program: Program | None = None
    processes: dict[str, Process] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    output: list[str] = field(default_factory=list)
    effects: dict[str, Any] = field(default_factory=dict)
    end: End | None = None
    lost: int = 0
    lacks: str | None = None
    notes: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    # Kept by `grouped`, since several readers need it.
    grouping: Any = field(default=None, repr=False)

    @property
    def exchanges(self) -> list[Http]:
        return [event for event in self.events if isinstance(event, Http)]

    @property
    def unread_routes(self) -> Counter[str]:
        """Of the calls that look like a model's, in an API that we cannot read."""
        unread = (e for e in self.exchanges if e.event == "model" and not (e.own or e.asked))
        return Counter(f"{each.method} {urlsplit(each.url).path}" for each in unread)

    @property
    def named_steps(self) -> dict[str, str]:
        holders = [self.program] if self.program else self.processes.values()
        return {name: layer for holder in holders for name, layer in holder.steps.items()}

    @property
    def incomplete(self) -> str | None:
        """Why some of what the program did may be missing."""
        if self.end is not None and self.end.troubles:
            return self.end.troubles[0]
        if self.lost:
            return f"{self.lost} events could not be written"
        if self.program is not None and self.end is None:
            return "it does not say how the program ended: `watch` was killed, or the disk was full"
        return None

    def facts_of(self, events: list[Event]) -> RunFacts | None:
        """For a run with these events."""
        process = self.processes.get(events[0].process) if events else None
        if (process := process or next(iter(self.processes.values()), None)) is None:
            return None
        began = min((event.began for event in events), default=process.started)
        ended = max((event.ended for event in events), default=began)
        if self.program is None:
            began = max(process.started, began - _SECONDS_BEFORE_A_RUN)
        else:
            began, ended = self.program.started, max(ended, self.end.ended if self.end else 0)
        return RunFacts(
            began, ended, process.utc_offset, process.folder, process.temp, process.host
        )
