"""Finds the bad tool calls that the harness turned down, and that the model then put right."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from harness_lab.chat.messages import calls_in, field, is_user_turn, results_in, role_of, text_of
from harness_lab.chat.model import CALLS, ToolCall, content_text
from harness_lab.checks.rules.requests import messages_sent
from harness_lab.checks.tool_results import failed
from harness_lab.checks.wording import mentions, resembles, scalars_in
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.notation import read_text
from harness_lab.core.values.paths import parse_path

_OF_ARGUMENTS = ("arguments_fit", "arguments_parse")


class _Answered(NamedTuple):
    """`answer` is the message with the call's result, or None."""

    call: ToolCall
    answer: Any

    @property
    def text(self) -> str:
        return text_of(field(self.answer, "content"))

    @property
    def is_prose(self) -> bool:
        return read_text(self.text).notation == "text"


def with_corrections(
    findings: Sequence[Finding], trace: Trace, logged: Sequence[Any] | None = None
) -> list[Finding]:
    """The findings, with those on corrected calls as recovered.

    `logged` is the conversation, where the trace only re-enacts it.
    """
    bad = {(f.step, f.call) for f in findings if f.check in _OF_ARGUMENTS}
    return [
        replace(f, detected=True, severity="fault", recovered=True)
        if f.check in _OF_ARGUMENTS and _was_corrected(f, bad, trace, logged)
        else f
        for f in findings
    ]


def _was_corrected(
    finding: Finding, bad: set[tuple[Any, Any]], trace: Trace, logged: Sequence[Any] | None
) -> bool:
    """By the model's next reply that has no bad call, before the user spoke again."""
    later = [c for c in trace.of_step(str(finding.step)) if c.index >= (finding.call or 0)]
    sound = next((c for c in later if c.succeeded and (c.step, c.index) not in bad), None)
    path = parse_path(finding.field or "$")
    position = path[1] if len(path) > 1 and path[0] == CALLS else None
    if sound is None or not isinstance(position, int):
        return False
    made = calls_in(later[0].output)[position:]
    if logged is None:
        between = _since_reply(messages_sent(sound), sound.index - later[0].index)
        following = next((c for c in later if c.index > sound.index), None)
        after = _since_reply(messages_sent(following), 1) if following else ()
    else:
        replies = [at for at, message in enumerate(logged) if role_of(message) == "assistant"]
        between = logged[replies[later[0].index] + 1 : replies[sound.index]]
        after = logged[replies[sound.index] + 1 :]
    if not made or any(map(is_user_turn, between)):
        return False
    if (rejected := _answered(made[0], between)).answer is None:
        return False
    retries = calls_in(sound.output)
    same_tool = [call for call in retries if call.name == made[0].name]
    # A call of a tool that does not exist is put right by calling another.
    tried = same_tool or (retries if finding.actual is None else [])
    return any(_corrects(_answered(retry, after), rejected) for retry in tried)


def _since_reply(messages: Sequence[Any], back: int) -> Sequence[Any]:
    replies = [at for at, message in enumerate(messages) if role_of(message) == "assistant"]
    return messages[replies[-back] + 1 :] if len(replies) >= back else ()


def _answered(call: ToolCall, messages: Sequence[Any]) -> _Answered:
    answers = (m for m in messages if any(r.call_id == call.id for r in results_in(m)))
    return _Answered(call, next(answers, None))


def _corrects(retry: _Answered, bad: _Answered) -> bool:
    """A call that ran, and then one for another item, is no correction. No wording tells which.

    So the same values are asked for again, or the answer is flagged as a failure, or it is unlike
    what the tool answers to a sound call.
    """
    values, written = scalars_in(retry.call.parsed()), content_text(bad.call.arguments)
    is_same_tool = retry.call.name == bad.call.name
    if values and is_same_tool and all(mentions(written, value) for value in values):
        return True
    if failed(bad.answer) or failed(field(bad.answer, "content")):
        return True
    if retry.answer is None or not bad.is_prose:
        return False
    if not retry.is_prose:
        return True
    return _mends(retry.call, bad.call) and not resembles(bad.text, retry.text)


def _mends(retry: ToolCall, bad: ToolCall) -> bool:
    """It adds arguments, or changes one of several, or changes only the tool."""
    old, new = bad.parsed() or {}, retry.parsed() or {}
    if retry.name != bad.name:
        return old == new
    changed = [name for name, value in old.items() if name not in new or new[name] != value]
    return not changed or (len(changed) == 1 and len(old) > 1)
