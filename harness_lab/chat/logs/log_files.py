"""Finds the files of a log, and tells which format each of their values is in."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from harness_lab.chat.logs import formats
from harness_lab.chat.logs.log_format import LogEntry, LogFormat
from harness_lab.chat.logs.tally import RECORDING, first_few
from harness_lab.chat.logs.users_readers import users_formats
from harness_lab.chat.recording.captures import CAPTURE_FORMATS, capture_format_of
from harness_lab.chat.recording.cassettes import is_yaml_cassette
from harness_lab.chat.recording.reading import opens_a_recording
from harness_lab.core.errors import UsageError
from harness_lab.core.files.reading import read_json_values
from harness_lab.core.values.describe import brief
from harness_lab.core.values.discovery import declared_in

_BUILT_IN: list[LogFormat] = declared_in(formats, "FORMAT")


def known_formats() -> list[LogFormat]:
    """In the order in which they are asked."""
    return sorted([*users_formats(), *_BUILT_IN], key=lambda log_format: log_format.rank)


STORED_TRACES = "stored traces"
_MOST_KEYS = 12


def entries_in(
    value: Any, place: str, formats: Sequence[LogFormat]
) -> Iterator[tuple[LogEntry, LogFormat | None]]:
    """The value with its format, or else each item of a list with its own."""
    whole = None if value == [] else _format_of(value, formats)
    # The lines of a session may be saved as one list, and some of them look like messages.
    first = _format_of(value[0], formats) if whole and isinstance(value, list) else None
    whole = None if first and first.scope == "file" else whole
    if whole is None and isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield LogEntry(item, f"{place}, item {number}"), _format_of(item, formats)
    else:
        yield LogEntry(value, place), whole


def is_trace(value: Any) -> bool:
    """Whether a value is one of our own stored traces, of whatever version."""
    if not isinstance(value, dict) or "messages" in value or "format" not in value:
        return False
    return value.get("kind") == "trace" or "calls" in value


def is_recorded(value: Any) -> bool:
    """Whether a value is a stored trace, a cassette or a HAR, or opens a recording."""
    return is_trace(value) or opens_a_recording(value) or capture_format_of(value) is not None


def refusal_of(entry: LogEntry, formats: Sequence[LogFormat]) -> UsageError:
    """For an entry that no format recognizes."""
    value, place = entry
    if isinstance(value, dict) and value:
        has = f"it has the keys {first_few([brief(key) for key in value], _MOST_KEYS)}"
    else:
        has = f"it is {brief(value)}"
    known = [each.name for each in formats] + [each.name for each in CAPTURE_FORMATS]
    names = "; ".join(dict.fromkeys([*known, STORED_TRACES, RECORDING]))
    return UsageError(f"{place}: not in a known log format: {has}. The known formats: {names}")


def _format_of(value: Any, formats: Sequence[LogFormat]) -> LogFormat | None:
    return None if is_trace(value) else next((f for f in formats if f.recognizes(value)), None)


JSON_SUFFIXES = (".jsonl", ".json", ".ndjson", ".har")
_UNREAD_KINDS = {
    ".csv": "CSV",
    ".tsv": "TSV",
    ".yaml": "YAML",
    ".yml": "YAML",
    ".parquet": "Parquet",
}


def refuse_unread_kind(path: str) -> None:
    """Names a kind of file that people keep logs in, and that would only fail as JSON."""
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if suffix == ".eval":
        command = f"inspect log convert --to json --output-dir DIR {path}"
        raise UsageError(f"{path}: an archive of Inspect AI; first run `{command}`")
    if suffix in _UNREAD_KINDS and os.path.isfile(path) and not is_yaml_cassette(path):
        kind = _UNREAD_KINDS[suffix]
        unless = ", unless it is a vcrpy cassette" if kind == "YAML" else ""
        raise UsageError(f"{path}: {kind} is not read{unless}; export it as JSON Lines")


class LogFiles(NamedTuple):
    """`others` are in a folder that was named, and hold no log."""

    logs: list[str]
    others: list[str]


def log_files(paths: Iterable[str]) -> LogFiles:
    """A folder stands for the files in and below it, by name. No file is taken twice."""
    found, seen = LogFiles([], []), set()
    for path in paths:
        in_folder = os.path.isdir(path)
        for file in _files_below(path) if in_folder else [path]:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                (found.others if in_folder and not _may_be_log(file) else found.logs).append(file)
    return found


def _files_below(folder: str) -> Iterator[str]:
    """Hidden files are the system's, and not the user's. A link to a folder is not followed."""
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}") from None
    for child in (child for child in children if not child.name.startswith(".")):
        yield from _files_below(child.path) if child.is_dir(follow_symlinks=False) else [child.path]


def _may_be_log(file: str) -> bool:
    """A file that is named as JSON and is broken may be one, so it is not passed over."""
    if not os.path.isfile(file):
        return False
    if is_yaml_cassette(file):
        return True
    named_as_json = any(suffix.lower() in JSON_SUFFIXES for suffix in Path(file).suffixes)
    formats = known_formats()
    try:
        return any(
            log_format is not None or is_recorded(entry.value)
            for _, value in islice(read_json_values(file), None if named_as_json else 1)
            for entry, log_format in entries_in(value, file, formats)
        )
    except UsageError:
        return named_as_json
