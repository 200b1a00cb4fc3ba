"""A tool sorts prices as text, so 100 comes before 25."""

import json
import os
import random

import harness_lab as hl

CULPRIT = {"tool"}
BUG = os.environ.get("BUG") == "1"


@hl.layer("tool")
def offers(route):
    rng = random.Random(route)
    prices = [round(rng.uniform(20, 400), 2) for _ in range(rng.randint(3, 6))]
    rows = [{"price": price} for price in sorted(prices, key=str if BUG else float)]
    return json.dumps({"route": route, "offers": rows})


@hl.layer("model")
def model(result):
    return f"The cheapest costs {json.loads(result)['offers'][0]['price']}."


bench = hl.Bench(lambda route: model(offers(route)), cases=lambda seed: f"route-{seed}")
