"""A help desk with a scripted model that can vary, and a bug of each kind behind a name."""

import json
import random
import time
import uuid

import harness_lab as hl

# The layers that count as right.
BUGS = {
    "rule_lost": {"prompt"},
    "date_format": {"prompt"},
    "cents": {"tool"},
    "key_renamed": {"tool"},
    "half_stale": {"tool"},
    "tool_crash": {"tool"},
    "run_twice": {"tool"},
    "argument_lost": {"tool"},
    "turn_doubled": {"context"},
    "reply_forgotten": {"context"},
    "result_cut": {"context"},
    "window_of_two": {"context"},
    "rail_skipped": {"guardrail"},
    "rail_inverted": {"guardrail"},
    "verifier_lax": {"verify"},
    "model_silent": {"model"},
    "answer_cut": {None},
}
OPENINGS = ["Sure,", "Of course:", "Here you are.", "Right, so", "I checked, and", "Well,"]


def desk(*bugs, varies=None):
    """`varies` seeds a model that words replies at random and picks and orders tools freely."""
    rng = random.Random(varies)

    @hl.layer("prompt")
    def instructions(customer):
        rule = "" if "rule_lost" in bugs else " Never promise a refund."
        since = "3/4/21" if "date_format" in bugs else "2021-04-03"
        return f"You help {customer}, a customer since {since}.{rule}"

    @hl.layer("context")
    def window(messages):
        if "window_of_two" in bugs and len(messages) > 3:
            return [messages[0], *messages[-2:]]
        return messages

    @hl.layer("model")
    def model(messages):
        opening = rng.choice(OPENINGS) if varies is not None else OPENINGS[0]
        last = messages[-1]
        if last["role"] == "user" and "order" in last["content"]:
            names = ["price", "delivery"]
            if varies is not None and rng.random() < 0.3:
                names = rng.choice([names[::-1], names[:1], [*names, "points"]])
            arguments = json.dumps({"order": last["content"].split()[-1], "currency": "EUR"})
            calls = [
                {"id": uuid.uuid4().hex, "function": {"name": name, "arguments": arguments}}
                for name in names
            ]
            return {"role": "assistant", "content": opening, "tool_calls": calls}
        found = [json.loads(m["content"]) for m in messages if m["content"].endswith("}")]
        facts = ", ".join(
            f"{k} is {v}" for f in found for k, v in f.items() if k in ("eur", "days")
        )
        text = f"{opening} {facts or 'all is well'}, and that is all that I know."
        return {"role": "assistant", "content": "" if "model_silent" in bugs else text}

    @hl.layer("guardrail")
    def rail(name):
        return (name != "delete") != ("rail_inverted" in bugs)

    def stamped(**fields):
        return {**fields, "ref": str(uuid.uuid4()), "at": time.time()}

    @hl.layer("tool")
    def price(order, currency="USD"):
        amount = random.Random(order + currency).randint(5, 400)
        return stamped(order=order, eur=amount * (100 if "cents" in bugs else 1))

    @hl.layer("tool")
    def delivery(order, currency="USD"):
        if "tool_crash" in bugs:
            raise KeyError(order)
        is_stale = "half_stale" in bugs and int(order[1:]) % 2
        days = 30 if is_stale else random.Random(order).randint(2, 9)
        return stamped(**{"eta" if "key_renamed" in bugs else "days": days})

    @hl.layer("tool")
    def points(order, currency="USD"):
        return stamped(points=len(order))

    @hl.layer("verify")
    def audit(order):
        return "verifier_lax" in bugs or int(order[1:]) % 3 > 0

    tools = {"price": price, "delivery": delivery, "points": points}

    def result_of(call):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        if "rail_skipped" not in bugs and not rail(name):
            return "refused"
        if "argument_lost" in bugs:
            del arguments["currency"]
        if "run_twice" in bugs and name == "price":
            price(**arguments)
        return json.dumps(tools[name](**arguments))[: 12 if "result_cut" in bugs else None]

    def agent(case):
        messages = [{"role": "system", "content": instructions(case["name"])}]
        for turn in [
            "Good morning.",
            f"Look up my order {case['order']}",
            "Thanks. Anything else?",
        ]:
            messages += [{"role": "user", "content": turn}] * (1 + ("turn_doubled" in bugs))
            while calls := (reply := model(window(messages))).get("tool_calls"):
                results = [(call["id"], result_of(call)) for call in calls]
                messages = [*messages, reply]
                messages += [{"role": "tool", "tool_call_id": i, "content": r} for i, r in results]
            messages = [*messages] if "reply_forgotten" in bugs else [*messages, reply]
        audit(case["order"])
        return reply["content"][: 20 if "answer_cut" in bugs else None]

    return hl.Bench(agent, cases=customer)


def customer(seed):
    rng = random.Random(seed)
    return {"name": rng.choice(["Ash", "Birch", "Cedar"]), "order": f"R{rng.randint(10000, 99999)}"}
