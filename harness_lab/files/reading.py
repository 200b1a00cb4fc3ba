"""Reads text, JSON, JSON Lines and versioned files, with errors that name the file and line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness_lab.errors import UsageError
from harness_lab.files.writing import FilePath

LARGEST_FILE = 1 << 30
_NOT_BLANK = re.compile(r"\S")
_DECODER = json.JSONDecoder()


def read_text(path: FilePath) -> str:
    file = Path(path)
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise UsageError(f"{path}: larger than the limit of {LARGEST_FILE >> 20} MiB; split it")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def read_json_values(path: FilePath) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the file with the line it starts on: one for JSON, many for JSON Lines."""
    text = read_text(path)
    line, counted, end = 1, 0, 0
    while start := _NOT_BLANK.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = _DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}, {_describe_break(text, counted, line, error)}") from None
        except RecursionError:
            raise UsageError(f"{path}, line {line}: JSON nested too deeply") from None
        except ValueError as error:
            raise UsageError(f"{path}, line {line}: not valid JSON ({error})") from None
        yield line, value


def _describe_break(text: str, start: int, line: int, error: json.JSONDecodeError) -> str:
    # A cut line of JSON Lines is noticed only on the next line, but the cut one is to blame.
    first_line, _, rest = text[start : error.pos].partition("\n")
    was_cut = len(first_line.strip()) > 1 and (not rest.strip() or rest.lstrip().startswith("{"))
    return f"line {line if was_cut else error.lineno}: not valid JSON ({error.msg})"


def read_json(path: FilePath) -> Any:
    values = list(read_json_values(path))
    if not values:
        raise UsageError(f"{path}: the file is empty")
    if len(values) > 1:
        raise UsageError(f"{path}, line {values[1][0]}: text after the end of the JSON value")
    return values[0][1]


def read_versioned(path: FilePath, kind: str, newest: int) -> dict[str, Any]:
    return check_version(read_json(path), path, kind, newest)


def check_version(document: Any, path: FilePath, kind: str, newest: int) -> dict[str, Any]:
    from harness_lab.files.validation import InvalidData, Versioned, validated

    try:
        version = validated(Versioned, document).format
    except InvalidData:
        raise UsageError(f'{path}: not a {kind} file (it has no "format" number)') from None
    if version > newest:
        raise UsageError(
            f"{path}: {kind} format {version} is newer than this harness-lab reads "
            f"(up to {newest}); upgrade harness-lab"
        )
    checked: dict[str, Any] = document
    return checked
