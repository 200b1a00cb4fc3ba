"""A judge scores out of ten, and the verifier compares the score with 0.7."""

import json
import os
import random

import harness_lab as hl

CULPRIT = {"verify"}
BUG = os.environ.get("BUG") == "1"


@hl.layer("model")
def draft(topic):
    return f"A short note on {topic}."


@hl.layer("model")
def judge(text):
    return json.dumps({"score": random.Random(text).randint(2, 10), "why": "It is readable."})


@hl.layer("verify", rejects=lambda good: not good)
def good_enough(text):
    return json.loads(judge(text))["score"] >= (0.7 if BUG else 7)


def agent(topic):
    return text if good_enough(text := draft(topic)) else "No answer."


bench = hl.Bench(agent, cases=lambda seed: f"topic {seed}")
