"""Makes a recording of the HTTP calls that another tool captured."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.recording.captured_call import CapturedCall, CaptureFormat
from harness_lab.chat.recording.cassettes import CASSETTE, is_yaml_cassette
from harness_lab.chat.recording.events import Event, Http, Recording
from harness_lab.chat.recording.har import HAR
from harness_lab.core.errors import UsageError
from harness_lab.core.files.json_values import OnBroken, read_json_values
from harness_lab.core.files.validation import InvalidData, validated
from harness_lab.core.files.writing import FilePath
from harness_lab.core.files.yaml_documents import read_yaml
from harness_lab.recorder.exchanges import event_of_ended_call
from harness_lab.recorder.parts import Line
from harness_lab.recorder.routes import routes_at
from harness_lab.recorder.tape import cleaned

CAPTURE_FORMATS = (CASSETTE, HAR)


def values_in(path: FilePath, on_broken: OnBroken | None = None) -> Iterator[tuple[int, Any]]:
    """As `read_json_values`, and a cassette in YAML is one value."""
    if not is_yaml_cassette(path):
        yield from read_json_values(path, on_broken)
        return
    try:
        cassette = read_yaml(path)
    except UsageError as error:
        if on_broken is None:
            raise
        on_broken(error, str(path))
    else:
        yield 1, cassette


def capture_format_of(value: Any) -> CaptureFormat | None:
    return next((each for each in CAPTURE_FORMATS if each.entries_in(value) is not None), None)


def recording_from(
    value: Any, capture: CaptureFormat, place: str, on_broken: OnBroken | None = None
) -> Recording:
    """A call that cannot be read is refused, unless `on_broken` is there to be told of it."""
    read: list[tuple[Line, tuple[float, float] | None]] = []
    for number, entry in enumerate(capture.entries_in(value) or (), 1):
        try:
            if (captured := capture.read(entry)) is not None:
                read.append((_line_of(captured), captured.times))
        except (InvalidData, LookupError, TypeError, ValueError, AttributeError) as error:
            what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            where = f"{place}, call {number}"
            refusal = UsageError(f"{where}: cannot read this call of {capture.name}: {what}")
            if on_broken is None:
                raise refusal from None
            on_broken(refusal, where)
    has_times = all(times for _, times in read)
    events: list[Event] = []
    # Only now is every key known, and an early reply may hold one that a later request sends.
    for at, (line, times) in enumerate(read):
        began, ended = times if times and has_times else (at + 0.0, at + 0.5)
        placing = {"id": str(at), "began": began, "ended": ended}
        events.append(validated(Http, {**cleaned(line), **placing}))
    return Recording(events=sorted(events, key=lambda event: event.began), lacks=capture.lacks)


def _line_of(captured: CapturedCall) -> Line:
    """What a model was asked or said must be there: its absence would pass for a fault, or none."""
    call = captured.call
    line = event_of_ended_call(call, captured.ending)
    if call.method == "POST" and not call.body and any(r.api for r, _ in routes_at(call.url)):
        raise ValueError("the body of the request to a model was not saved")
    if captured.reply_lacks:
        if line["event"] == "model":
            raise ValueError(f"the model's reply {captured.reply_lacks}")
        line = {key: part for key, part in line.items() if not key.startswith("reply")}
        line["reply_left_out"] = True
    validated(Http, {**line, "id": ""})
    return line
