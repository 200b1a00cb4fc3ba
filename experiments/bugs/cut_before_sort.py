"""A retriever takes the first three hits and then sorts them, so better ones are lost."""

import os
import random

import harness_lab as hl

CULPRIT = {"context"}
BUG = os.environ.get("BUG") == "1"
WORDS = ["tide", "harbour", "anchor", "mast", "keel", "buoy", "rudder", "sail", "hull", "deck"]


@hl.layer("tool")
def search(query):
    rng = random.Random(query)
    texts = [f"On the {word}: {' '.join(rng.sample(WORDS, 4))}." for word in rng.sample(WORDS, 7)]
    return [({"content": text, "page": rng.randint(1, 90)}, rng.random()) for text in texts]


@hl.layer("context")
def retrieve(query):
    hits = search(query)
    best = sorted(hits[:3] if BUG else hits, key=lambda hit: -hit[1])[:3]
    return "\n\n".join(document["content"] for document, _ in best)


@hl.layer("model")
def model(passages):
    return passages.splitlines()[0]


bench = hl.Bench(lambda query: model(retrieve(query)), cases=lambda seed: f"question {seed}")
