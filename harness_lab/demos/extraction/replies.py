"""Reads the model's replies: lenient about the format, strict about the schema."""

import re
from typing import Any

from harness_lab.core.values.describe import brief
from harness_lab.demos.contracts import contract
from harness_lab.demos.extraction import references
from harness_lab.demos.extraction.grounding import is_sentence_of
from harness_lab.runtime.layer import layer
from harness_lab.workflow.asking import Unreadable, object_in
from harness_lab.workflow.chat import Reply

Fields = dict[str, Any]

FIELDS = contract("extraction", "fields")
REVIEW = contract("extraction", "review")
NAMES = tuple(FIELDS.document["properties"])

_SPELLINGS = {
    "no": "number",
    "party": "parties",
    "partynames": "parties",
    "totalamount": "amount",
    "currencycode": "currency",
    "signingdate": "date",
    "exceptionflag": "exception",
    "isexception": "exception",
    "flag": "exception",
    "remarks": "remark",
}
_FLAGS = {"0": 0, "0.0": 0, "false": 0, "no": 0, "1": 1, "1.0": 1, "true": 1, "yes": 1}
_LEVEL_FLOORS = {"high": 0.6, "medium": 0.3, "low": 0.0}


def respelled(reply: Reply) -> Fields:
    """`Contract No.`, `contractNumber` and `number` are one key. Unknown keys are left out."""
    found: Fields = {}
    for key, value in object_in(reply).items():
        name = re.sub(r"^contract|[^a-z]", "", str(key).strip().lower())
        name = _SPELLINGS.get(name, name)
        if found.setdefault(name, value) is not value and found[name] != value:
            raise Unreadable(f"{name} is given twice, with different values")
    return found


def known_flag(value: Any) -> int | None:
    return _FLAGS.get(str(value).strip().lower())


def fields_in(reply: Reply) -> Fields:
    given = respelled(reply)
    fields = {name: given[name] for name in NAMES if name in given}
    if "exception" in fields:
        flag = known_flag(fields["exception"])
        if flag is None and isinstance(fields.get("remark", 0), str | None):
            note = f"unknown exception flag {brief(fields['exception'], 40)}, set to 0"
            fields["remark"] = f"{note}; {fields['remark']}" if fields["remark"] else note
        fields["exception"] = flag or 0
    if problem := FIELDS.schema.objection(fields):
        raise Unreadable(f"the fields do not fit the schema {problem}")
    return fields


def review_in(reply: Reply, text: str) -> Fields:
    given = respelled(reply)
    review = {name: given[name] for name in REVIEW.document["properties"] if name in given}
    if problem := REVIEW.schema.objection(review):
        raise Unreadable(f"the review does not fit the schema {problem}")
    if not is_sentence_of(text, review["clause"]):
        raise Unreadable("the reviewed clause is not a sentence of the text")
    levels = (level for level, floor in _LEVEL_FLOORS.items() if review["risk"] >= floor)
    if next(levels, None) != review["level"]:
        raise Unreadable(f"a risk of {review['risk']} is not {review['level']}")
    return review


read_fields = layer(
    "context",
    step="read_fields",
    contract=FIELDS.check,
    reference=references.read_fields,
    raises=Unreadable,
)(fields_in)

read_review = layer(
    "context",
    step="read_review",
    contract=REVIEW.check,
    reference=references.read_review,
    raises=Unreadable,
)(review_in)
