"""Counts what was read from a log, and what was not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness_lab.chat.recording.events import Recording
from harness_lab.chat.recording.runs import grouped
from harness_lab.core.values.describe import counted, shorten

_MOST_NAMED = 5
RECORDING = "a recording"


@dataclass(slots=True)
class Tally:
    """What was read of a log, and what was not.

    It is complete once the log has been read to its end. `formats` counts runs.
    """

    source: str
    files: int = 0
    formats: Counter[str] = field(default_factory=Counter)
    model_calls: int = 0
    tool_calls: int = 0
    unknown: Counter[str] = field(default_factory=Counter)
    runs_with_unknown: int = 0
    skipped_lines: int = 0
    first_skipped: str | None = None
    not_logs: list[str] = field(default_factory=list)
    lacks: list[str] = field(default_factory=list)

    def add_run(self, name: str, models: int, tools: int, unknown: Sequence[str] = ()) -> None:
        """Counts one run of the format `name`, with its calls."""
        self.formats[name] += 1
        self.model_calls += models
        self.tool_calls += tools
        self.add_unknown(unknown)

    def add_unknown(self, unknown: Sequence[str]) -> None:
        """Counts what could not be read of one run."""
        self.unknown.update(unknown)
        self.runs_with_unknown += bool(unknown)

    def add_recording(self, recording: Recording, name: str = RECORDING) -> None:
        """Counts its runs, and notes what it lacks."""
        self.formats[name] += 0
        grouping = grouped(recording)
        for run in grouping.runs:
            asked = [each for id, each in run.placed.items() if id not in grouping.retried]
            self.add_run(name, len(asked), sum(len(each.reply.calls) for each in asked))
        if recording.lacks and name != RECORDING:
            self.lacks.append(f"Only HTTP is judged: {recording.lacks}.")
        elif recording.lacks:
            self.lacks.append(f"The file lacks some of what `watch` records: {recording.lacks}.")
        if recording.incomplete:
            self.lacks.append(f"The recording is incomplete: {recording.incomplete}.")
        if unread := recording.unread_routes:
            calls = counted(unread.total(), "call")
            self.lacks.append(f"Could not read {calls} of a model: {counted_names(unread)}.")

    def to_dict(self) -> dict[str, Any]:
        """What the commands write under the key `read`."""
        return {
            "formats": dict(self.formats),
            "files": self.files,
            "runs": self.formats.total(),
            "model_calls": self.model_calls,
            "tool_calls": self.tool_calls,
            "unknown": dict(self.unknown),
            "runs_with_unknown": self.runs_with_unknown,
            "skipped_lines": self.skipped_lines,
            "not_logs": self.not_logs,
        }

    def headline(self) -> str:
        """One line with the formats and the counts."""
        names = counted_names(self.formats) if len(self.formats) > 1 else "".join(self.formats)
        counts = [
            counted(self.formats.total(), "run"),
            counted(self.model_calls, "model call"),
            counted(self.tool_calls, "tool call"),
        ]
        files = f" in {self.files} files" if self.files > 1 else ""
        return f"Read {shorten(self.source, 80)} as {names}: {', '.join(counts)}{files}."

    def omissions(self) -> list[str]:
        """A sentence for each kind of thing that was not read."""
        said = list(dict.fromkeys(self.lacks))
        if self.unknown:
            runs, shapes = counted(self.runs_with_unknown, "run"), counted_names(self.unknown)
            said.append(f"Left {runs} out of the judgement, for parts of unknown shape: {shapes}.")
        if self.skipped_lines:
            lines = counted(self.skipped_lines, "broken line")
            said.append(f"Skipped {lines}. The first: {shorten(self.first_skipped or '', 200)}")
        if self.not_logs:
            files = counted(len(self.not_logs), "file")
            said.append(f"Found no log in {files}: {first_few(self.not_logs)}.")
        return said


def counted_names(counts: Counter[str]) -> str:
    """The commonest few, each with its count."""
    return first_few([f"{shorten(name, 60)} ({count})" for name, count in counts.most_common()])


def first_few(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    """A list that fits in a line."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
