"""The two fixed templates. A prompt holds one contract and no history."""

import json
from typing import Any

from harness_lab.chat.messages import RawMessage
from harness_lab.runtime.layer import layer
from harness_lab.workflow.asking import carries

_INSTRUCTIONS = (
    "Extract the fields of the contract as one JSON object with exactly these keys: number, "
    "parties (a list of full names), amount (a number), currency (ISO code), date (YYYY-MM-DD), "
    "exception (1 if a clause departs from the standard terms, else 0), remark (that clause, "
    "copied as a whole sentence). Use null for whatever the text does not give. Never guess."
)
_EXAMPLE_TEXT = (
    "Contract No. EX-100 between Sample Mills Ltd and Placeholder Freight GmbH. The price is "
    "EUR 4,200.50. As an exception, the buyer may pay 30 days late."
)
_EXAMPLE_FIELDS = {
    "number": "EX-100",
    "parties": ["Sample Mills Ltd", "Placeholder Freight GmbH"],
    "amount": 4200.5,
    "currency": "EUR",
    "date": None,
    "exception": 1,
    "remark": "As an exception, the buyer may pay 30 days late.",
}
_EXAMPLE = [
    {"role": "user", "content": _EXAMPLE_TEXT},
    {"role": "assistant", "content": json.dumps(_EXAMPLE_FIELDS)},
]
_REVIEW = [
    {
        "role": "system",
        "content": "Review the clause of this contract that departs from the standard terms. "
        "Answer with one JSON object: clause (copied as a whole sentence), level (low, medium or "
        "high), and risk (from 0 to 1: low is under 0.3, medium under 0.6, high from 0.6).",
    }
]


def _preamble(complaint: str) -> list[RawMessage]:
    repair = f"\nAn earlier answer was refused: {complaint}" if complaint else ""
    return [{"role": "system", "content": _INSTRUCTIONS + repair}, *map(dict, _EXAMPLE)]


def _asks_for_fields(messages: Any, text: str, complaint: str) -> bool | str:
    return carries(messages, _preamble(complaint), text)


def _asks_for_review(messages: Any, text: str) -> bool | str:
    return carries(messages, _REVIEW, text)


@layer("prompt", relation=_asks_for_fields, pure=True)
def fields_prompt(text: str, complaint: str) -> list[RawMessage]:
    return [*_preamble(complaint), {"role": "user", "content": text}]


@layer("prompt", relation=_asks_for_review, pure=True)
def review_prompt(text: str) -> list[RawMessage]:
    return [*map(dict, _REVIEW), {"role": "user", "content": text}]
