"""A default argument keeps the notes of earlier customers, who then reach the prompt."""

import os
import random

import harness_lab as hl

CULPRIT = {"context"}
BUG = os.environ.get("BUG") == "1"
EARLIER = ["Order A-50211 was late."]


@hl.layer("context")
def gather(question, lookups):
    notes = EARLIER if BUG else []
    notes.extend(f"Order {row['order']} is {row['state']}." for row in lookups)
    return {"question": question, "notes": notes[-4:]}


@hl.layer("tool")
def orders_of(customer):
    rng = random.Random(customer)
    states = rng.choices(["late", "packed", "delivered"], k=rng.randint(1, 4))
    return [{"order": f"A-{rng.randint(10000, 99999)}", "state": state} for state in states]


@hl.layer("model")
def model(request):
    return request["notes"][0]


def agent(customer):
    return model(gather("Where are my orders?", orders_of(customer)))


bench = hl.Bench(agent, cases=lambda seed: f"customer-{seed}")
