"""The help desk's own tables, kept beside the jobs in a workflow database."""

from typing import Any, NamedTuple

from harness_lab.core.errors import UsageError
from harness_lab.workflow.database import Row
from harness_lab.workflow.store import Store

_TABLES = (
    "setups (id INTEGER PRIMARY KEY, transitions TEXT, model TEXT, UNIQUE (transitions, model))",
    "tickets (id TEXT PRIMARY KEY, text TEXT NOT NULL, setup INTEGER NOT NULL REFERENCES setups)",
    "assignments (seq INTEGER PRIMARY KEY, ticket TEXT, team TEXT, priority TEXT)",
    "outbox (ticket TEXT, recipient TEXT, about TEXT, PRIMARY KEY (ticket, recipient))",
)
_LATEST = "(SELECT max(seq) FROM assignments WHERE ticket = ?)"


class Setup(NamedTuple):
    """The transition table, as JSON, and the model's name that a ticket was filed with."""

    transitions: str
    model: str


class Desk:
    """The tickets workflow with its store, as the commands use it."""

    def __init__(self, store: Store) -> None:
        self.store = store
        with store.transaction() as connection:
            for table in _TABLES:
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")

    def file(self, tickets: dict[str, str], setup: Setup) -> None:
        """All or none. A ticket that is there already stays as it is."""
        with self.store.transaction() as connection:
            connection.execute("INSERT OR IGNORE INTO setups VALUES (NULL, ?, ?)", setup)
            for ticket, text in tickets.items():
                connection.execute(
                    "INSERT OR IGNORE INTO tickets "
                    "SELECT ?, ?, id FROM setups WHERE transitions = ? AND model = ?",
                    (ticket, text, *setup),
                )
                if not self.holds("tickets", id=ticket, text=text):
                    raise UsageError(f"ticket {ticket!r} was filed before, with another text")

    def setup_of(self, ticket: str) -> Setup:
        query = "SELECT transitions, model FROM setups JOIN tickets ON setup = setups.id"
        row = self.store.row(f"{query} WHERE tickets.id = ?", ticket)
        if row is None:
            raise UsageError(f"no ticket {ticket!r} in {self.store.path}")
        return Setup(**row)

    def read_ticket(self, ticket: str) -> Row | None:
        return self.store.row("SELECT id, text FROM tickets WHERE id = ?", ticket)

    def assign(self, ticket: str, team: str, priority: str) -> Row:
        self._write("INSERT INTO assignments VALUES (NULL, ?, ?, ?)", ticket, team, priority)
        return self._assignment(ticket)

    def unassign(self, ticket: str, team: str, priority: str) -> None:
        query = f"DELETE FROM assignments WHERE seq = {_LATEST} AND team = ? AND priority = ?"
        self._write(query, ticket, team, priority)

    def notify(self, ticket: str, team: str) -> Row:
        return self._send(ticket, team, "new ticket")

    def ask_customer(self, ticket: str) -> Row:
        return self._send(ticket, "customer", "more details needed")

    def read_outcome(self, ticket: str) -> Row:
        sent = self.store.rows("SELECT recipient FROM outbox WHERE ticket = ? ORDER BY 1", ticket)
        return {**self._assignment(ticket), "told": [row["recipient"] for row in sent]}

    def holds(self, table: str, **columns: Any) -> int:
        """How many rows have these values."""
        where = " AND ".join(f"{column} = ?" for column in columns)
        return len(self.store.rows(f"SELECT 1 FROM {table} WHERE {where}", *columns.values()))

    def _assignment(self, ticket: str) -> Row:
        query = f"SELECT team, priority FROM assignments WHERE seq = {_LATEST}"
        return self.store.row(query, ticket) or {"team": None, "priority": None}

    def _send(self, ticket: str, recipient: str, about: str) -> Row:
        # The key makes a repeated call harmless, since a message cannot be taken back.
        self._write("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?)", ticket, recipient, about)
        return {"told": recipient}

    def _write(self, statement: str, *parameters: Any) -> None:
        with self.store.transaction() as connection:
            connection.execute(statement, parameters)
