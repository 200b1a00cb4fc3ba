"""A streamed call is dispatched when it arrives, and again from the final reply."""

import os

import harness_lab as hl

CULPRIT = {"tool"}
BUG = os.environ.get("BUG") == "1"


@hl.layer("model")
def model(task):
    return {"to": task.split()[-1], "body": "Your parcel is on its way."}


@hl.layer("tool")
def sendMail(to, body):
    return "ok"


def agent(task):
    arguments = model(task)
    return [sendMail(**arguments) for _ in range(2 if BUG else 1)][-1]


bench = hl.Bench(agent, cases=lambda seed: f"Write to buyer{seed}@example.org")
