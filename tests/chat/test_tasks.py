import json

import pytest

import harness_lab as hl
from harness_lab.analysis.diagnose.sources import runs_in
from harness_lab.chat.logs.traces import as_stored, run_from, trace_document
from harness_lab.chat.tasks import case_of, task_of
from harness_lab.core.errors import UsageError
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.bench import clean_runs

MODE = MODES["contract"]


def said(role, content):
    return {"role": role, "content": content}


def line(words, reply="Done.", **keys):
    return {"messages": [said("user", words), said("assistant", reply)], **keys}


@pytest.fixture
def read(tmp_path):
    def runs(*lines):
        path = tmp_path / "log.jsonl"
        path.write_text("\n".join(map(json.dumps, lines)))
        return [case.run for case in runs_in(str(path), MODE).cases]

    return runs


def numbered(keys):
    numbers = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def test_a_key_makes_a_task_and_only_the_opening_makes_a_case(read):
    runs = read(
        line("a", task=1, customer="x"),
        line("b", metadata={"task": "1"}),
        line("a", "Other words.", task=2, customer="x"),
        line("c", customer="x"),
        line("d"),
        line("d", "Other words."),
    )
    for each in (runs, list(map(as_stored, runs))):
        assert numbered(map(task_of, each)) == [0, 0, 1, 2, 3, 3]
        assert numbered(map(case_of, each)) == [0, 1, 0, 2, 3, 3]
    assert list(map(case_of, runs)) == [case_of(as_stored(run)) for run in runs]


def test_group_by_names_any_key_and_refuses_one_that_is_missing(read):
    runs = read(*(line(str(n), task=n, metadata={"org": {"id": n // 2}}) for n in range(3)))
    for key in ("org.id", "metadata.org.id", "org"):
        assert numbered(task_of(as_stored(run), key) for run in runs) == [0, 0, 1]
    with pytest.raises(UsageError, match="tsak"):
        task_of(runs[0], "tsak")


def test_a_greeting_is_no_reply_and_instructions_stand_in_for_the_user(read):
    hello, done = said("assistant", "Hello"), said("assistant", "Done.")
    greeted = [[said("system", "s"), hello, said("user", words), done] for words in "ab"]
    unasked = [[said("system", job), done] for job in "xyy"]
    assert numbered(map(case_of, read(*greeted, *unasked))) == [0, 1, 2, 3, 3]


def test_a_trace_stored_without_labels_keeps_its_case(read):
    (run,) = read(line("a"))
    document = trace_document(run)
    del document["labels"]
    assert case_of(run_from(document, "old")) == case_of(run)


def test_benches_go_by_their_cases(read, tmp_path):
    cases = [{"customer": "x", "n": 1}, {"customer": "x", "n": 2}, "a", "a", "b"]
    runs = list(clean_runs(hl.Bench(hl.layer("model")(lambda case: "ok"), cases=cases), MODE))
    assert numbered(map(task_of, runs)) == [0, 0, 1, 1, 2]
    assert numbered(map(case_of, runs)) == [0, 1, 2, 2, 3]
    read(line("a", task=1), line("b", task=1))
    logged = clean_runs(hl.log_bench(tmp_path / "log.jsonl"), MODE)
    assert list(map(task_of, logged)) == ["task 1"] * 2


def test_spans_take_the_key_from_a_span_around_them(read):
    def span(name, parent, **attributes):
        pairs = [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()]
        return {"traceId": "t", "spanId": name, "parentSpanId": parent, "attributes": pairs}

    chat = span("b", "a", **{"gen_ai.operation.name": "chat"})
    spans = [span("a", "", metadata='{"customer": "x"}'), chat]
    (run,) = read({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    assert task_of(run) == "customer x"
