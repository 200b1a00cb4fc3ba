"""Each part of a request has a step of its own, in every source."""

import json

import pytest
from proxy.upstreams import ScriptedModel
from request import sources
from request.sources import FRAMEWORKS, Shop

import harness_lab as hl
from harness_lab.chat.logs.traces import as_stored, read_traces
from harness_lab.chat.request import new_results, parts_of, with_parts

LIVE = ["proxy", *FRAMEWORKS]
BUGS = [
    ({"has_refund": False}, "request:tools"),
    ({"has_shelf": False}, "request:tools"),
    ({"temperature": None}, "request:settings"),
    ({"tool_choice": "required"}, "request:settings"),
    ({"instructions": "You sell stock."}, "request:instructions"),
    ({"result": "4"}, "stock"),
]


@pytest.fixture
def bench_of():
    upstream = ScriptedModel()

    def make(source, shop, sent, **options):
        if source == "proxy":
            return sources.proxy(shop, sent, upstream)
        return FRAMEWORKS[source](shop, sent, **options)

    yield make
    upstream.shutdown()
    upstream.server_close()


@pytest.mark.parametrize("source", ["log", "spans", *LIVE])
def test_a_bug_shows_in_its_own_step_and_in_no_other_part(source, bench_of, cli, tmp_path):
    def outputs(shop):
        if source in LIVE:
            run = hl.run(bench_of(source, shop, []).entry, sources.QUESTION)
        else:
            cli("record", getattr(sources, source)(shop, tmp_path), "-o", tmp_path / "runs.jsonl")
            *_, run = read_traces(tmp_path / "runs.jsonl")
        assert not run.faults
        calls = [c for c in run.trace if c.step.startswith("request:") or c.layer == "tool"]
        calls = [call for call in calls if call.layer != "context"]
        return {(c.layer, c.step.removeprefix("tool:"), c.index): c.output for c in calls}

    healthy = outputs(Shop())
    assert healthy["prompt", "request:settings", 0] == {"temperature": 0.25}
    assert healthy["prompt", "request:instructions", 0] == "You count stock."
    assert healthy["prompt", "request:tools", 0]["refund"]["description"] == "Refunds an order."
    for bug, step in BUGS:
        broken = outputs(Shop(**bug))
        assert broken.keys() == healthy.keys()
        differing = {key[:2] for key in healthy if healthy[key] != broken[key]}
        assert differing == {("tool" if step == "stock" else "prompt", step)}


@pytest.mark.parametrize("source", LIVE)
@pytest.mark.parametrize(
    ("part", "operator", "path", "lost"),
    [
        ("instructions", "empty", None, "You count stock."),
        ("tools", "drop_key", "$.refund", "Refunds an order."),
        ("tools", "drop_key", "$.stock.parameters.properties.shelf", "shelf"),
        ("settings", "drop_key", "$.temperature", "0.25"),
    ],
)
def test_a_fault_changes_what_a_costly_model_is_sent(source, part, operator, path, lost, bench_of):
    sent = []
    bench = bench_of(source, Shop(), sent, costly=True)
    bench.inject(f"request:{part}", operator, path=path)
    assert lost in sent[0]
    assert lost not in sent[-1]


def test_a_fault_in_a_new_result_reaches_the_model(bench_of):
    sent = []
    bench_of("proxy", Shop(), sent).inject("tool:stock", "empty")
    assert [json.loads(sent[at])["messages"][-1]["content"] for at in (0, -1)] == ["3", ""]


def test_a_log_has_steps_only_for_what_it_recorded(tmp_path):
    (tmp_path / "log.jsonl").write_text(json.dumps({"messages": Shop().messages[1:], "model": "m"}))
    bench = hl.log_bench(tmp_path / "log.jsonl")
    assert not [c for c in hl.run(bench.entry, bench.cases[0]).trace if "request" in c.step]


def test_a_fault_in_the_tools_of_a_log_changes_the_answer(tmp_path):
    bench = hl.log_bench(sources.log(Shop(), tmp_path))
    injected = bench.inject("request:tools", "drop_key", path="$.refund")
    assert injected.trial.outcome == "silent_wrong"


def test_stored_traces_tell_stand_ins_from_the_users_steps():
    run = as_stored(hl.run(sources.pydantic(Shop(), []).entry, "ink"))
    assert {c.step for c in run.trace if not c.stand_in} == {"instructions", "model", "stock"}


def test_an_anthropic_request_is_written_back_in_its_own_dialect():
    use = {"type": "tool_use", "id": "a", "name": "stock", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "3"}
    request = {
        "system": [{"type": "text", "text": "Count."}],
        "messages": [
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [result]},
        ],
        "tools": [{"name": "stock", "input_schema": {"type": "object"}}],
        "max_tokens": 9,
    }
    assert [(new.tool, new.content) for new in new_results(request)] == [("stock", "3")]
    changed = {
        "instructions": "Sell.",
        "tools": {"stock": {"description": "d", "parameters": {"type": "array"}}},
        "settings": {"top_k": 2},
    }
    written = with_parts(request, changed)
    assert parts_of(written) == changed
    assert (written["system"], written["messages"]) == ("Sell.", request["messages"])
    assert written["tools"][0]["input_schema"] == {"type": "array"}
