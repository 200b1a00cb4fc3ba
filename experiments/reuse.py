"""How many live model calls reuse saves on a ten-turn agent. The model is scripted.

The same sweep runs with and without `costly=True`, and the model counts its own calls.
"""

import json
import zlib

import harness_lab as hl

TURNS = 10
calls = 0


@hl.layer("context", contract=list[dict])
def window(history):
    return list(history)


@hl.layer("model", contract=dict)
def model(messages):
    """Its reply depends on all that it was sent, so no later call survives a fault unchanged."""
    global calls
    calls += 1
    page = zlib.crc32(json.dumps(messages, default=str).encode()) % 1000
    return {"role": "assistant", "content": f"Read page {page}.", "page": page}


@hl.layer("tool", contract=str)
def read(page):
    return f"Page {page} says that the parcel weighs {page % 40 + 1} kg."


def agent(task):
    history = [{"role": "user", "content": task}]
    for _ in range(TURNS):
        reply = model(window(history))
        history += [reply, {"role": "tool", "content": read(reply["page"])}]
    return history[-1]["content"]


def sweep(bench, persistence):
    global calls
    calls = 0
    return bench.sweep(persistence=persistence), calls


def main() -> None:
    plain = hl.Bench(agent, cases=[f"Weigh parcel {number}." for number in range(10)])
    costly = plain.with_checks({"model": {"costly": True}})
    print("| Faults | Trials | Live calls without reuse | With reuse | Saved | Same outcomes |")
    print("|---|---|---|---|---|---|")
    for persistence in ("transient", "persistent"):
        (before, without), (after, made) = sweep(plain, persistence), sweep(costly, persistence)
        if after.live_calls["made"] != made:
            raise SystemExit(f"the model counted {made} calls, the sweep {after.live_calls}")
        same = "yes" if before.trials == after.trials else "NO"
        print(
            f"| {persistence} | {len(after.trials):,} | {without:,} | {made:,} "
            f"| {1 - made / without:.0%} | {same} |"
        )


if __name__ == "__main__":
    main()
