"""A person's decisions on the queue. The schema and the business rules bind them too."""

import json
from collections.abc import Mapping
from typing import Any

from harness_lab.benches.extraction.guards import check_rules
from harness_lab.benches.extraction.ledger import Ledger
from harness_lab.benches.extraction.replies import FIELDS, NAMES, Fields
from harness_lab.errors import UsageError, unknown_name
from harness_lab.workflow.database import Row
from harness_lab.workflow.verdicts import reasons_in, says_no

_LARGEST_AMOUNT = 2**53


def approve(
    ledger: Ledger, name: str, corrections: Mapping[str, Any], *, by: str, note: str = ""
) -> Fields:
    """Stores the record's draft, with the corrections."""
    for field in corrections:
        if field not in NAMES:
            raise unknown_name("field", field, NAMES)
    with ledger.transaction():
        record = _queued(ledger, name)
        fields = {**dict.fromkeys(NAMES), "exception": 0, **(_draft(record) or {}), **corrections}
        if problem := FIELDS.schema.objection(fields):
            raise UsageError(f"cannot approve {name!r}: {problem}")
        if says_no(verdict := check_rules(fields)):
            raise UsageError(
                f"cannot approve {name!r}: {reasons_in(verdict)}; correct it with --set"
            )
        if (fields["amount"] or 0) > _LARGEST_AMOUNT:
            raise UsageError(f"cannot approve {name!r}: the amount is too large to store exactly")
        ledger.change(record, "done", fields, "approved", by, note)
    return fields


def reject(ledger: Ledger, name: str, *, by: str, note: str = "") -> None:
    with ledger.transaction():
        record = _queued(ledger, name)
        ledger.change(record, "rejected", _draft(record), "rejected", by, note)


def _queued(ledger: Ledger, name: str) -> Row:
    record = ledger.known_record(name)
    if record["status"] != "queued":
        raise UsageError(f"record {name!r} is {record['status']}, so there is nothing to decide")
    return record


def _draft(record: Row) -> Fields | None:
    draft: Fields | None = json.loads(record["draft"] or "null")
    return draft
