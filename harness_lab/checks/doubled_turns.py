"""The stock check that no turn is stored in the history twice."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    calls_in,
    is_only_words,
    is_user_turn,
    message_text,
    reply_in,
    role_of,
)
from harness_lab.checks.loops import history_step_before
from harness_lab.checks.stock import needs_arguments
from harness_lab.records.check import Blame, RunCheck
from harness_lab.records.objection import Objection
from harness_lab.records.run import Run
from harness_lab.records.trace import Call
from harness_lab.rules.requests import is_main_model_call, messages_sent
from harness_lab.values.describe import brief

# People repeat a greeting or a yes, and may get the same short answer.
_SHORTEST_TELLING_TEXT = 24


@needs_arguments
def turns_stored_once() -> RunCheck:
    """The model is sent no turn more often than it was made. Blames context."""
    return RunCheck("context", "turns_stored_once", partial(doubled_turn, recorded=False))


def doubled_turn(run: Run, *, recorded: bool) -> Blame | bool | str:
    """In a `recorded` run the model seems to have made every reply, so only patterns can tell."""
    replies = [call for call in run.trace if is_main_model_call(call)]
    # A doubled turn stays in the history, so the last request of each step is enough.
    for last in {call.step: call for call in replies}.values():
        messages = messages_sent(last)
        if recorded or len(replies) == 1:
            at = _replayed_exchange(messages)
        else:
            at = _surplus_reply(messages, replies)
        if (at := at or _said_twice(messages)) is not None:
            twice = brief(message_text(messages[at]) or calls_in(messages[at])[0].name)
            reason = Objection.at(
                (at,), f"this turn is in the history twice: {twice}", actual=twice
            )
            history = history_step_before(last, run.trace)
            return reason if history is None else Blame(reason, history)
    return True


def _said(message: Any) -> tuple[str, ...]:
    """Empty for a message with no words and no calls."""
    calls = (f"{call.id} {call.name} {call.parsed()}" for call in calls_in(message))
    return tuple(filter(None, (message_text(message).strip(), *calls)))


def _replies_in(messages: Sequence[Any]) -> dict[int, tuple[str, ...]]:
    said = {at: _said(m) for at, m in enumerate(messages) if role_of(m) == "assistant"}
    return {at: reply for at, reply in said.items() if reply}


def _surplus_reply(messages: Sequence[Any], replies: list[Call]) -> int | None:
    """Where a reply stands once more than the model made it."""
    sent = _replies_in(messages)
    if len(set(sent.values())) == len(sent):
        return None
    outputs = [call.output for call in replies if call.succeeded]
    made = Counter((o.strip(),) if isinstance(o, str) else _said(reply_in(o)) for o in outputs)
    # The harness may write turns of its own, and a run may begin with a history.
    left = made + Counter(_replies_in(messages_sent(replies[0])).values())
    for at, reply in sent.items():
        left[reply] -= 1
        if reply in made and left[reply] < 0:
            return at
    return None


def _replayed_exchange(messages: Sequence[Any]) -> int | None:
    """Where the opening exchange, or a user turn with its calls and their ids, comes again."""
    turns = [message for message in messages if role_of(message) == "user"]
    if all(map(is_only_words, turns)):
        words = {turn["content"].strip() for turn in turns}
        if len(words) == len(turns) and "" not in words:
            return None
    seen: set[tuple[str, ...]] = set()
    for at, (turn, reply) in enumerate(pairwise(messages)):
        if is_user_turn(turn) and role_of(reply) == "assistant":
            exchange = (*_said(turn), *_said(reply))
            if exchange in seen and at + 2 < len(messages):
                return at
            is_telling = len("".join(exchange)) >= 2 * _SHORTEST_TELLING_TEXT
            if not seen or any(len(str(call.id)) > 12 for call in calls_in(reply)):
                seen.add(exchange if is_telling else ())
    return None


def _said_twice(messages: Sequence[Any]) -> int | None:
    """Where a turn follows itself. A user may send one twice, but not every one."""
    doubled = [
        at
        for at, (one, other) in enumerate(pairwise(messages), 1)
        if one == other and role_of(one) not in INSTRUCTION_ROLES and message_text(one)
    ]
    of_user = [at for at in doubled if is_user_turn(messages[at])]
    is_habit = len(of_user) > 1 or sum(map(is_user_turn, messages)) == 2 * len(of_user)
    for at in doubled:
        is_long = len(message_text(messages[at])) >= _SHORTEST_TELLING_TEXT
        if (at in of_user and is_habit) or (role_of(messages[at]) == "assistant" and is_long):
            return at
    return None
