"""Notations, templates, the budget, dirt and `learn --update`, through the commands."""

import json
import random
from pathlib import Path

import pytest
import yaml
from learn.test_logs import POLICY, blamed, exchange, write

import harness_lab as hl

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet"]


def chat(n, result, arguments=None, policy=POLICY):
    return [
        {"role": "system", "content": policy},
        {"role": "user", "content": f"Look up P{4100 + 37 * n}."},
        *exchange(random.Random(n), "find", arguments or {"id": f"P{4100 + 37 * n}"}, result),
        {"role": "assistant", "content": "Here it is."},
    ]


def parcel(n):
    return {"id": f"P{4100 + 37 * n}", "depot": WORDS[n % 9], "kilos": n % 7 + 1}


def shell(n):
    words = " ".join(random.Random(n).choices([*WORDS, "{x}", "\n", "***"], k=5 + 9 * (n % 11)))
    return f"<status>{n % 3}</status>\n<out>\n{words}\n</out>"


def learn(cli, chats, *flags):
    result = cli("learn", write("known.jsonl", chats), "-o", "c.json", *flags)
    assert result.exit_code == 0, result.output
    assert len(result.stdout.splitlines()) <= 40
    return result.stdout


def findings(messages):
    bench = hl.log_bench(write("one.jsonl", [messages]), checks="c.json")
    return hl.run(bench.entry, messages).findings


@pytest.mark.parametrize(("written", "other"), [(yaml.dump, json.dumps), (repr, yaml.dump)])
def test_data_is_read_in_its_notation_and_a_change_of_it_is_a_fault(cli, written, other):
    learn(cli, [chat(n, written(parcel(n))) for n in range(12)])
    results = [parcel(50), parcel(51), parcel(50) | {"kilos": None}, {"id": parcel(50)["id"]}]
    chats = [*(chat(50, written(result)) for result in results), chat(50, other(parcel(50)))]
    assert blamed(cli, "c.json", chats) == ["quiet", "tool", "tool", "tool", "tool"]


@pytest.mark.parametrize("text", [shell, lambda n: f"Parcel {n} waits at {WORDS[n % 9]} for you."])
def test_fixed_wording_is_learned_and_its_slots_are_free(cli, text):
    learn(cli, [chat(n, text(n)) for n in range(24)])
    results = [text(70).replace(WORDS[70 % 9], "Zürich"), text(70)[:-4], "the depot is closed"]
    assert blamed(cli, "c.json", [chat(70, r) for r in results]) == ["quiet", "tool", "tool"]


def test_an_edit_of_the_prompt_is_unusual_and_a_lost_line_is_a_fault(cli):
    learn(cli, [chat(n, "ok") for n in range(8)])
    edited = findings(chat(9, "ok", policy=POLICY.replace("stationery", "paper")))
    assert {finding.severity for finding in edited} == {"unusual"}
    assert findings(chat(9, "ok", policy=POLICY.splitlines()[0]))[0].severity == "fault"


def test_another_providers_habits_raise_no_alarm(cli):
    def arguments(n):
        return {"id": parcel(n)["id"], "limit": 5} | ({"fast": True} if n % 2 else {})

    learn(cli, [chat(n, "ok", arguments(n)) for n in range(12)])
    other = chat(30, "ok")
    other[2]["content"] = ""
    other[2]["tool_calls"][0]["id"] = other[3]["tool_call_id"] = "toolu_01A"
    assert blamed(cli, "c.json", [other, chat(30, "ok", {"limit": 5})]) == ["quiet", "model"]


def test_a_step_that_keeps_surprising_is_only_unusual(cli):
    def result(n):
        return json.dumps({f"part{WORDS[k]}": None if k == n else k for k in range(3)} | parcel(n))

    chats, new = [chat(n, result(n)) for n in range(9)], chat(40, json.dumps(parcel(40)))
    said = learn(cli, chats)
    assert "3 of 9 runs broke a rule, and 0 broke one" in said
    assert "9 tasks can vouch for no less than 10.0%" in said
    assert {finding.severity for finding in findings(new)} == {"unusual"}
    assert blamed(cli, "c.json", [chat(40, result(40)[:-9])]) == ["tool"]
    assert "no share of runs" in cli("learn", "known.jsonl", "-o", "x", "--false-alarms", 5).stderr


