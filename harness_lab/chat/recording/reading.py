"""Reads the lines of recordings into events."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.recording.captures import capture_format_of, recording_from, values_in
from harness_lab.chat.recording.events import EVENTS, End, Event, Http, Process, Program, Recording
from harness_lab.core.errors import UsageError
from harness_lab.core.files.json_values import OnBroken
from harness_lab.core.files.reading import check_version
from harness_lab.core.files.validation import InvalidData, validated
from harness_lab.core.files.writing import FilePath
from harness_lab.core.migrations import recorded_exchange
from harness_lab.recorder.parts import PACKED_KEYS
from harness_lab.recorder.tape import FORMAT

LACKS_OF_FORMAT_1 = "it has no times, no tools' own calls, no output and no exit code"


def opens_a_recording(value: Any) -> bool:
    return isinstance(value, dict) and value.get("kind") == "recording" and "format" in value


class Reader:
    """Takes the lines of any number of files, each file in its order."""

    def __init__(self) -> None:
        self._recordings: list[Recording] = []
        self._by_program: dict[str | None, Recording] = {}
        self._by_process: dict[str, Recording] = {}
        self._latest: Recording | None = None
        self._parts: dict[str, Any] = {}
        self._of_format_1: dict[str, dict[str, Any]] = {}
        self._file: str | None = None

    def takes(self, value: Any, file: str) -> bool:
        """Whether the line is one of a recording. Traces may stand in the same file."""
        if opens_a_recording(value):
            self._file = file
            return True
        is_ours = isinstance(value, dict) and not value.keys().isdisjoint(("event", "part", "api"))
        return is_ours and file == self._file

    def add(self, line: dict[str, Any], place: str) -> None:
        if opens_a_recording(line):
            check_version(line, place, "recording", FORMAT)
        try:
            self._add(line)
        except InvalidData as error:
            raise UsageError(f"{place}: {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise UsageError(f"{place}: cannot read this line of a recording: {what}") from None

    def _add(self, line: dict[str, Any]) -> None:
        kind = line.get("event")
        if "part" in line:
            self._parts[line["part"]] = line["value"] if "value" in line else self._list(line)
        elif kind is None:
            if not opens_a_recording(line):
                key, event = recorded_exchange(line)
                validated(Http, {**event, "id": ""})
                self._of_format_1[key] = event
        elif kind == "program":
            self._begin(validated(Program, line))
        elif kind == "process":
            self._join(validated(Process, line))
        else:
            self._add_to(self._recording_of(line), kind, line)

    def _list(self, line: dict[str, Any]) -> list[Any]:
        before = self._part(line["extends"]) if "extends" in line else []
        return [*before, *map(self._part, line["items"])]

    def _part(self, id: str) -> Any:
        if id not in self._parts:
            raise ValueError(f"no earlier line has the part {id!r}")
        return self._parts[id]

    def _begin(self, program: Program) -> None:
        """Each of its processes says so again."""
        known = self._by_program.get(program.program)
        if known is None or known.end is not None:
            known = self._by_program[program.program] = Recording(program)
            self._recordings.append(known)
        self._latest = known

    def _join(self, process: Process) -> None:
        if process.program not in self._by_program:
            self._recordings.append(self._by_program.setdefault(process.program, Recording()))
        self._latest = self._by_process[process.process] = self._by_program[process.program]
        self._latest.processes[process.process] = process

    def _recording_of(self, line: dict[str, Any]) -> Recording:
        found = self._by_process.get(line.get("process", ""))
        if "program" in line:
            found = self._by_program.get(line["program"])
        if (found := found or self._latest) is None:
            raise ValueError("no earlier line says which process it is from")
        return found

    def _add_to(self, recording: Recording, kind: str, line: dict[str, Any]) -> None:
        if kind in EVENTS:
            recording.events.append(event_from(self._unpacked(line)))
        elif kind == "output":
            recording.output.append(str(line["text"]))
        elif kind == "effect":
            recording.effects[str(line["on"])] = line["change"]
        elif kind == "end":
            recording.end = validated(End, line)
        elif kind == "lost":
            recording.lost += int(line["count"])
        elif kind == "timing":
            _set_timing(recording, line["of"])
        else:
            recording.notes.setdefault(kind, []).append(line)

    def _unpacked(self, line: dict[str, Any]) -> dict[str, Any]:
        for key in PACKED_KEYS:
            for name, id in line.get(f"{key}_parts", {}).items():
                line[key][name] = self._part(id)
        return line

    def recordings(self) -> Iterator[Recording]:
        """Once every line is added."""
        if self._of_format_1:
            events = [
                event_from({**line, "id": str(at), "began": at + 0.0, "ended": at + 0.5})
                for at, line in enumerate(self._of_format_1.values())
            ]
            yield Recording(events=events, lacks=LACKS_OF_FORMAT_1)
        for recording in self._recordings:
            recording.events.sort(key=lambda event: event.began)
            _mark_own(recording)
            _leave_out_what_tools_ran(recording)
            yield recording


def event_from(line: dict[str, Any]) -> Event:
    return validated(EVENTS[line["event"]], line)


def _set_timing(recording: Recording, timing: dict[str, list[Any]]) -> None:
    """A tidy file keeps what differs on every run in one line, in seconds from the start."""
    start = recording.program.started if recording.program else 0.0
    began, ended, process, task, after = 0.0, 0.0, next(iter(recording.processes), ""), "", None
    for event in recording.events:
        began, ended, process, task, after = timing.get(event.id, (ended, ended, process, "", None))
        vars(event).update(began=start + began, ended=start + ended)
        vars(event).update(process=process, task=task, after=after)


def _mark_own(recording: Recording) -> None:
    """A port of the program's own is not the world, unless a scripted model answers there."""
    origins = {f"localhost:{note.get('port')}" for note in recording.notes.pop("port", ())}
    exchanges = recording.exchanges
    asking = [each for each in exchanges if each.event == "model"]
    for origin in origins & {each.origin for each in asking} if origins else ():
        here = [each for each in asking if each.origin == origin]
        others = [each for each in asking if each.origin != origin]
        # A program may offer a model's API itself, and ask a real one behind it.
        if not all(_encloses_one_of(each, others) for each in here):
            origins.remove(origin)
    for each in exchanges:
        if (each.in_process and each.event == "http") or (origins and each.origin in origins):
            vars(each)["own"] = True


