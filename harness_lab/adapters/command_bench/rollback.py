"""Says how to put a parked command's files back as they were, so that no trial meets another's."""

import filecmp
import os
import shutil
import stat
from pathlib import Path

Versions = dict[str, tuple[str | None, str | None]]


class Rollback:
    """It only reads the view, and keeps `copies` where the command can read them.

    The parked process does the writing, so that no link can lead it outside.
    """

    def __init__(self, versions: Versions, copies: Path) -> None:
        self._copies = copies
        copies.mkdir()
        # For each path, a copy of what it was at the start of the trials, or None for nothing.
        self._wanted = {path: self._copy_of(now) for path, (_, now) in versions.items()}

    def files(self, versions: Versions) -> list[tuple[str, str | None]] | None:
        """Each path with the copy that belongs there. None where only a new start will do."""
        for path in versions.keys() - self._wanted.keys():
            self._wanted[path] = self._copy_of(versions[path][0])
        files: list[tuple[str, str | None]] = []
        # A folder comes after what it holds.
        for path, copy in sorted(self._wanted.items(), reverse=True):
            now = versions[path][1] if path in versions else None
            if _are_alike(copy, now):
                continue
            if copy is not None and not (_is_file(copy) and (now is None or _is_file(now))):
                return None
            files.append((path, copy))
        return files

    def _copy_of(self, place: str | None) -> str | None:
        if place is None:
            return None
        copy = str(self._copies / str(len(os.listdir(self._copies))))
        mode = os.lstat(place).st_mode
        if stat.S_ISDIR(mode):
            os.mkdir(copy)
            shutil.copymode(place, copy)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy2(place, copy, follow_symlinks=False)
        else:
            os.mkfifo(copy)
        return copy


def _is_file(place: str) -> bool:
    return stat.S_ISREG(os.lstat(place).st_mode)


def _are_alike(copy: str | None, now: str | None) -> bool:
    if copy is None or now is None:
        return copy == now
    before, after = os.lstat(copy), os.lstat(now)
    if before.st_mode != after.st_mode:
        return False
    if stat.S_ISLNK(before.st_mode):
        return os.readlink(copy) == os.readlink(now)
    if stat.S_ISDIR(before.st_mode):
        return True
    # A write through a memory map need not change the time.
    filecmp.clear_cache()
    return before.st_mtime_ns == after.st_mtime_ns and filecmp.cmp(copy, now, shallow=False)
