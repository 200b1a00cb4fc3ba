import json
import random

import pytest

import harness_lab as hl
from harness_lab.analysis.compare.other_cases import incidents_between
from harness_lab.analysis.diagnose.logged import logged_runs
from harness_lab.chat.logs.conversations import log_in
from harness_lab.runtime.modes import MODES

WORDS = ["sure", "done", "here", "parcel", "soon", "thanks", "today", "depot", "van", "door"]


def conversation(
    seed, *, doubled=False, write=json.dumps, tool="track", wordy=False, task=None, lowest=1000
):
    """The model words its reply at random, and repeats what the tool said."""
    rng = random.Random(seed)
    parcel = f"P{rng.randint(lowest, lowest + 8999)}"
    asked = {"role": "user", "content": f"Where is {parcel}?"}
    function = {"name": tool, "arguments": json.dumps({"parcel": parcel})}
    result = write({"parcel": parcel, "days": rng.randint(1, 9), "town": "Malmö"})
    words = " ".join(rng.choices(WORDS, k=rng.randint(2, 9) + 30 * wordy))
    messages = [
        {"role": "system", "content": f"Track parcels. Today is 2025-03-{seed // 100 + 10}."},
        *[asked] * (1 + doubled),
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": result},
        {"role": "assistant", "content": f"{words}: {result}"},
    ]
    return {"messages": messages, "task": seed if task is None else task}


def read(lines):
    return (c.run for c in logged_runs(log_in(enumerate(lines), "log"), MODES["contract"], None))


def against_healthy(count=20, **change):
    new = (conversation(100 + seed, **change) for seed in range(count))
    return incidents_between(read(map(conversation, range(count))), read(new))


def garbled(data):
    return json.dumps(data, ensure_ascii=False).encode().decode("latin-1")


def test_other_users_on_another_day_are_no_incident():
    assert against_healthy() == []


def test_an_incident_has_a_sentence_counts_and_an_example():
    (incident,) = against_healthy(doubled=True)
    assert incident.layer == "context"
    assert "sent twice" in incident.what
    assert (incident.runs, incident.of, incident.good_runs, incident.good_of) == (20, 20, 0, 20)
    assert incident.examples[0].after.count("Where is") == 2
    assert incident.examples[0].before.count("Where is") == 1


def test_what_the_model_repeats_is_a_consequence():
    (incident,) = against_healthy(write=garbled)
    assert (incident.layer, incident.field) == ("tool", "$.town")
    assert "model" in [each.layer for each in incident.consequences]


def searching(seed, times):
    """A healthy run asks for its first page again."""
    messages = [{"role": "user", "content": f"Read report {seed}."}]
    pages = [*range(4 + seed % 9), *[0] * (seed % 3 > 0)]
    for at, page in enumerate(page for page in pages for _ in range(times)):
        function = {"name": "read", "arguments": json.dumps({"report": seed, "page": page})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{at}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{at}", "content": f"Page {page} of {seed}"},
        ]
    return {"messages": [*messages, {"role": "assistant", "content": "Read."}], "task": seed}


def test_every_call_twice_is_told_from_a_call_that_is_repeated_now_and_then():
    def against(times):
        new = (searching(seed, times) for seed in range(30, 50))
        return incidents_between(read(searching(seed, 1) for seed in range(20)), read(new))

    assert against(1) == []
    assert "more than once" in against(2)[0].what


def test_two_bugs_are_two_incidents():
    incidents = against_healthy(doubled=True, write=garbled)
    assert sorted(incident.layer for incident in incidents) == ["context", "tool"]


def test_a_model_that_chooses_other_tools_is_no_fault_of_theirs():
    incidents = against_healthy(tool="locate", write=repr, wordy=True)
    assert [incident.layer for incident in incidents] == ["model"]


def test_an_ignored_key_may_come_and_go():
    def sides():
        new = (conversation(100 + n, write=lambda d: json.dumps({**d, "x": 1})) for n in range(20))
        return read(map(conversation, range(20))), read(new)

    assert incidents_between(*sides())[0].layer == "tool"
    assert "tool" not in [i.layer for i in incidents_between(*sides(), ignored=frozenset("x"))]


def test_few_tasks_are_too_few_however_many_runs_they_have():
    assert against_healthy(5, doubled=True) is None
    good = (conversation(seed, task=seed % 3) for seed in range(30))
    new = (conversation(seed, task=3 + seed % 3, doubled=True) for seed in range(30, 60))
    assert incidents_between(read(good), read(new)) is None


@pytest.mark.parametrize("doubled", [False, True])
def test_tasks_may_be_on_both_sides(doubled):
    good = (conversation(seed, task=seed) for seed in range(14))
    new = (conversation(100 + seed, task=seed, doubled=doubled) for seed in range(14))
    assert [i.layer for i in incidents_between(read(good), read(new))] == ["context"] * doubled


