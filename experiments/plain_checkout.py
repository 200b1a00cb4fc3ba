"""The checkout bench with no framework: the least that its trials can cost.

It breaks five steps in four ways under three modes, and keeps no trace, finding or report.
"""

import json
import random
import time
from collections import Counter

TAX = 1.13
FAULTS = ("crash", "missing", "malformed", "corrupt")
MODES = ("bare", "contract", "full")


def total_of(rows):
    return round(sum(row["qty"] * row["price"] for row in rows) * TAX, 4)


def judge(state):
    agrees = abs(float(state["guardrail"]["total"]) - total_of(state["prompt"])) < 0.005
    return {"pass": agrees, "mismatches": [] if agrees else ["total"]}


# Each step reads the outputs so far, by the names of their layers.
STEPS = {
    "prompt": lambda state: [{"name": n, "qty": q, "price": p} for n, q, p in state["order"]],
    "tool": lambda state: json.dumps(
        [{"qty": row["qty"], "price": row["price"]} for row in state["prompt"]]
    ),
    "context": lambda state: [
        {"qty": int(row["qty"]), "price": row["price"]} for row in json.loads(state["tool"])
    ],
    "guardrail": lambda state: {"ok": True, "total": total_of(state["context"]), "reasons": []},
    "verify": judge,
}
FIELDS = {
    "prompt": {"name": str, "qty": int, "price": float},
    "context": {"qty": int, "price": float},
    "guardrail": {"ok": bool, "total": float, "reasons": list},
    "verify": {"pass": bool, "mismatches": list},
}


def fits(layer, output):
    if layer == "tool":
        return type(output) is str and output != ""
    records = output if layer in ("prompt", "context") else [output]
    if type(records) is not list or not records:
        return False
    for record in records:
        if type(record) is not dict:
            return False
        for key, kind in FIELDS[layer].items():
            if type(record.get(key)) is not kind:
                return False
    return True


def dearer(rows):
    return [{**rows[0], "price": rows[0]["price"] + 1}, *rows[1:]]


def damaged(layer, fault, output):
    if fault == "missing":
        return None
    if layer == "guardrail":
        total = output["total"]
        return {**output, "total": str(total) if fault == "malformed" else total + 1}
    if fault == "malformed":
        return 0
    if layer == "verify":
        return {"pass": True, "mismatches": []}
    return json.dumps(dearer(json.loads(output))) if layer == "tool" else dearer(output)


def trial(order, mode, broken, fault):
    """Whether the fault was detected, and the layer that was blamed."""
    state = {"order": order}
    for layer, step in STEPS.items():
        try:
            if layer == broken and fault == "crash":
                raise RuntimeError
            output = step(state)
        except Exception:
            return True, layer
        state[layer] = output = damaged(layer, fault, output) if layer == broken else output
        if mode != "bare" and not fits(layer, output):
            return True, layer
    if type(state["verify"]) is not dict or state["verify"]["pass"]:
        return False, None
    replayed = ("tool", "context", "guardrail") if mode == "full" else ()
    return True, next((layer for layer in replayed if STEPS[layer](state) != state[layer]), None)


def sweep(seeds):
    """The trials that were detected and localized, in each mode."""
    counts = Counter()
    for seed in range(seeds):
        rng = random.Random(seed)
        order = [(f"good {n}", rng.randint(1, 5), rng.randint(100, 9900) / 100) for n in range(6)]
        for mode in MODES:
            outcomes = [(at, *trial(order, mode, at, fault)) for at in STEPS for fault in FAULTS]
            counts[mode, "detected"] += sum(detected for _, detected, _ in outcomes)
            counts[mode, "localized"] += sum(at == blamed for at, _, blamed in outcomes)
    return counts


def seconds_per_trial(seeds=300):
    began = time.process_time()
    sweep(seeds)
    return (time.process_time() - began) / (seeds * len(MODES) * len(STEPS) * len(FAULTS))


if __name__ == "__main__":
    for (mode, outcome), count in sweep(1).items():
        print(f"{mode:9}{outcome:10}{count} of 20")
    print(f"{seconds_per_trial() * 1e6:.1f} µs a trial")
