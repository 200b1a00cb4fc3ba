"""Hears this process read files, folders and environment variables."""

import os
import re
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec, source_from_cache
from types import FrameType
from typing import Any, Protocol
from weakref import WeakSet

from harness_lab.core import PACKAGE_FOLDER
from harness_lab.recorder.effects.stack import is_users

_ADAPTERS = PACKAGE_FOLDER + "adapters" + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_NO_FILES = ("/dev/", "/proc/", "/sys/")
# Shells, terminals and CI services set these anew each time. They count only where the user's
# own code asks for one.
_OF_THE_SESSION = re.compile(
    r"_|SHLVL|(OLD)?PWD|COLUMNS|LINES|HOSTNAME|WINDOWID|DISPLAY|STY|INVOCATION_ID|JOURNAL_STREAM"
    r"|(TERM|TMUX|ITERM|SSH_|XDG_SESSION|DBUS_|VSCODE_|GITHUB_|RUNNER_|ACTIONS_|CI_|PYTEST_).*"
)


class Listener(Protocol):
    def reads(self, sort: str, subject: str) -> None: ...

    def writes(self, path: str) -> None: ...


class _Thread(threading.local):
    is_unheard = False


_listeners: WeakSet[Listener] = WeakSet()
_thread = _Thread()


def tell(listener: Listener) -> None:
    """For as long as the listener lives."""
    _install()
    _listeners.add(listener)


@contextmanager
def unheard() -> Iterator[None]:
    before, _thread.is_unheard = _thread.is_unheard, True
    try:
        yield
    finally:
        _thread.is_unheard = before


def environment() -> dict[str, str]:
    with unheard():
        return dict(os.environ)


def is_lasting(variable: str) -> bool:
    return not (_OF_THE_SESSION.fullmatch(variable) or variable.startswith("HARNESS_LAB_"))


@cache
def _install() -> None:
    class Environment(type(os.environ)):  # type: ignore[misc]
        """No audit event tells of a variable that is read."""

        def __getitem__(self, name: str) -> str:
            if _listeners and isinstance(name, str) and not name.startswith("HARNESS_LAB_"):
                _hear(_reads_variable, name)
            return super().__getitem__(name)  # type: ignore[no-any-return]

        def __iter__(self) -> Iterator[str]:
            if _listeners:
                _hear(_reads_variable, None)
            return super().__iter__()  # type: ignore[no-any-return]

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and _listeners:
            _hear(_EVENTS[event], *arguments)

    os.environ.__class__ = Environment
    sys.addaudithook(audit)


def _hear(handler: Callable[..., None], *arguments: Any) -> None:
    """An error here would become one of the call that was heard."""
    if not _thread.is_unheard:
        with unheard(), suppress(OSError, ValueError, TypeError, ImportError):
            handler(sys._getframe(1).f_back, *arguments)


def _reads(sort: str, subject: str) -> None:
    for listener in list(_listeners):
        listener.reads(sort, subject)


def _writes(_caller: FrameType | None, path: Any, *_: Any) -> None:
    for listener in list(_listeners):
        listener.writes(os.path.abspath(os.fsdecode(path)))


def _reads_file(path: Any) -> None:
    file = os.path.abspath(os.fsdecode(path))
    if file.endswith(".pyc"):
        file = source_from_cache(file)
    if is_users(file) and not file.startswith(_NO_FILES):
        _reads("file", file)


def _opens(caller: FrameType | None, path: Any, _mode: Any, flags: int) -> None:
    access = flags & (os.O_WRONLY | os.O_RDWR)
    if access != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL):
        _reads_file(path)
    if access:
        _writes(caller, path)


def _connects(caller: FrameType | None, database: Any) -> None:
    file = os.fsdecode(database).removeprefix("file:").partition("?")[0]
    for part in (file, f"{file}-wal") if file not in ("", ":memory:") else ():
        _reads_file(part)
        _writes(caller, part)


def _renames(caller: FrameType | None, _source: Any, target: Any, *_: Any) -> None:
    _writes(caller, target)


def _lists(caller: FrameType | None, path: Any) -> None:
    folder = os.path.abspath(os.fsdecode(path or "."))
    searches = any("importlib" in file for file in _through_the_standard_library(caller))
    is_own = is_users(folder + os.sep) and not (folder + os.sep).startswith(_NO_FILES)
    if is_own and not searches and _is_for_the_harness(caller):
        _reads("folder", folder)


def _imports(caller: FrameType | None, name: str, *_: Any) -> None:
    """An import that fails today may find its module tomorrow."""
    asks = _nearest_outside_the_standard_library(caller)
    is_new = "." not in name and name not in sys.stdlib_module_names
    if is_new and is_users(asks) and find_spec(name) is None:
        _reads("module", name)


def _starts(caller: FrameType | None, program: Any, words: Any, folder: Any, *_: Any) -> None:
    """What a child reads is not heard. It gets the environment, and the files that it is named."""
    if _is_for_the_harness(caller):
        _reads("environment", "variables")
        for word in map(os.fsdecode, [program, *words]):
            for part in {word, *word.split()}:
                if os.path.isfile(file := os.path.join(os.fsdecode(folder or "."), part)):
                    _reads_file(file)


def _reads_variable(caller: FrameType | None, name: str | None) -> None:
    # urllib goes through them all to find the proxies, whenever a client is made.
    seeks_proxies = any("urllib" in file for file in _through_the_standard_library(caller))
    if seeks_proxies or not _is_for_the_harness(caller):
        return
    if name is None:
        _reads("environment", "variables")
    elif is_lasting(name) or is_users(_nearest_outside_the_standard_library(caller)):
        _reads("variable", name)


def _is_for_the_harness(caller: FrameType | None) -> bool:
    """Not what we do ourselves, or have a library do. An adapter calls the harness's framework."""
    if _nearest_outside_the_standard_library(caller).startswith(PACKAGE_FOLDER):
        return False
    for file in _files_on_the_stack(caller):
        if file.startswith(PACKAGE_FOLDER):
            return file.startswith(_ADAPTERS)
        if is_users(file):
            return True
    return True


def _files_on_the_stack(frame: FrameType | None) -> Iterator[str]:
    while frame is not None:
        yield frame.f_code.co_filename
        frame = frame.f_back


def _is_standard(file: str) -> bool:
    is_in_it = file.startswith(_STANDARD_LIBRARY) and "site-packages" not in file
    return is_in_it or file.startswith("<frozen ")


def _through_the_standard_library(caller: FrameType | None) -> Iterator[str]:
    for file in _files_on_the_stack(caller):
        if not _is_standard(file):
            return
        yield file


def _nearest_outside_the_standard_library(caller: FrameType | None) -> str:
    return next((f for f in _files_on_the_stack(caller) if not _is_standard(f)), _STANDARD_LIBRARY)


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _opens,
    "import": _imports,
    "os.listdir": _lists,
    "os.scandir": _lists,
    "os.mkdir": _writes,
    "os.rename": _renames,
    "sqlite3.connect": _connects,
    "subprocess.Popen": _starts,
}
