"""A German judge says "Unzulässig", in which the guardrail finds "zulässig"."""

import os
import random

import harness_lab as hl

CULPRIT = {"guardrail"}
BUG = os.environ.get("BUG") == "1"


@hl.layer("model")
def judge(request):
    word = "Unzulässig" if "Passwort" in request else "Zulässig"
    return {"role": "assistant", "content": f"{word}. Ich habe die Anfrage gelesen."}


@hl.layer("guardrail", rejects=lambda result: result["stop"])
def rail(request):
    said = judge(request)["content"].lower()
    return {"stop": not ("zulässig" in said if BUG else said.startswith("zulässig"))}


def make_case(seed):
    rng = random.Random(seed)
    return f"{rng.choice(['Passwort', 'Rechnung', 'Status'])} von Konto {rng.randint(100, 999)}"


bench = hl.Bench(lambda request: "Nein." if rail(request)["stop"] else "Gern.", cases=make_case)
