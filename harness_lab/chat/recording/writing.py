"""Writes a recording in the form for git: run by run, with ids that only say where a thing is."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from harness_lab.chat.events import read_events, write_events
from harness_lab.chat.recording.events import Event, Http, Recording
from harness_lab.chat.recording.runs import grouped
from harness_lab.core.files.validation import Stored
from harness_lab.recorder.parts import Line, Packer
from harness_lab.recorder.tape import HEAD, cleaned

_TIMING = ("began", "ended", "process", "task", "after")
_OUTSIDE_ANY_RUN = "0"


def tidy_lines(recording: Recording, notes: list[Line] | None = None) -> list[Line]:
    """`notes` stand near the top. Two recordings that went alike differ in few lines."""
    grouping = grouped(recording)
    unlabelled = "new" if any(run.label for run in grouping.runs) else ""
    runs = [
        (run.label or f"{unlabelled}{at}", run.events) for at, run in enumerate(grouping.runs, 1)
    ]
    runs.append((_OUTSIDE_ANY_RUN, grouping.loose))
    ids = {e.id: f"{label}.{at}" for label, events in runs for at, e in enumerate(events, 1)}
    processes = {name: str(at) for at, name in enumerate(recording.processes, 1)}
    lines = [*cleaned(list(_opening(recording, processes))), *cleaned(notes or [])]
    parts = Counter[str]()
    label = ""

    def next_part() -> str:
        parts[label] += 1
        return f"{label}/{parts[label]}"

    packer = Packer(next_part, cleaned)
    for label, events in runs:
        for event in events:
            lines += packer.lines_for(_line_of(event, label, ids))
    lines += cleaned(list(ending_lines(recording)))
    lines.append({"event": "timing", "of": _timing(recording, ids, processes)})
    return lines


def _opening(recording: Recording, processes: dict[str, str]) -> Iterator[Line]:
    program = recording.program
    if program is not None:
        yield {**HEAD, "event": "program", **fields_set(program)}
    for name, process in recording.processes.items():
        yield {**HEAD, "event": "process", **fields_set(process), "process": processes[name]}
    if program is None and not recording.processes:
        yield {**HEAD, "event": "process", "process": "1"}


def ending_lines(recording: Recording) -> Iterator[Line]:
    """What the command printed and changed, and how it ended."""
    yield from ({"event": "output", "text": text} for text in recording.output)
    for place, change in sorted(recording.effects.items()):
        yield {"event": "effect", "on": place, "change": change}
    if recording.lost:
        yield {"event": "lost", "count": recording.lost}
    if recording.end is not None:
        yield {"event": "end", **fields_set(recording.end)}


def fields_set(stored: Stored) -> Line:
    """Those that say something."""
    declared = type(stored).model_fields
    return {
        name: value
        for name, value in vars(stored).items()
        if declared[name].is_required() or value or (value is not None and name in _MAY_BE_EMPTY)
    }


_MAY_BE_EMPTY = ("request", "reply", "reply_events", "rejected", "text")


def _line_of(event: Event, label: str, ids: dict[str, str]) -> Line:
    line = {name: value for name, value in fields_set(event).items() if name not in _TIMING}
    line["id"] = ids[event.id]
    line.pop("run", None)
    if label != _OUTSIDE_ANY_RUN:
        line["run"] = label
    if line.pop("parent", None) in ids:
        line["parent"] = ids[str(event.parent)]
    if isinstance(event, Http) and (events := _stream_in(event.reply_text)):
        del line["reply_text"]
        line["reply_events"] = events
    return line


def _stream_in(text: str | None) -> list[dict[str, Any]]:
    """Its events, unless they would say less than the text does."""
    events = list(read_events(text)) if text and text.endswith("\n\n") else []
    if not events or write_events(events).count("\n") != str(text).count("\n"):
        return []
    if any(not isinstance(data, dict | str) or "\n" in json.dumps(name) for data, name in events):
        return []
    return [{"event": name, "data": data} if name else {"data": data} for data, name in events]


def _timing(recording: Recording, ids: dict[str, str], processes: dict[str, str]) -> Line:
    start = recording.program.started if recording.program else 0.0
    numbers: dict[str, str] = {}

    def short(task: str) -> str:
        return ":".join(numbers.setdefault(part, str(len(numbers))) for part in task.split(":"))

    return {
        ids[event.id]: [
            round(event.began - start, 6),
            round(event.ended - start, 6),
            processes.get(event.process, "1"),
            short(event.task),
            ids.get(event.after or ""),
        ]
        for event in recording.events
        if event.id in ids
    }
