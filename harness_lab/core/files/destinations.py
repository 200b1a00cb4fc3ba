"""Finds out, before any work is done, whether a file can be written."""

import errno
import os
import tempfile
from pathlib import Path

from harness_lab.core.files.kinds import Kind, refuse_other_kind
from harness_lab.core.files.writing import FilePath, explaining_failure, is_added_to, is_descriptor


def require_writable(path: FilePath, kind: Kind, *, appends: bool = False) -> None:
    """Raises the error that writing would, and leaves nothing behind."""
    with explaining_failure(path):
        if os.path.isdir(path) or os.fspath(path).endswith(os.sep):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not (is_added_to(path) or is_descriptor(path)):
            refuse_other_kind(path, kind)
        if (appends or is_added_to(path)) and os.path.exists(path):
            if not os.access(path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            return
        file = Path(os.path.realpath(path))
        existing = next(place for place in (file, *file.parents) if _exists(place))
        with tempfile.TemporaryFile(dir=file.parent if existing == file else existing) as probe:
            probe.write(b"a full disk refuses this")


def _exists(path: Path) -> bool:
    """Unlike `Path.exists`, it raises for a loop of links, or a file in place of a folder."""
    try:
        path.stat()
    except FileNotFoundError:
        return False
    return True


def collide(first: FilePath, second: FilePath) -> bool:
    """Whether both are one file by any spelling or link, or one needs the other as its folder."""
    one, other = (Path(os.path.realpath(path)) for path in (first, second))
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other) and one != Path(os.devnull)
    return one == other or any(
        folder in file.parents and not os.path.isdir(folder)
        for folder, file in ((one, other), (other, one))
    )
