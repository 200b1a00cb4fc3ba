"""A small harness. With BUG set, its tool gives cents."""

import os

import harness_lab as hl


@hl.layer("tool", contract=dict[str, int])
def price(item):
    return {"item": item, "euros": (item % 7 + 2) * (100 if os.environ.get("BUG") else 1)}


@hl.layer("prompt", contract=lambda text: len(text) < 21)
def render(row):
    return f"Item {row['item']}: {row['euros']} euros"


def sell(item):
    return render(price(item))


def item_of(seed):
    return 10000 + seed


bench = hl.Bench(sell, cases=item_of, faults=["no_output", "drop_key", "change_number"])
