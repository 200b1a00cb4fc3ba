"""Plans the throwaway view of the file system, which `kernel.py` builds.

Linux sets two limits in a user namespace, and a tree of our own in front of the real one meets
both. A folder with a mount below it cannot be overlaid, so it is rebuilt there, and its subfolders
are overlaid one by one. And an overlay cannot copy up what belongs to another user or group, so
such a folder or file gets a stand-in there, with the rights that we have outside.
"""

import os
import re
import stat
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness_lab.core.errors import UsageError
from harness_lab.recorder.effects.places import is_within

Kind = Literal["folder", "file", "copy", "link", "absent"]

_KERNELS_OWN = ("/proc", "/sys", "/dev")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "ptmx": "pts/ptmx",
}
_SYSTEM = (*_KERNELS_OWN, "/usr", "/etc", "/boot", "/snap", "/nix")
_LARGEST_COPY = 32 << 20
# Each search for other users' folders that we may write to looks at this many entries.
_MOST_LOOKS = 2000


@dataclass(frozen=True)
class _Entry:
    kind: Kind
    mode: int = 0o755
    content: str = ""
    owner: tuple[int, int] | None = None
    times: tuple[int, int] | None = None


class View:
    """`wanted` are the paths that the command is known to use, its working folder first."""

    def __init__(self, wanted: list[str], replaced: Mapping[str, bytes | None]) -> None:
        self.overlays = ["/"]
        self.front = {"/": _like("/", "folder")}
        self._read_only = ["/sys"]
        self._wanted = wanted
        self._mounts = _mount_points()
        self._above_mounts = {parent for path in self._mounts for parent in _parents(path)}
        self._rebuild("/")
        self._add_devices()
        if os.geteuid() != 0:
            self._add_stand_ins()
        for path, content in replaced.items():
            self._replace(path, content)
        self._must_overlay = {self.overlay_of(path) for path in ("/", *replaced)}

    def plan(self, store: str, shared: str) -> dict[str, Any]:
        hidden = {path for path, entry in self.front.items() if entry.kind != "folder"}
        return {
            "store": store,
            "shared": shared,
            "front": {
                path: vars(entry)
                for path, entry in self.front.items()
                if hidden.isdisjoint(_parents(path))
            },
            "overlays": self.overlays,
            "must_overlay": sorted(self._must_overlay),
            "read_only": self._read_only,
            "devices": [f"/dev/{name}" for name in _DEVICES if os.path.exists(f"/dev/{name}")],
            "sockets": _bound_sockets(),
        }

    def overlay_of(self, path: str) -> str:
        return max((each for each in self.overlays if is_within(path, each)), key=len)

    def _rebuild(self, folder: str) -> None:
        for path in self._children(folder):
            with suppress(OSError):
                if path in _KERNELS_OWN:
                    self.front[path] = _Entry("folder")
                else:
                    self._add(path)

    def _children(self, folder: str) -> list[str]:
        try:
            return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
        except OSError:
            # A folder may let us pass and not look.
            known = {*self._mounts, *self._wanted}
            known |= {parent for path in known for parent in _parents(path)}
            return sorted(path for path in known if os.path.dirname(path) == folder != path)

    def _add(self, path: str) -> None:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            self.front[path] = _Entry("link", content=os.readlink(path))
        elif stat.S_ISDIR(status.st_mode):
            self.front[path] = _like(path, "folder")
            if path in self._above_mounts:
                self._rebuild(path)
            elif os.access(path, os.X_OK):
                self.overlays.append(path)
        elif stat.S_ISREG(status.st_mode):
            can_copy = _is_worth_copying(path, status)
            self.front[path] = _like(path, "copy" if can_copy else "file")
            if not can_copy:
                self._read_only.append(path)

    def _add_devices(self) -> None:
        self.front["/dev/pts"] = _Entry("folder")
        for name in _DEVICES:
            self.front[f"/dev/{name}"] = _Entry("file")
        for name, target in _DEVICE_LINKS.items():
            self.front[f"/dev/{name}"] = _Entry("link", content=target)
        with suppress(OSError):
            self._add("/dev/shm")

    def _add_stand_ins(self) -> None:
        for path in self._wanted:
            with suppress(OSError):
                self._stand_in_for(path)
        self._search(self._wanted[0], through_own_folders=True)
        self._search("/", through_own_folders=False)

    def _search(self, top: str, *, through_own_folders: bool) -> None:
        waiting, looks = deque([top]), 0
        while waiting and looks < _MOST_LOOKS:
            folder = waiting.popleft()
            with suppress(OSError), os.scandir(folder) as entries:
                is_writable = os.access(folder, os.W_OK)
                for entry in entries:
                    is_folder = entry.is_dir(follow_symlinks=False)
                    if entry.path in _SYSTEM or not (is_folder or is_writable):
                        continue
                    looks += 1
                    with suppress(OSError):
                        is_ours = _is_ours(entry.stat(follow_symlinks=False))
                        if is_ours != _is_ours(os.stat(folder)) or not is_ours:
                            self._stand_in_if_writable(entry.path)
                        if is_folder and (through_own_folders or not is_ours):
                            waiting.append(entry.path)

    def _stand_in_if_writable(self, path: str) -> None:
        if os.access(path, os.W_OK):
            self._stand_in_for(path)

    def _stand_in_for(self, path: str) -> None:
        if is_within(path, "/dev/shm") or not any(is_within(path, each) for each in _KERNELS_OWN):
            status = os.lstat(path)
            self._add_parents(path)
            if stat.S_ISDIR(status.st_mode):
                self.front.setdefault(path, _like(path, "folder"))
            elif not _is_ours(status) and _is_worth_copying(path, status):
                self.front.setdefault(path, _like(path, "copy"))

    def _add_parents(self, path: str) -> None:
        for parent in _parents(path):
            if parent not in self.front:
                is_there = os.path.isdir(parent)
                self.front[parent] = _like(parent, "folder") if is_there else _Entry("folder")

    def _replace(self, path: str, content: bytes | None) -> None:
        if path in self.overlays:
            raise UsageError(f"{path} cannot be replaced, since it is mounted on its own")
        if content is None and not os.path.lexists(path):
            return
        self._add_parents(path)
        if path in self._read_only:
            self._read_only.remove(path)
        if content is None:
            self.front[path] = _Entry("absent")
        else:
            new_mode = 0o755 if content.startswith(b"#!") else 0o644
            mode = stat.S_IMODE(os.stat(path).st_mode) if os.path.isfile(path) else new_mode
            self.front[path] = _Entry("file", mode, content.decode("latin-1"))


