"""The batch job's database: the contracts, each record's status, the audit log, the snapshots."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.files.writing import FilePath
from harness_lab.demos.extraction.replies import NAMES, Fields
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.workflow.database import IN_MEMORY, Database, Layout, Row, now

LAYOUT = Layout(
    "extraction",
    application_id=0x484C4558,
    version=1,
    tables=(
        """CREATE TABLE contracts (
            id TEXT PRIMARY KEY, number TEXT, parties TEXT, amount NUMERIC CHECK (amount > 0),
            currency TEXT, date TEXT CHECK (date IS date(date, '+0 days')),
            exception INTEGER NOT NULL CHECK (exception IN (0, 1)), remark TEXT) WITHOUT ROWID""",
        """CREATE TABLE records (
            id TEXT PRIMARY KEY, text TEXT NOT NULL, batch INTEGER NOT NULL,
            status TEXT NOT NULL, reason TEXT NOT NULL, draft TEXT) WITHOUT ROWID""",
        "CREATE TABLE batches (id INTEGER PRIMARY KEY, opened TEXT NOT NULL, rolled_back TEXT)",
        """CREATE TABLE snapshots (
            batch INTEGER, record TEXT, before TEXT NOT NULL, left_as TEXT NOT NULL,
            PRIMARY KEY (batch, record)) WITHOUT ROWID""",
        """CREATE TABLE audit (
            seq INTEGER PRIMARY KEY, at TEXT NOT NULL, batch INTEGER, record TEXT,
            action TEXT NOT NULL, actor TEXT NOT NULL, reason TEXT NOT NULL,
            before TEXT, after TEXT)""",
    ),
)
# The tables that hold a row for a record, and so make up its snapshot.
RECORD_TABLES = ("records", "contracts")


class ExtractionStore(Database):
    """A record is `pending`, then `done` or `queued`; a person may make a queued one `rejected`."""

    def __init__(self, path: FilePath = IN_MEMORY, *, create: bool = True) -> None:
        super().__init__(path, LAYOUT, create=create)

    def open_batch(self, texts: Mapping[str, str], *, retry_queued: bool = False) -> int | None:
        """Takes the snapshot and marks the new and changed texts pending. None if there is none."""
        with self.transaction() as connection:
            todo = [name for name, text in texts.items() if self._is_due(name, text, retry_queued)]
            if not todo:
                return None
            opened = connection.execute("INSERT INTO batches VALUES (NULL, ?, NULL)", (now(),))
            batch = opened.lastrowid
            for name in todo:
                before = self.image_of(name)
                pending = {"text": texts[name], "batch": batch, "status": "pending", "reason": ""}
                put(connection, "records", name, {**pending, "draft": None})
                connection.execute(
                    "INSERT INTO snapshots VALUES (?, ?, ?, ?)",
                    (batch, name, json.dumps(before), self.digest_of(name)),
                )
            self.log(batch, None, "opened", "batch", f"{len(todo)} records")
        return batch

    def _is_due(self, name: str, text: str, retry_queued: bool) -> bool:
        known = self.record(name)
        return not known or known["text"] != text or (retry_queued and known["status"] == "queued")

    def pending(self) -> Iterator[tuple[str, str]]:
        for row in self.rows("SELECT id FROM records WHERE status = 'pending' ORDER BY batch, id"):
            # Read afresh, since another process may be working on the same batch.
            if (record := self.record(row["id"])) and record["status"] == "pending":
                yield record["id"], record["text"]

    def settle(
        self, name: str, text: str, status: str, fields: Fields | None, reason: str, actor: str
    ) -> None:
        """Ends a pending record, once. Its row, status and audit entry are one transaction."""
        with self.transaction() as connection:
            record = self.record(name)
            if record and (record["status"], record["text"]) == ("pending", text):
                self.change(record, status, fields, status, actor, reason)
                connection.execute(
                    "UPDATE snapshots SET left_as = ? WHERE batch = ? AND record = ?",
                    (self.digest_of(name), record["batch"], name),
                )

    def change(
        self, record: Row, status: str, fields: Fields | None, action: str, actor: str, reason: str
    ) -> None:
        """Only a `done` record has a row in `contracts`; any other keeps its fields as a draft."""
        name, done = record["id"], status == "done"
        draft = None if done or fields is None else json.dumps(fields)
        with self.audited(record["batch"], name, action, actor, reason):
            update = {**record, "status": status, "reason": reason, "draft": draft}
            put(self.connection, "records", name, update)
            put(self.connection, "contracts", name, _as_row(fields) if done and fields else None)

    @contextmanager
    def audited(self, batch: int, name: str, action: str, actor: str, why: str) -> Iterator[None]:
        before = self.contract(name)
        yield
        self.log(batch, name, action, actor, why, before, self.contract(name))

    def log(
        self,
        batch: int | None,
        name: str | None,
        action: str,
        actor: str,
        reason: str,
        before: Row | None = None,
        after: Row | None = None,
    ) -> None:
        states = [None if row is None else json.dumps(row) for row in (before, after)]
        self.connection.execute(
            "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (now(), batch, name, action, actor, without_secrets(reason), *states),
        )

    def record(self, name: str) -> Row | None:
        return self.row("SELECT * FROM records WHERE id = ?", name)

    def known_record(self, name: str) -> Row:
        if (record := self.record(name)) is None:
            raise UsageError(f"no record {name!r} in {self.path}")
        return record

    def contract(self, name: str) -> Row | None:
        row = self.row("SELECT * FROM contracts WHERE id = ?", name)
        return row and _decoded(row, "parties")

    def contracts(self) -> list[Row]:
        return [
            _decoded(row, "parties") for row in self.rows("SELECT * FROM contracts ORDER BY id")
        ]

    def queue(self) -> list[Row]:
        rows = self.rows("SELECT * FROM records WHERE status = 'queued' ORDER BY id")
        return [_decoded(row, "draft") for row in rows]

    def counts(self) -> dict[str, int]:
        rows = self.rows("SELECT status, count(*) AS n FROM records GROUP BY status")
        return {"done": 0, "queued": 0} | {row["status"]: row["n"] for row in rows}

    def audit(self, name: str | None = None) -> list[Row]:
        rows = self.rows(
            "SELECT * FROM audit WHERE ? IS NULL OR record = ? ORDER BY seq", name, name
        )
        return [_decoded(row, "before", "after") for row in rows]

    def image_of(self, name: str) -> dict[str, Row | None]:
        """Every column, so that one which the user added is restored too."""
        return {t: self.row(f"SELECT * FROM {t} WHERE id = ?", name) for t in RECORD_TABLES}

    def digest_of(self, name: str) -> str:
        # Null columns are left out: adding a column to a table is no change to its rows.
        rows = [row or {} for row in self.image_of(name).values()]
        values = [{key: value for key, value in row.items() if value is not None} for row in rows]
        return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def put(connection: sqlite3.Connection, table: str, name: str, row: Row | None) -> None:
    """Sets these columns of the row with that id, or deletes it."""
    if row is None:
        connection.execute(f"DELETE FROM {table} WHERE id = ?", (name,))
        return
    row = {**row, "id": name}
    columns = ['"{}"'.format(column.replace('"', '""')) for column in row]
    connection.execute(
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(row))}) "
        f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in columns)}",
        tuple(row.values()),
    )


def _as_row(fields: Fields) -> Row:
    parties = fields["parties"] and json.dumps(fields["parties"], ensure_ascii=False)
    return {**{name: fields[name] for name in NAMES}, "parties": parties}


def _decoded(row: Row, *columns: str) -> Row:
    return {**row, **{column: _json_or_text(row[column]) for column in columns}}


def _json_or_text(value: Any) -> Any:
    try:
        return json.loads(value)
    except (TypeError, ValueError):
        return value  # Null, or a value that somebody typed into the table.
