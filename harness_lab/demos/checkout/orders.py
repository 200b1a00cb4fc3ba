"""Shopping lists as a customer would write them."""

import random
from typing import TYPE_CHECKING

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
