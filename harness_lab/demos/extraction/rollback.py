"""Puts back what a batch's snapshot holds."""

import json
from typing import NamedTuple

from harness_lab.core.errors import UsageError
from harness_lab.demos.extraction.store import ExtractionStore, put
from harness_lab.workflow.database import Row, now

_MOST_NAMED = 5


class RolledBack(NamedTuple):
    batch: int
    restored: int
    # The records whose later changes were given up.
    overwritten: list[str]


def roll_back(
    store: ExtractionStore, batch: int | None = None, *, by: str, force: bool = False
) -> RolledBack:
    """Restores every record of the batch, by default the last, or none. No other is touched.

    A record that changed after the batch left it, by a decision, a later batch or plain SQL, stops
    the rollback. `force` goes ahead, and the audit log keeps what was overwritten.
    """
    with store.transaction() as connection:
        batch = _standing(store, batch)
        snapshots = store.rows("SELECT * FROM snapshots WHERE batch = ?", batch)
        later = [s["record"] for s in snapshots if store.digest_of(s["record"]) != s["left_as"]]
        if later and not force:
            named = ", ".join(later[:_MOST_NAMED]) + ", ..." * (len(later) > _MOST_NAMED)
            raise UsageError(
                f"nothing was rolled back: {len(later)} of batch {batch}'s records changed since "
                f"({named}); roll back later batches first, or give that work up with --force"
            )
        overwritten = set(later)
        for snapshot in snapshots:
            _restore(store, snapshot, by, snapshot["record"] in overwritten)
        connection.execute("UPDATE batches SET rolled_back = ? WHERE id = ?", (now(), batch))
    return RolledBack(batch, len(snapshots), later)


def _standing(store: ExtractionStore, batch: int | None) -> int:
    rows = store.rows("SELECT id FROM batches WHERE rolled_back IS NULL ORDER BY id")
    standing: list[int] = [row["id"] for row in rows]
    if not standing:
        raise UsageError(f"{store.path} has no batch left to roll back")
    if batch is not None and batch not in standing:
        raise UsageError(f"no batch {batch} to roll back; the last one is {standing[-1]}")
    return standing[-1] if batch is None else batch


def _restore(store: ExtractionStore, snapshot: Row, by: str, overwrites: bool) -> None:
    name, reason = snapshot["record"], "restored from the snapshot"
    if overwrites:
        reason += f", over a later change; the record was {json.dumps(store.record(name))}"
    with store.audited(snapshot["batch"], name, "rolled back", by, reason):
        for table, row in json.loads(snapshot["before"]).items():
            put(store.connection, table, name, row)
