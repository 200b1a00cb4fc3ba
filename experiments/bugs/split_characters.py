"""A stream is decoded chunk by chunk, which breaks characters at the edges."""

import os
import random

import harness_lab as hl

CULPRIT = {"model"}
BUG = os.environ.get("BUG") == "1"
SENTENCES = [
    "ご注文を承りました。",
    "明日発送します。",
    "在庫を確認しています。",
    "はい。",
]


@hl.layer("model")
def model(question):
    sent = "".join(random.Random(question).sample(SENTENCES, 2)).encode()
    chunks = [sent[at : at + 16] for at in range(0, len(sent), 16)] if BUG else [sent]
    return "".join(chunk.decode(errors="replace") for chunk in chunks)


bench = hl.Bench(model, cases=lambda seed: f"質問 {seed}")
