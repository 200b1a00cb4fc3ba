"""The harness: five steps and the program that calls them. `assembly` adds their checks."""

import json
from typing import Any

from harness_lab.demos.checkout.orders import Order
from harness_lab.runtime.layer import layer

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
