"""Reads the input of the tickets and extraction harnesses: texts, each with an id."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unicodedata import normalize

from harness_lab.core.errors import UsageError
from harness_lab.core.files.reading import read_json_values, read_text
from harness_lab.core.files.writing import FilePath
from harness_lab.core.values.describe import brief

LONGEST_TEXT = 100_000

Documents = dict[str, str]


def read_documents(path: FilePath) -> Documents:
    """JSON Lines or a JSON list of `{"id", "text"}`, or `.txt` files, whose names are the ids."""
    documents: Documents = {}
    for place, entry in _entries(Path(path)):
        name, text = _document(entry, place)
        if documents.setdefault(name, text) != text:
            raise UsageError(f"{place}: the id {name!r} was used before, for another text")
    if not documents:
        raise UsageError(f"{path}: no texts in it")
    return documents


def _entries(path: Path) -> Iterator[tuple[str, Any]]:
    if path.is_dir() or _is_text_file(path):
        for file in filter(_is_text_file, sorted(path.iterdir()) if path.is_dir() else [path]):
            yield str(file), {"id": file.stem, "text": read_text(file)}
        return
    for line, value in read_json_values(path):
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def _is_text_file(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and not path.name.startswith(".")


def _document(entry: Any, place: str) -> tuple[str, str]:
    match entry:
        case {"id": str() | int() as name, "text": str(text)} if str(name).strip():
            # Composed, as a model would write a name that macOS stored with loose accents.
            name, text = (normalize("NFC", str(part).strip()) for part in (name, text))
        case _:
            raise UsageError(f'{place}: expected {{"id": ..., "text": "..."}}, got {brief(entry)}')
    if len(text) > LONGEST_TEXT:
        raise UsageError(f"{place}: the text is longer than {LONGEST_TEXT:,} characters")
    try:
        (name + text).encode()
    except UnicodeEncodeError:
        raise UsageError(f"{place}: the text holds half of a Unicode surrogate pair") from None
    return name, text
