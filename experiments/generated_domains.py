"""Writes logs of made-up services in which every run is healthy, for `learned_checks.py`.

    python experiments/generated_domains.py FOLDER --seeds 0 12

A seed decides a service's tools and their quirks: maps, fields that are seldom absent or null, long
tails, sums and orders that nearly always hold, and how it refuses. Two models with different habits
do each task, on different machines and days.
"""

import argparse
import json
import random
from pathlib import Path

import yaml

WORDS = """amber birch cedar delta ember fjord grove heath inlet juniper kelp lagoon maple nettle
orchid pebble quartz reed spruce tundra umber valley willow yarrow zephyr harbour meadow copper
lantern saddle thistle marble canyon pepper violet walnut anchor bramble cobalt dune""".split()  # noqa: SIM905
THINGS = """hotel ticket parcel invoice patient course repo song device recipe lease flight crate
permit claim shift sensor album venue loan pupil route vendor plot kennel""".split()  # noqa: SIM905
FIELDS = {
    "name": ["title", "owner", "city", "label", "author", "team"],
    "prose": ["summary", "remark", "description", "body"],
    "choice": ["state", "tier", "category", "channel"],
    "count": ["views", "stock", "seats", "age"],
    "money": ["price", "balance", "fee", "rating"],
    "code": ["serial", "reference", "batch"],
    "date": ["created", "due", "updated"],
    "flag": ["active", "urgent", "shared"],
    "words": ["tags", "members"],
    "path": ["location", "link"],
}
ODD_TEXT = ["R&amp;D", "{draft}", "...", "<b>new</b>", "José", "[old]", "***", "a/b", "(copy)"]
REFUSALS = [
    "No {thing} matches {key}",
    "{key} is locked by another user",
    "The {thing} was not found",
    "You have to sign in first",
    "That is not allowed on this plan",
]
MACHINES = {"one": ("/home/ana/work", "larch", "2031-03"), "two": ("/srv/ci", "runner", "2031-07")}
NOTATIONS = {
    "json": json.dumps,
    "python": repr,
    "yaml": lambda data: yaml.safe_dump(data, allow_unicode=True).strip(),
}


def seldom(rng):
    """A rate from 1% to 50%, as likely to be rare as common."""
    return 0.01 * 50 ** rng.random()


def words(rng, fewest, most):
    return " ".join(rng.choices(WORDS, k=rng.randint(fewest, most)))


class Field:
    def __init__(self, rng, sort, name, untidiness):
        self.sort, self.name, self.scale = sort, name, 10 ** rng.randint(0, 3)
        self.choices = rng.sample(WORDS, rng.randint(1, 7))
        self.spread = rng.choice([0.2, 0.6, 1.5])
        self.quirk = rng.choice(["absent", "absent", "null", "null", "empty", "odd"])
        self.rate = seldom(rng) if rng.random() < untidiness else 0

    def fill(self, record, rng, machine):
        quirk = self.quirk if rng.random() < self.rate else None
        value = self.value(rng, machine)
        if quirk == "null":
            value = None
        elif quirk == "empty":
            value = type(value)()
        elif quirk == "odd" and self.sort in ("name", "prose", "code"):
            value = f"{value} {rng.choice(ODD_TEXT)}"
        elif quirk == "odd" and self.sort in ("money", "count"):
            value = -value
        if quirk != "absent":
            record[self.name] = value

    def value(self, rng, machine):
        folder, _, month = machine
        size = self.scale * rng.lognormvariate(1, self.spread)
        weights = [3**-rank for rank in range(len(self.choices))]
        return {
            "name": words(rng, 1, 2 if rng.random() < 0.97 else 6).title(),
            "prose": words(rng, 3 if rng.random() < 0.03 else 12, 30).capitalize() + ".",
            "choice": rng.choices(self.choices, weights)[0],
            "count": int(size),
            "money": round(size, 2),
            "code": f"{self.name[:2].upper()}-{int(100 * size)}",
            "date": f"{month}-{rng.randint(1, 28):02}",
            "flag": rng.random() < 0.8,
            "words": rng.sample(WORDS, rng.randint(1, 4)),
            "path": f"{folder}/{rng.choice(WORDS)}.txt",
        }[self.sort]


