"""Seeded logs of two made-up services, and the ways in which a harness can spoil them."""

import json
import random

GOODS = ["pens", "folders", "stamps", "mugs", "cables", "batteries", "labels", "notebooks"]
TOWNS = ["Lyon", "Porto", "Graz", "Turku", "Gent", "Brno", "Cork", "Basel"]


def exchange(rng, tool, arguments, result):
    call_id = f"call_{rng.getrandbits(64):016x}"
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)},
    ]


def shop(rng):
    order = f"A{rng.randrange(1000, 9999)}"
    rows = [
        {"name": name, "count": rng.randint(1, 5), "price": rng.randint(150, 990) / 100}
        for name in rng.sample(GOODS, rng.randint(2, 4))
    ]
    total = round(sum(row["count"] * row["price"] for row in rows), 2)
    found = {"order": order, "status": rng.choice(["open", "sent"]), "rows": rows, "total": total}
    return [
        {"role": "system", "content": "You help with orders. Never guess a total. Be brief."},
        {"role": "user", "content": f"What did order {order} cost me in the end?"},
        *exchange(rng, "find_order", {"order": order}, found),
        {"role": "assistant", "content": f"{rng.choice(['It was', 'You paid'])} {total} euros."},
        {"role": "user", "content": f"Please send me the receipt for {order}."},
        *exchange(rng, "send_receipt", {"order": order}, {"order": order, "sent": True}),
        {"role": "assistant", "content": f"The receipt for {order} is on its way to you now."},
    ]


def travel(rng):
    town = rng.choice(TOWNS)
    trains = [
        {"train": f"IC{rng.randrange(100, 999)}", "town": town, "score": score / 100}
        for score in sorted(rng.sample(range(10, 99), 4), reverse=True)
    ]
    best = trains[0]["train"]
    return [
        {"role": "system", "content": "You book trains. Offer the best one. Ask before you book."},
        {"role": "user", "content": f"Find a train to {town} for {rng.randint(2, 60)} people."},
        *exchange(rng, "search", {"town": town}, trains),
        {"role": "assistant", "content": f"{best} suits {rng.choice(['best', 'well'])}. Book it?"},
        {"role": "user", "content": "Yes, please book that one for us."},
        *exchange(rng, "book", {"train": best}, {"train": best, "seat": rng.randint(1, 90)}),
        {"role": "assistant", "content": f"Your seats on {best} are booked. Have a good trip."},
    ]


def with_text(at, change):
    def spoil(messages):
        return [
            {**m, "content": change(m["content"])} if n == at else m for n, m in enumerate(messages)
        ]

    return spoil


def in_data(change):
    def on_text(text):
        data = json.loads(text)
        return json.dumps([*map(change, data)] if isinstance(data, list) else change(data))

    return with_text(3, on_text)


def without_last_key(record):
    return dict(list(record.items())[:-1])


def scaled(record):
    return {key: part * 100 if type(part) is float else part for key, part in record.items()}


def with_cut_arguments(messages):
    (call,) = messages[2]["tool_calls"]
    cut = {**call, "function": {**call["function"], "arguments": '{"'}}
    return [*messages[:2], {**messages[2], "tool_calls": [cut]}, *messages[3:]]


DOMAINS = {"shop": shop, "travel": travel}
DAMAGE = {
    "healthy": lambda messages: messages,
    "instructions lost": lambda messages: messages[1:],
    "instructions cut": with_text(0, lambda text: text[:20]),
    "placeholder in instructions": with_text(0, lambda text: f"{text} {{{{tone}}}}"),
    "first turn lost": lambda messages: [messages[0], *messages[2:]],
    "call lost": lambda messages: [*messages[:2], *messages[3:]],
    "result lost": lambda messages: [*messages[:3], *messages[4:]],
    "turn doubled": lambda messages: [*messages[:5], *messages[4:]],
    "history doubled": lambda messages: [*messages[:5], *messages[1:]],
    "call replayed": lambda messages: [*messages[:4], *messages[2:]],
    "result cut": with_text(3, lambda text: text[:30]),
    "result empty": with_text(3, lambda text: ""),
    "result as repr": with_text(3, lambda text: repr(json.loads(text))),
    "field lost": in_data(without_last_key),
    "unit changed": in_data(scaled),
    "rows reversed": with_text(
        3, lambda text: json.dumps(json.loads(text)[::-1]) if text[0] == "[" else text
    ),
    "arguments cut": with_cut_arguments,
}


def write_log(path, domain, seeds, damage="healthy"):
    runs = (
        {"task": seed, "messages": DAMAGE[damage](DOMAINS[domain](random.Random(seed)))}
        for seed in seeds
    )
    path.write_text("".join(json.dumps(run) + "\n" for run in runs))
    return path