def test_more_runs_of_each_task_on_one_side_is_no_change():
    def line(seed, task):
        fails = random.Random(f"fails {seed}").random() < 0.2
        return conversation(seed, task=task, write=(lambda _: "Error: no") if fails else json.dumps)

    good = (line(seed, seed) for seed in range(25))
    new = (line(seed, seed // 12) for seed in range(600, 900))
    assert incidents_between(read(good), read(new)) == []


def test_a_step_that_picks_other_rows_is_the_cause_of_what_follows():
    def runs(seeds, *, worst):
        best = hl.layer("context", step="best")(lambda rows: rows[-2:] if worst else rows[:2])
        answer = hl.layer("model", step="answer")(lambda rows: f"It costs {rows[0]}.")
        cases = (sorted(random.Random(seed).sample(range(1, 99), 8)) for seed in seeds)
        return [hl.run(lambda rows: answer(best(rows)), case) for case in cases]

    (incident,) = incidents_between(runs(range(15), worst=False), runs(range(15, 30), worst=True))
    assert (incident.layer, incident.step) == ("context", "best")


def test_a_changed_model_does_not_hide_a_tool_whose_numbers_all_changed():
    def in_hundreds(data):
        return json.dumps({**data, "days": data["days"] * 100})

    def line(seed, **change):
        made = conversation(seed, **change)
        made["messages"][2]["content"] = "Let me look. " * 9 if change else None
        return made

    new = (line(100 + seed, write=in_hundreds) for seed in range(20))
    incidents = incidents_between(read(map(line, range(20))), read(new))
    assert sorted(incident.layer for incident in incidents) == ["model", "tool"]


def test_a_tool_that_is_asked_about_a_made_up_id_is_not_to_blame():
    def line(seed):
        made = conversation(seed)
        *before, asks, result, reply = made["messages"]
        function = {"name": "greet", "arguments": "{}"}
        greeting = [
            {"role": "assistant", "tool_calls": [{"id": "g", "function": function}]},
            {"role": "tool", "tool_call_id": "g", "content": "hello"},
        ]
        if seed >= 100:
            asks["tool_calls"][0]["function"]["arguments"] = json.dumps({"parcel": f"P0{seed}"})
        return {**made, "messages": [*before, *greeting, asks, result, reply]}

    (incident,) = incidents_between(read(map(line, range(20))), read(map(line, range(100, 120))))
    assert incident.layer == "model"
    assert "tool" in [each.layer for each in incident.consequences]


def test_a_fault_late_in_a_long_run_is_seen():
    def runs(seeds, *, last):
        page = hl.layer("tool", step="page")(lambda n: last if n == 59 else f"page {n}")
        return [hl.run(lambda _: [page(n) for n in range(60)], seed) for seed in seeds]

    (incident,) = incidents_between(runs(range(10), last="page 59"), runs(range(10, 20), last=""))
    assert (incident.layer, incident.step) == ("tool", "page")


def test_a_doubled_turn_is_not_taken_for_other_users():
    def in_hundreds(data):
        return json.dumps({**data, "days": data["days"] * 100})

    incidents = against_healthy(doubled=True, write=in_hundreds)
    assert sorted(incident.layer for incident in incidents) == ["context", "tool"]


def test_replies_cut_at_one_length_are_no_consequence_of_a_tool():
    new = [conversation(100 + seed, write=garbled, wordy=True) for seed in range(20)]
    for line in new:
        line["messages"][-1]["content"] = line["messages"][-1]["content"][:60]
    good = (conversation(seed, wordy=True) for seed in range(20))
    incidents = incidents_between(read(good), read(new))
    assert [incident.layer for incident in incidents] == ["tool", "model"]
    assert "exactly 60" in incidents[1].what


def test_a_round_length_is_a_limit_only_if_nothing_is_longer():
    def lengths(*sizes):
        def runs(seeds, sizes):
            for seed in seeds:
                text = "It is " + ("on its way " * 9)[: sizes[seed % len(sizes)] - 12] + " today"
                yield conversation(seed, write=lambda _, text=text: text)

        good, new = runs(range(60), (58, 69, 80)), runs(range(100, 160), sizes)
        return [incident.what for incident in incidents_between(read(good), read(new))]

    assert lengths(59, 70, 80) == []
    assert "exactly 70 characters" in lengths(58, 69, 70)[0]


def test_ids_that_gain_a_digit_are_no_incident():
    def asked_at_length(seeds, lowest):
        for seed in seeds:
            line = conversation(seed, lowest=lowest)
            line["messages"][1]["content"] += " Please." * (seed % 5)
            yield line

    good, new = asked_at_length(range(20), 1000), asked_at_length(range(100, 120), 10_000)
    assert incidents_between(read(good), read(new)) == []
