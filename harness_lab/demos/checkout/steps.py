"""The harness: five steps and the program that calls them. `assembly` adds their checks."""

import json
import random
from typing import TYPE_CHECKING, Any

from harness_lab.runtime.layer import layer

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_GOODS = (
    "apples",
    "batteries",
    "coffee",
    "detergent",
    "envelopes",
    "flour",
    "gloves",
    "honey",
    "ink",
    "jam",
    "kettle",
    "lamp",
)

Order = list[tuple[str, int, float]]


def make_order(seed: int, rows: int = 6) -> Order:
    """Rows of name, quantity and unit price."""
    rng = random.Random(seed)
    return [
        (_GOODS[row % len(_GOODS)], rng.randint(1, 5), rng.randint(100, 9900) / 100)
        for row in range(rows)
    ]


def orders() -> "SearchStrategy[Order]":
    """For `hunt`: any name, and quantities and prices on both sides of the guardrail's limits."""
    from hypothesis import strategies as st

    names = st.sampled_from(_GOODS) | st.text(min_size=1, max_size=12)
    prices = (st.integers(100, 99_999) | st.integers(1, 99)).map(lambda cents: cents / 100)
    return st.lists(st.tuples(names, st.integers(1, 25), prices), min_size=1, max_size=12)


TAX_RATE = 0.13
MOST_PER_ROW = 20
SPENDING_LIMIT = 5000

Rows = list[dict[str, Any]]


@layer("prompt", pure=True)
def prompt(order: Order) -> Rows:
    return [{"name": name, "qty": qty, "price": price} for name, qty, price in order]


@layer("tool", pure=True)
def tool(items: Rows) -> str:
    return json.dumps([{"qty": item["qty"], "price": item["price"]} for item in items])


@layer("context", pure=True)
def context(raw: str) -> Rows:
    return [{"qty": int(row["qty"]), "price": float(row["price"])} for row in json.loads(raw)]


@layer("guardrail", pure=True)
def guardrail(parsed: Rows) -> dict[str, Any]:
    reasons = []
    subtotal = 0.0
    for number, row in enumerate(parsed, 1):
        if not 0 < row["qty"] <= MOST_PER_ROW:
            reasons.append(f"row {number}: quantity out of range")
        if row["price"] <= 0:
            reasons.append(f"row {number}: price is not positive")
        subtotal += row["qty"] * row["price"]
    total = round(subtotal * (1 + TAX_RATE), 4)
    if total > SPENDING_LIMIT:
        reasons.append("total is over the spending limit")
    return {"ok": not reasons, "total": total, "reasons": reasons}


@layer("verify", pure=True, rejects=lambda verdict: not verdict["pass"])
def verify(items: Rows, checked: dict[str, Any]) -> dict[str, Any]:
    charged = float(checked["total"])
    due = sum([item["qty"] * item["price"] for item in items]) * (1 + TAX_RATE)
    mismatches = [] if abs(charged - due) < 0.005 else [f"charged {charged:.2f}, due {due:.2f}"]
    return {"pass": not mismatches, "mismatches": mismatches}


def checkout(order: Order) -> dict[str, Any]:
    items = prompt(order)
    checked = guardrail(context(tool(items)))
    return {"checked": checked, "verdict": verify(items, checked)}
