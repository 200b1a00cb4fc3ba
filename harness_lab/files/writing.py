"""Writes files atomically, with secrets redacted."""

import json
import math
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness_lab.errors import UsageError
from harness_lab.values.secrets import REDACTED, is_secret_header, names_a_secret, without_secrets

FilePath = str | os.PathLike[str]
to_json = json.JSONEncoder(ensure_ascii=False).encode


class Encoded(str):
    """Text whose values were redacted before they were encoded. It is written as it is."""


class Redacted(dict[str, Any]):
    """A JSON object that holds no secrets any more, and need not be searched again."""


def write_text(path: FilePath, text: str) -> None:
    _replace(path, [_encode(text if isinstance(text, Encoded) else without_secrets(text))])


def write_image(path: FilePath, content: bytes) -> None:
    """Pixels cannot be redacted: pass labels through `without_secrets` before drawing them."""
    _replace(path, [content])


def write_json(path: FilePath, document: Mapping[str, Any]) -> None:
    """A top-level value that is an iterator is streamed as a list, one item to a line."""
    _replace(path, map(_encode, json_chunks(document)))


def write_json_lines(path: FilePath, documents: Iterable[Any]) -> None:
    _replace(path, map(_json_line, documents))


def append_json_line(path: FilePath, document: Any) -> None:
    """One write to a file opened for appending, so the lines of several processes do not mix."""
    line = _json_line(document)
    with _explaining_failure(path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab", buffering=0) as file:
            file.write(line)


def _json_line(document: Any) -> bytes:
    text = json.dumps(json_scrubber()(document), ensure_ascii=False, separators=(",", ":"))
    return _encode(text + "\n")


def json_chunks(document: Mapping[str, Any]) -> Iterator[str]:
    scrub = json_scrubber()
    yield "{"
    for position, (key, value) in enumerate(document.items()):
        yield f"{',' if position else ''}\n  {json.dumps(key)}: "
        if isinstance(value, Iterator):
            yield "["
            for row, item in enumerate(value):
                yield f"{',' if row else ''}\n    {to_json(scrub(item))}"
            yield "\n  ]"
        else:
            yield json.dumps(scrub(value), indent=2, ensure_ascii=False).replace("\n", "\n  ")
    yield "\n}\n"


def json_scrubber() -> Callable[[Any], Any]:
    """A function that redacts the strings in JSON data, so no pattern can break the syntax."""
    clean_text = lru_cache(maxsize=4096)(without_secrets)
    is_secret = lru_cache(maxsize=4096)(names_a_secret)

    def scrub(value: Any) -> Any:
        if isinstance(value, str):
            return clean_text(value)
        if isinstance(value, Redacted):
            return value
        if isinstance(value, dict):
            return {
                scrub(key): REDACTED if isinstance(part, str) and is_secret(key) else scrub(part)
                for key, part in value.items()
            }
        if isinstance(value, list | tuple):
            return [value[0], REDACTED] if is_secret_header(value) else list(map(scrub, value))
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return value

    return scrub


def _encode(text: str) -> bytes:
    return text.encode("utf-8", errors="backslashreplace")


def _replace(path: FilePath, chunks: Iterable[bytes]) -> None:
    target = Path(path)
    with _explaining_failure(path):
        if target.exists() and not target.is_file():
            # A pipe or device, such as /dev/stdout, is written to and never replaced.
            with target.open("wb") as stream:
                stream.writelines(chunks)
        else:
            _swap_in(target.resolve(), chunks)


@contextmanager
def _explaining_failure(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _swap_in(target: Path, chunks: Iterable[bytes]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
