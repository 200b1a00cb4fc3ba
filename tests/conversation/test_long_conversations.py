"""A conversation's turns share their messages, and what is remembered hides no fault."""

import copy
import json
import tracemalloc

import pytest

import harness_lab as hl
from harness_lab.analysis.compare.held import held
from harness_lab.analysis.compare.history import marks_in
from harness_lab.chat.logs.packing import Packer, Unpacker
from harness_lab.checks import messages as shape_checks
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.rules.apply import AppliedRules
from harness_lab.checks.rules.kinds.echo import Echo
from harness_lab.checks.rules.kinds.text import Text
from harness_lab.checks.rules.rule_set import StepRules
from harness_lab.core.values.compare import first_difference
from harness_lab.sweep import fingerprints
from harness_lab.sweep.engine import harness
from harness_lab.sweep.faults import damage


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


@pytest.fixture
def bench_of(tmp_path):
    def bench(rounds, **keywords):
        (log := tmp_path / "log.jsonl").write_text(json.dumps({"messages": conversation(rounds)}))
        return hl.log_bench(log, **keywords)

    return bench


def test_a_long_log_is_not_taken_for_an_endless_loop(bench_of, monkeypatch):
    monkeypatch.setattr(harness, "CLEAN_STEP_BUDGET", 20)
    attempt = bench_of(10).inject("tool:find", "no_output")
    assert len(attempt.clean.trace) > 20
    assert not attempt.clean.findings


def test_a_plan_reads_each_message_a_fixed_number_of_times(bench_of, monkeypatch):
    reads, walk = [], damage.walk
    monkeypatch.setattr(damage, "walk", lambda v: (reads.append(p) or p for p in walk(v)))
    counts = []
    for rounds in (4, 40):
        bench_of(rounds).sweep(faults="misdecode_text,raise", layers="context", modes="bare")
        counts.append(len(reads) - sum(counts))
    assert 0 < counts[1] <= 11 * counts[0]


def test_runs_that_share_a_case_score_as_those_that_copy_it(bench_of):
    shared, copied = bench_of(3), bench_of(3).with_checks(lambda run: True)
    options = {"modes": "bare,contract", "layers": "context,tool", "persistence": "both"}
    assert shared.sweep(**options).trials == copied.sweep(**options).trials


def test_a_check_that_changes_a_message_changes_no_other_run(bench_of):
    def marks_it_once(reply):
        reply["marks"] = reply.get("marks", 0) + 1
        return reply["marks"] == 1

    checks = {"model": {"contract": marks_it_once}}
    for bench in (bench_of(2, checks=checks), bench_of(2).with_checks(checks)):
        assert not bench.inject("tool:find", "no_output").clean.findings


def test_a_fixed_field_is_damaged_on_every_turn(bench_of):
    attempt = bench_of(6).inject("context", "mask_string", mode="bare")
    before, after = (run.output["requests"] for run in (attempt.clean, attempt.run))
    for (_, path), old, new in zip(attempt.injection.hits, before, after, strict=True):
        assert [at for at in range(len(old)) if old[at] != new[at]] == [path[0]]
        assert len(old) == len(new)


def test_requests_have_the_digest_of_their_whole_text():
    messages = conversation(3)
    messages[1]["content"] += " Sent 2024-05-01 10:00:00 from /home/ana/mail"
    requests = [[], messages[:2], messages[:4], messages[:4], messages[1:6], [*messages[1:6], "x"]]
    for answer in ({"requests": requests, "dispatched": []}, {"requests": requests, "z": 1}, 7):
        assert fingerprints._digest_of_requests(answer) == fingerprints._digest(answer)


def test_a_difference_is_found_before_or_after_what_two_histories_share():
    ours, theirs = conversation(9), conversation(9)
    for place in (3, 30):
        changed = [*theirs[:place], {"role": "user"}, *theirs[place + 1 :]]
        assert first_difference([ours[:20], ours], [theirs[:20], changed]).path[:2] == (1, place)


def test_a_copy_of_a_shared_case_is_checked_anew(bench_of):
    bench = bench_of(3)
    case = copy.deepcopy(bench.inject("tool:find", "no_output").clean.case)
    case[3]["tool_call_id"] = "another"
    assert hl.run(bench.entry, case).findings[0].rule == "calls_paired"


def test_a_late_fault_in_a_history_that_grew_is_marked():
    @hl.layer("model", step="parcel_clerk")
    def model(history):
        return messages[len(history)]

    def marks_with(late):
        def agent(_):
            for end in range(2, 21, 2):
                model(messages[:end] + late * (end == 20))

        messages[20:] = [{"role": "assistant", "content": "Bye"}] * 3
        found = marks_in(held(hl.run(agent, None)).trace)
        return [mark.manner for marks in found.values() for mark in marks]

    messages = conversation(5)
    assert marks_with([]) == []
    assert marks_with([messages[4]]) == ["twice"]
    assert marks_with([{"role": "tool", "tool_call_id": "x", "content": "?"}]) == ["unasked"]
