"""Invented contract texts, each with the fields that it was written from."""

import calendar
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

KINDS = ("plain", "sparse", "flagged", "risky", "broken")
_SHARES = (12, 3, 2, 1, 2)

_COMPANIES = (
    "Example Gears Ltd",
    "Mock & Model Inc",
    "Fictive Paper GmbH",
    "Nowhere Shipping BV",
    "Dummy's Dairy LLC",
    "Imaginary Glass AB",
    "Pretend Timber Oy",
)
_MILD_CLAUSES = (
    "As an exception, the buyer may pay 45 days late.",
    "Notwithstanding the standard terms, either side may terminate with 10 days' notice.",
)
_RISKY_CLAUSES = (
    "As an exception, the supplier's liability is unlimited.",
    "Notwithstanding the standard terms, both sides waive every warranty.",
)


class Generated(NamedTuple):
    id: str
    kind: str
    text: str
    fields: dict[str, Any]


def generate(count: int, seed: int = 0) -> Iterator[Generated]:
    rng = random.Random(seed)
    for position in range(1, count + 1):
        yield make_contract(f"doc-{position:05}", rng.choices(KINDS, _SHARES)[0], rng)


def make_contract(name: str, kind: str, rng: random.Random) -> Generated:
    """`sparse` lacks a field, `broken` breaks a rule, `flagged` and `risky` have an exception."""
    cents = rng.randint(100, 90_000) * 100 + rng.choice((0, rng.randint(1, 99)))
    year, month, day = rng.randint(2019, 2026), rng.randint(1, 12), rng.randint(1, 28)
    if kind == "broken" and rng.random() < 0.5:
        month, day = 2, 30
    elif kind == "broken":
        cents = rng.choice((0, -cents))
    clauses = {"flagged": _MILD_CLAUSES, "risky": _RISKY_CLAUSES}.get(kind)
    fields: dict[str, Any] = {
        "number": f"{rng.choice('CKS')}-{rng.randint(1000, 99_999)}",
        "parties": rng.sample(_COMPANIES, 2),
        "amount": cents / 100,
        "currency": rng.choice(("EUR", "USD", "GBP", "CHF")),
        "date": f"{year}-{month:02}-{day:02}",
        "exception": int(clauses is not None),
        "remark": clauses and rng.choice(clauses),
    }
    if kind == "sparse":
        fields |= dict.fromkeys(rng.choice((["number"], ["date"], ["amount", "currency"])))
    return Generated(name, kind, " ".join(_sentences(fields, rng)), fields)


def _sentences(fields: dict[str, Any], rng: random.Random) -> Iterator[str]:
    title = f"Contract No. {fields['number']}" if fields["number"] else "This contract"
    yield f"{title} is made between {' and '.join(fields['parties'])}."
    if fields["date"]:
        year, month, day = map(int, fields["date"].split("-"))
        name = calendar.month_name[month]
        forms = (fields["date"], f"{day} {name} {year}", f"{name} {day}, {year}")
        yield f"It was signed on {rng.choice(forms)}."
    if fields["currency"]:
        english = f"{fields['amount']:,.2f}"
        german = english.translate(str.maketrans(",.", ".,"))
        code = fields["currency"]
        forms = (f"{code} {english.removesuffix('.00')}", f"{english} {code}", f"{german} {code}")
        yield f"The price is {rng.choice(forms)} in all."
    yield f"Delivery is due within {rng.randint(5, 90)} days."
    if fields["remark"]:
        yield fields["remark"]
