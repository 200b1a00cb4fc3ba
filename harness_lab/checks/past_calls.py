"""The stock check that earlier tool calls reach the model as they were made."""

from typing import Any

from harness_lab.chat.audit import Flaw, departures
from harness_lab.chat.history import History
from harness_lab.chat.message import Message
from harness_lab.chat.messages import messages_in
from harness_lab.checks.messages import history_in, made_anew, not_messages
from harness_lab.checks.replies import unparsed_arguments
from harness_lab.checks.stock import CallInputs, on_output_and_inputs
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.compare import same
from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import embedded_json


@on_output_and_inputs
def past_calls_kept(output: Any, inputs: CallInputs) -> str | None:
    """Past calls parse back to what they were, and keep their own results."""
    return changed_call(output, inputs, may_clear=False)


def changed_call(output: Any, inputs: CallInputs, *, may_clear: bool) -> str | None:
    """`may_clear` allows old arguments to be emptied, which is one way to save tokens."""
    messages = messages_in(output)
    if messages is None:
        return not_messages(output)
    given = history_in(inputs) or ()
    # A message that came through as it was needs no reading.
    if all(message in given for _, message in made_anew(messages, given)):
        return None
    history, sent = History(given).messages, History(messages).messages
    changed = [m for m in departures(history, sent) if m.flaw in (Flaw.REWRITTEN, Flaw.ADDED)]
    changed.sort(key=lambda mark: mark.at or 0)
    calls = [(mark.at, call) for mark in changed for call in mark.message.calls]
    made = [call for message in history for call in message.calls] if calls else []
    for position, call in calls:
        if call in made:
            continue
        now = call.parsed()
        if now is None:
            return unparsed_arguments((position,), call.arguments)
        originals = [one for one in made if one.id == call.id and one.parsed() is not None]
        if originals and not any(
            old.name == call.name and ((may_clear and not now) or _alike(old.parsed(), now))
            for old in originals
        ):
            was = originals[-1]
            old, new = (f"{one.name}({brief(one.arguments)})" for one in (was, call))
            return Objection.at((position,), f"{old} became {new}", expected=old, actual=new)
    return _moved_result([mark.message for mark in changed], history)


def _alike(before: Any, after: Any) -> bool:
    """Equal but for the wording of strings, which a redactor may change."""
    if isinstance(before, str) and isinstance(after, str):
        return after != f'"{before}"' and (not embedded_json(after) or bool(embedded_json(before)))
    if isinstance(before, dict) and isinstance(after, dict):
        return before.keys() == after.keys() and all(_alike(v, after[k]) for k, v in before.items())
    if isinstance(before, list) and isinstance(after, list):
        return len(before) == len(after) and all(map(_alike, before, after))
    return same(before, after)


def _moved_result(messages: list[Message], history: list[Message]) -> str | None:
    """Both must have moved: a result that is cleared may well read as another one does."""
    after = [result[:2] for message in messages for result in message.results]
    if len(after) < 2:
        return None
    before = [result[:2] for message in history for result in message.results]
    changed = [result for result in after if result not in before]
    for one, ones_content in changed:
        for other, others_content in changed:
            if (other, ones_content) in before and (one, others_content) in before:
                return f"the results of calls {brief(one)} and {brief(other)} changed places"
    return None
