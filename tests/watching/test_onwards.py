"""From watched runs on to `compare`, and to the checks and the gate of an attached function."""

import json

import pytest
from watching import small_agents as app
from watching.recorded import runs_in

import harness_lab as hl

BENCH = """
import harness_lab as hl
from watching import small_agents as app
bench = hl.attach(app.with_calls, cases=app.QUESTIONS[:{}])
"""
VERIFY = {"watching.small_agents.verify": "verify"}
BUGS = {
    "prompt": ("RULES", "You work in a shop."),
    "tool": ("price", lambda item: json.dumps({"item": item, "price": None}).replace(" ", "")),
    "context": ("remembered", lambda history: history[1:] or history),
}


@pytest.fixture
def watched(tmp_path):
    def run(name, agent=app.with_calls, count=6, **options):
        with hl.watch(tmp_path / name, **options):
            for question in app.QUESTIONS[:count]:
                agent(question)
        return tmp_path / name

    return run


@pytest.fixture
def incidents(cli, tmp_path):
    def compare(good, new):
        assert cli("compare", good, new, "--json", "out.json").exit_code in (0, 1)
        found = json.loads((tmp_path / "out.json").read_text())["incidents"]
        return [(incident["layer"], incident["step"]) for incident in found]

    return compare


@pytest.mark.parametrize("judges", [False, True])
def test_checks_from_watched_runs_hold_the_attached_function(cli, watched, monkeypatch, judges):
    monkeypatch.setattr(app, "JUDGES", judges)
    assert cli("learn", watched("good.jsonl", count=24), "-o", "checks.json").exit_code == 0
    bench = hl.attach(app.with_calls, cases=app.QUESTIONS[24:], checks="checks.json")

    def learned_faults(question=app.QUESTIONS[-1]):
        run = hl.run(bench.entry, question, checks="checks.json", enforce=False)
        return {finding.step for finding in run.findings if finding.check == "learned"}

    assert not any(map(learned_faults, app.QUESTIONS[24:]))
    with monkeypatch.context() as patch:
        patch.setattr(app, "remembered", lambda history: history[:1] + history)
        assert "request:history" in learned_faults()
    with monkeypatch.context() as patch:
        patch.setattr(app, "price", lambda item: '{"price":1}')
        real = app.json.dumps
        patch.setattr(app.json, "dumps", lambda v, **k: real(_with_a_number(v), **k))
        assert "model:reply" in learned_faults()


@pytest.mark.parametrize("learned_by_watching", [False, True])
def test_checks_name_a_context_bug_however_they_were_learned(
    cli, watched, tmp_path, monkeypatch, learned_by_watching
):
    (tmp_path / "learned_from.py").write_text(BENCH.format(24))
    source = watched("good.jsonl", count=24) if learned_by_watching else "learned_from.py:bench"
    assert cli("learn", source, "-o", "checks.json").exit_code == 0

    def blamed():
        if learned_by_watching:
            entry = hl.attach(app.with_calls, cases=app.QUESTIONS).entry
            found = hl.run(entry, app.QUESTIONS[-1], checks="checks.json", enforce=False).findings
        else:
            with hl.watch(checks="checks.json", on_finding=(found := []).append):
                app.with_calls(app.QUESTIONS[-1])
        return {(each.layer, each.step) for each in found if each.check == "learned"}

    assert not blamed()
    monkeypatch.setattr(app, "remembered", lambda history: history[:1] + history)
    assert blamed() == {("context", "request:history")}


def test_a_tool_that_is_a_named_step_is_one_step():
    name = "watching.small_agents.price"
    bench = hl.attach(app.with_calls, cases=app.QUESTIONS[:1], layers={name: "tool"})
    run = hl.run(bench.entry, app.QUESTIONS[0])
    assert [call.step for call in run.trace.of_layer("tool")] == [name]


def _with_a_number(value):
    return {"item": 7} if value == {"item": "item29"} else value


