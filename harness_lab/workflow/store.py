"""Keeps jobs, their checkpoints and their log in SQLite, where another process can reach them."""

import json
import sqlite3
from dataclasses import dataclass, field
from typing import Any, Literal

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.writing import FilePath
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.workflow.conditions import Context
from harness_lab.workflow.database import IN_MEMORY, Database, Layout, Row, now

Status = Literal["running", "waiting", "held", "done", "rejected"]

# The field of the context that holds a person's decision.
DECISION = "review"

LAYOUT = Layout(
    "workflow",
    application_id=0x484C5746,
    version=1,
    tables=(
        """CREATE TABLE jobs (
            id TEXT PRIMARY KEY, status TEXT NOT NULL, reason TEXT NOT NULL,
            checkpoints TEXT NOT NULL, revision INTEGER NOT NULL)""",
        """CREATE TABLE events (
            seq INTEGER PRIMARY KEY, at TEXT NOT NULL, job TEXT NOT NULL, state TEXT NOT NULL,
            event TEXT NOT NULL, detail TEXT NOT NULL)""",
    ),
)


class Superseded(UsageError):
    """Another process changed the job since this one read it."""


@dataclass(slots=True)
class Checkpoint:
    """The context on entering a state, and the tool calls begun there since."""

    state: str
    context: Context
    stable: bool
    calls: list[dict[str, Any]] = field(default_factory=list)


@dataclass(slots=True)
class Job:
    """One passage through a workflow.

    It is `waiting` in a review state, and `held` after a rollback, which `reason` explains. Both
    need a person's decision.
    """

    id: str
    checkpoints: list[Checkpoint]
    status: Status = "running"
    reason: str = ""
    revision: int = 0

    @property
    def state(self) -> str:
        """The name of the state that the job is in."""
        return self.checkpoints[-1].state

    @property
    def context(self) -> Context:
        """The job's fields as they stand in its present state."""
        return self.checkpoints[-1].context


class Store(Database):
    """The jobs of a workflow. Without a path they live in memory."""

    def __init__(self, path: FilePath = IN_MEMORY, *, create: bool = True) -> None:
        super().__init__(path, LAYOUT, create=create)

    def job(self, job_id: str) -> Job:
        """The job with this id. An unknown id raises `UsageError`."""
        row = self.row("SELECT * FROM jobs WHERE id = ?", job_id)
        if row is None:
            known = self.rows("SELECT id FROM jobs ORDER BY rowid DESC LIMIT 20")
            raise unknown_name("job", job_id, (other["id"] for other in known))
        return _job_in(row)

    def jobs(self, *statuses: Status) -> list[Job]:
        """The jobs with one of these statuses, or all jobs, oldest first."""
        rows = self.rows("SELECT * FROM jobs ORDER BY rowid")
        return [_job_in(row) for row in rows if not statuses or row["status"] in statuses]

    def queue(self) -> list[Job]:
        """The jobs that need a person."""
        return self.jobs("waiting", "held")

    def events(self, job_id: str | None = None) -> list[Row]:
        """What happened, oldest first: `at`, `job`, `state`, `event` and `detail`."""
        if job_id is not None:
            self.job(job_id)
        query = "SELECT at, job, state, event, detail FROM events WHERE ? IS NULL OR job = ?"
        return self.rows(f"{query} ORDER BY seq", job_id, job_id)

    def decide(self, job_id: str, approved: bool, *, by: str, note: str = "") -> Job:
        """Records a decision; `Workflow.resume` acts on it.

        A waiting job finds it in its context under `review`. A held job is tried again if
        approved, and ends as `rejected` if not.
        """
        job = self.job(job_id)
        if job.status not in ("waiting", "held"):
            raise UsageError(f"job {job_id!r} is {job.status}, so there is nothing to decide")
        if job.status == "waiting":
            job.context[DECISION] = {"approved": approved, "by": by, "note": note}
        job.status = "running" if approved or job.status == "waiting" else "rejected"
        job.reason = ""
        self.save(job, "approved" if approved else "rejected", f"by {by}: {note}".rstrip(": "))
        return job

    def add(self, job: Job) -> bool:
        """False if there is a job of that id already."""
        with self.transaction() as connection:
            added = connection.execute(
                "INSERT OR IGNORE INTO jobs VALUES (?, ?, '', ?, 0)",
                (job.id, job.status, _checkpoints_of(job)),
            ).rowcount
            if added:
                _log(connection, job, "started", "")
        return bool(added)

    def save(self, job: Job, event: str, detail: str = "") -> None:
        """Stores the job and logs the event. Raises if another process has saved it meanwhile."""
        with self.transaction() as connection:
            saved = connection.execute(
                "UPDATE jobs SET status = ?, reason = ?, checkpoints = ?, revision = revision + 1 "
                "WHERE id = ? AND revision = ?",
                (job.status, job.reason, _checkpoints_of(job), job.id, job.revision),
            ).rowcount
            if not saved:
                raise Superseded(f"another process has taken over job {job.id!r}")
            _log(connection, job, event, detail)
        job.revision += 1


def _log(connection: sqlite3.Connection, job: Job, event: str, detail: str) -> None:
    connection.execute(
        "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)",
        (now(), job.id, job.state, event, detail and without_secrets(detail)),
    )


def _checkpoints_of(job: Job) -> str:
    return json.dumps([[c.state, c.context, c.stable, c.calls] for c in job.checkpoints])


def _job_in(row: Row) -> Job:
    checkpoints = [Checkpoint(*saved) for saved in json.loads(row["checkpoints"])]
    return Job(row["id"], checkpoints, row["status"], row["reason"], row["revision"])