def test_odd_runs_are_listed_and_count_against_the_budget(cli):
    chats = [chat(n, json.dumps(parcel(n))) for n in range(40)]
    chats[4][3]["content"] = chats[4][3]["content"][:-9]
    chats[20][0]["content"] = POLICY[:20]
    said = learn(cli, chats)
    assert "run 5: " in said
    assert "run 21: " in said
    new = [chat(60, json.dumps(parcel(n))) for n in (60, 61)]
    assert blamed(cli, "c.json", [chats[4], chats[20]]) == ["quiet", "quiet"]
    assert {finding.severity for finding in findings(chats[20])} == {"unusual"}
    learn(cli, chats, "--false-alarms", "50%")
    assert blamed(cli, "c.json", [*new, chats[4], chats[20]]) == ["quiet", "tool", "tool", "prompt"]


def test_a_tool_that_finds_nothing_is_reported(cli):
    said = learn(
        cli, [chat(n, f"No parcel matches {n}." if n else "At the depot.") for n in range(9)]
    )
    assert "tool:find: 8 of 9 calls" in said


def test_a_made_up_id_hides_no_later_finding(cli):
    learn(cli, [chat(n, json.dumps(parcel(n))) for n in range(12)])
    messages = chat(50, json.dumps(parcel(60)), {"id": parcel(60)["id"]})
    for asked, answered in [(61, 61), (50, 62)]:
        asking = {"id": parcel(asked)["id"]}
        messages[-1:-1] = exchange(
            random.Random(asked), "find", asking, json.dumps(parcel(answered))
        )
    cli("diagnose", write("log.jsonl", [messages]), "--checks", "c.json", "--json", "out.json")
    found = json.loads(Path("out.json").read_text())["diagnoses"][0]["findings"]
    assert sorted(f["rule"] for f in found) == ["echo", "grounded", "grounded"]


def test_update_accepts_an_alarm_and_keeps_edits(cli):
    learn(cli, [chat(n, json.dumps(parcel(n))) for n in range(12)])
    document = json.loads(Path("c.json").read_text())
    own = {"rule": "shape", "at": "output.kilos", "schema": {"not": {"const": 3}}, "why": "ours"}
    document["steps"]["tool:find"]["rules"].append(own)
    del document["steps"]["verify"]
    Path("c.json").write_text(json.dumps(document))
    new = chat(50, json.dumps(parcel(50) | {"depot": None}), policy=POLICY.splitlines()[0])
    assert blamed(cli, "c.json", [new]) == ["prompt"]

    said = learn(cli, [new, *(chat(n, json.dumps(parcel(n))) for n in range(10, 15))], "--update")
    assert "loosened 3 rules" in said
    assert "tool:find: now accepts: at $.depot" in said
    steps = json.loads(Path("c.json").read_text())["steps"]
    assert own in steps["tool:find"]["rules"]
    assert "verify" not in steps
    retyped = chat(50, json.dumps(parcel(50) | {"depot": 4}))
    assert blamed(cli, "c.json", [new, retyped]) == ["quiet", "tool"]


def test_a_surprise_costs_only_rules_of_its_own_sort(cli):
    chats = [chat(n, json.dumps(parcel(n) | ({} if n else {"depot": None}))) for n in range(40)]
    assert "run 1: " in learn(cli, chats)
    changes = [{"kilos": None}, {"kilos": "3"}, {"id": parcel(51)["id"]}]
    new = [chat(50, json.dumps(parcel(50) | change)) for change in changes]
    assert blamed(cli, "c.json", new) == ["quiet", "tool", "tool"]


@pytest.mark.parametrize("budget", [0.01, 0.05])
def test_the_budget_holds_where_each_surprise_is_in_a_new_field(cli, budget):
    def sparse(n):
        rng = random.Random(n)
        messages = chat(n, "ok")
        for tool in WORDS:
            record = {f"{tool}_{w}": rng.random() for w in WORDS if rng.random() > 0.005}
            messages[-1:-1] = exchange(rng, tool, {}, json.dumps({"id": "x"} | record))
        return messages

    learn(cli, list(map(sparse, range(30))), "--false-alarms", f"{budget:.0%}")
    assert json.loads(Path("c.json").read_text())["false_alarms"]["expected"] <= budget
    found = blamed(cli, "c.json", list(map(sparse, range(100, 140))))
    assert found.count("quiet") >= (1 - budget) * len(found)


def test_keys_that_the_call_asked_for_are_not_required(cli):
    def rating(n, names):
        return chat(n, json.dumps(dict.fromkeys(names, n)), {"names": names})

    learn(cli, [rating(n, WORDS[:3]) for n in range(30)])
    assert blamed(cli, "c.json", [rating(50, WORDS[2:5])]) == ["quiet"]