def test_the_gate_passes_with_checks_from_watched_runs(cli, watched, tmp_path):
    said = cli("learn", watched("good.jsonl", count=12), "-o", "checks.json").stdout
    assert "harness-lab sweep" not in said and "harness-lab diagnose" in said
    (tmp_path / "gated.py").write_text(BENCH.format(1))
    chosen = ["gated.py:bench", "--checks", "checks.json", "--faults", "missing"]
    chosen += ["--layers", "context", "--baseline", "baseline.json"]
    for done in cli("check", *chosen, "--update"), cli("check", *chosen):
        assert done.exit_code == 0, done.output


def test_watched_runs_are_compared_with_a_bench(watched, incidents, tmp_path, monkeypatch):
    good = watched("good.jsonl", steps=VERIFY)
    (tmp_path / "agent.py").write_text(BENCH.format(6))
    assert incidents(good, "agent.py:bench") == incidents("agent.py:bench", good) == []
    for layer, bug in BUGS.items():
        with monkeypatch.context() as patch:
            patch.setattr(app, *bug)
            assert incidents(good, "agent.py:bench")[0][0] == layer


def test_a_skipped_verifier_shows_unless_it_was_not_named(watched, incidents, monkeypatch):
    good = watched("good.jsonl", steps=VERIFY)
    assert incidents(good, watched("again.jsonl", steps=VERIFY)) == []
    assert incidents(good, watched("unnamed.jsonl")) == []
    monkeypatch.setattr(app, "checked", str)
    assert incidents(good, watched("new.jsonl", steps=VERIFY)) == [("verify", *VERIFY)]


@pytest.mark.parametrize("agent", [app.in_text, app.in_one_text])
def test_a_result_in_a_users_message_is_the_tools(watched, incidents, monkeypatch, agent):
    good = watched("good.jsonl", agent)
    assert [len(run.trace.of_layer("model")) for run in runs_in(good)] == [2] * 6
    assert incidents(good, watched("again.jsonl", agent)) == []
    monkeypatch.setattr(app, "PRICES", {item: cost * 100 for item, cost in app.PRICES.items()})
    assert [layer for layer, _ in incidents(good, watched("new.jsonl", agent))] == ["tool"]


def test_a_question_that_only_begins_like_the_last_is_another_run(watched):
    def agent(_):
        for question in "What is the price of item1", "What is the price of item10":
            app._complete(app.RULES, [{"role": "user", "content": question}])

    assert len(runs_in(watched("runs.jsonl", agent, count=1))) == 2


def test_other_words_of_a_person_are_not_judged(watched, cli):
    good = watched("good.jsonl", lambda question: app.with_a_person(question, "I mean item1"))
    new = watched("new.jsonl", lambda question: app.with_a_person(question, "I mean item2"))
    result = cli("compare", good, new)
    assert result.exit_code == 3
    assert "Not judged" in result.output


def _with_results_in_parts(question):
    call = {"id": "1", "type": "function", "function": {"name": "price", "arguments": "{}"}}
    parts = [{"type": "text", "text": app.price(question.split()[-1])}]
    history = [
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": parts},
        {"role": "user", "content": "Judge it"},
    ]
    return app._complete(app.RULES, history, tools=app.TOOLS)["content"]


def test_a_result_in_text_parts_is_the_same_watched_and_attached(watched):
    stored = next(iter(runs_in(watched("one.jsonl", _with_results_in_parts, count=1))))
    bench = hl.attach(_with_results_in_parts, cases=app.QUESTIONS[:1])
    live = hl.run(bench.entry, app.QUESTIONS[0])
    outputs = [run.trace.of_step("tool:price")[0].output for run in (stored, live)]
    assert outputs == [app.price("item0")] * 2


def test_steps_says_what_a_sweep_would_leave_out(cli, tmp_path):
    bench = BENCH.replace("app.with_calls", "app.checked").replace("])", "], layers={})")
    (tmp_path / "unseen.py").write_text(bench.format(1, VERIFY))
    said = " ".join(cli("steps", "unseen.py").output.split())
    assert "No model call was seen" in said
    assert "never made to pass everything: watching.small_agents.verify" in said
