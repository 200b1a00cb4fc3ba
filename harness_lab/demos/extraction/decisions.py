"""A person's decisions on the queue. The schema and the business rules bind them too."""

import json
from collections.abc import Mapping
from typing import Any

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.demos.extraction.guards import check_rules
from harness_lab.demos.extraction.replies import FIELDS, NAMES, Fields
from harness_lab.demos.extraction.store import ExtractionStore
from harness_lab.workflow.database import Row
from harness_lab.workflow.verdicts import reasons_in, says_no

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
