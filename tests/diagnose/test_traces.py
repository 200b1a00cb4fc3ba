import json
import math
from pathlib import Path

import pytest
from diagnose.chats import save
from diagnose.shop import order, shop
from hypothesis import given
from hypothesis import strategies as st

import harness_lab as hl
from harness_lab.chat.logs.packing import Packer, Unpacker
from harness_lab.chat.logs.traces import read_traces
from harness_lab.core.values.compare import same

SHOP = "diagnose.shop:bench"
KEY = "sk-proj-" + "Fake0" * 8

words = st.sampled_from(["", "a", "one long opening that is shared by many texts"])
texts = st.lists(words, max_size=3).map("|".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([1.0, math.nan]) | texts,
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(texts, inner, max_size=3),
)


@given(st.lists(values, max_size=6))
def test_packed_values_come_back_unchanged(originals):
    originals += [originals[1:], originals[:-1], [*originals, 1, True, 1.0]]
    packer = Packer()
    packed = [packer.pack(value) for value in originals]
    packed, entries = json.loads(json.dumps([packed, packer.entries], allow_nan=False))
    assert same(list(map(Unpacker(entries).unpack, packed)), originals)


@hl.layer("context")
def keep_later_half(history):
    return history[:1] + history[len(history) // 2 :]


@hl.layer("prompt")
def as_one_text(history):
    return "\n".join(message["content"] for message in history) + "\nAnswer:"


@hl.layer("model")
def answer(messages, text):
    return {"role": "assistant", "content": f"Reply number {len(text)}, in a few more words."}


def chat(turns):
    history = [{"role": "system", "content": "Be brief, and be polite to every customer."}]
    for turn in range(turns):
        history.append({"role": "user", "content": f"Question number {turn}, in a few more words."})
        history.append(answer(keep_later_half(history), as_one_text(history)))
    return history


def test_a_stored_conversation_grows_with_its_length(tmp_path):
    sizes = []
    for turns in (15, 150):
        run, path = hl.run(chat, turns), tmp_path / f"{turns}.jsonl"
        hl.record(run, path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 11 * sizes[0]
    (stored,) = read_traces(path)
    assert [(c.args, c.output) for c in stored.trace] == [(c.args, c.output) for c in run.trace]


def test_a_stored_run_keeps_its_diagnosis(diagnose, monkeypatch):
    runs = [hl.run(shop, order(0))]
    monkeypatch.setenv("SHOP_BUG", "guardrail")
    runs += [hl.run(shop, order(0)), hl.run(lambda case: case, "no steps")]
    for run in runs:
        hl.record(run, "traces/production.jsonl")
    healthy, crashed, empty = diagnose("traces/production.jsonl").all
    assert (healthy["detected"], empty["detected"]) == (False, None)
    assert crashed.items() >= runs[1].diagnosis.to_dict().items()


@pytest.mark.parametrize("bug", ["", "prompt", "context", "guardrail", "verify"])
def test_checks_name_the_same_culprit_in_a_trace_as_in_a_live_run(
    cli, diagnose, monkeypatch, shop_checks, bug
):
    monkeypatch.setenv("SHOP_BUG", bug)
    cli("record", SHOP, "--seed", 10, "--repeats", 1, "-o", "traces.jsonl")
    live = diagnose(SHOP, "--seed", 10, "--checks", shop_checks).first
    stored = diagnose("traces.jsonl", "--checks", shop_checks).first
    assert live["layer"] == (bug or None)
    assert [stored[key] for key in ("layer", "field")] == [live[key] for key in ("layer", "field")]


@pytest.mark.filterwarnings("ignore:.* has no rule")
def test_steps_that_the_checks_do_not_know_are_listed(cli, diagnose, shop_checks):
    hl.record(hl.run(chat, 1), "traces.jsonl")
    assert "would check nothing" in cli("diagnose", "traces.jsonl", "--checks", shop_checks).output
    hl.record(hl.run(shop, order(0)), "traces.jsonl")
    text = diagnose("traces.jsonl", "--checks", shop_checks).text
    assert "has no check for: keep_later_half, as_one_text, answer." in text


def test_secrets_are_not_stored(cli):
    opening = "A long text that a later one will borrow from, up to "
    echo = hl.layer("tool", step="echo")(lambda *parts: parts)
    parts = (opening + KEY[:12], opening + KEY, {"api_key": "hunter2"}, "employee 4711")
    hl.redact(r"employee \d+")
    hl.record(hl.run(lambda case: echo(*parts), KEY), "traces.jsonl")
    text = Path("traces.jsonl").read_text()
    assert not [secret for secret in (KEY[12:], "hunter2", "4711") if secret in text]
    assert next(read_traces("traces.jsonl")).output[1] == opening + "[redacted]"


def test_the_first_format_still_opens(diagnose, root):
    healthy, crashed = diagnose(root / "tests/samples/traces-1.jsonl").all
    assert (healthy["detected"], crashed["layer"]) == (False, "verify")
    run = next(read_traces(root / "tests/samples/traces-1.jsonl"))
    assert run.trace.of_step("parse")[0].output[1] == {"sku": 2, "price": 5.0}


def doubling(kind, first):
    return [{kind: first}] + [{kind: [[n, 0, 1 << 60]] * 64} for n in range(40)]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "format 2 is newer"),
        ({"calls": [{"args": [0]}]}, "lacks the key 'layer'"),
        ({"calls": 7}, "cannot read this trace"),
        ({"values": [{"list": [[5]]}]}, "cannot read this trace"),
        ({"values": [{"list": []}] + [{"list": [[n]]} for n in range(200)]}, "128 levels"),
        ({"values": [{"list": []}] + [{"list": [[n], [n]]} for n in range(60)]}, "10,000,000"),
        ({"values": doubling("text", ["x" * 20])}, "256 MiB"),
    ],
)
def test_a_bad_line_gets_one_clear_line(cli, root, change, complaint):
    line = json.loads((root / "tests/samples/traces-1.jsonl").read_text().splitlines()[0])
    result = cli("diagnose", save("traces.jsonl", line, {**line, **change}))
    assert result.exit_code == 2
    assert result.output.startswith("harness-lab: traces.jsonl, line 2: ")
    assert complaint in result.output


def test_record_does_not_overwrite_its_target(cli):
    result = cli("record", save("log.jsonl", []), "-o", "log.jsonl")
    assert (result.exit_code, Path("log.jsonl").read_text()) == (2, "[]\n")


def test_a_model_step_inside_another_is_one_turn(diagnose):
    node = hl.layer("model", step="node")(lambda: answer([], ""))
    tool = hl.layer("tool", step="divide")(lambda: 1 / 0)
    hl.record(hl.run(lambda case: [node(), node(), tool()], None), "traces.jsonl")
    assert diagnose("traces.jsonl").first["turn"] == 2


def test_the_optional_keys_of_the_first_format_still_open(root):
    live, failed, logged = read_traces(root / "tests/samples/traces-1-optional-keys.jsonl")
    assert live.answer == "It costs 4.5"
    assert live.trace.of_step("price")[0].source == "agent.py:8"
    assert any(call.origin == "derived" and call.stand_in for call in live.trace)
    assert logged.case.labels == {"task": "ink"}
    (finding,) = (f for f in failed.findings if f.rule and f.source)
    assert (finding.severity, finding.step) == ("fault", "price")
