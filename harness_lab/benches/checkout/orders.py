"""Shopping lists as a customer would write them."""

import random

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
