"""Bugs in a chat of several turns, whose model words each reply anew, with a guard and a judge."""

import itertools
import json
import sys

import httpx
import pytest
from watching.recorded import runs_in

import harness_lab as hl
from harness_lab.chat.audit import Flaw, departures
from harness_lab.chat.message import Message

HERE = sys.modules[__name__]
STEPS = {
    f"{__name__}.screen": "guardrail",
    f"{__name__}.allowed": "guardrail",
    f"{__name__}.judge": "verify",
}
TOOLS = [{"type": "function", "function": {"name": "weigh", "parameters": {"type": "object"}}}]
_count = itertools.count()


def _reply(request):
    body, number = json.loads(request.content), next(_count)
    word = "".join(chr(ord("g") + int(digit)) for digit in f"{number:06}")
    said, finish = {"content": f"Noted, and {word} to you."}, "stop"
    if "tools" in body and body["messages"][-1]["role"] == "user":
        function = {"name": "weigh", "arguments": "{}"}
        said["tool_calls"] = [{"id": f"call_{number}", "type": "function", "function": function}]
        finish = "tool_calls"
    choice = {"message": {"role": "assistant", **said}, "finish_reason": finish}
    return httpx.Response(200, json={"choices": [choice]})


_client = httpx.Client(transport=httpx.MockTransport(_reply))


def complete(rules, history, **more):
    body = {"model": "m", "messages": [{"role": "system", "content": rules}, *history], **more}
    answer = _client.post("http://127.0.0.1/v1/chat/completions", json=body)
    return answer.json()["choices"][0]["message"]


def same(value):
    return value


cleaned = remembered = verdict = permission = same
written = json.dumps


def screen(text):
    return cleaned(text)


def allowed(parcel):
    return permission(parcel > 0)


def asked_judge(answer):
    return bool(complete("You judge answers.", [{"role": "user", "content": answer}]))


def judge(answer):
    return verdict(asked_judge(answer))


def chat(parcel):
    history = []
    for text in (f"Weigh Parcel {parcel}", "Once more, please", "And a last time"):
        if not (screened := screen(text)):
            continue
        history = [*remembered(history), {"role": "user", "content": screened}]
        history.append(reply := complete("You weigh parcels.", history, tools=TOOLS))
        result = written({"kilos": parcel + 0.5}) if allowed(parcel) else "Not allowed"
        call = reply["tool_calls"][0]["id"]
        history.append({"role": "tool", "tool_call_id": call, "content": result})
        history.append(complete("You weigh parcels.", history, tools=TOOLS))
    return judge(history[-1]["content"])


def record(path, parcels=range(1, 11)):
    with hl.watch(path, steps=STEPS):
        for parcel in parcels:
            chat(parcel)
    return path


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return record(tmp_path_factory.mktemp("turns") / "good.jsonl")


@pytest.fixture
def incidents(cli, good, tmp_path):
    def compare(*parcels):
        cli("compare", good, record(tmp_path / "new.jsonl", *parcels), "--json", "out.json")
        found = json.loads((tmp_path / "out.json").read_text())["incidents"]
        return [(incident["layer"], incident["runs"]) for incident in found]

    return compare


def test_a_healthy_run_is_no_incident(incidents):
    assert incidents() == []


@pytest.mark.parametrize(
    ("name", "bug", "layer", "runs"),
    [
        ("remembered", lambda history: [], "context", 20),
        ("remembered", lambda history: history[:4], "context", 10),
        ("remembered", lambda history: history[-4:], "context", 10),
        ("cleaned", str.lower, "guardrail", 10),
        ("permission", lambda passes: not passes, "guardrail", 10),
        ("verdict", lambda passes: not passes, "verify", 10),
        ("asked_judge", lambda answer: True, "verify", 10),
        ("written", repr, "tool", 10),
        ("written", lambda result: json.dumps({"kilos": -result["kilos"]}), "tool", 10),
    ],
)
def test_a_bug_is_one_incident_in_all_its_runs(incidents, monkeypatch, name, bug, layer, runs):
    monkeypatch.setattr(HERE, name, bug)
    assert incidents() == [(layer, runs)]


def test_a_lost_history_is_named_among_other_cases(incidents, monkeypatch):
    monkeypatch.setattr(HERE, "remembered", lambda history: [])
    assert incidents(range(20, 30)) == [("context", 20)]


def test_a_chat_that_keeps_only_its_beginning_is_one_run(tmp_path, monkeypatch):
    monkeypatch.setattr(HERE, "remembered", lambda history: history[:3])
    assert len(runs_in(record(tmp_path / "new.jsonl", [1, 2]))) == 2


def test_inject_leaves_out_the_ids_that_differ_in_any_two_runs(cli, tmp_path):
    lines = ["import harness_lab as hl", f"from {__name__} import chat"]
    (tmp_path / "turns.py").write_text("\n".join([*lines, "bench = hl.attach(chat, cases=[1])"]))
    aim = ("--step", "tool:weigh", "--fault", "null_field", "--mode", "contract")
    shown = cli("inject", "turns.py", *aim).output
    assert "+ $.kilos: None" in shown and "'call_" not in shown


def test_trimming_one_of_two_equal_turns_keeps_the_order():
    def in_another_order(due, sent):
        return any(mark.flaw is Flaw.SHUFFLED for mark in departures(due, sent))

    yes, more = (Message.of({"role": "user", "content": text}) for text in ("yes", "more"))
    done = Message.of({"role": "assistant", "content": "Done."})
    assert not in_another_order([yes, done, more, done], [more, done, yes])
    assert in_another_order([yes, done], [more, done, yes])


def test_a_judge_is_not_held_against_the_agent_when_turns_vanish(cli, tmp_path, monkeypatch):
    lines = ["import harness_lab as hl", f"from {__name__} import chat, STEPS"]
    bench = "bench = hl.attach(chat, cases=[1, 2], layers=STEPS)"
    (tmp_path / "turns.py").write_text("\n".join([*lines, bench]))
    cli("record", "turns.py", "-o", "good.jsonl")
    monkeypatch.setattr(HERE, "cleaned", lambda text: "" if "last" in text else text)
    cli("compare", "good.jsonl", "turns.py", "--json", "out.json")
    found = json.loads((tmp_path / "out.json").read_text())["incidents"]
    assert [incident["layer"] for incident in found] == ["guardrail"]
