"""Where the wording of answers varies, `silent_wrong` goes by what does not."""

import itertools
import threading

import harness_lab as hl
from harness_lab.cli.report import tables

GREETINGS = itertools.cycle(["Hello", "Hi there", "Good day", "Welcome", "Dear customer"])


def shop(greeting, contract=None):
    @hl.layer("context", step="find", contract=contract)
    def find(n):
        return {"order": f"A-10{n}", "total": 20.5 + n, "shelf": 3}

    def answer(n):
        found = find(n)
        return f"{greeting()}, order {found['order']} comes to {found['total']}."

    return hl.Bench(answer, cases=[1, 2, 3])


def counts(bench, **options):
    return bench.sweep(modes="bare", **options).summary["bare"]


def test_a_random_greeting_leaves_the_count_about_where_it_was():
    plain, varied = counts(shop(lambda: "Hello")), counts(shop(GREETINGS.__next__))
    assert plain["scored"] == varied["scored"] and "not_measurable" not in varied
    assert 10 < 0.9 * plain["silent_wrong"] <= varied["silent_wrong"] <= plain["silent_wrong"]


def test_a_fresh_id_hides_no_wrong_number_and_is_not_wrong_itself():
    tickets = (f"Ticket T-{n}" for n in itertools.count(1000))
    bench = shop(tickets.__next__)
    assert bench.inject("find", "change_number", path="$.total").trial.outcome == "silent_wrong"
    assert bench.inject("find", "change_number", path="$.shelf").trial.outcome == "unnoticed"


def test_a_tool_call_or_a_steady_field_that_changes_is_wrong():
    pick = hl.layer("model", step="pick")(lambda case: {"shelf": "top", "status": "sent"})
    ship = hl.layer("tool", step="ship")(lambda shelf: None)

    def agent(case):
        picked = pick(case)
        ship(picked["shelf"])
        return {"text": next(GREETINGS), "status": picked["status"]}

    bench = hl.Bench(agent, cases=[0])
    for path in ("$.shelf", "$.status"):
        assert bench.inject("pick", "mask_string", path=path).trial.outcome == "silent_wrong"


def test_an_answer_with_nothing_steady_or_readable_is_not_measurable(tmp_path):
    mood = hl.layer("context", step="mood")(lambda case: "glad")
    for answer in (GREETINGS.__next__, threading.Lock):
        bench = hl.Bench(lambda case, answer=answer: [mood(case), answer()][1], cases=[0])
        bench.sweep(modes="bare").save(tmp_path / "r.json")
        summary = hl.Results.load(tmp_path / "r.json").summary["bare"]
        assert summary["not_measurable"] > 0
        assert tables.headline(summary)[3] == "not measurable"
