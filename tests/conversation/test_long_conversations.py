"""A conversation's turns share their messages, and what is remembered hides no fault."""

import json
import tracemalloc

import pytest

import harness_lab as hl
from harness_lab.checks import messages as shape_checks
from harness_lab.checks.checkset import CheckSet
from harness_lab.logs.packing import Packer, Unpacker
from harness_lab.rules.apply import AppliedRules
from harness_lab.rules.kinds.echo import Echo
from harness_lab.rules.kinds.text import Text
from harness_lab.rules.rule_set import StepRules


def conversation(rounds):
    messages = [{"role": "system", "content": "You answer questions about parcels."}]
    for n in range(rounds):
        function = {"name": "find", "arguments": json.dumps({"parcel": n})}
        call = {"id": f"c{n}", "type": "function", "function": function}
        messages += [
            {"role": "user", "content": f"Has parcel {n} left?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": "left"},
            {"role": "assistant", "content": f"Parcel {n} is on its way."},
        ]
    return messages


@pytest.fixture
def reenact(tmp_path):
    def run(messages):
        (log := tmp_path / "log.jsonl").write_text(json.dumps({"messages": messages}))
        return hl.run(hl.log_bench(log).entry, messages)

    return run


def test_each_message_is_checked_a_fixed_number_of_times(reenact, monkeypatch):
    reads, role_of = [], shape_checks.role_of
    monkeypatch.setattr(shape_checks, "role_of", lambda m: reads.append(m) or role_of(m))
    reenact(conversation(10))
    short = len(reads)
    assert not reenact(conversation(100)).findings
    assert 0 < len(reads) - short <= 11 * short


def test_a_late_break_is_placed_in_the_whole_history(reenact):
    messages = conversation(20)
    messages[59]["tool_call_id"] = "another"
    found = reenact(messages).findings[0]
    assert (found.layer, found.rule, found.field) == ("context", "calls_paired", "$[59]")


def test_a_shared_call_still_gives_out_copies(reenact):
    first, second = reenact(conversation(2)).trace.of_step("context")[:2]
    first.output[0]["content"] = first.args[0][0]["content"] = "changed"
    assert first.output[0] == second.args[0][0] == conversation(0)[0]


def test_a_history_that_grows_or_changes_is_stored_as_it_was():
    messages = conversation(3)
    messages[2]["tokens"] = 1
    retyped = [*messages[:2], {**messages[2], "tokens": 1.0}, *messages[3:]]
    histories = [messages[:4], messages[:6], retyped[:8], messages[:9], messages[:5], messages]
    packer = Packer()
    packed = [packer.pack_held(history) for history in histories]
    unpack = Unpacker(json.loads(json.dumps(packer.entries))).unpack
    assert repr(list(map(unpack, packed))) == repr(histories)


def test_a_text_that_passed_is_still_held_against_each_input():
    @hl.layer("tool", step="look_up")
    def look_up(_key):
        return '{"id": "a"}'

    rules = [Text(at="output.id", never=["symbol"]), Echo(at="output.id", source="input[0]")]
    checks = CheckSet((AppliedRules({"look_up": StepRules(rules)}).with_rules,))
    blamed = [hl.run(look_up, key, checks=checks).diagnosis.layer for key in "aabab"]
    assert blamed == [None, None, "tool", None, "tool"]


def test_a_live_history_is_kept_once_and_comes_back_as_it_was():
    @hl.layer("model", step="long_talk")
    def model(history):
        return f"{len(history):500}"

    def agent(turns):
        history = []
        for turn in range(turns):
            history.append({"role": "assistant", "content": model(history)})
            if turn == 300:
                history[5]["content"] = history[5]["content"].replace("5", "x")

    hl.run(agent, 2)
    tracemalloc.start()
    try:
        run = hl.run(agent, 600)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 600 * 600 / 2 * 500 / 8
    assert [run.trace[at].args[0][5]["content"][-1] for at in (300, 301, 599)] == ["5", "x", "x"]
    assert len(run.trace[599].args[0]) == 599
