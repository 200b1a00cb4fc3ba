"""A quick proof that two replays went alike, which spares reading their conversations."""

from typing import Any

from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.evidence import Evidence, GoodRuns
from harness_lab.chat.recording.events import Recording
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Trace

_COMPARED = (
    *("event", "test", "cancelled", "method", "request", "request_text", "request_base64"),
    *("served", "doubt", "error", "name", "args", "result", "raised", "outcome"),
)


def went_alike(before: Recording, now: Recording) -> bool:
    if now.incomplete or any(each.doubt for each in now.exchanges):
        return False
    # To `==`, 1 and 1.0 and True are the same.
    return repr(_facts_of(before)) == repr(_facts_of(now))


def _facts_of(recording: Recording) -> list[Any]:
    events = sorted(recording.events, key=lambda event: event.began)
    rows: list[Any] = [[vars(event).get(name) for name in _COMPARED] for event in events]
    others = (each for each in recording.exchanges if each.event != "model" or each.own)
    rows += [(each.url, each.status, each.reply_bytes) for each in others]
    end = recording.end and (recording.end.exit, recording.end.troubles, recording.end.packages)
    return [rows, recording.output, recording.effects, end]


def no_difference_in(replay: Recording) -> Comparison:
    count = len({event.test or event.run for event in replay.exchanges} - {None})
    runs = [Run(None, "bare", Trace()) for _ in range(count)]
    return Comparison(runs, runs, aligned=count, evidence=Evidence(GoodRuns([]), is_held=True))
