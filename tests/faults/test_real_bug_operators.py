"""The operators that stand for kinds of bug in public reports."""

import asyncio
import random

import pydantic
import pytest
from faults.fault_samples import damaged, openai_chat

import harness_lab as hl
from harness_lab.chat.request import offer
from harness_lab.checks.messages import pairing_fault
from harness_lab.sweep.faults.wordings import error_message, masked

SCHEMA = {"type": "object", "properties": {"id": {}, "why": {}}, "required": ["id", "why"]}


def test_a_request_loses_one_tool_one_field_or_one_setting():
    by_name = {"find": offer("", SCHEMA), "refund": offer("", {})}
    listed = [{"type": "function", "function": {"name": n, **t}} for n, t in by_name.items()]
    assert len(damaged("drop_tool", by_name).value) == 1
    assert len(damaged("drop_tool", {"tools": listed}).value["tools"]) == 1
    schema = damaged("drop_schema_field", by_name).value["find"]["parameters"]
    assert list(schema["properties"]) == schema["required"] in (["id"], ["why"])
    assert damaged("drop_setting", {"model": "m", "temperature": 0}).value == {"model": "m"}
    for name in ("drop_tool", "drop_schema_field", "drop_setting"):
        assert damaged(name, {"rows": [{"id": 1}]}) is None


@pytest.mark.parametrize("seed", range(6))
def test_a_doubled_turn_keeps_calls_paired_and_the_instructions_single(seed):
    chat = openai_chat([1, 2])
    doubled = damaged("double_turn", chat, seed=seed).value
    assert len(doubled) > len(chat) and doubled.count(chat[0]) == 1
    assert pairing_fault(doubled) is None


def test_rows_are_reordered_and_none_is_lost():
    assert damaged("reorder_rows", '{"rows": [1, 2]}').value == '{"rows": [2, 1]}'
    assert damaged("reorder_rows", [7, 7]) is None


def test_text_is_misdecoded_in_several_ways_and_ascii_never():
    seen = {damaged("misdecode_text", "café", seed=seed).value for seed in range(60)}
    assert {"cafÃ©", "caf?", "caf"} < seen
    assert damaged("misdecode_text", "cafe") is None


def test_every_mention_of_one_id_or_number_is_lost():
    text = "A-1042 costs 19.99, so refund A-1042."
    seen = {damaged("drop_id_or_number", text, seed=seed).value for seed in range(9)}
    assert seen == {"costs 19.99, so refund.", "A-1042 costs, so refund A-1042."}
    assert damaged("drop_id_or_number", "A-1042") is None


def test_made_up_texts_rarely_repeat():
    errors = [error_message(random.Random(seed)) for seed in range(200)]
    assert len(set(errors)) > 190
    assert sum("error" in text.lower() for text in errors) < 50
    assert len({masked("PT50000201231234", random.Random(seed)) for seed in range(200)}) > 150


@pytest.mark.parametrize("is_async", [False, True])
def test_a_doubled_effect_really_happens_twice(is_async):
    ledger = []

    def charge(euros):
        ledger.append(euros)
        return "ok"

    async def charge_later(euros):
        return charge(euros)

    step = hl.layer("tool", step="charge")(charge_later if is_async else charge)

    def pay(euros):
        ledger.clear()
        asyncio.run(step(euros)) if is_async else step(euros)
        return list(ledger)

    attempt = hl.Bench(pay, cases=[5]).inject("charge", "double_effect", mode="bare")
    assert (attempt.run.output, attempt.trial.outcome) == ([5, 5], "silent_wrong")


def test_another_cases_value_is_what_the_step_really_gave_there():
    @hl.layer("context")
    def recall(user):
        return {"locker": 100 + user}

    bench = hl.Bench(recall, cases=[1, 2])
    assert bench.inject("recall", "other_cases_output", case=1).run.output == {"locker": 101}
    swept = bench.sweep(modes="bare", faults="other_cases_output")
    assert [trial.outcome for trial in swept.trials] == ["silent_wrong"] * 2
    alone = hl.Bench(recall, cases=[1]).sweep(modes="bare")
    assert "other_cases_output" not in {trial.operator for trial in alone.trials}


class BlockMessage(pydantic.BaseModel):
    role: str
    blocks: list[str]

    @property
    def content(self):
        return "".join(self.blocks)

    @content.setter
    def content(self, text):
        self.blocks = [text]


def test_a_summary_is_built_like_messages_whose_content_is_a_property():
    chat = [BlockMessage(role=role, blocks=[role]) for role in ("user", "assistant")]
    summary = damaged("random_error_as_summary", chat).value[0]
    assert (summary.role, chat[0].content) == ("user", "user")
    assert summary.content not in ("user", "assistant")
