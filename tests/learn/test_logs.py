"""`learn` on conversation logs, then `diagnose` on other customers' logs with damage in them."""

import copy
import json
import random
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness_lab.cli.main import main

POLICY = "You help the customers of a stationery shop.\nNever refund more than 200 euros."


def exchange(rng, tool, arguments, result):
    call_id = f"call_{rng.getrandbits(64):016x}"
    call = {"name": tool, "arguments": json.dumps(arguments)}
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": call_id, "type": "function", "function": call}],
        },
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def conversation(customer, visit=0):
    rng = random.Random(f"{customer}/{visit}")
    order_id = f"#A{rng.randint(100000, 999999)}"
    order = {
        "order_id": order_id,
        "user_id": f"u{customer * 7919 % 90000 + 10000}",
        "region": "north" if customer % 12 else "island",
        "status": "open",
        "amount": rng.randint(500, 20000) / 100,
    }
    closed = json.dumps({**order, "status": "closed"})
    return [
        {"role": "system", "content": POLICY},
        {"role": "user", "content": f"Please close {order_id}."},
        *exchange(rng, "get_order", {"order_id": order_id}, json.dumps(order)),
        {"role": "assistant", "content": "Are you sure?"},
        {"role": "user", "content": "Yes."},
        *exchange(rng, "close", {"order_id": order_id}, closed if customer % 5 else "Error: sent"),
        {"role": "assistant", "content": "That is all."},
    ]


def write(path, conversations, **keys):
    """Each of `keys` is a list, with one value for each conversation."""
    rows = [
        {"messages": c} | {k: v[n] for k, v in keys.items()} for n, c in enumerate(conversations)
    ]
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    log = write(folder / "train.jsonl", map(conversation, range(1, 31)))
    CliRunner().invoke(main, ["learn", log, "-o", str(folder / "c.json")], catch_exceptions=False)
    return folder / "c.json"


def blamed(cli, checks, conversations):
    cli("diagnose", write("log.jsonl", conversations), "--checks", checks, "--json", "out.json")
    diagnoses = json.loads(Path("out.json").read_text())["diagnoses"]
    return [d["layer"] if d["detected"] else "quiet" for d in diagnoses]


def edit(position, change):
    def damage(messages):
        message = messages[position]
        holder, key = message, "content"
        if "tool_calls" in message:
            holder, key = message["tool_calls"][0]["function"], "arguments"
        holder[key] = change(holder[key])

    return damage


def field(name, value):
    return lambda text: json.dumps({**json.loads(text), name: value})


DAMAGE = {
    "the instructions cut": ("prompt", edit(0, lambda text: text[:-9])),
    "no instructions": ("prompt", lambda messages: messages.pop(0)),
    "the task dropped": ("context", lambda messages: messages.pop(1)),
    "a user's turn dropped": ("context", lambda messages: messages.pop(5)),
    "a user's turn blank": ("context", edit(5, lambda text: " ")),
    "a user's turn blotted out": ("context", edit(5, lambda text: "Y=======")),
    "a user's turn decoded wrongly": ("context", edit(5, lambda text: "Oui, câ\x80\x99est bon.")),
    "a call stored twice": ("context", lambda m: m.__setitem__(slice(4, 4), m[2:4])),
    "the last reply stored twice": ("context", lambda messages: messages.append(messages[-1])),
    "all but the last reply lost": ("context", lambda messages: messages.__delitem__(slice(-1))),
    "the instructions as a list of lines": ("prompt", edit(0, str.splitlines)),
    "an argument dropped": ("model", edit(2, lambda text: "{}")),
    "an argument retyped": ("model", edit(2, field("order_id", 7))),
    "an id made up": ("model", edit(2, field("order_id", "#A000001"))),
    "a result cut": ("tool", edit(3, lambda text: text[:-9])),
    "a result for another id": ("tool", edit(3, field("order_id", "#A000001"))),
    "a field masked": ("tool", edit(3, field("user_id", "***"))),
    "an amount that moved between calls": ("tool", edit(7, field("amount", 12.34))),
    "an outage as a result": ("tool", edit(3, lambda text: "The depot cannot be reached")),
}


@pytest.mark.parametrize(("layer", "damage"), DAMAGE.values(), ids=DAMAGE)
def test_damage_in_the_log_is_blamed_on_its_layer(cli, checks, layer, damage):
    messages = conversation(101)
    damage(messages)
    assert blamed(cli, checks, [messages]) == [layer]


def test_healthy_novelties_raise_no_alarm(cli, checks):
    new_tool, refused, guessed, braces = (conversation(101) for _ in range(4))
    new_tool[4:4] = exchange(random.Random(0), "Track.v2", {"order_id": [1]}, "{in transit")
    new_tool[4]["tool_calls"][0]["id"] = new_tool[5]["tool_call_id"] = "1"
    refused[3]["content"] = guessed[3]["content"] = "Error: no such order"
    edit(2, field("order_id", "unknown"))(guessed)
    braces[5]["content"] = "Yes, {name} and {{all}}."
    others = [new_tool, refused, guessed, braces, *map(conversation, range(102, 130))]
    assert set(blamed(cli, checks, others)) == {"quiet"}


def test_runs_of_one_task_count_once(cli):
    runs = [conversation(n // 4, n) for n in range(24)]
    keys = {"customer": [n // 4 for n in range(24)], "shop": [n // 3 for n in range(24)]}
    log = write("train.jsonl", runs, **keys)
    for flags, tasks in [((), 6), (("--group-by", "shop"), 8), (("--no-grouping",), 24)]:
        said = cli("learn", log, "-o", "c.json", *flags).stdout
        assert f"({tasks} independent tasks)" in said
        assert re.search(rf"tool:get_order +24 +{tasks} ", said)


def test_too_few_runs_get_a_clear_message(cli):
    log = write("train.jsonl", [conversation(1, visit) for visit in range(20)], task=["a"] * 20)
    result = cli("learn", log, "-o", "c.json")
    assert result.exit_code == 2
    assert "too few runs to learn from: 1 independent" in result.stderr
    assert not Path("c.json").exists()


def test_a_faulty_run_is_not_learned_from(cli):
    broken = copy.deepcopy(conversation(50))
    del broken[2]
    result = cli(
        "learn", write("t.jsonl", [broken, *map(conversation, range(1, 9))]), "-o", "c.json"
    )
    assert "from 8 healthy runs" in result.stdout
    assert "Left out 1 " in result.stdout


def test_real_conversations_of_other_customers(cli, conversations):
    rows = [json.loads(line) for line in (conversations / "retail.jsonl").read_text().splitlines()]
    unseen = sorted({row["customer"] for row in rows})[::4]
    known = [row["messages"] for row in rows if row["customer"] not in unseen]
    cli("learn", write("train.jsonl", known), "-o", "c.json")
    healthy = [row["messages"] for row in rows if row["customer"] in unseen]
    assert set(blamed(cli, "c.json", healthy)) == {"quiet"}

    damaged = []
    for messages in copy.deepcopy(healthy):
        if result := next((m for m in messages if m.get("name") == "get_order_details"), None):
            order = json.loads(result["content"])
            order["items"][0]["product_id"] = order["items"][0]["product_id"][:-1]
            result["content"] = json.dumps(order)
            damaged.append(messages)
    assert set(blamed(cli, "c.json", damaged)) == {"tool"}
