"""With no repeats to show what varies, as between two watched runs."""

import itertools
import threading
import uuid

import pytest
from proxy.agents import openai_client
from proxy.upstreams import ScriptedModel

import harness_lab as hl


def record(path, layer, outputs, step="lookup"):
    for case, output in enumerate(outputs):
        function = hl.layer(layer, step=step)(lambda question, output=output: output)
        hl.record(hl.run(function, f"Question on order R100{case}"), path)


def codes(cli, layer, good, new, step="lookup"):
    """The exit codes of `compare` and of `diagnose --against`."""
    record("good.jsonl", layer, good, step)
    record("new.jsonl", layer, new, step)
    compared = cli("compare", "good.jsonl", "new.jsonl")
    assert (f"1. {layer}:" in compared.output) == (compared.exit_code == 1)
    return compared.exit_code, cli("diagnose", "new.jsonl", "--against", "good.jsonl").exit_code


@pytest.mark.parametrize(
    ("good", "new"),
    [
        ("Order R1000 has shipped", "Order R7359 has shipped"),
        ({"user": "mia_li_3668"}, {"user": "mei_kim_9012"}),
        ({"duration": 30}, {"duration": 3000}),
        ("at 2024-05-01T10:00:07Z", "at 2024-05-02T11:31:52Z"),
    ],
)
def test_a_value_that_cannot_be_fresh_is_named(cli, good, new):
    assert codes(cli, "tool", [good], [new]) == (1, 1)


def test_the_uuid_of_another_case_is_named(cli):
    one, other = (str(uuid.uuid5(uuid.NAMESPACE_DNS, name)) for name in "ab")
    assert codes(cli, "tool", [one, other], [one, one]) == (1, 1)


@pytest.mark.parametrize(
    ("step", "good", "new"),
    [
        ("lookup", *(str(uuid.uuid5(uuid.NAMESPACE_DNS, name)) for name in "ab")),
        ("lookup", "req-8f3a2b", "req-c01d97"),
        ("lookup", "C1001", "C1002"),
        ("create_ticket", "TCK-48213", "TCK-48214"),
    ],
)
def test_an_id_that_may_be_fresh_is_not_judged_until_a_second_run_shows(cli, step, good, new):
    assert codes(cli, "tool", [good], [new], step) == (3, 3)
    record("good.jsonl", "tool", [good], step)
    assert cli("compare", "good.jsonl", "new.jsonl").exit_code == 1
    record("good.jsonl", "tool", [good[:-1] + "9"], step)
    assert cli("compare", "good.jsonl", "new.jsonl").exit_code == 0


HAS = [f"Order R100{case} has shipped." for case in range(12)]


@pytest.mark.parametrize(
    ("good", "new", "expected"),
    [
        (["You owe 120 euros."], ["You owe 950 euros."], (1, 1)),
        (HAS[:2], ["I cannot help."] * 2, (1, 1)),
        (HAS, [*HAS[:11], "Order R10011 is lost."], (1, 1)),
        (["Paris"], ["Lyon"], (3, 3)),
        (HAS[:1], ["Good news: we sent R1000."], (3, 3)),
    ],
)
def test_a_changed_reply(cli, good, new, expected):
    assert codes(cli, "model", good, new) == expected


def test_one_unreadable_part_among_readable_steps_is_not_healthy(cli):
    calls = itertools.count()
    name = hl.layer("prompt", step="name")(lambda case: case)
    take = hl.layer("tool", step="take")(lambda _: {"lock": threading.Lock() if next(calls) else 1})
    hl.record(hl.run(lambda case: len([take(name(case)), take(case)]), "a"), "t.jsonl")
    for words in (["compare", "t.jsonl"], ["diagnose", "--against=t.jsonl"]):
        assert cli(*words, "t.jsonl").exit_code == 3
        assert cli(*words, "t.jsonl", "--ignore=lock").exit_code == 0


def test_other_cases_through_a_proxy_raise_no_alarm(diagnose):
    def entry(question):
        with hl.model_proxy(server.url) as url:
            messages = [{"role": "system", "content": f"Serve {question[-3:]}."}]
            messages.append({"role": "user", "content": question})
            reply = openai_client(url).chat.completions.create(model="m", messages=messages)
        return reply.choices[0].message.content

    with ScriptedModel() as server:
        server.say = lambda _, body: f"About {body['messages'][-1]['content']}"
        for path, item in [("good", "ink"), ("good", "ink"), ("new", "ink"), ("new", "jam")]:
            hl.record(hl.run(entry, f"Price of {item}"), f"{path}.jsonl")
        server.shutdown()
    found = diagnose("new.jsonl", "--against", "good.jsonl")
    assert [each["status"] for each in found.all] == ["healthy", "cannot_judge"]