class Tool:
    def __init__(self, rng, thing, verb, untidiness):
        self.thing, self.verb, self.name = thing, verb, f"{verb}_{thing}"
        named = [(sort, name) for sort, names in FIELDS.items() for name in names]
        picked = rng.sample(named, rng.randint(2, 8))
        self.fields = [Field(rng, sort, name, untidiness) for sort, name in picked]
        self.refuses = seldom(rng) / 2 if rng.random() < 0.4 else 0
        self.reasons = rng.sample(REFUSALS, 2)
        # How often the usual order, sum or wording does not hold.
        self.exception = seldom(rng) if rng.random() < 2 * untidiness else 0
        self.places = [words(rng, 2, 2).title() for _ in range(rng.choice([3, 6, 30]))]
        options = {"limit": 10, "sort": "newest", "verbose": False, "language": "en", "why": ""}
        self.options = dict(rng.sample(list(options.items()), rng.choice([0, 0, 1, 2])))
        self.habits = {
            (model, option): rng.choice([0, 0.5, 1, 1])
            for model in MACHINES
            for option in self.options
        }

    def arguments(self, rng, model, key):
        if self.verb == "search":
            given = {"query": words(rng, 1, 2) if model == "one" else words(rng, 1, 6).title()}
        elif self.verb == "rate":
            weights = [2**-rank for rank in range(len(self.places))]
            given = {"names": list(dict.fromkeys(rng.choices(self.places, weights, k=6)))}
        elif self.verb == "compare":
            given = {f"{self.thing}1": key, f"{self.thing}2": words(rng, 1, 1)}
        else:
            given = {f"{self.thing}_id": key}
        if self.verb == "update":
            given["text"] = words(rng, 3, 20).capitalize() + "."
        for option, value in self.options.items():
            if rng.random() < self.habits[model, option]:
                value = words(rng, 2, 8) if option == "why" else value
                given[option] = value if model == "one" else rng.choice([value, value, None])
        return given

    def record(self, rng, machine, key):
        record = {"id": key}
        for field in self.fields:
            field.fill(record, rng, machine)
        return record

    def answer(self, rng, machine, key, arguments):
        is_exception = rng.random() < self.exception
        if self.verb == "search":
            scores = [round(rng.random(), 3) for _ in range(rng.choice([0, *[1, 2, 3, 4] * 4]))]
            scores = scores if is_exception else sorted(scores, reverse=True)
            ids = (f"{key[0]}{rng.randrange(10**4, 10**5)}" for _ in scores)
            return [self.record(rng, machine, next(ids)) | {"score": score} for score in scores]
        if self.verb == "rate":
            return {name: self.fields[0].value(rng, machine) for name in arguments["names"]}
        if self.verb == "bill":
            rows = [{"cost": rng.randint(100, 9000) / 100} for _ in range(rng.randint(1, 4))]
            total = sum(row["cost"] for row in rows) * (0.9 if is_exception else 1)
            return {"id": key, "rows": rows, "total": round(total, 2)}
        if self.verb == "export":
            done = f"Saved {key} to {machine[0]}/out on {machine[1]} in {rng.randint(2, 900)} ms"
            return "Nothing has changed since the last time" if is_exception else done
        if self.verb == "update":
            return {"id": key, "saved": True, "text": arguments["text"], "host": machine[1]}
        return self.record(rng, machine, key)


class Service:
    def __init__(self, seed):
        self.seed, rng = seed, random.Random(seed)
        untidiness = rng.choice([0, 0.03, 0.1, 0.25])
        verbs = ["get"] * 4 + ["search"] * 2 + ["update", "rate", "bill", "export", "compare"]
        things = rng.sample(THINGS, rng.choice([3, 6, 12, 24]))
        self.tools = [Tool(rng, thing, rng.choice(verbs), untidiness) for thing in things]
        self.written = NOTATIONS[rng.choice(["json", "json", "json", "python", "yaml"])]
        self.is_wrapped = self.written is json.dumps and rng.random() < 0.4
        self.refusal = rng.choice(
            [
                lambda why: why,
                lambda why: f"Error: {why}",
                lambda why: {"error": why},
                lambda why: {"ok": False, "grund": why},
                lambda why: {"problem": {"code": 404, "detail": why}},
            ]
        )
        self.tells_the_place = rng.random() < 0.4

    def result(self, body):
        text = body if isinstance(body, str) else self.written(body)
        return json.dumps({"type": "text", "text": text}) if self.is_wrapped else text

    def run(self, task, model):
        plan, rng = (random.Random(f"{self.seed}/{task}/{whose}") for whose in ("", model))
        machine = MACHINES[model]
        place = f"\nThe working folder is {machine[0]}." * self.tells_the_place
        policy = f"You run the back office of a small firm.\nAsk before you change a thing.{place}"
        messages = [{"role": "system", "content": policy}]
        weights = [1 / (rank + 1) for rank in range(len(self.tools))]
        for tool in plan.choices(self.tools, weights, k=plan.randint(1, 5)):
            key = f"{tool.thing[0].upper()}{plan.randrange(10**4, 10**5)}"
            asked = f"{words(plan, 2, 9).capitalize()} {key} {words(plan, 1, 5)}"
            arguments = tool.arguments(rng, model, key)
            body = tool.answer(rng, machine, key, arguments)
            if rng.random() < tool.refuses:
                body = self.refusal(rng.choice(tool.reasons).format(thing=tool.thing, key=key))
            call_id = f"{'call' if model == 'one' else 'toolu'}_{rng.getrandbits(64):016x}"
            function = {"name": tool.name, "arguments": json.dumps(arguments)}
            call = {"id": call_id, "type": "function", "function": function}
            aside = None if model == "one" else f"{words(rng, 3, 8).capitalize()}."
            messages += [
                {"role": "user", "content": asked + plan.choice(".?" * 6 + " ").strip()},
                {"role": "assistant", "content": aside, "tool_calls": [call]},
                {"role": "tool", "tool_call_id": call_id, "content": self.result(body)},
                {"role": "assistant", "content": f"{words(rng, 4, 20).capitalize()}."},
            ]
        return {"task": f"t{task:03}", "model": model, "messages": messages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 12], metavar=("FROM", "UP_TO"))
    parser.add_argument("--tasks", type=int, default=60)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for seed in range(*options.seeds):
        service = Service(seed)
        runs = (service.run(task, model) for task in range(options.tasks) for model in MACHINES)
        lines = "".join(json.dumps(run) + "\n" for run in runs)
        (options.folder / f"service{seed:03}.jsonl").write_text(lines)


if __name__ == "__main__":
    main()
