"""Effects on files: by their paths, and through file objects that are open already."""

import io
import os
import stat
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any
from weakref import WeakSet, ref

from .guard import Guard, carried_guard, current_guard
from .stack import LOGGERS, is_done_by

FILE_TYPES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.FileIO)
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NO_FOLDER = (None, -1)

_watched: WeakSet[Any] = WeakSet()
_judged: deque[Any] = deque(maxlen=64)


def is_housekeeping(guard: Guard) -> bool:
    return is_done_by(guard.housekeepers) or is_done_by(LOGGERS, through_users_code=True)


def _resolved(path: Any, folder: int | None = None, *, follow: bool = False) -> str:
    """Without `follow`, a link stands for itself."""
    name = _name_of(path) if isinstance(path, int) else os.fsdecode(path)
    if folder is not None and folder not in _NO_FOLDER:
        name = os.path.join(_name_of(folder), name)
    if follow or not os.path.islink(name):
        return os.path.realpath(name)
    return os.path.join(os.path.realpath(os.path.dirname(name)), os.path.basename(name))


def _name_of(descriptor: int) -> str:
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    except OSError:
        return f"/dev/fd/{descriptor}"


def changing(guard: Guard, verb: str, path: str) -> None:
    if guard.stops and not guard.may_change(path) and not is_housekeeping(guard):
        guard.effect(f"{verb} {path}")


def _opening(guard: Guard, path: Any, _mode: Any, flags: int) -> None:
    if not flags & WRITING or isinstance(path, int) or not guard.stops:
        return
    with suppress(OSError):
        if _is_no_store(os.stat(path)):
            return
    if not is_done_by(("tempfile",)):
        changing(guard, "write to", _resolved(path, follow=True))
    elif not os.path.lexists(path):
        # It finds the temporary folder by writing a file there, with no event of its own.
        _making_temporary(guard, path)


def _is_no_store(status: os.stat_result) -> bool:
    """A terminal, the null device, a file with no name, or the process's own output."""
    if stat.S_ISCHR(status.st_mode) or (stat.S_ISREG(status.st_mode) and not status.st_nlink):
        return True
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(OSError, ValueError, AttributeError):
            if stream is not None and os.path.samestat(status, os.fstat(stream.fileno())):
                return True
    return False


def _removing(guard: Guard, path: Any, folder: int | None = None) -> None:
    # `rmtree` was judged as a whole.
    if folder not in _NO_FOLDER and is_done_by(("shutil",)):
        return
    if os.path.lexists(name := _resolved(path, folder)):
        changing(guard, "remove", name)


def _making_folder(guard: Guard, path: Any, _mode: int, folder: int | None) -> None:
    if not os.path.lexists(name := _resolved(path, folder)) and not guard.may_make_folder(name):
        changing(guard, "make the folder", name)


def _renaming(guard: Guard, old: Any, new: Any, old_folder: int, new_folder: int) -> None:
    changing(guard, "rename", _resolved(old, old_folder))
    changing(guard, "write to", _resolved(new, new_folder))


def _linking(guard: Guard, _target: Any, link: Any, *folders: int) -> None:
    changing(guard, "make the link", _resolved(link, folders[-1]))


def _altering(guard: Guard, path: Any, *_: Any) -> None:
    if not (isinstance(path, int) and _is_no_store(os.fstat(path))):
        changing(guard, "change", _resolved(path, follow=True))


def _making_temporary(guard: Guard, path: Any) -> None:
    guard.making_temporary(_resolved(path))


EVENTS: dict[str, Callable[..., None]] = {
    "open": _opening,
    "os.mkdir": _making_folder,
    "os.rename": _renaming,
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), _removing),
    **dict.fromkeys(("os.link", "os.symlink"), _linking),
    **dict.fromkeys(("os.truncate", "os.chmod", "os.chown", "os.utime"), _altering),
    **dict.fromkeys(("os.setxattr", "os.removexattr"), _altering),
    **dict.fromkeys(("tempfile.mkstemp", "tempfile.mkdtemp"), _making_temporary),
}


def note_judged(path: Any) -> None:
    """Python's own hooks see what happens to this file, or to this SQLite database."""
    if not isinstance(path, int) and path not in _judged:
        _judged.append(path)


def is_judged_already(path: str) -> bool:
    """SQLite keeps further files beside a database, under its name and a suffix."""
    names = {path, path.rpartition("-")[0]}
    open_files = (file.fileno() for file in tuple(_watched) if _is_usable(file))
    return any(_resolved(each, follow=True) in names for each in (*_judged, *open_files))


def watch_descriptors() -> None:
    """No audit event tells of a write to a descriptor."""
    plain = os.write

    @wraps(plain)
    def write(descriptor: int, data: Any, /) -> int:
        if (guard := current_guard()) is not None and guard.stops:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and not _is_no_store(status):
                changing(guard, "write to", _resolved(descriptor, follow=True))
        return plain(descriptor, data)

    os.write = write


def watch_open_file(file: Any) -> None:
    """No audit event tells of a write, so the object gets a `write` of its own."""
    with suppress(OSError, ValueError):
        if file not in _watched and file.writable() and not _is_no_store(os.fstat(file.fileno())):
            file.write = partial(_write, ref(file))
            _watched.add(file)


def _write(weak_file: "ref[Any]", data: Any) -> Any:
    file: Any = weak_file()
    if (guard := current_guard()) is not None and guard.stops:
        name = file.name if isinstance(file.name, str | bytes) else file.fileno()
        if not _is_no_store(os.fstat(file.fileno())):
            changing(guard, "write to", _resolved(name, follow=True))
    return type(file).write(file, data)


def unwatched_descriptors() -> set[tuple[int, int]]:
    """The number and inode of each open file or pipe that no watched object writes to."""
    found, watched = set(), {file.fileno() for file in tuple(_watched) if _is_usable(file)}
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if descriptor not in watched and not stat.S_ISSOCK(
                (status := os.fstat(descriptor)).st_mode
            ):
                found.add((descriptor, status.st_ino))
    return found


def _is_usable(file: Any) -> bool:
    with suppress(ValueError):
        return not file.closed
    return False


def flush_open_files(*, earlier_writes: bool = False) -> None:
    """A `csv.writer` keeps the plain `write`, so its rows show only as they leave the buffer."""
    if not _watched:
        return
    token = carried_guard.set(None if earlier_writes else carried_guard.get())
    try:
        for file in tuple(_watched):
            if isinstance(file, io.TextIOWrapper):
                with suppress(OSError, ValueError):
                    file.flush()
    finally:
        carried_guard.reset(token)
