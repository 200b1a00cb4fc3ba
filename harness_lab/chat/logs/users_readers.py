"""`hl.log_reader`: formats of the user's own, from a decorator, a named file or an entry point."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any, TypeVar, overload

from harness_lab.chat.logs.formats.messages import conversation_in
from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.core.errors import UsageError
from harness_lab.core.files.modules import READERS_VARIABLE, import_users_module
from harness_lab.core.values.describe import brief
from harness_lab.core.values.places import users_code
from harness_lab.core.values.plain import to_plain

ENTRY_POINTS = "harness_lab.log_readers"

Function = TypeVar("Function", bound=Callable[[Any], Iterable[Any] | None])

# By module and name, so that a function which is defined again replaces the earlier one.
_added: dict[tuple[str, str], LogFormat] = {}


@overload
def log_reader(function: Function, /) -> Function: ...
@overload
def log_reader(*, keys: Iterable[str] = ()) -> Callable[[Function], Function]: ...
def log_reader(function: Any = None, /, *, keys: Iterable[str] = ()) -> Any:
    """Decorates a function that reads a log format of your own.

    It gets each JSON value of a log (a whole file, or one line) before the built-in readers do,
    and yields conversations: lists of messages in any dialect, or objects with `messages` and any
    other keys. A value for which it yields nothing goes to the other readers.

    keys: give it only the objects that have all of these keys.
    """
    if function is None:
        return partial(log_reader, keys=keys)
    if not callable(function):
        raise UsageError(f"log_reader: expected a function, not {brief(function)}")
    reader = _Reader(function, frozenset([keys] if isinstance(keys, str) else keys))
    _added[_key_of(function)] = LogFormat(
        name=reader.name, recognizes=reader.recognizes, read=reader.read, scope="entry", rank=-100
    )
    return function


def users_formats() -> list[LogFormat]:
    """Imports the readers that are installed or named, and gives those with all others."""
    _add_installed()
    for source in filter(None, os.environ.get(READERS_VARIABLE, "").split(os.pathsep)):
        defined = filter(callable, vars(import_users_module(source)).values())
        if not any(_key_of(function) in _added for function in defined):
            raise UsageError(f"{source} has no function decorated with @hl.log_reader")
    return list(_added.values())


@cache
def _add_installed() -> None:
    for point in entry_points(group=ENTRY_POINTS):
        loaded = users_code(point.load, f"cannot load the log reader {point.value}")
        if callable(loaded) and _key_of(loaded) not in _added:
            log_reader(loaded)


def _key_of(function: Any) -> tuple[str, str]:
    name = getattr(function, "__qualname__", None) or repr(function)
    return str(getattr(function, "__module__", "")), name


class _Reader:
    """Only running the function tells whether it takes a value, so its last answer is kept."""

    def __init__(self, function: Callable[[Any], Any], keys: frozenset[str]) -> None:
        self.name = str(getattr(function, "__name__", type(function).__name__))
        self._function = function
        self._keys = keys
        self._last: tuple[Any, list[Any]] | None = None

    def recognizes(self, value: Any) -> bool:
        if self._keys and not (isinstance(value, dict) and self._keys <= value.keys()):
            return False
        try:
            self._last = value, self._yielded(value, "")
        except UsageError:
            # It fails again in `read`, which knows the file and the line.
            return True
        return bool(self._last[1])

    def read(self, entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
        for value, place in entries:
            last, self._last = self._last, None
            yielded = last[1] if last and last[0] is value else self._yielded(value, place)
            for number, given in enumerate(yielded, 1):
                where = f"{place}, conversation {number} from {self.name}"
                yield conversation_in(to_plain(given), where)._replace(read_as=None)

    def _yielded(self, value: Any, place: str) -> list[Any]:
        # A copy, since the other readers may get the value next.
        return users_code(
            lambda: list(self._function(deepcopy(value)) or ()),
            f"{place}: the log reader {self.name} failed",
        )
