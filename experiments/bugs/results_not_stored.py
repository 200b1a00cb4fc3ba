"""The history forgets tool results, so the model asks the same until it is stopped."""

import json
import os
import random

import harness_lab as hl

CULPRIT = {"context"}
BUG = os.environ.get("BUG") == "1"


@hl.layer("context")
def remember(messages):
    return messages[:1] if BUG else messages


@hl.layer("model")
def model(messages):
    if messages[-1]["role"] == "tool":
        return {"role": "assistant", "content": messages[-1]["content"]}
    function = {"name": "stock", "arguments": json.dumps({"item": messages[0]["content"]})}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": function}]}


@hl.layer("tool")
def stock(item):
    return f"{random.Random(item).randint(0, 50)} left"


def agent(item):
    messages = [{"role": "user", "content": item}]
    for _ in range(6):
        reply = model(remember(messages))
        if not reply.get("tool_calls"):
            return reply["content"]
        messages += [reply, {"role": "tool", "tool_call_id": "1", "content": stock(item)}]
    return "I could not find out."


bench = hl.Bench(agent, cases=lambda seed: f"item-{seed}")