def test_numbered_arguments_are_parameters_like_any_other(cli):
    def both(n):
        return {"file1": f"a{n}.txt", "file2": f"b{n}.txt"}

    learn(cli, [chat(n, "ok", both(n)) for n in range(20)])
    chats = [chat(50, "ok", both(50)), chat(50, "ok", {"file2": "b50.txt"})]
    assert blamed(cli, "c.json", chats) == ["quiet", "model"]


def test_an_option_that_one_model_always_gives_is_not_required(cli):
    def arguments(n):
        return {"id": parcel(n)["id"], "sort": "newest", "why": f"About {WORDS[n % 9]} {n}"}

    learn(cli, [chat(n, "ok", arguments(n)) for n in range(30)])
    assert blamed(cli, "c.json", [chat(50, "ok")]) == ["quiet"]


def test_another_machine_raises_no_alarm(cli):
    def on(n, host, folder):
        messages = chat(n, json.dumps(parcel(n) | {"host": host}))
        said = f"The label was saved under {folder} on {host}, as copy {n} of the day."
        messages[-1:-1] = exchange(random.Random(n + 99), "save", {}, said)
        return messages

    learn(cli, [on(n, "larch", "/home/ana") for n in range(40)])
    cut = on(50, "larch", "/home/ana")
    cut[-2]["content"] = cut[-2]["content"][:30]
    assert blamed(cli, "c.json", [on(50, "runner", "/srv/ci/work"), cut]) == ["quiet", "tool"]


def in_mcp(body):
    text = body if isinstance(body, str) else json.dumps(body)
    return json.dumps([{"type": "text", "text": text}])


@pytest.mark.parametrize("written", [json.dumps, in_mcp])
def test_a_refusal_is_known_by_its_form_in_any_words(cli, written):
    learn(cli, [chat(n, written(parcel(n))) for n in range(40)])
    flagged = {"isError": True, "content": [{"type": "text", "text": "Kein Zugriff"}]}
    refusals = [written({"grund": "Kein Zugriff"}), json.dumps(flagged), in_mcp("P5950 ist weg")]
    damaged = [in_mcp("Dienst nicht erreichbar"), written({"id": "P5950", "depot": "amber"})]
    layers = blamed(cli, "c.json", [chat(50, result) for result in refusals + damaged])
    assert layers == ["quiet"] * 3 + ["tool"] * 2


def test_refusals_while_learning_cost_no_rule_about_the_data(cli):
    results = [parcel(n) if n % 8 else {"grund": f"Kein Zugriff {n}"} for n in range(40)]
    assert "tool:find: 5 of 40 calls" in learn(
        cli, [chat(n, in_mcp(result)) for n, result in enumerate(results)]
    )
    assert blamed(cli, "c.json", [chat(50, in_mcp({"id": "P5950", "kilos": 1}))]) == ["tool"]


def test_learned_checks_leave_a_doubled_history_a_fault(cli):
    learn(cli, [chat(n, json.dumps(parcel(n))) for n in range(12)])
    messages = chat(50, json.dumps(parcel(50)))
    assert blamed(cli, "c.json", [[*messages, *messages[1:]]]) == ["context"]


def test_update_accepts_a_loop(cli):
    learn(cli, [chat(n, "waiting") for n in range(12)])
    polling = chat(50, "waiting")
    for n in range(5):
        polling[-1:-1] = exchange(random.Random(n), "find", {"id": parcel(50)["id"]}, "waiting")
    assert blamed(cli, "c.json", [polling]) == ["model"]
    assert "now accepts: no_loop in tool:find" in learn(cli, [polling], "--update")
    assert blamed(cli, "c.json", [polling]) == ["quiet"]


def test_a_tool_that_one_task_called_borrows_from_the_others(cli):
    def with_note(n, result):
        messages = chat(n, json.dumps(parcel(n)))
        messages[-1:-1] = exchange(random.Random(n + 99), "note", {}, result)
        return messages

    known = [chat(n, json.dumps(parcel(n))) for n in range(10)]
    learn(cli, [*known, with_note(10, '{"said": "It is noted."}')])
    results = ['{"why": 3}', '{"said": "It is no', '{"said": "(blanked)"}', '{"said": "Hi {who}"}']
    found = blamed(cli, "c.json", [with_note(50, result) for result in results])
    assert found == ["quiet", "tool", "tool", "tool"]


def test_code_may_hold_any_sign_but_is_never_escaped_whole(cli):
    def running(n, command):
        return chat(n, "ok", {"command": command})

    learn(cli, [running(n, f'grep "f({n})" < {WORDS[n % 9]}') for n in range(10)])
    commands = ['echo "&lt;{x}"', "grep &quot;f(1)&quot; &lt; amber", "<hidden>"]
    found = blamed(cli, "c.json", [running(50, command) for command in commands])
    assert found == ["quiet", "model", "model"]


