import json
from dataclasses import replace

import pytest
from diagnose.chats import openai_chat, order, save
from diagnose.spans import agent_spans, export, tagged
from pydantic_ai import ModelRetry
from pydantic_ai.messages import ToolReturnPart

from harness_lab.chat.logs.conversations import read_conversations


def spans_file(*runs):
    return save("spans.json", export([span for spans in runs for span in spans]))


def broken_tool(id: str):
    raise ConnectionError("the database is down")


def without_results(messages):
    def kept(message):
        return [part for part in message.parts if not isinstance(part, ToolReturnPart)]

    return [replace(message, parts=kept(message)) for message in messages]


def test_spans_read_as_the_chat_that_they_record(cli):
    ((messages, metadata, *_),) = read_conversations(spans_file(agent_spans()))
    expected = openai_chat()
    assert [m["role"] for m in messages] == [m["role"] for m in expected]
    assert messages[:2] == expected[:2]
    assert messages[2]["tool_calls"][0]["function"] == expected[2]["tool_calls"][0]["function"]
    assert messages[3]["tool_call_id"] == messages[2]["tool_calls"][0]["id"]
    assert json.loads(messages[3]["content"]) == order(1)
    assert metadata["tools"][0]["function"]["name"] == "find"


def test_each_agent_run_is_a_case_in_the_order_they_started(diagnose):
    healthy, crashed = agent_spans(1), agent_spans(2, tool=broken_tool)
    lines = [export([span]) for span in reversed(healthy + crashed + healthy)]
    found = diagnose(save("spans.jsonl", *lines))
    assert [d["detected"] for d in found.all] == [False, True]
    expected = {"layer": "tool", "step": "tool:find", "channel": "traceback", "turn": 1}
    assert found.all[1].items() >= {**expected, "suspects": []}.items()
    assert "the database is down" in found.text
    assert found.code == 1


def test_content_may_be_structured_in_place_of_json_text(cli):
    spans = agent_spans()
    expected = read_conversations(spans_file(spans))
    for pair in (pair for span in spans for pair in span["attributes"]):
        if pair["key"].endswith((".messages", "system_instructions")):
            pair["value"] = tagged(json.loads(pair["value"]["stringValue"]))
    assert read_conversations(spans_file(spans)) == expected


def test_a_result_that_the_trimmer_drops_is_not_blamed_on_the_tool(diagnose):
    found = diagnose(spans_file(agent_spans(trim=without_results)))
    assert (found.first["layer"], found.first["turn"]) == ("context", 2)
    assert found.first["suspects"] == ["prompt"]
    assert "order-1" in found.first["diff"][0]["expected"]


def test_cut_arguments_are_the_models_fault(diagnose):
    found = diagnose(spans_file(agent_spans(calls=['{"id": "ord'])))
    assert (found.first["layer"], found.first["suspects"]) == ("model", [])


def test_a_failed_model_call(diagnose):
    found = diagnose(spans_file(agent_spans(calls=[ConnectionError("503")])))
    assert (found.first["layer"], found.first["channel"], found.code) == ("model", "traceback", 1)


def test_retries_and_reworded_instructions_raise_no_alarm(diagnose):
    def picky(id: str):
        if id == "1":
            raise ModelRetry("Write it as order-1.")
        return order(1)

    turns = iter(range(100))
    spans = agent_spans(
        tool=picky, calls=['{"id": "1"}', '{"id": "order-1"}'], rules=lambda: f"Turn {next(turns)}."
    )
    found = diagnose(spans_file(spans))
    assert (found.first["detected"], found.code) == (False, 0)


def test_with_no_content_it_cannot_judge(diagnose):
    silent = agent_spans(content=False)
    found = diagnose(spans_file(silent))
    assert (found.first["detected"], found.code) == (None, 3)
    assert "cannot judge" in found.text

    mixed = diagnose(spans_file(silent, agent_spans()))
    assert ([d["detected"] for d in mixed.all], mixed.code) == ([None, False], 0)


def test_a_crash_shows_even_with_no_content(diagnose):
    found = diagnose(spans_file(agent_spans(tool=broken_tool, content=False)))
    assert (found.first["layer"], found.code) == ("tool", 1)


def test_spans_of_other_kinds_cannot_be_judged(diagnose):
    found = diagnose(spans_file([{"traceId": "ab", "spanId": "cd", "name": "GET /"}]))
    assert (found.first["detected"], found.code) == (None, 3)


@pytest.mark.parametrize("only_tool_spans", [False, True])
def test_learned_checks_apply_to_spans(diagnose, chat_checks, only_tool_spans):
    def no_total(id: str):
        return {**order(50), "total": None}

    spans = agent_spans(20) + agent_spans(50, tool=no_total)
    spans = [span for span in spans if not only_tool_spans or "execute_tool" in span["name"]]
    healthy, damaged = diagnose(spans_file(spans), "--checks", chat_checks).all
    assert healthy["detected"] is False
    assert (damaged["layer"], damaged["field"], damaged["suspects"]) == ("tool", "$.total", [])


def test_good_spans_show_a_changed_number_despite_fresh_call_ids(diagnose):
    def dearer(id: str):
        return {**order(1), "total": 99.5}

    save("good.jsonl", export(agent_spans()), export(agent_spans()))
    found = diagnose(spans_file(agent_spans(), agent_spans(tool=dearer)), "--against", "good.jsonl")
    assert [(d["layer"], d["field"]) for d in found.all] == [(None, None), ("tool", "$.total")]


def test_a_broken_export_is_named(cli):
    save("spans.json", export([{"attributes": [{"value": {}}]}]))
    result = cli("diagnose", "spans.json")
    assert result.exit_code == 2
    assert "spans.json, line 1: not OTLP JSON" in result.output
