"""Rules that compare with the run so far."""

import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner
from learn.test_logs import POLICY, blamed, exchange, write

from harness_lab.checks.rules.retired.computes import value_of
from harness_lab.cli.main import main

PROFILE, TRIP, SUM = 3, 5, 7


def conversation(customer):
    rng = random.Random(customer)
    user, trip = f"u{rng.randint(10000, 99999)}", f"T{rng.randint(100000, 999999)}"
    name = rng.choice(["Marta", "Joana", "Tiago", "Duarte"])
    home = {key: f"{key} {rng.randint(1, 999)}" for key in ("street", "flat", "town", "region")}
    legs = [{"fare": rng.randint(100, 200)} for _ in range(rng.randint(2, 4))]
    riders = [{"seat": rng.choice("ABCD")} for _ in range(rng.randint(1, 3))]
    meal = rng.random() < 0.5
    paid = (sum(leg["fare"] for leg in legs) + 12 * meal) * len(riders)
    record = {"trip_id": trip, "home": home, "legs": legs, "riders": riders, "meal": meal}
    left, right = rng.randint(2, 900), rng.randint(2, 900)
    profile = {"user_id": user, "home": home, "points": rng.randint(400, 500)}
    return [
        {"role": "system", "content": POLICY},
        {"role": "user", "content": f"I am {name}, {user}, and I have a question about {trip}."},
        *exchange(rng, "profile", {"user_id": user, "name": name}, json.dumps(profile)),
        *exchange(rng, "trip", {"trip_id": trip}, json.dumps(record | {"paid": [{"sum": paid}]})),
        *exchange(rng, "work_out", {"text": f"({left} + {right}) * 2"}, str((left + right) * 2)),
        {"role": "assistant", "content": "Here you are."},
        {"role": "user", "content": f"Thank you, and please write to me about {trip} soon."},
        {"role": "assistant", "content": "I will."},
    ]


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trips")
    log = write(folder / "train.jsonl", map(conversation, range(60)))
    CliRunner().invoke(main, ["learn", log, "-o", str(folder / "c.json")], catch_exceptions=False)
    return folder / "c.json"


def in_result(place, change):
    def damage(messages):
        record = json.loads(messages[place]["content"])
        change(record)
        messages[place]["content"] = json.dumps(record)

    return damage


def in_arguments(place, **changed):
    def damage(messages):
        call = messages[place - 1]["tool_calls"][0]["function"]
        old = json.loads(call["arguments"])
        call["arguments"] = json.dumps(old | {k: change(old[k]) for k, change in changed.items()})

    return damage


def exchange_results(messages):
    first, second = messages[PROFILE], messages[TRIP]
    first["content"], second["content"] = second["content"], first["content"]


def lose_head(messages):
    del messages[:2]


def ask_again_for_the_first_trip(messages):
    other = conversation(999)[TRIP]["content"]
    again = exchange(random.Random(0), "trip", {"trip_id": "T000000"}, other)
    again[0]["tool_calls"][0]["function"] = messages[TRIP - 1]["tool_calls"][0]["function"]
    messages[TRIP + 1 : TRIP + 1] = again


# Each with the layer whose check objects first. A log cannot always tell that from the cause.
DAMAGE = {
    "a number out of its band": ("tool", in_result(PROFILE, lambda r: r.update(points=45))),
    "repeated arguments": ("tool", ask_again_for_the_first_trip),
    "exchanged results": ("tool", exchange_results),
    "a lost head": ("context", lose_head),
    "a call stored twice": ("context", lambda m: m[2].update(tool_calls=m[2]["tool_calls"] * 2)),
    "a lost system message": ("prompt", lambda m: m.pop(0)),
}


def test_each_damage_is_blamed_on_its_layer(cli, checks):
    copies = [conversation(500) for _ in DAMAGE]
    for messages, (_, damage) in zip(copies, DAMAGE.values(), strict=True):
        damage(messages)
    found = dict(zip(DAMAGE, blamed(cli, checks, copies), strict=True))
    assert found == {name: layer for name, (layer, _) in DAMAGE.items()}


RETIRED = {
    "bill": in_result(TRIP, lambda r: r["legs"][0].update(fare=99)),
    "twins": in_result(TRIP, lambda r: r["home"].update(flat="f 0")),
    "computes": lambda m: m[SUM].update(content="7"),
    "uncut": in_arguments(PROFILE, name=lambda name: name[:3]),
    "clean": in_result(TRIP, lambda r: r["riders"][0].update(seat="[redacted]")),
}


def test_kinds_that_only_a_released_file_holds_still_apply(cli, checks):
    released = Path(__file__).parent.parent / "samples" / "checks-1-from-logs.json"
    assert blamed(cli, released, [conversation(500)]) == ["quiet"]
    for kind, damage in RETIRED.items():
        assert f'"{kind}"' not in checks.read_text()
        document = json.loads(released.read_text())
        for entry in document["steps"].values():
            entry["rules"] = [rule for rule in entry["rules"] if rule["rule"] == kind]
        Path(f"{kind}.json").write_text(json.dumps(document))
        damage(messages := conversation(500))
        assert blamed(cli, f"{kind}.json", [messages]) != ["quiet"], kind


def test_other_customers_raise_no_alarm(cli, checks):
    short = conversation(99)
    short[9]["content"] = "yes please"
    assert set(blamed(cli, checks, [short, *map(conversation, range(100, 140))])) == {"quiet"}


@pytest.mark.parametrize("text", ["9 ** 9 ** 9", "1 / 0", "1 +", "()", "(1)(2)", "...", "1 // 2"])
def test_only_basic_arithmetic_has_a_value(text):
    assert value_of(text) is None