def test_an_id_that_is_only_the_start_of_one_was_cut(cli):
    def asking(n, written, asked):
        messages = chat(n, "ok", {"user_id": asked})
        messages[1]["content"] = f"I am {written}."
        return messages

    names = [f"{WORDS[n % 9]}{4100 + n}@post.example" for n in range(12)]
    learn(cli, [asking(n, name, name) for n, name in enumerate(names)])
    name = "oak7731@post.example"
    chats = [asking(50, name, name), asking(50, name, name[:-2])]
    assert blamed(cli, "c.json", chats) == ["quiet", "model"]


def told(n, said):
    messages = chat(n, json.dumps(parcel(n)))
    messages[1]["content"] = said
    return messages


def test_a_task_that_code_writes_keeps_its_wording_and_may_be_edited(cli):
    def task(n):
        return f"You trace parcels on the night run. Find P{4100 + 37 * n}, and say where it is."

    learn(cli, [told(n, task(n)) for n in range(12)])
    healthy = [task(50), task(50).replace("night", "day")]
    broken = [task(50)[:50], "Out of credit.", task(50).replace("Find", "{verb}")]
    layers = blamed(cli, "c.json", [told(50, said) for said in healthy + broken])
    assert layers == ["quiet"] * 2 + ["context"] * 3


@pytest.mark.parametrize(("stop", "layer"), [(".", "context"), ("", "quiet")])
def test_a_turn_breaks_off_only_where_users_finish_their_sentences(cli, stop, layer):
    learn(
        cli, [told(n, f"Find P{4100 + 37 * n} for me{'.' if n % 9 else stop}") for n in range(60)]
    )
    turns = ["Find P6690 for my nei", "Find P6690.\nDepot: amber", "P6690 please"]
    assert blamed(cli, "c.json", [told(70, said) for said in turns]) == [layer, "quiet", "quiet"]


def test_a_first_refusal_is_unusual_and_an_outage_is_a_fault(cli):
    learn(cli, [chat(n, json.dumps(parcel(n))) for n in range(12)])
    refusals = ["There is no parcel P5950", "TypeError: find() needs a date"]
    outages = ["Error: the host went away", json.dumps(parcel(50))[:-5]]
    layers = blamed(cli, "c.json", [chat(50, result) for result in refusals + outages])
    assert layers == ["quiet", "quiet", "tool", "tool"]
    assert {finding.severity for finding in findings(chat(50, refusals[0]))} == {"unusual"}


def test_code_that_was_one_word_while_learning_gets_no_format(cli):
    learn(cli, [chat(n, str(n + 10), {"code": f"show({n + 10})"}) for n in range(12)])
    assert blamed(cli, "c.json", [chat(50, "70", {"code": "show(30 + 40)"})]) == ["quiet"]


def test_the_same_damage_in_two_runs_is_listed_and_not_learned(cli):
    chats = [chat(n, json.dumps(parcel(n))) for n in range(40)]
    del chats[4][0], chats[20][0]
    said = learn(cli, chats, "--false-alarms", "50%")
    assert "run 5: " in said
    assert "run 21: " in said
    assert blamed(cli, "c.json", [chats[0], chats[4]]) == ["quiet", "prompt"]


def test_a_prompt_that_two_tasks_have_is_no_dirt(cli):
    policies = ["You track parcels." if n in (4, 20) else POLICY for n in range(40)]
    chats = [chat(n, json.dumps(parcel(n)), policy=policy) for n, policy in enumerate(policies)]
    learn(cli, chats)
    assert blamed(cli, "c.json", [chats[4]]) == ["quiet"]


def test_an_empty_history_while_learning_costs_no_rule(cli):
    chats = [chat(n, json.dumps(parcel(n))) for n in range(40)]
    assert "run 1: " in learn(cli, [chats[0][-1:], *chats[1:]])
    assert blamed(cli, "c.json", [told(50, " ")]) == ["context"]


@pytest.mark.parametrize("filled", [0, 3])
def test_an_empty_list_says_nothing_of_the_notation(cli, filled):
    learn(cli, [chat(n, yaml.dump([parcel(n)]) if n < filled else "[]") for n in range(30)])
    results = [yaml.dump([parcel(50)]), "The depot cannot be reached"]
    assert blamed(cli, "c.json", [chat(50, result) for result in results]) == ["quiet", "tool"]
