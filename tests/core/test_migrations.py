"""Files of 0.2.0 that name the steps `model_request` and `model_reply`, and today's checks file."""

import json
import sys

import pytest

import harness_lab as hl
from harness_lab.chat.logs.traces import read_traces
from harness_lab.sweep.gate.baseline import Baseline

OLD, NEW = {"model_request", "model_reply"}, {"request:history", "model:reply"}


@pytest.fixture
def samples(root):
    return root / "tests/samples"


@pytest.fixture
def shop(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples/shop")
    for name in "agent", "scripted_model":
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield __import__("agent")
    del sys.modules["agent"]


def test_a_trace_has_the_new_names_and_the_normal_form(samples):
    (run, *_) = read_traces(samples / "traces-1-wire.jsonl")
    steps = {call.step for call in run.trace}
    assert steps >= NEW
    assert not steps & OLD
    assert run.trace.of_step("model:reply")[-1].output["content"] == "It cost 4.5 euros."
    assert run.trace.of_step("model:reply")[-1].as_sent.output["status"] == 200


def test_a_baseline_keeps_every_cell(samples):
    stored = json.loads((samples / "baseline-2-wire.json").read_text())["cells"]
    cells = Baseline.load(samples / "baseline-2-wire.json").cells
    assert len(cells) == len(stored)
    assert {cell.step for cell in cells} >= NEW


@pytest.mark.parametrize("sample", ["checks-2-wire.json", "checks-3.json"])
def test_checks_pass_the_good_agent_and_name_an_emptied_turn(samples, shop, monkeypatch, sample):
    entry = hl.attach(shop.answer, cases=shop.QUESTIONS).entry

    def blamed():
        run = hl.run(entry, shop.QUESTIONS[0], checks=str(samples / sample), enforce=False)
        return {finding.step for finding in run.faults if finding.check == "learned"}

    assert not blamed()
    monkeypatch.setattr(shop, "trim", lambda chat: [chat[0], {"role": "user"}, *chat[2:]])
    assert "request:history" in blamed()
