"""Watching only reports, whatever goes wrong."""

import asyncio
import gc
import tracemalloc

import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider
from watching.recorded import runs_in

import harness_lab as hl
from harness_lab.recorder import sampling


def ask(*texts, finish="stop"):
    choice = {"message": {"role": "assistant", "content": "Yes."}, "finish_reason": finish}
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json={"choices": [choice]}))
    roles = ("user", "assistant")
    messages = [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]
    with httpx.Client(transport=transport) as client:
        reply = client.post("http://127.0.0.1/v1/chat/completions", json={"messages": messages})
    return reply.json()["choices"][0]["message"]["content"]


def test_a_finding_goes_at_once_to_the_callback_the_log_and_the_span(caplog):
    found, tracer = [], TracerProvider().get_tracer("app")
    with hl.watch(on_finding=found.append), tracer.start_as_current_span("request") as span:
        assert ask("Where is the call?", finish="tool_calls") == "Yes."
        assert [(f.layer, f.check) for f in found] == [("model", "finish_reason_fits")]
    assert len(found) == 1 and "test_production.py:" in found[0].source
    assert [(r.name, r.finding.check) for r in caplog.records] == [
        ("harness_lab", "finish_reason_fits")
    ]
    assert span.attributes["harness_lab.layer"] == "model"


@pytest.mark.parametrize(
    "options, said",
    [
        ({"path": "/dev/full"}, "No space left"),
        ({"checks": __file__}, "stock checks only"),
        ({"checks": "missing.json"}, "stock checks only"),
        ({"on_finding": lambda _: 1 / 0}, "ZeroDivisionError"),
        ({"sample": 7}, "from 0 to 1"),
    ],
)
def test_a_trouble_is_logged_once_and_fails_no_request(caplog, options, said):
    with hl.watch(**options):
        assert [ask(text, finish="tool_calls") for text in ("One?", "Two?")] == ["Yes."] * 2
    assert [said in r.message for r in caplog.records if r.levelname == "ERROR"] == [True]


@pytest.mark.parametrize(
    "broken", ["exchanges.request_fields", "exchanges.reply_fields", "tape.encoded"]
)
def test_a_bug_of_ours_fails_no_request(caplog, monkeypatch, tmp_path, broken):
    monkeypatch.setattr(f"harness_lab.recorder.{broken}", None)
    with hl.watch(tmp_path / "runs.jsonl"):
        assert ask("Still there?") == "Yes."
    assert "TypeError" in caplog.text


def test_sampling_keeps_or_drops_whole_runs(monkeypatch, tmp_path):
    draws = iter([0.1, 0.9] * 3)
    monkeypatch.setattr(sampling.random.Random, "random", lambda _: next(draws))
    with hl.watch(tmp_path / "runs.jsonl", sample=0.5):
        for number in range(6):
            ask(f"Is {number} in stock?")
            ask(f"Is {number} in stock?", "Yes.", "Sure?")
    runs = runs_in(tmp_path / "runs.jsonl")
    assert [(r.case[0]["content"][3], len(r.trace.of_layer("model"))) for r in runs] == [
        ("0", 2),
        ("2", 2),
        ("4", 2),
    ]


@pytest.mark.parametrize("endless", [False, True])
def test_memory_is_capped(endless):
    def held_after(numbers):
        for n in numbers:
            ask(*[f"{n - 1:5}" * 2000, "Yes."] * endless, f"{n:5}" * 2000)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        with hl.watch(memory_mb=0.2):
            before, after = held_after(range(30)), held_after(range(30, 150))
    finally:
        tracemalloc.stop()
    assert after - before < 400_000


def test_a_run_that_does_not_enforce_reports_and_goes_on():
    @hl.layer("tool", contract=int)
    def look_up(item):
        return item

    def entry(item):
        return look_up(item) + "!"

    for run in hl.run(entry, "a", enforce=False), asyncio.run(hl.arun(entry, "a", enforce=False)):
        assert (run.output, run.error, run.diagnosis.step) == ("a!", None, "look_up")
    assert isinstance(hl.run(entry, "a").error, hl.Violation)
