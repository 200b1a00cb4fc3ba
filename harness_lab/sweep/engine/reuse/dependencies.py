"""Names what this process has read, with a digest of each, and tells what has changed since.

What is reused is stored with these digests, as a compiler's cache stores the headers that were
included. So a module that is imported late is checked in the next process before it is imported.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from harness_lab.core.files.kinds import Kind, kind_of
from harness_lab.recorder.effects.stack import is_users
from harness_lab.sweep.engine.reuse import reads
from harness_lab.sweep.engine.reuse.settings import settings_of

# The digest of what the runs change themselves, such as a counter. It matches any other.
STATE = "state"
_ABSENT = "absent"
_READ_BY_RUNS = (None, Kind.CHECKS, Kind.RECORDING, Kind.TRACES)
_LARGEST_HASHED = 1 << 28

Digests = dict[str, str]
# A harness may read a file in one sweep of a script, and remember it in the next.
_read_in_this_script: set[tuple[str, str]] = set()


class Dependencies:
    """Those of one command, or of one sweep through the Python API.

    target: what a command or a worker is about to load. Without one the harness is loaded
        already, so what it read then went unseen, and its `Settings` stand in for that.
    """

    def __init__(self, target: str | None = None) -> None:
        self.target = target
        self._folder = os.getcwd()
        # What a harness puts there later, as from a .env file, follows from what it has read.
        self._environment = reads.environment()
        self._first_seen: Digests = {}
        self._noted: Digests = {}
        self._written: dict[str, object] = {}
        self._modules: set[str] = set()
        self._module_count = 0
        self.note(["packages installed", "variable PYTHONPATH"])
        if target is None:
            for sort, subject in list(_read_in_this_script):
                self.reads(sort, subject)
        reads.tell(self)

    def note(self, names: Iterable[str]) -> None:
        """Each name is a sort and a subject, as in `file prompts/greeting.txt`."""
        for name in names:
            if name not in self._noted:
                self._noted[name] = self._digest(name)

    def note_state(self, names: Iterable[str]) -> None:
        self._noted |= dict.fromkeys(names, STATE)

    def reads(self, sort: str, subject: str) -> None:
        name = f"{sort} {self._portable(subject)}"
        if name not in self._written:
            self.note([name])
            if self.target is None:
                _read_in_this_script.add((sort, subject))

    def writes(self, path: str) -> None:
        self._written.setdefault(f"file {self._portable(path)}", None)

    def current(self) -> Digests:
        """All that has been read so far."""
        with reads.unheard():
            self._note_modules()
            for name in self._written.keys() & self._noted.keys():
                if self._noted[name] != STATE and self._was_changed_here(name):
                    self._noted[name] = STATE
        return dict(self._noted)

    def changed(self, stored: Mapping[str, str], settings: "Settings") -> list[str]:
        """The names whose digests no longer hold. If all do, this process now rests on them too."""
        held = {name: digest for name, digest in stored.items() if digest != STATE}
        own = [name for name in held if not name.startswith("setting ")]
        changed = [name for name in own if self._digest(name) != held[name]]
        changed += settings.changed({name: held[name] for name in held.keys() - own})
        if not changed:
            self.note(own)
        return changed

    def _note_modules(self) -> None:
        if self._module_count != len(sys.modules):
            self._module_count = len(sys.modules)
            for module in list(sys.modules.values()):
                # A lazy module would load itself to answer `getattr`.
                with suppress(AttributeError, TypeError):
                    file = object.__getattribute__(module, "__dict__").get("__file__")
                    if isinstance(file, str) and file not in self._modules and is_users(file):
                        self._modules.add(file)
                        self.reads("file", os.path.abspath(file))

    def _was_changed_here(self, name: str) -> bool:
        path, stamp = self._path(name), None
        with suppress(OSError):
            stamp = path.stat().st_mtime_ns, path.stat().st_size
        if stamp is not None and stamp == self._written[name]:
            return False
        self._written[name] = stamp
        return _digest_of_file(path) != self._noted[name]

    def _portable(self, path: str) -> str:
        """Inside the working folder, so that it holds in another checkout."""
        return "." if path == self._folder else path.removeprefix(self._folder + os.sep)

    def _path(self, name: str) -> Path:
        return Path(self._folder, name.partition(" ")[2])

    def _digest(self, name: str) -> str:
        if name not in self._first_seen:
            with reads.unheard():
                self._first_seen[name] = self._look_at(name)
        return self._first_seen[name]

    def _look_at(self, name: str) -> str:
        match name.partition(" "):
            case "file", _, _:
                return _digest_of_file(self._path(name))
            case "folder", _, _:
                return digest_of(sorted(self._entries(self._path(name))))
            case "variable", _, variable:
                return digest_of(self._environment.get(variable))
            case "environment", _, _:
                names = sorted(filter(reads.is_lasting, self._environment))
                return digest_of([(each, self._environment[each]) for each in names])
            case "module", _, module:
                return digest_of(PathFinder.find_spec(module) is None)
            case "packages", _, _:
                return digest_of([sys.version_info[:2], sorted(set(_installed()))])
        return _ABSENT

    def _entries(self, folder: Path) -> Iterator[str]:
        with suppress(OSError):
            for entry in folder.iterdir():
                is_made = f"file {self._portable(str(entry))}" in self._written
                is_hidden = entry.name.startswith((".", "__pycache__"))
                if not (is_made or is_hidden or (entry.is_file() and _is_our_output(entry))):
                    yield entry.name


class Settings:
    """The values that some code can reach in memory, where its loading went unseen."""

    # Stored beside them, since digests without it cannot vouch for what is in memory.
    _LOOKED_AT = "setting values in memory"

    def __init__(self, dependencies: Dependencies, *roots: Any) -> None:
        self._roots = roots if dependencies.target is None else None
        self._first = self._now()

    def current(self) -> Digests:
        now = self._now()
        self._first = {name: d if now.get(name) == d else STATE for name, d in self._first.items()}
        return self._first

    def changed(self, held: Digests) -> list[str]:
        if self._roots is None:
            return [self._LOOKED_AT] if held else []
        if self._LOOKED_AT not in held:
            return [self._LOOKED_AT]
        return [name for name in sorted(held) if self._first.get(name) not in (held[name], STATE)]

    def _now(self) -> Digests:
        if self._roots is None:
            return {}
        with reads.unheard():
            found = {f"setting {path}": digest_of(v) for path, v in settings_of(self._roots)}
        return {self._LOOKED_AT: "", **found}


_of_the_command: Dependencies | None = None


@contextmanager
def loading(target: str) -> Iterator[Dependencies]:
    """Around a command or a worker, from before it imports its target."""
    global _of_the_command
    _of_the_command = Dependencies(target)
    try:
        yield _of_the_command
    finally:
        _of_the_command = None


def dependencies_of_a_sweep() -> Dependencies:
    return _of_the_command or Dependencies()


def digest_of(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _digest_of_file(path: Path) -> str:
    """A baseline or a results file changes with each sweep, and no run rests on it."""
    try:
        if not path.is_file() or not (size := path.stat().st_size) or _is_our_output(path):
            return _ABSENT
        if size > _LARGEST_HASHED:
            return digest_of([size, path.stat().st_mtime_ns])
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except (OSError, ValueError):
        return _ABSENT


def _is_our_output(path: Path) -> bool:
    return kind_of(path) not in _READ_BY_RUNS


def _installed() -> Iterator[str]:
    """Each package's name and version. One from a folder or a repository may change within it."""
    for folder in sys.path:
        for info in Path(folder).glob("*.dist-info"):
            yield info.name
            if (info / "direct_url.json").is_file() and (record := info / "RECORD").is_file():
                hashes = record.read_text(encoding="utf-8").splitlines()
                yield from (row for row in hashes if not row.startswith((info.name, "..")))
