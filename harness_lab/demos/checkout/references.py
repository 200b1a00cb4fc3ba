"""Second implementations of four steps, each by another route, for replay to trust."""

import re
from typing import Any

from harness_lab.demos.checkout.steps import MOST_PER_ROW, SPENDING_LIMIT, TAX_RATE, Order, Rows

_ROW = re.compile(r'"qty": ([^,]+), "price": ([^}]+)')


def prompt(order: Order) -> Rows:
    return [{"name": row[0], "qty": row[1], "price": row[2]} for row in order]


def tool(items: Rows) -> str:
    return "[" + ", ".join([f'{{"qty": {i["qty"]}, "price": {i["price"]}}}' for i in items]) + "]"


def context(raw: str) -> Rows:
    return [{"qty": int(qty), "price": float(price)} for qty, price in _ROW.findall(raw)]


def guardrail(parsed: Rows) -> dict[str, Any]:
    cents = sum([round(row["price"] * 100) * row["qty"] for row in parsed])
    total = cents * round(100 + TAX_RATE * 100) / 10_000
    broken = [
        f"row {position + 1}: {rule}"
        for position, row in enumerate(parsed)
        for rule, holds in (
            ("quantity out of range", row["qty"] in range(1, MOST_PER_ROW + 1)),
            ("price is not positive", row["price"] > 0),
        )
        if not holds
    ]
    broken += ["total is over the spending limit"] * (total > SPENDING_LIMIT)
    return {"ok": broken == [], "total": total, "reasons": broken}
