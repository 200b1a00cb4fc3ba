"""Reads text, JSON, JSON Lines and versioned files, with errors that name the file and line."""

from itertools import islice
from pathlib import Path
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.files.json_values import read_json_values as read_json_values
from harness_lab.core.files.limits import refuse_large_size
from harness_lab.core.files.writing import FilePath
from harness_lab.core.migrations import migrated


def read_text(path: FilePath) -> str:
    file = Path(path)
    try:
        refuse_large_size(file.stat().st_size, path)
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def read_json(path: FilePath, largest: int | None = None) -> Any:
    values = list(islice(read_json_values(path, largest=largest), 2))
    if not values:
        raise UsageError(f"{path}: the file is empty")
    if len(values) > 1:
        raise UsageError(f"{path}, line {values[1][0]}: text after the end of the JSON value")
    return values[0][1]


def read_versioned(
    path: FilePath, kind: str, newest: int, largest: int | None = None
) -> dict[str, Any]:
    return check_version(read_json(path, largest), path, kind, newest)


def check_version(document: Any, path: FilePath, kind: str, newest: int) -> dict[str, Any]:
    """The document in today's form, unless a later release wrote it."""
    from harness_lab.core.files.validation import InvalidData, Versioned, validated

    try:
        version = validated(Versioned, document).format
    except InvalidData as error:
        if isinstance(document, dict) and "format" in document:
            raise UsageError(f"{path}: not a {kind} file: {error}") from None
        raise UsageError(f'{path}: not a {kind} file (it has no "format" number)') from None
    if version > newest:
        raise UsageError(
            f"{path}: {kind} format {version} is newer than this harness-lab reads "
            f"(up to {newest}); upgrade harness-lab"
        )
    return migrated(kind, document)
