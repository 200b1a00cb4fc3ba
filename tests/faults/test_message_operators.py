import pytest
from faults.fault_samples import (
    anthropic_chat,
    damaged,
    langchain_chat,
    openai_chat,
    responses_chat,
)

from harness_lab import checks
from harness_lab.chat.messages import (
    calls_in,
    instructions_in,
    message_text,
    messages_in,
    results_in,
    role_of,
)

pytestmark = pytest.mark.parametrize(
    "chat", [openai_chat, anthropic_chat, responses_chat, langchain_chat]
)


def outcomes(name, chat, turns=(1, 2, 1)):
    value = chat(turns)
    return [damaged(name, value, seed=seed).value for seed in range(8)]


def ids_of(value):
    messages = messages_in(value)
    calls = [call.id for message in messages for call in calls_in(message)]
    return calls, [result.call_id for message in messages for result in results_in(message)]


def has_task(value):
    return "Stock?" in map(message_text, messages_in(value))


def test_drops_leave_the_pairs_whole(chat):
    for value in outcomes("drop_system_message", chat):
        assert not instructions_in(value) and has_task(value)
    for value in outcomes("drop_user_task", chat):
        assert instructions_in(value) and not has_task(value)
    for name in ("drop_head", "error_text_as_summary"):
        for value in outcomes(name, chat):
            assert checks.calls_paired(value) is True
            assert messages_in(value)[:2] != messages_in(chat([1]))[:2]
            assert name == "drop_head" or (instructions_in(value) and not has_task(value))


def test_broken_pairs(chat):
    for value in outcomes("orphan_result_head", chat):
        assert results_in(next(m for m in messages_in(value) if role_of(m) != "system"))
    for calls, results in map(ids_of, outcomes("orphan_result_middle", chat)):
        assert len(calls) == 3 and len(results) == 4
    for calls, results in map(ids_of, outcomes("unanswered_call", chat)):
        assert len(calls) == 4 and len(results) == 3
    for value in outcomes("message_between_call_and_result", chat):
        assert ids_of(value) == ids_of(chat((1, 2, 1)))
        assert checks.calls_paired(value) is not True
    for calls, _ in map(ids_of, outcomes("two_calls_with_one_id", chat)):
        assert len(set(calls)) == len(calls) - 1


def test_swapped_results_keep_their_ids(chat):
    for value in outcomes("swap_two_results", chat):
        results = [result for message in messages_in(value) for result in results_in(message)]
        assert ids_of(value) == ids_of(chat((1, 2, 1)))
        assert sum(result.content != f"{result.call_id} ok" for result in results) == 2


def test_a_chat_without_calls_gives_pair_operators_nothing_to_act_on(chat):
    for name in ("orphan_result_head", "unanswered_call", "two_calls_with_one_id"):
        assert damaged(name, chat([])) is None
