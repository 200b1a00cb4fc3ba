"""Reads a log in any format of `formats/` as conversations in the normal form."""

from collections.abc import Iterable, Iterator
from typing import Any

from harness_lab.errors import UsageError
from harness_lab.files.limits import refuse_deep_nesting
from harness_lab.files.reading import read_json_values
from harness_lab.files.writing import FilePath
from harness_lab.logs.genai import AgentRun
from harness_lab.logs.log_format import Conversation as Conversation
from harness_lab.logs.log_format import LogEntry, LogFormat
from harness_lab.logs.registry import known_formats


def read_conversations(path: FilePath) -> list[Conversation]:
    """The messages of each run in a log."""
    return [Conversation(entry.messages, entry.metadata, entry.unknown) for entry in read_log(path)]


def read_log(path: FilePath) -> list[Conversation | AgentRun]:
    """As `read_conversations`, with all that spans know beyond the messages."""
    return log_in(read_json_values(path), path)


def log_in(values: Iterable[tuple[int, Any]], path: FilePath) -> list[Conversation | AgentRun]:
    """As `read_log`, from what `read_json_values` gave. One file may mix formats."""
    entries: dict[LogFormat, list[LogEntry]] = {log_format: [] for log_format in known_formats()}
    for line, value in values:
        place = f"{path}, line {line}"
        refuse_deep_nesting(value, place)
        for entry in _entries(value, place):
            entries[_format_of(entry)].append(entry)
    found = [run for log_format, own in entries.items() if own for run in log_format.read(own)]
    if not found:
        raise UsageError(f"{path}: no conversations in the file")
    return found


def _entries(value: Any, place: str) -> Iterator[LogEntry]:
    if isinstance(value, list) and not (
        value and any(f.recognizes(value) for f in known_formats())
    ):
        for number, item in enumerate(value, 1):
            yield LogEntry(item, f"{place}, conversation {number}")
    else:
        yield LogEntry(value, place)


def _format_of(entry: LogEntry) -> LogFormat:
    value, place = entry
    for log_format in known_formats():
        if log_format.recognizes(value):
            return log_format
    if isinstance(value, dict) and value.get("kind") == "trace":
        raise UsageError(f"{place}: a stored trace, where a conversation log is needed")
    raise UsageError(f'{place}: expected a list of messages, or an object with "messages"')
