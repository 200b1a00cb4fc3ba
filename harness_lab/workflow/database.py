"""Opens a versioned SQLite database."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from harness_lab.core.errors import UsageError
from harness_lab.core.files.writing import FilePath, private

IN_MEMORY = ":memory:"
Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Layout:
    """`application_id` tells one kind of database from another; `version` is its format."""

    kind: str
    application_id: int
    version: int
    tables: tuple[str, ...]


class Database:
    """A connection whose writes happen inside `with transaction():`. Use it in one thread."""

    def __init__(self, path: FilePath, layout: Layout, *, create: bool) -> None:
        self.path = path
        if not (create or Path(path).exists()):
            raise UsageError(f"no {layout.kind} database at {path}")
        if os.fspath(path) not in ("", ":memory:"):
            # SQLite would let everyone read a new file. It also has the clearer errors.
            with suppress(OSError):
                os.close(private(os.fspath(path), os.O_CREAT | os.O_EXCL))
        with self._named_errors():
            self.connection = sqlite3.connect(path, timeout=30, isolation_level=None)
            self.connection.row_factory = sqlite3.Row
            try:
                self._prepare(layout)
            except BaseException:
                self.close()
                raise

    def _prepare(self, layout: Layout) -> None:
        if self._is_blank():
            self.connection.execute("PRAGMA journal_mode = WAL")
            with self.transaction():
                # Another process may have been first to the lock.
                for statement in layout.tables if self._is_blank() else ():
                    self.connection.execute(statement)
                self.connection.execute(f"PRAGMA application_id = {layout.application_id}")
                self.connection.execute(f"PRAGMA user_version = {layout.version}")
        if self._value("PRAGMA application_id") != layout.application_id:
            raise UsageError(f"{self.path}: not a harness-lab {layout.kind} database")
        if (version := self._value("PRAGMA user_version")) > layout.version:
            raise UsageError(
                f"{self.path}: {layout.kind} format {version} is newer than this harness-lab "
                f"reads (up to {layout.version}); upgrade harness-lab"
            )

    def _is_blank(self) -> bool:
        return not self._value("SELECT count(*) FROM sqlite_master")

    def _value(self, query: str) -> Any:
        return self.connection.execute(query).fetchone()[0]

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            # Its subclasses for constraints and bad parameters are about one value, not the file.
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            raise UsageError(f"cannot use the database {self.path}: {error}") from None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commits when the block ends, or rolls back if it raises."""
        with self._named_errors(), self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield self.connection

    def rows(self, query: str, *parameters: Any) -> list[Row]:
        """All rows of an SQL query, as dictionaries."""
        with self._named_errors():
            return [dict(row) for row in self.connection.execute(query, parameters)]

    def row(self, query: str, *parameters: Any) -> Row | None:
        """The first row of an SQL query, or None."""
        return next(iter(self.rows(query, *parameters)), None)

    def close(self) -> None:
        """Closes the connection. A `with` block does that too."""
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