def _leave_out_what_tools_ran(recording: Recording) -> None:
    """A script that an agent runs between two calls of its model may crash, or have tests.

    That is no ending of the program's. The model is told of it, which is what counts.
    """
    spans: dict[str, tuple[float, float]] = {}
    for each in (each for each in recording.exchanges if each.event == "model"):
        spans[each.process] = spans.get(each.process, (each.ended,))[0], each.began
    ended = {event.process: event.ended for event in recording.events}
    inner = {
        name
        for name, process in recording.processes.items()
        if name in ended and name not in spans
        if any(first < process.started and ended[name] < last for first, last in spans.values())
    }
    if inner:
        recording.events = [
            event
            for event in recording.events
            if event.process not in inner or event.event not in ("crash", "test")
        ]
        for event in (event for event in recording.events if event.process in inner):
            event.test = None


def _encloses_one_of(outer: Http, others: list[Http]) -> bool:
    return any(outer.began < inner.began and inner.ended <= outer.ended + 0.05 for inner in others)


def read_recordings(path: FilePath, on_broken: OnBroken | None = None) -> list[Recording]:
    """Each program, cassette or HAR in the file. Lines of another kind are passed over."""
    reader, captured = Reader(), []
    for number, value in values_in(path, on_broken):
        for line in value if isinstance(value, list) else [value]:
            if reader.takes(line, str(path)):
                reader.add(line, f"{path}, line {number}")
            elif capture := capture_format_of(line):
                captured.append(recording_from(line, capture, f"{path}, line {number}", on_broken))
    return [*reader.recordings(), *captured]
