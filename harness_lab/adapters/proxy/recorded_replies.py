"""Answers the model proxy's requests from a file, with the matching of `replay`."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from harness_lab.adapters.proxy.changed_requests import ChangedRequest, changes_between
from harness_lab.adapters.proxy.upstream import RETRY_HEADERS
from harness_lab.adapters.replay.matching import FindIds, Match, Matcher, Request
from harness_lab.adapters.replay.server import miss_text
from harness_lab.chat.recording.events import Event, Http, Recording
from harness_lab.chat.recording.reading import read_recordings
from harness_lab.chat.recording.runs import grouped
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import ModelRequest
from harness_lab.chat.wire.routes import said_by_route
from harness_lab.core.errors import NothingToScore, UsageError
from harness_lab.core.files.kinds import Kind, is_blank, kind_of
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.step_name import REPLY
from harness_lab.recorder.secrets.scrubbing import json_scrubber


def as_recorded(request: ModelRequest) -> dict[str, Any]:
    """The body, and what its API says in the URL: the model, and how the reply is streamed."""
    in_route = said_by_route(request.api, request.url)
    if "stream" in in_route:
        in_route["stream"] = "array" if request.streamed_as_array else "sse"
    return {**in_route, **request.body} if in_route else request.body


def _as_matched(request: ModelRequest) -> str:
    """Without secrets, so that a recording replays under another key."""
    return json.dumps(json_scrubber()(as_recorded(request)), sort_keys=True, default=str)


def model_calls_in(path: FilePath) -> Recording:
    """Where a request was recorded again in a later sitting, the later reply counts."""
    if not (recordings := read_recordings(path)) and kind_of(path) is not Kind.RECORDING:
        raise UsageError(f"{path}: {'the file is empty' if is_blank(path) else 'not a recording'}")
    latest: dict[tuple[Any, ...], Event] = {}
    occurrences = Counter[tuple[Any, ...]]()
    for number, recording in enumerate(recordings):
        for at, run in enumerate(grouped(recording).runs):
            for event in run.events:
                event.run = f"{number}.{at}"
        for each in recording.exchanges:
            if (asked := each.asked) is None or asked.translated_from:
                continue
            request = asked.api.name, _as_matched(asked)
            sitting = number, "" if recording.program else each.process
            occurrences[sitting, request] += 1
            key = request, occurrences[sitting, request]
            if not (each.cancelled and key in latest):
                latest[key] = each.model_copy(update={"request": json.loads(request[1])})
    processes = {name: each for one in recordings for name, each in one.processes.items()}
    return Recording(processes=processes, events=list(latest.values()))


class Served(NamedTuple):
    """`reply` is None where the upstream had failed."""

    request: str
    reply: ModelReply | None
    changes: list[ChangedRequest]


class RecordedReplies:
    """It goes on past a changed request, and keeps in `changes` how each one differed."""

    def __init__(self, recording: Recording, find_ids: FindIds = lambda *_: ()) -> None:
        self._matcher = Matcher(recording, find_ids)
        self._given_back: dict[str, list[Served]] = defaultdict(list)
        # Equal requests get their replies in the recorded order, whatever is asked between them.
        self._in_order: dict[str, deque[Http]] = defaultdict(deque)
        for each in recording.exchanges:
            self._in_order[json.dumps(each.request)].append(each)
        self.changes: list[ChangedRequest] = []

    def take(self, asking: ModelRequest) -> Served:
        """Raises `NothingToScore` where nothing can answer, and shows the nearest request."""
        if self._given_back.get(text := _as_matched(asking)):
            return self._given_back[text].pop()
        match = self._matcher.match(request := Request("POST", asking.url, text.encode()))
        changes, recorded = list(self._changes_in(match, text)), match.recorded
        if match.is_equal and self._in_order.get(text):
            recorded = self._in_order[text].popleft()
        if (recorded := self._matcher.answer_in(recorded, match)) is None:
            miss = miss_text(match, self._matcher.nearest_request(request))
            self.changes.append(ChangedRequest(None, str(REPLY), str(match.doubt)))
            raise NothingToScore(miss.removeprefix("harness-lab replay: "))
        if match.doubt or (match.is_extra and not changes):
            doubt = match.doubt or "the request is made more often than was recorded"
            changes.append(ChangedRequest(None, str(REPLY), doubt))
        self.changes += changes
        return Served(text, self._reply_of(recorded), changes)

    def give_back(self, served: Served) -> None:
        """For a reply that a fault kept from the client, so that a retry meets the same one."""
        self._given_back[served.request].append(served)

    def _changes_in(self, match: Match, text: str) -> Iterable[ChangedRequest]:
        if match.recorded is None or json.loads(text) == match.recorded.request:
            return ()
        sent = json.loads(self._matcher.renaming.as_recorded(text))
        return changes_between(match.recorded.request, sent)

    def _reply_of(self, recorded: Http) -> ModelReply | None:
        if recorded.status is None or recorded.error:
            return None
        headers = recorded.headers
        retry = tuple((name, headers[name]) for name in RETRY_HEADERS if name in headers)
        body = self._matcher.renaming.reply_of(recorded).decode(errors="surrogateescape")
        return ModelReply(recorded.status, headers.get("content-type", ""), body, retry)
