import itertools

import pytest
from diagnose.shop import order, shop

import harness_lab as hl

SHOP = "diagnose.shop:bench"


def test_ids_timestamps_and_orders_that_vary_raise_no_alarm(diagnose, good, monkeypatch):
    monkeypatch.setattr("diagnose.shop.time.time", lambda: 1.99e9)
    found = diagnose(SHOP, "--seeds", 3, "--against", good)
    assert ([d["detected"] for d in found.all], found.code) == ([False] * 3, 0)
    assert found.text.splitlines()[0] == "0 of 3 cases show a fault"


@pytest.mark.parametrize(
    ("layer", "field"),
    [
        ("prompt", "$.text"),
        ("tool", "$.rows[0].price"),
        ("context", "$[1]"),
        ("guardrail", "$.rows"),
        ("verify", "$.verdicts[0]"),
    ],
)
def test_a_bug_in_any_step_is_named_live_and_from_its_trace(
    diagnose, good, monkeypatch, layer, field
):
    monkeypatch.setenv("SHOP_BUG", layer)
    live = diagnose(SHOP, "--against", good)
    assert (live.first["layer"], live.first["field"], live.code) == (layer, field, 1)
    hl.record(hl.run(shop, order(0)), "production.jsonl")
    assert diagnose("production.jsonl", "--against", good).all == live.all


def test_the_culprit_is_told_from_where_it_surfaced(diagnose, good, monkeypatch):
    monkeypatch.setenv("SHOP_BUG", "guardrail")
    assert diagnose(SHOP).first["layer"] == "verify"
    found = diagnose(SHOP, "--against", good)
    assert (found.first["layer"], found.first["surfaced_in"]) == ("guardrail", "verify")


def test_the_diff_is_printed(diagnose, good, monkeypatch):
    monkeypatch.setenv("SHOP_BUG", "tool")
    text = diagnose(SHOP, "--against", good).text
    assert "    - $.rows[0].price: 2.5\n    + $.rows[0].price: 3.5\n" in text


def test_a_case_that_no_good_run_shares_cannot_be_judged(diagnose, good):
    found = diagnose(SHOP, "--seed", 40, "--against", good)
    assert (found.first["detected"], found.code) == (None, 3)


def test_with_one_repeat_varying_fields_must_be_named(cli, diagnose):
    cli("record", SHOP, "-o", "once.jsonl", "--repeats", 1)
    found = diagnose(SHOP, "--against", "once.jsonl")
    assert found.first["field"] == "$.tags"
    assert "No case is in the good runs twice" in found.text
    ignored = [f"--ignore={name}" for name in ("request", "at", "tags")]
    assert diagnose(SHOP, "--against", "once.jsonl", *ignored).first["detected"] is False


def test_runs_with_a_fault_are_no_good_runs(cli, monkeypatch, no_waiting):
    monkeypatch.setenv("SHOP_BUG", "guardrail")
    assert "3 of them show a fault" in cli("record", SHOP, "-o", "bad.jsonl").output
    result = cli("diagnose", SHOP, "--against", "bad.jsonl")
    assert result.exit_code == 2
    assert "no good run" in result.output


def test_a_step_with_state_may_answer_one_input_in_several_ways(diagnose):
    def counting(step):
        def harness(case):
            counter = itertools.count(0, step)
            take = hl.layer("tool", step="take")(lambda: next(counter))
            return [take(), take()]

        return hl.run(harness, None)

    for step, path in [(1, "good.jsonl"), (1, "good.jsonl"), (1, "now.jsonl"), (2, "now.jsonl")]:
        hl.record(counting(step), path)
    found = diagnose("now.jsonl", "--against", "good.jsonl")
    assert [(d["layer"], d["call"]) for d in found.all] == [(None, None), ("tool", 1)]


def test_a_step_without_input_is_not_held_against_another_case(diagnose):
    def harness(question):
        return hl.layer("context", step="request")(lambda: {"asked": question})()

    hl.record(hl.run(harness, "Where is it?"), "good.jsonl")
    hl.record(hl.run(harness, "What is it?"), "now.jsonl")
    assert diagnose("now.jsonl", "--against", "good.jsonl").first["status"] == "cannot_judge"
