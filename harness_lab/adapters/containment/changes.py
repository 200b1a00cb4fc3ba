"""Reads what a command changed from the upper folders of its overlays.

An effect is described by what was written, so that it is the same with or without the leftovers
of earlier runs.
"""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness_lab.adapters.containment import rows
from harness_lab.adapters.containment.view import View
from harness_lab.recorder.effects.places import Places

_LONGEST_TEXT = 256 << 10


class Changes:
    """`upper` and `front` are where the view's folders can be read after the command."""

    def __init__(
        self,
        upper: str,
        front: str,
        view: View,
        replaced: Mapping[str, bytes | None],
        places: Places,
        with_caches: bool = False,
    ) -> None:
        self._front, self._view, self._replaced, self._places = front, view, replaced, places
        self._with_caches = with_caches
        # Where the new file is, or None for one that was deleted.
        self._touched: dict[str, str | None] = {}
        for number, folder in enumerate(view.overlays):
            self._touched.update(self._walk(f"{upper}/{number}", folder, is_new=False))

    def effects(self, logs: Collection[str]) -> dict[str, Any]:
        found = {}
        for path in sorted({self._database_of(path) or path for path in self._touched}):
            if self._with_caches and self._places.is_cache(path):
                continue
            is_scratch = self._places.is_temporary(path) and self._old(path) is None
            # A logger that rotates its file adds a number or a date to the name.
            is_log = any(path == log or path.startswith(f"{log}.") for log in logs)
            if not is_scratch and not is_log and (effect := self._effect_on(path)):
                found[self._places.name_of(path)] = effect
        return found

    def versions(self) -> dict[str, tuple[str | None, str | None]]:
        """For each path that was touched: where to read it as it was, and as it is."""
        return {path: (self._old(path), new) for path, new in self._touched.items()}

    def _walk(self, upper: str, folder: str, *, is_new: bool) -> Iterator[tuple[str, str | None]]:
        """In a folder that was removed and made anew, nothing marks the files that it had."""
        if not os.path.isdir(upper):
            return
        if not os.access(upper, os.R_OK | os.X_OK):
            os.chmod(upper, 0o700)
        with suppress(OSError):
            is_new = is_new or os.getxattr(upper, "user.overlay.opaque") == b"y"
        names = set(os.listdir(upper))
        if is_new:
            with suppress(OSError):
                names.update(os.listdir(folder))
        for name in names:
            path, new = os.path.join(folder, name), os.path.join(upper, name)
            if name == "__pycache__" if self._with_caches else self._places.is_cache(path):
                continue
            mode = os.lstat(new).st_mode if os.path.lexists(new) else None
            if mode is None or stat.S_ISCHR(mode):
                yield path, None
            elif stat.S_ISDIR(mode):
                yield path, new
                yield from self._walk(new, path, is_new=is_new)
            elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                yield path, new

    def _old(self, path: str) -> str | None:
        """Where the file is as the command found it."""
        if path in self._replaced and self._replaced[path] is None:
            return None
        place = f"{self._front}{path}" if path in self._view.front else path
        return place if os.path.lexists(place) else None

    def _new(self, path: str) -> str | None:
        return self._touched[path] if path in self._touched else self._old(path)

    def _database_of(self, path: str) -> str | None:
        for suffix in rows.SIDE_FILES:
            if path.endswith(suffix) and self._is_database(name := path.removesuffix(suffix)):
                return name
        return None

    def _is_database(self, path: str) -> bool:
        return _read(self._new(path) or self._old(path), len(rows.HEADER)) == rows.HEADER

    def _effect_on(self, path: str) -> dict[str, Any]:
        old, new = self._old(path), self._new(path)
        if new is None:
            return {"deleted": True} if old is not None else {}
        if os.path.islink(new):
            target = os.readlink(new)
            return {"link to": self._places.name_of(target) if os.path.isabs(target) else target}
        before, after = os.lstat(old) if old else None, os.lstat(new)
        if before is not None and stat.S_IFMT(before.st_mode) != stat.S_IFMT(after.st_mode):
            if stat.S_ISDIR(after.st_mode):
                return {"deleted": True}
            old = before = None
        effect: dict[str, Any] = {}
        if before is not None and before.st_mode != after.st_mode:
            effect["mode"] = f"{stat.S_IMODE(after.st_mode):o}"
        if stat.S_ISDIR(after.st_mode):
            return effect
        if self._is_database(path):
            with suppress(rows.Unreadable):
                names = {suffix: path + suffix for suffix in ("", *rows.SIDE_FILES)}
                return effect | rows.changed(
                    {suffix: _read(self._old(name)) for suffix, name in names.items()},
                    {suffix: _read(self._new(name)) for suffix, name in names.items()},
                )
        was_written = before is None or before.st_mtime_ns != after.st_mtime_ns
        written = _written(_read(old), _read(new), was_written=was_written)
        if written and after.st_mode & stat.S_IXUSR:
            written["executable"] = True
        return effect | written


def _read(place: str | None, size: int = -1) -> bytes:
    if place is None or not stat.S_ISREG((status := os.lstat(place)).st_mode):
        return b""
    is_locked = not os.access(place, os.R_OK)
    if is_locked and not place.startswith("/proc/"):
        return b""
    if is_locked:
        os.chmod(place, stat.S_IRUSR)
    with Path(place).open("rb") as file:
        if is_locked:
            os.chmod(place, stat.S_IMODE(status.st_mode))
        return file.read(size)


def _written(old: bytes, new: bytes, *, was_written: bool) -> dict[str, Any]:
    """The same content written again counts in full, as it does where the file is not there yet.

    To open a file for appending makes it, so an empty new file counts as one that was only opened.
    """
    if old == new and not (new and was_written):
        return {}
    data = new if old == new else new.removeprefix(old)
    if len(data) <= _LONGEST_TEXT and b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return {"lines": data.decode().removesuffix("\n").split("\n") if data else []}
    return {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)}
