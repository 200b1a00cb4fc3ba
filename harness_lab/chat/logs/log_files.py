"""Finds the files of a log among the files and folders that the user named."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness_lab.chat.logs.entries import entries_in, is_trace
from harness_lab.chat.logs.registry import known_formats
from harness_lab.core.errors import UsageError
from harness_lab.core.files.reading import read_json_values

JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")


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
    named_as_json = any(suffix.lower() in JSON_SUFFIXES for suffix in Path(file).suffixes)
    formats = known_formats()
    try:
        return any(
            log_format is not None or is_trace(entry.value)
            for _, value in islice(read_json_values(file), None if named_as_json else 1)
            for entry, log_format in entries_in(value, file, formats)
        )
    except UsageError:
        return named_as_json
