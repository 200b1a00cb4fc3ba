"""Effects on SQLite databases. No audit event tells of a statement, but the authorizer does."""

import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from .files import changing, is_housekeeping, note_judged
from .guard import Guard, Halt, current_guard

_ROW_ACTIONS = {
    sqlite3.SQLITE_INSERT: "insert into",
    sqlite3.SQLITE_UPDATE: "update",
    sqlite3.SQLITE_DELETE: "delete from",
}
_SCHEMA_ACTIONS = {
    getattr(sqlite3, f"SQLITE_{verb}_{kind}"): f"{verb.lower()} the {kind.lower()}"
    for verb in ("CREATE", "DROP")
    for kind in ("TABLE", "INDEX", "VIEW", "TRIGGER", "VTABLE")
}
_STORED_PRAGMAS = ("user_version", "application_id", "schema_version")


class _Database:
    """One connection to a database on disk."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._changes = connection.total_changes
        self.authorizer: _Authorizer | None = None

    def arm(self) -> bool:
        """False for a connection that needs no more watching."""
        try:
            self._changes = self.connection.total_changes
        except sqlite3.ProgrammingError:
            return False
        # Only the connection's own thread may do this.
        with suppress(sqlite3.Error):
            if self.authorizer is None:
                self.authorizer = _Authorizer(self.connection)
            if not self.authorizer.files:
                return False
            for file in self.authorizer.files.values():
                note_judged(file)
            # This also expires the statements that were prepared before the run.
            self.connection.set_authorizer(self.authorizer)
        return True

    def check(self, guard: Guard) -> None:
        """The harness may have put an authorizer of its own in the place of ours."""
        with suppress(sqlite3.ProgrammingError):
            was_asked = self.authorizer is not None and self.authorizer.let_a_write_pass
            if self.connection.total_changes > self._changes and not was_asked:
                guard.past_effect("changed rows of an SQLite database")


class _Authorizer:
    def __init__(self, connection: sqlite3.Connection) -> None:
        cursor = sqlite3.Cursor(connection)
        cursor.row_factory = None
        listed = cursor.execute("PRAGMA database_list").fetchall()
        self.files = {_text(name): _text(file) for _, name, file in listed if file}
        self.let_a_write_pass = False
        self._existing: set[str] = set()
        with suppress(sqlite3.Error):
            names = cursor.execute("SELECT name FROM sqlite_master").fetchall()
            self._existing = {_text(name).lower() for (name,) in names}

    def __call__(self, action: int, first: Any, second: Any, database: Any, _trigger: Any) -> int:
        guard = current_guard()
        if guard is None or (what := self._change(action, first, second)) is None:
            return sqlite3.SQLITE_OK
        if action == sqlite3.SQLITE_ATTACH:
            file = first if first != ":memory:" and not os.path.exists(first or ".") else None
        else:
            database = first if action == sqlite3.SQLITE_ALTER_TABLE else database or "main"
            file = None if database == "temp" else self.files.get(database, database)
        try:
            if file:
                changing(guard, f"{what} in the SQLite database", os.path.realpath(file))
        except Halt:
            return sqlite3.SQLITE_DENY
        self.let_a_write_pass |= guard.stops
        return sqlite3.SQLITE_OK

    def _change(self, action: int, first: Any, second: Any) -> str | None:
        # SQLite asks about its own tables even for a CREATE ... IF NOT EXISTS that does nothing.
        if action in _ROW_ACTIONS and not first.startswith("sqlite_"):
            return f"{_ROW_ACTIONS[action]} {first}"
        if verb := _SCHEMA_ACTIONS.get(action):
            is_there = verb.startswith("create") and first.lower() in self._existing
            return None if is_there else f"{verb} {first}"
        if action == sqlite3.SQLITE_ALTER_TABLE:
            return f"alter the table {second}"
        if action == sqlite3.SQLITE_PRAGMA and second and first.lower() in _STORED_PRAGMAS:
            return f"set {first}"
        return "store data" if action == sqlite3.SQLITE_ATTACH else None


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="replace")


# A connection takes no weak reference, so these are let go once nobody else holds them.
_open: dict[int, _Database] = {}


def watch_connection(connection: sqlite3.Connection) -> None:
    with suppress(sqlite3.ProgrammingError):
        if id(connection) not in _open and (database := _Database(connection)).arm():
            _open[id(connection)] = database


def arm_connections() -> None:
    for key, database in tuple(_open.items()):
        if not database.arm():
            _open.pop(key, None)


def check_connections(guard: Guard) -> None:
    for database in tuple(_open.values()):
        database.check(guard)


def let_go_of_connections() -> None:
    for key, database in tuple(_open.items()):
        if sys.getrefcount(database.connection) <= 2:
            _open.pop(key, None)


def _connecting(guard: Guard, database: Any) -> None:
    """To open a database that does not exist makes its file."""
    name = os.fsdecode(database)
    if name.startswith("file:"):
        address = urlsplit(name)
        if parse_qs(address.query).get("mode", ["rwc"]) != ["rwc"]:
            return
        name = unquote(address.path)
    note_judged(name)
    if name not in ("", ":memory:") and not os.path.exists(name):
        changing(guard, "make the SQLite database", os.path.realpath(name))


def _connected(guard: Guard, connection: sqlite3.Connection) -> None:
    """The connection is not usable yet. The profiler's next event comes before its first use."""
    if is_housekeeping(guard):
        return
    profiler = sys.getprofile()

    def at_the_next_call(_frame: FrameType, _event: str, _argument: Any) -> None:
        sys.setprofile(profiler)
        watch_connection(connection)
        if (database := _open.get(id(connection))) and _is_all_temporary(guard, database):
            # To hold it would keep its locks after the harness has dropped it.
            del _open[id(connection)]

    if profiler is None or callable(profiler):
        sys.setprofile(at_the_next_call)


def _is_all_temporary(guard: Guard, database: _Database) -> bool:
    files = database.authorizer.files.values() if database.authorizer else ()
    return all(guard.holds_path(os.path.realpath(file)) for file in files)


EVENTS: dict[str, Callable[..., None]] = {
    "sqlite3.connect": _connecting,
    "sqlite3.connect/handle": _connected,
}
