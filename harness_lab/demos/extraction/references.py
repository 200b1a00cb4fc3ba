"""Second implementations of three steps, each by another route, for replay to trust.

The readers take only well-formed replies. On any other they raise, which is no evidence.
"""

import calendar
import json
from typing import Any

from harness_lab.demos.contracts import contract
from harness_lab.workflow.chat import Reply

AMOUNT_RULE = "the amount is not above 0"
DATE_RULE = "the date is not a real date"
FLAG_RULE = "the flag is not 0 or 1"
EMPTY_RULE = "the text gives none of the fields"


def read_fields(reply: Reply) -> Any:
    fields = _strictly("fields", reply)
    return {**fields, "exception": int(fields["exception"])}


def read_review(reply: Reply, _text: str) -> Any:
    return _strictly("review", reply)


def _strictly(name: str, reply: Reply) -> Any:
    document = json.loads(reply["message"]["content"])
    if problem := contract("extraction", name).schema.objection(document):
        raise ValueError(problem)
    return document


def check_rules(fields: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    year, month, day = map(int, given.get("date", "2000-01-01").split("-"))
    days = calendar.monthrange(year, month)[1] if year > 0 and 1 <= month <= 12 else 0
    holds = {
        AMOUNT_RULE: given.get("amount", 1) > 0,
        DATE_RULE: 1 <= day <= days,
        FLAG_RULE: given.get("exception") in range(2),
        EMPTY_RULE: bool(given.keys() - {"exception", "remark"}),
    }
    return {"ok": all(holds.values()), "problems": [rule for rule in holds if not holds[rule]]}
