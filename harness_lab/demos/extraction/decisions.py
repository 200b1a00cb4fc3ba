"""A person's decisions on the queue, and putting back what a batch's snapshot holds."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.demos.extraction.guards import check_rules
from harness_lab.demos.extraction.replies import FIELDS, NAMES, Fields
from harness_lab.demos.extraction.store import ExtractionStore, put
from harness_lab.workflow.database import Row, now
from harness_lab.workflow.parts import reasons_in, says_no

_LARGEST_AMOUNT = 2**53


def approve(
    store: ExtractionStore, name: str, corrections: Mapping[str, Any], *, by: str, note: str = ""
) -> Fields:
    """Stores the record's draft, with the corrections."""
    for field in corrections:
        if field not in NAMES:
            raise unknown_name("field", field, NAMES)
    with store.transaction():
        record = _queued(store, name)
        fields = {**dict.fromkeys(NAMES), "exception": 0, **(_draft(record) or {}), **corrections}
        if problem := FIELDS.schema.objection(fields):
            raise UsageError(f"cannot approve {name!r}: {problem}")
        if says_no(verdict := check_rules(fields)):
            raise UsageError(
                f"cannot approve {name!r}: {reasons_in(verdict)}; correct it with --set"
            )
        if (fields["amount"] or 0) > _LARGEST_AMOUNT:
            raise UsageError(f"cannot approve {name!r}: the amount is too large to store exactly")
        store.change(record, "done", fields, "approved", by, note)
    return fields


def reject(store: ExtractionStore, name: str, *, by: str, note: str = "") -> None:
    with store.transaction():
        record = _queued(store, name)
        store.change(record, "rejected", _draft(record), "rejected", by, note)


def _queued(store: ExtractionStore, name: str) -> Row:
    record = store.known_record(name)
    if record["status"] != "queued":
        raise UsageError(f"record {name!r} is {record['status']}, so there is nothing to decide")
    return record


def _draft(record: Row) -> Fields | None:
    draft: Fields | None = json.loads(record["draft"] or "null")
    return draft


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
