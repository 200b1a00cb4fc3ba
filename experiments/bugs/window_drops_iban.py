"""A digest of old notes is cut at a fixed length, and loses the account and the amount."""

import os
import random
import re

import harness_lab as hl

CULPRIT = {"context"}
BUG = os.environ.get("BUG") == "1"
CHATTER = ["Hope you are well.", "The weather has been dreadful.", "Sorry to write so late."]


@hl.layer("context")
def digest(notes):
    text = " ".join(notes)
    return text[:60] if BUG else " ".join(note for note in notes if re.search(r"\d", note))


@hl.layer("model")
def model(text):
    return "I will pay it." if "DE" in text else "Which account?"


def make_case(seed):
    rng = random.Random(seed)
    notes = [*rng.choices(CHATTER, k=rng.randint(1, 4)), f"I owe {rng.randint(20, 4000)} euros."]
    return [*notes, f"The account is DE{rng.randrange(10**11, 10**12)}."]


bench = hl.Bench(lambda notes: model(digest(notes)), cases=make_case)
