"""Writes files atomically, with secrets redacted, and never over a file of another kind.

A new file is its owner's alone, since it may hold users' conversations.
"""

import json
import os
import re
import stat
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import IO, Any

from harness_lab.core.errors import UsageError
from harness_lab.core.files.kinds import GZIP_MAGIC, Kind, is_blank, kind_of, refuse_other_kind
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.recorder.secrets.scrubbing import json_scrubber

FilePath = str | os.PathLike[str]
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr)|/(?:dev|proc/self)/fd/(\d+)")
to_json = json.JSONEncoder(ensure_ascii=False).encode


class Encoded(str):
    """Text whose values were redacted before they were encoded. It is written as it is."""


def write_text(path: FilePath, text: str) -> None:
    _replace(path, [_encode(text if isinstance(text, Encoded) else without_secrets(text))])


def write_image(path: FilePath, content: bytes) -> None:
    """Pixels cannot be redacted: pass labels through `without_secrets` before drawing them."""
    _replace(path, [content])


def write_json(path: FilePath, document: Mapping[str, Any]) -> None:
    """A top-level value that is an iterator is streamed as a list, one item to a line."""
    _replace(path, map(_encode, json_chunks(document)))


def write_cached(path: Path, document: Mapping[str, Any]) -> None:
    """The name is a digest of ours, so a file that has it and is no entry is a damaged one."""
    with explaining_failure(path):
        path.parent.mkdir(0o700, exist_ok=True)
        with suppress(FileNotFoundError):
            if kind_of(path) is not Kind.CACHED:
                path.unlink()
    write_json(path, document)


def write_json_lines(path: FilePath, documents: Iterable[Any]) -> None:
    _replace(path, map(_json_line, documents))


def require_addable(path: FilePath, kind: Kind) -> None:
    """A file in gzip or UTF-16 can be read, but a line that is added would spoil it."""
    if is_stream(path) or is_descriptor(path):
        return
    with explaining_failure(path), suppress(FileNotFoundError), open(path, "rb") as file:
        refuse_other_kind(path, kind)
        head = file.read(4)
        if head.startswith(GZIP_MAGIC) or not json.detect_encoding(head).startswith("utf-8"):
            raise UsageError(f"cannot add to {path}: it is not plain UTF-8; name another file")


def append_json_line(path: FilePath, document: Any, kind: Kind) -> None:
    """Adds a whole line or nothing. Writers take turns, so the lines of processes do not mix."""
    line = _json_line(document)
    with explaining_failure(path):
        if is_stream(path):
            Path(path).write_bytes(line)
            return
        make_parents(path)
        with locked(path) as file:
            require_addable(path, kind)
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            append_whole(file, line if file.read(1) in (b"", b"\n") else b"\n" + line)


@contextmanager
def locked(path: FilePath) -> Iterator[FileIO]:
    """The file, open to read and to add to, once no other writer has it."""
    import portalocker

    while True:
        with open(path, "a+b", buffering=0, opener=private) as file:
            try:
                portalocker.lock(file, portalocker.LOCK_EX)
            except portalocker.LockException as error:
                raise UsageError(f"cannot lock {path}: {error}") from None
            # The writer before may have replaced it.
            if is_at(file, path):
                yield file
                return


def is_at(file: IO[bytes], path: FilePath) -> bool:
    return os.path.exists(path) and os.path.samestat(os.fstat(file.fileno()), os.stat(path))


def private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def make_parents(path: FilePath) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)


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


def is_descriptor(path: FilePath) -> bool:
    """Whether the shell opened it for us. What else we print may be in it already."""
    return bool(_DESCRIPTOR.fullmatch(os.fspath(path)))


def is_added_to(path: FilePath) -> bool:
    """A pipe, a device, GitHub's step summary, and a file that the shell opened with `>>`."""
    if is_stream(path):
        return True
    if named := _DESCRIPTOR.fullmatch(os.fspath(path)):
        import fcntl

        number = {"stdout": 1, "stderr": 2}.get(named[1]) or int(named[2])
        return bool(fcntl.fcntl(number, fcntl.F_GETFL) & os.O_APPEND)
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return summary is not None and os.path.realpath(summary) == os.path.realpath(path)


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


def _encode(text: str) -> bytes:
    return text.encode("utf-8", errors="backslashreplace")


def _replace(path: FilePath, chunks: Iterable[bytes]) -> None:
    with explaining_failure(path):
        if is_added_to(path):
            with open(path, "ab", opener=private) as stream:
                stream.writelines(chunks)
        else:
            swap_in(path, chunks)


@contextmanager
def explaining_failure(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def swap_in(path: FilePath, chunks: Iterable[bytes]) -> None:
    target = Path(os.path.realpath(path))
    make_parents(target)
    draft = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with open(draft, "xb", opener=private) as file:
            file.writelines(chunks)
            file.flush()
            if target.is_file() and not (is_descriptor(path) or is_blank(target)):
                if is_blank(draft):
                    raise UsageError(f"there is nothing to write, so {path} stays as it was")
                refuse_other_kind(path, kind_of(draft))
            _copy_permissions(target, file.fileno())
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(model: Path, descriptor: int) -> None:
    """Gives an open file the mode of `model`, and its owners as far as this user may."""
    if not model.is_file():
        return
    old = model.stat()
    for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, user, group)
    if os.fstat(descriptor).st_mode != old.st_mode:
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
