"""`Message`, `History` and the audit of a history."""

import pytest

from harness_lab.chat.audit import Flaw, departures, pairing, repeats, surplus
from harness_lab.chat.history import History
from harness_lab.chat.message import Message
from harness_lab.chat.model import tool_call, tool_message

ASKS = {"role": "user", "content": "Is there ink?"}
CALLS = {"role": "assistant", "tool_calls": [tool_call("c1", "stock", '{"item": "ink"}')]}
RESULT = tool_message("c1", "stock", "3")
SAYS = {"role": "assistant", "content": "Yes, three."}
CHAT = [ASKS, CALLS, RESULT, SAYS]


def read(raw):
    return History.of(raw).messages


def flaws(marks):
    return [mark.flaw for mark in marks]


def test_a_message_is_the_same_in_another_dialect():
    use = {"type": "tool_use", "id": "c1", "name": "stock", "input": {"item": "ink"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "3"}
    assert Message.of({"role": "assistant", "content": [use]}) == Message.of(CALLS)
    assert Message.of({"role": "user", "content": [result]}) == Message.of(RESULT)
    assert Message.of({**RESULT, "content": "4"}) != Message.of(RESULT)


def test_a_longer_history_shares_the_messages_that_were_read():
    before, after = History.of(CHAT[:2]), History.of(CHAT[:])
    assert after.continues(before)
    assert after.messages[1] is before.messages[1]


def test_a_history_with_another_middle_does_not_continue():
    before = History.of(CHAT[:])
    changed = History.of([ASKS, CALLS, {**RESULT, "content": "4"}, SAYS])
    assert not changed.continues(before)
    assert changed.messages[2].text == "4"


@pytest.mark.parametrize(
    ("chat", "expected"),
    [(CHAT, []), ([ASKS, CALLS, SAYS], [Flaw.UNANSWERED]), ([ASKS, RESULT], [Flaw.UNASKED])],
)
def test_calls_are_paired_with_results(chat, expected):
    assert flaws(pairing(chat)) == expected


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (CHAT, []),
        (CHAT[1:], [Flaw.DROPPED]),
        ([ASKS, CALLS, {**RESULT, "content": "4"}, SAYS], [Flaw.REWRITTEN]),
        ([*CHAT, {"role": "user", "content": "And jam?"}], [Flaw.ADDED]),
        ([CALLS, RESULT, ASKS, SAYS], [Flaw.SHUFFLED]),
    ],
)
def test_departures_from_what_should_be_carried_on(sent, expected):
    assert flaws(departures(read(CHAT), read(sent))) == expected


def test_a_turn_that_stands_twice():
    doubled = read([ASKS, dict(ASKS), CALLS])
    assert [mark.is_in_a_row for mark in repeats(doubled)] == [True]
    assert [mark.at for mark in surplus(doubled, read(CHAT))] == [1]
