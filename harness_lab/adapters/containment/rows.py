"""The rows that were added to an SQLite database, and those that were removed."""

import hashlib
import math
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any

HEADER = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-shm", "-journal")

Row = tuple[tuple[str, Any], ...]


class Unreadable(Exception):
    """The file only begins like a database."""


@dataclass
class _Table:
    rows: Counter[Row] = field(default_factory=Counter)
    # The column that is another name for the rowid, and the last number that SQLite gave out.
    alias: str | None = None
    last_number: int = 0
    # For each column that holds another table's key: that table, and its column if one is named.
    parents: dict[str, tuple[str, str | None]] = field(default_factory=dict)

    def numbers(self) -> set[int]:
        return {dict(row)[self.alias] for row in self.rows} if self.alias else set()


def changed(old_files: Mapping[str, bytes], new_files: Mapping[str, bytes]) -> dict[str, Any]:
    """Each side is the content of the database and of its side files, by suffix."""
    if old_files == new_files:
        return {}
    old, new = _tables(old_files), _tables(new_files)
    given = {name.lower(): _given_numbers(old.get(name, _Table()), new[name]) for name in new}
    aliases = {name.lower(): table.alias for name, table in new.items()}

    def without_given_numbers(name: str, row: Row) -> dict[str, Any]:
        values = dict(row)
        for column, (parent, key) in new[name].parents.items():
            if key in (None, aliases.get(parent)) and values[column] in given.get(parent, ()):
                values[column] = f"new row {given[parent][values[column]]} of {parent}"
        if (alias := new[name].alias) and values[alias] in given[name.lower()]:
            del values[alias]
        return values

    added, removed = {}, {}
    for name in sorted({*old, *new}):
        before, after = old.get(name, _Table()).rows, new.get(name, _Table()).rows
        if more := after - before:
            added[name] = [without_given_numbers(name, row) for row in more.elements()]
        if fewer := before - after:
            removed[name] = [dict(row) for row in fewer.elements()]
    return {key: rows for key, rows in (("rows added", added), ("rows removed", removed)) if rows}


def _given_numbers(old: _Table, new: _Table) -> dict[int, int]:
    """SQLite counts on from its last number. Any other key was the program's choice, and stays."""
    numbers = takewhile(new.numbers().__contains__, count(old.last_number + 1))
    return {number: number - old.last_number for number in numbers}


@contextmanager
def _copy_of(files: Mapping[str, bytes]) -> Iterator[sqlite3.Connection]:
    """To open a database may write to it, as its journal is folded in."""
    with tempfile.TemporaryDirectory() as folder:
        for suffix, content in files.items():
            if content and suffix != "-shm":
                Path(folder, f"copy{suffix}").write_bytes(content)
        with closing(sqlite3.connect(Path(folder, "copy"))) as database:
            database.text_factory = lambda text: text.decode(errors="backslashreplace")
            yield database


def _tables(files: Mapping[str, bytes]) -> dict[str, _Table]:
    try:
        with _copy_of(files) as database:
            listed = database.execute("SELECT name, rootpage FROM sqlite_master WHERE type='table'")
            pages = dict(listed.fetchall())
            # A virtual table keeps its index in these.
            kinds = database.execute("PRAGMA table_list").fetchall()
            shadows = {name for _, name, kind, *_ in kinds if kind == "shadow"}
            tables = {}
            for name in pages.keys() - shadows:
                try:
                    tables[name] = _table(database, name)
                except sqlite3.OperationalError:
                    # A virtual table whose module we lack. Its own tables are read as plain ones.
                    if pages[name]:
                        raise
    except sqlite3.Error as error:
        raise Unreadable from error
    for row in tables.get("sqlite_sequence", _Table()).rows:
        if table := tables.get(dict(row)["name"]):
            table.last_number = max(table.last_number, dict(row)["seq"])
    return {name: table for name, table in tables.items() if not name.startswith("sqlite_")}


def _table(database: sqlite3.Connection, name: str) -> _Table:
    quoted = name.replace('"', '""')
    cursor = database.execute(f'SELECT * FROM "{quoted}"')
    columns = [column[0] for column in cursor.description]
    table = _Table(Counter(tuple(zip(columns, map(_as_data, row), strict=True)) for row in cursor))
    keys = database.execute("SELECT name FROM pragma_table_info(?) WHERE pk", (name,)).fetchall()
    # Every other primary key has an index.
    index = database.execute("SELECT 1 FROM pragma_index_list(?) WHERE origin='pk'", (name,))
    if len(keys) == 1 and index.fetchone() is None:
        table.alias = keys[0][0]
        table.last_number = max((each for each in table.numbers() if type(each) is int), default=0)
    links = database.execute(
        'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)', (name,)
    )
    table.parents = {column: (parent.lower(), key) for column, parent, key in links}
    return table


def _as_data(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"{len(value)} bytes, sha256 {hashlib.sha256(value).hexdigest()}"
    return str(value) if isinstance(value, float) and math.isinf(value) else value
