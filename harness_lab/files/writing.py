"""Writes files atomically, with secrets redacted."""

import json
import math
import os
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import Any

from harness_lab.errors import UsageError
from harness_lab.values.secret_names import with_credentials_hidden
from harness_lab.values.secrets import REDACTED, is_secret_header, without_secrets

FilePath = str | os.PathLike[str]
GZIP_MAGIC = b"\x1f\x8b"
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


def require_plain_text(path: FilePath) -> None:
    """A file in gzip or UTF-16 can be read, but a line that is added would spoil it."""
    with explaining_failure(path), suppress(FileNotFoundError), open(path, "rb") as file:
        head = file.read(4)
        if head.startswith(GZIP_MAGIC) or not json.detect_encoding(head).startswith("utf-8"):
            raise UsageError(f"cannot add to {path}: it is not plain UTF-8; name another file")


def append_json_line(path: FilePath, document: Any) -> None:
    """Adds a whole line or nothing. Writers take turns, so the lines of processes do not mix."""
    import portalocker

    line = _json_line(document)
    with explaining_failure(path):
        if is_stream(path):
            Path(path).write_bytes(line)
            return
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        require_plain_text(path)
        with open(path, "a+b", buffering=0) as file:
            try:
                portalocker.lock(file, portalocker.LOCK_EX)
            except portalocker.LockException as error:
                raise UsageError(f"cannot lock {path}: {error}") from None
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            append_whole(file, line if file.read(1) in (b"", b"\n") else b"\n" + line)


def append_whole(file: FileIO, data: bytes) -> None:
    """If the disk fills up, the part that was written is taken back. The caller holds the lock."""
    end = file.seek(0, os.SEEK_END)
    try:
        while data:
            data = data[file.write(data) :]
    except BaseException:
        file.truncate(end)
        raise


def is_stream(path: FilePath) -> bool:
    """A pipe or device, such as /dev/stdout, is written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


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

    def scrub(value: Any) -> Any:
        if isinstance(value, str):
            return clean_text(value)
        if isinstance(value, Redacted):
            return value
        if isinstance(value, dict):
            return {scrub(key): scrub(part) for key, part in with_credentials_hidden(value).items()}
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
    with explaining_failure(path):
        if is_stream(target):
            with target.open("wb") as stream:
                stream.writelines(chunks)
        else:
            _swap_in(Path(os.path.realpath(target)), chunks)


@contextmanager
def explaining_failure(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _swap_in(target: Path, chunks: Iterable[bytes]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as file:
            copy_permissions(target, file.fileno())
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def copy_permissions(model: Path, descriptor: int) -> None:
    """Gives an open file the mode of `model`, and its owners as far as this user may."""
    if not model.is_file():
        return
    old = model.stat()
    for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, user, group)
    if os.fstat(descriptor).st_mode != old.st_mode:
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
