"""A five-step harness with no check at all. `BUG` names the mistake to write into it."""

import html
import json
import random

import harness_lab as hl

BUG = None

TOPICS = ["R&D budget", "Q3 <draft>", "Tom's notes", "hiring & travel", 'the "beta" launch']
WORDS = [
    "ledger",
    "invoice",
    "refund",
    "parcel",
    "quota",
    "tariff",
    "audit",
    "courier",
    "pallet",
    "warranty",
]


def make_case(seed):
    rng = random.Random(seed)
    return {
        "question": f"What do we know about {rng.choice(TOPICS)} since week {rng.randint(1, 52)}?",
        "doc_ids": [f"D{number}" for number in rng.sample(range(100, 99999), rng.randint(3, 6))],
    }


def lookup(doc_id):
    rng = random.Random(doc_id)
    return {"id": doc_id, "text": " ".join(rng.sample(WORDS, 4)), "risk": rng.randint(0, 99)}


@hl.layer("prompt")
def build_prompt(case):
    question = html.escape(case["question"]) if BUG == "prompt: escaped" else case["question"]
    ids = case["doc_ids"]
    listed = str(ids) if BUG == "prompt: printed" else ", ".join(ids)
    if BUG == "prompt: unfilled":
        question = "{question}"
    return f"Answer from the documents only.\nQuestion: {question}\nDocuments: {listed}"


@hl.layer("tool")
def fetch(doc_ids):
    documents = [lookup(doc_id) for doc_id in doc_ids]
    if BUG == "tool: exchanged":
        documents[0], documents[1] = documents[1], documents[0]
    if BUG == "tool: dropped":
        documents.pop()
    return str(documents) if BUG == "tool: printed" else json.dumps(documents)


@hl.layer("context")
def rank(raw):
    rows = sorted(json.loads(raw), key=lambda row: row["risk"])
    if BUG == "context: exchanged":
        rows[0]["text"], rows[1]["text"] = rows[1]["text"], rows[0]["text"]
    if BUG == "context: printed":
        return [str(row) for row in rows]
    return rows[1:] if BUG == "context: dropped" else rows


@hl.layer("guardrail")
def screen(rows):
    verdicts = [{"id": row["id"], "safe": row["risk"] < 90} for row in rows]
    return {"verdicts": [] if BUG == "guardrail: emptied" else verdicts, "seen": len(rows)}


@hl.layer("verify")
def verify(prompt, screened):
    checks = [verdict["id"] in prompt for verdict in screened["verdicts"]]
    return [] if BUG == "verify: emptied" else checks


def agent(case):
    prompt = build_prompt(case)
    return verify(prompt, screen(rank(fetch(case["doc_ids"]))))


bench = hl.Bench(agent, cases=make_case)
