"""A recorded run is read to its end."""

import json
from pathlib import Path

from diagnose.chats import openai_chat, order, save

import harness_lab as hl
from harness_lab.core.files import json_values
from harness_lab.core.records.finding import Objection


def long_chat(rounds):
    """Round `n` has its call at 4n + 2, in turn 2n + 1, and the result at 4n + 3."""
    return openai_chat()[:1] + [m for n in range(rounds) for m in openai_chat(n)[1:]]


def test_one_alarm_hides_no_other(diagnose):
    chat = long_chat(30)
    chat[42]["tool_calls"][0]["function"]["arguments"] = "{"
    del chat[83], chat[7]
    found = diagnose(save("log.jsonl", chat, long_chat(2)))
    listed = [(f["layer"], f["turn"]) for f in found.first["findings"]]
    assert listed == [("context", 4), ("model", 21), ("context", 42)]
    assert found.first["findings"][0]["repeats"] == 56
    assert [d["tool_calls"] for d in found.all] == [30, 2]
    assert found.all[1]["findings"] == []
    assert "also         step model, turn 21: " in found.text


def test_learned_checks_object_to_each_bad_result(diagnose, chat_checks):
    chat = long_chat(4)
    for n in (1, 3):
        chat[4 * n + 3]["content"] = json.dumps({**order(n), "total": "many"})
    hl.record(hl.run(hl.log_bench(save("log.jsonl", chat)).entry, chat), "trace.jsonl")
    for target in ("log.jsonl", "trace.jsonl"):
        found = diagnose(target, "--checks", chat_checks).first["findings"]
        assert [f["turn"] for f in found if f["field"] == "$.total"] == [3, 7]


def test_a_case_that_is_only_unusual_passes(diagnose):
    rare = Objection("rare", path=("n",), expected="1 to 9", severity="unusual")
    count = hl.layer("tool", step="count", contract=lambda row: rare)(lambda n: {"n": n})
    run = hl.run(count, 500)
    hl.record(run, "trace.jsonl")
    found = diagnose("trace.jsonl", "--html", "page.html")
    summary = [found.first[key] for key in ("status", "detected", "layer")]
    assert (summary, found.code) == (["unusual", False, None], 0)
    assert found.first["findings"] == [run.findings[0].to_dict()]
    assert "count: contract <lambda>: rare" in found.text
    assert "rare" in Path("page.html").read_text()


def test_a_log_is_read_once(diagnose, monkeypatch):
    lines, reads = json_values.whole_lines, []
    monkeypatch.setattr(json_values, "whole_lines", lambda p, n: reads.append(p) or lines(p, n))
    diagnose(save("log.jsonl", openai_chat()))
    assert reads == ["log.jsonl"]


def test_a_finding_of_the_first_release_keeps_its_field_and_diff(diagnose, root):
    stored = json.loads((root / "tests/samples/traces-1.jsonl").read_text().splitlines()[0])
    where = {"layer": "context", "step": "parse", "call": 0, "channel": "replay"}
    message = "differs from its reference at $[1].price: recorded 5.0, reference 6.0"
    stored["findings"] = [{**where, "detected": True, "recovered": False, "message": message}]
    found = diagnose(save("traces.jsonl", stored)).first
    assert found["diff"] == [{"path": "$[1].price", "expected": "6.0", "actual": "5.0"}]
    assert (found["expected_by"], found["findings"][0]["field"]) == ("the reference", "$[1].price")
