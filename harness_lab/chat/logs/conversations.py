"""Reads a log in any format of `formats/` as conversations in the normal form, or stored traces."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from harness_lab.chat.logs.genai import AgentRun
from harness_lab.chat.logs.log_files import (
    STORED_TRACES,
    entries_in,
    is_recorded,
    is_trace,
    known_formats,
    log_files,
    refusal_of,
    refuse_unread_kind,
)
from harness_lab.chat.logs.log_format import LogEntry, LogFormat
from harness_lab.chat.logs.log_format import LoggedChat as LoggedChat
from harness_lab.chat.logs.one_sided import marked_if_one_sided
from harness_lab.chat.logs.tally import Tally, first_few
from harness_lab.chat.logs.traces import calls_made, run_from
from harness_lab.chat.messages import calls_in
from harness_lab.chat.recording.captures import capture_format_of, recording_from, values_in
from harness_lab.chat.recording.events import Recording
from harness_lab.chat.recording.reading import Reader, opens_a_recording
from harness_lab.core.errors import UsageError
from harness_lab.core.files.limits import refuse_deep_nesting
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.run import Run
from harness_lab.core.values.describe import brief, describe_error

Logged = LoggedChat | AgentRun
Paths = FilePath | Iterable[FilePath]


class Log:
    """Files and folders, read once, as their runs are asked for. `tally` says what was read.

    With `skip_bad`, a line that cannot be read is counted, and not refused.
    """

    def __init__(self, paths: Paths, *, skip_bad: bool = False) -> None:
        names = path_names(paths)
        self.name = " ".join(names)
        self.files, others = log_files(names)
        self.tally = Tally(self.name, files=len(self.files), not_logs=others)
        self._skip_bad = skip_bad
        self._on_broken = self._skip if skip_bad else None
        self._last_skipped: str | None = None
        self._formats = known_formats()
        for name in names:
            refuse_unread_kind(name)
        if others and not self.files:
            raise UsageError(f"{self.name}: found no log among {first_few(others)}")

    def runs(self) -> Iterator[Logged | Run | Recording]:
        """Only formats that spread a run over several entries are held in memory."""
        runs = self.runs_in((file, values_in(file, self._on_broken)) for file in self.files)
        return marked_if_one_sided(runs, self.tally)

    def runs_in(
        self, files: Iterable[tuple[str, Iterable[tuple[int, Any]]]]
    ) -> Iterator[Logged | Run | Recording]:
        """As `runs`, given each file's JSON values with their lines."""
        held: dict[LogFormat, list[LogEntry]] = {}
        reader = Reader()
        for file, values in files:
            for line, value in values:
                if reader.takes(value, file):
                    self._add_to(reader, value, f"{file}, line {line}")
                else:
                    yield from self._runs_on(file, line, value, held)
            for log_format in [each for each in held if each.scope == "file"]:
                yield from self._read_together(log_format, held.pop(log_format))
        for log_format, entries in held.items():
            yield from self._read_together(log_format, entries)
        for recording in reader.recordings():
            self.tally.add_recording(recording)
            yield recording
        if not self.tally.formats:
            where = "file" if self.files == [self.name] else "files"
            sentences = [f"{self.name}: no conversations in the {where}", *self.tally.omissions()]
            raise UsageError(". ".join(sentences))

    def conversations(self) -> Iterator[Logged]:
        """As `runs`, where stored traces will not do."""
        for run in self.runs():
            if isinstance(run, Recording):
                raise UsageError(f"{self.name}: a recording, where a conversation log is needed")
            if isinstance(run, Run):
                raise UsageError(
                    f"{self.name}: a stored trace, where a conversation log is needed; traces "
                    "cannot be run again, so sweep a bench, such as hl.attach(function, cases=...)"
                )
            yield run

    def holds_traces(self) -> bool:
        """Whether the first run is a stored trace, or of a recording."""
        values = (v for file in self.files for _, v in values_in(file, lambda *_: None))
        entries = (each for value in values for each in entries_in(value, "", self._formats))
        for entry, known in entries:
            if opens_a_recording(entry.value) or (not known and is_recorded(entry.value)):
                return True
            if known:
                return False
        return False

    def traces(self) -> Iterator[Run | Recording]:
        """As `runs`, where only stored traces and recordings will do."""
        for run in self.runs():
            if not isinstance(run, Run | Recording):
                raise UsageError(
                    f"{self.name}: stored traces among conversation logs; give one kind"
                )
            yield run

    def _add_to(self, reader: Reader, value: Any, place: str) -> None:
        try:
            refuse_deep_nesting(value, place)
            reader.add(value, place)
        except UsageError as error:
            self._refuse_or_skip(error, place)

    def _runs_on(
        self, file: str, line: int, value: Any, held: dict[LogFormat, list[LogEntry]]
    ) -> Iterator[Logged | Run | Recording]:
        place = f"{file}, line {line}"
        try:
            refuse_deep_nesting(value, place)
        except UsageError as error:
            self._refuse_or_skip(error, place)
            return
        for entry, log_format in entries_in(value, place, self._formats):
            if log_format is not None and log_format.scope != "entry":
                held.setdefault(log_format, []).append(entry)
                continue
            try:
                runs = self._read_alone(log_format, entry)
            except UsageError as error:
                self._refuse_or_skip(error, entry.place)
            else:
                yield from runs

    def _read_alone(
        self, log_format: LogFormat | None, entry: LogEntry
    ) -> Sequence[Logged | Run | Recording]:
        if log_format is not None:
            return self._counted(log_format, _read(log_format, [entry]))
        if capture := capture_format_of(entry.value):
            recording = recording_from(entry.value, capture, entry.place, self._on_broken)
            self.tally.add_recording(recording, capture.name)
            return [recording]
        if not is_trace(entry.value):
            raise refusal_of(entry, self._formats)
        run = run_from(*entry)
        self.tally.add_run(STORED_TRACES, calls_made(run, "model"), calls_made(run, "tool"))
        return [run]

    def _read_together(self, log_format: LogFormat, entries: list[LogEntry]) -> list[Logged]:
        try:
            return self._counted(log_format, _read(log_format, entries))
        except UsageError:
            if not self._skip_bad:
                raise
        sound = []
        for entry in entries:
            try:
                _read(log_format, [entry])
                sound.append(entry)
            except UsageError as error:
                self._skip(error, entry.place)
        return self._counted(log_format, _read(log_format, sound) if sound else [])

    def _counted(self, log_format: LogFormat, runs: list[Logged]) -> list[Logged]:
        for run in runs:
            replies = [message for message in run.messages if message["role"] == "assistant"]
            counts = len(replies), sum(len(calls_in(reply)) for reply in replies)
            if isinstance(run, AgentRun):
                counts = run.model_calls, run.tool_calls
            name = run.read_as or log_format.name
            self.tally.add_run(name, *counts, run.unknown)
        return runs

    def _refuse_or_skip(self, error: UsageError, place: str) -> None:
        if not self._skip_bad:
            raise error from None
        self._skip(error, place)

    def _skip(self, error: UsageError, place: str) -> None:
        # A line of plain text may fail several times, since a date reads as three numbers.
        self.tally.skipped_lines += place != self._last_skipped
        self.tally.first_skipped = self.tally.first_skipped or str(error)
        self._last_skipped = place


def path_names(paths: Paths) -> tuple[str, ...]:
    """One path or several, as text."""
    listed = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not listed or not all(isinstance(path, str | os.PathLike) for path in listed):
        raise UsageError(f"a log is a file, a folder, or a list of these, not {brief(paths)}")
    return tuple(os.fspath(path) for path in listed)


def read_log(paths: Paths) -> list[Logged]:
    """Each run in a log."""
    return list(Log(paths).conversations())


def read_conversations(paths: Paths) -> list[LoggedChat]:
    """As `read_log`, without what spans know beyond the messages."""
    return [LoggedChat(run.messages, run.metadata, run.unknown) for run in read_log(paths)]


def log_in(values: Iterable[tuple[int, Any]], name: str) -> list[Logged]:
    """As `read_log`, for JSON values that are at hand, each with its line."""
    return [run for run in Log(name).runs_in([(name, values)]) if isinstance(run, Logged)]


def _read(log_format: LogFormat, entries: list[LogEntry]) -> list[Logged]:
    try:
        return list(log_format.read(entries))
    except UsageError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        reason = f"cannot be read as {log_format.name}: {describe_error(error)}"
        raise UsageError(f"{entries[0].place}: {reason}") from None