def with_consequences(
    replaced: Mapping[Path, bytes | None], cwd: str, env: Mapping[str, str]
) -> dict[str, bytes | None]:
    """By real path, and without the compiled files and the empty folders that would be left."""
    files = {
        os.path.join(os.path.realpath(Path(cwd, path).parent), path.name): content
        for path, content in replaced.items()
    }
    for source in [Path(path) for path in files if path.endswith(".py")]:
        caches = [source.parent / "__pycache__"]
        if prefix := env.get("PYTHONPYCACHEPREFIX"):
            caches.append(Path(cwd, prefix, *source.parent.parts[1:]).resolve())
        for compiled in (each for cache in caches for each in cache.glob("*.pyc")):
            if compiled.name.startswith(f"{source.stem}."):
                files.setdefault(str(compiled), None)
    # An empty folder would still be imported, or be taken for an installed version.
    needed = {cwd, *_parents(cwd)}
    needed |= {each for path in files if files[path] is not None for each in _parents(path)}
    emptied = {each for path in files if files[path] is None for each in _parents(path)}
    for folder in sorted(emptied - needed, reverse=True):
        with suppress(OSError):
            names = set(os.listdir(folder)) - {"__pycache__"}
            if names and all(files.get(os.path.join(folder, name), b"") is None for name in names):
                files[folder] = None
    return files


def _parents(path: str) -> Iterable[str]:
    while path != "/":
        yield (path := os.path.dirname(path))


def _is_ours(status: os.stat_result) -> bool:
    return (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())


def _is_worth_copying(path: str, status: os.stat_result) -> bool:
    is_small = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_COPY
    return is_small and os.access(path, os.R_OK | os.W_OK)


def _like(path: str, kind: Kind) -> _Entry:
    status = os.stat(path)
    mode, times = stat.S_IMODE(status.st_mode), (status.st_atime_ns, status.st_mtime_ns)
    if os.geteuid() == 0:
        return _Entry(kind, mode, owner=(status.st_uid, status.st_gid), times=times)
    if status.st_uid != os.geteuid():
        rights = sum(right for right in (os.R_OK, os.W_OK, os.X_OK) if os.access(path, right))
        mode = mode & ~stat.S_IRWXU | rights << 6
    return _Entry(kind, mode, times=times)


def _mount_points() -> set[str]:
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    return {
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped))
        for escaped in (line.split(b" ")[4] for line in lines)
    }


def _bound_sockets() -> list[str]:
    rows = (line.split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
    names = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    return sorted(map(os.path.realpath, names))
