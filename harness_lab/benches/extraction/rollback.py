"""Puts back what a batch's snapshot holds."""

import json
from typing import NamedTuple

from harness_lab.benches.extraction.ledger import Ledger, put
from harness_lab.errors import UsageError
from harness_lab.workflow.database import Row, now

_MOST_NAMED = 5


class RolledBack(NamedTuple):
    batch: int
    restored: int
    # The records whose later changes were given up.
    overwritten: list[str]


def roll_back(
    ledger: Ledger, batch: int | None = None, *, by: str, force: bool = False
) -> RolledBack:
    """Restores every record of the batch, by default the last, or none. No other is touched.

    A record that changed after the batch left it, by a decision, a later batch or plain SQL, stops
    the rollback. `force` goes ahead, and the audit log keeps what was overwritten.
    """
    with ledger.transaction() as connection:
        batch = _standing(ledger, batch)
        snapshots = ledger.rows("SELECT * FROM snapshots WHERE batch = ?", batch)
        later = [s["record"] for s in snapshots if ledger.digest_of(s["record"]) != s["left_as"]]
        if later and not force:
            named = ", ".join(later[:_MOST_NAMED]) + ", ..." * (len(later) > _MOST_NAMED)
            raise UsageError(
                f"nothing was rolled back: {len(later)} of batch {batch}'s records changed since "
                f"({named}); roll back later batches first, or give that work up with --force"
            )
        overwritten = set(later)
        for snapshot in snapshots:
            _restore(ledger, snapshot, by, snapshot["record"] in overwritten)
        connection.execute("UPDATE batches SET rolled_back = ? WHERE id = ?", (now(), batch))
    return RolledBack(batch, len(snapshots), later)


def _standing(ledger: Ledger, batch: int | None) -> int:
    rows = ledger.rows("SELECT id FROM batches WHERE rolled_back IS NULL ORDER BY id")
    standing: list[int] = [row["id"] for row in rows]
    if not standing:
        raise UsageError(f"{ledger.path} has no batch left to roll back")
    if batch is not None and batch not in standing:
        raise UsageError(f"no batch {batch} to roll back; the last one is {standing[-1]}")
    return standing[-1] if batch is None else batch


def _restore(ledger: Ledger, snapshot: Row, by: str, overwrites: bool) -> None:
    name, reason = snapshot["record"], "restored from the snapshot"
    if overwrites:
        reason += f", over a later change; the record was {json.dumps(ledger.record(name))}"
    with ledger.audited(snapshot["batch"], name, "rolled back", by, reason):
        for table, row in json.loads(snapshot["before"]).items():
            put(ledger.connection, table, name, row)
