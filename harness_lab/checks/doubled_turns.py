"""The stock check that no turn is stored in the history twice."""

from functools import partial

from harness_lab.chat.audit import Mark, repeats, surplus
from harness_lab.chat.message import Message
from harness_lab.chat.messages import (
    reply_in,
)
from harness_lab.checks.loops import history_step_before
from harness_lab.checks.rules.requests import history_sent, is_main_model_call
from harness_lab.checks.stock import needs_arguments
from harness_lab.core.records.check import Blame, RunCheck
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import brief

# People repeat a greeting or a yes, and may get the same short answer.
_SHORTEST_TELLING_TEXT = 24
# Some servers count their calls, so that such an id comes again.
_LONGEST_COUNTED_ID = 12


@needs_arguments
def turns_stored_once() -> RunCheck:
    """The model is sent no turn more often than it was made. Blames context."""
    return RunCheck("context", "turns_stored_once", partial(doubled_turn, recorded=False))


def doubled_turn(run: Run, *, recorded: bool) -> Blame | bool | str:
    """In a `recorded` run the model seems to have made every reply, so only patterns can tell."""
    replies = [call for call in run.trace if is_main_model_call(call)]
    # A doubled turn stays in the history, so the last request of each step is enough.
    for last in {call.step: call for call in replies}.values():
        messages = history_sent(last).messages
        if not (repeated := list(repeats(messages))):
            continue
        if recorded or len(replies) == 1:
            at = _replayed_exchange(messages, repeated) or _replayed_call(messages, repeated)
        else:
            at = _surplus_reply(messages, replies)
        if (at := at or _said_twice(messages, repeated)) is not None:
            twice = brief(messages[at].text or messages[at].calls[0].name)
            reason = Objection.at(
                (at,), f"this turn is in the history twice: {twice}", actual=twice
            )
            history = history_step_before(last, run.trace)
            return reason if history is None else Blame(reason, history)
    return True


def _surplus_reply(messages: list[Message], replies: list[Call]) -> int | None:
    """Where a reply stands once more than the model made it."""
    outputs = [call.output for call in replies if call.succeeded]
    raws = (
        {"role": "assistant", "content": o} if isinstance(o, str) else reply_in(o) for o in outputs
    )
    made = [reply for reply in map(Message.of, raws) if reply.shown.strip()]
    # The harness may write turns of its own, and a run may begin with a history.
    given = [message for message in history_sent(replies[0]).messages if message in made]
    return next((mark.at for mark in surplus(messages, made + given)), None)


def _replayed_exchange(messages: list[Message], repeated: list[Mark]) -> int | None:
    """Where the opening exchange, or a user turn with its calls and their ids, comes again."""
    exchanges = (at for at in range(1, len(messages)) if _is_exchange(messages, at))
    opening = next(exchanges, None)
    for mark in repeated:
        if (at := mark.at or 0) + 1 == len(messages) or not _is_exchange(messages, at):
            continue
        turn, reply = messages[at - 1], mark.message
        size = len(turn.text.strip() + reply.shown.strip() + "".join(reply.ids))
        has_real_ids = any(len(call_id) > _LONGEST_COUNTED_ID for call_id in reply.ids)
        if size >= 2 * _SHORTEST_TELLING_TEXT and any(
            first and messages[first - 1] == turn and (has_real_ids or first == opening)
            for first in mark.earlier
        ):
            return at - 1
    return None


def _replayed_call(messages: list[Message], repeated: list[Mark]) -> int | None:
    """Where a call comes again with its id and its result. A model would have given a new id."""
    for mark in repeated:
        at, reply = mark.at or 0, mark.message
        # An id that holds its tool's name was made from that and a count.
        is_drawn = any(
            len(str(call.id)) > _LONGEST_COUNTED_ID and str(call.name) not in str(call.id)
            for call in reply.calls
        )
        before = mark.earlier[-1]
        follows_results = at > before + 1 and all(m.results for m in messages[before + 1 : at])
        if is_drawn and follows_results and messages[at + 1 : at + 2] == [messages[before + 1]]:
            return at
    return None


def _is_exchange(messages: list[Message], at: int) -> bool:
    return messages[at].role == "assistant" and messages[at - 1].is_user_turn


def _said_twice(messages: list[Message], repeated: list[Mark]) -> int | None:
    """Where a turn follows itself. A user may send one twice, but not every one."""
    doubled = [mark for mark in repeated if mark.is_in_a_row and mark.message.text]
    of_user = sum(mark.message.is_user_turn for mark in doubled)
    is_habit = of_user > 1 or sum(message.is_user_turn for message in messages) == 2 * of_user
    for mark in doubled:
        if mark.message.role == "assistant" or (mark.message.is_user_turn and is_habit):
            return mark.at
    return None
