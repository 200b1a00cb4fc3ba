"""The handler and the store both append the new message, so each is sent twice."""

import os
import random

import harness_lab as hl

CULPRIT = {"context"}
BUG = os.environ.get("BUG") == "1"


@hl.layer("model")
def model(messages):
    total = sum(int(m["content"].split()[1]) for m in messages if m["role"] == "user")
    return {"role": "assistant", "content": f"That makes {total}."}


def agent(turns):
    messages = []
    for turn in turns:
        messages += [{"role": "user", "content": turn}] * (2 if BUG else 1)
        messages.append(model(messages))
    return messages[-1]["content"]


def make_case(seed):
    rng = random.Random(seed)
    return [f"Add {rng.randint(1, 3)}" for _ in range(rng.randint(1, 5))]


bench = hl.Bench(agent, cases=make_case)
