"""Finds the bad tool calls that the harness turned down, and that the model then put right."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from harness_lab.chat.messages import calls_in, field, is_user_turn, results_in, role_of, text_of
from harness_lab.chat.model import CALLS, ToolCall, content_text
from harness_lab.checks.rules.requests import messages_sent
from harness_lab.checks.tool_results import failed
from harness_lab.checks.wording import mentions, scalars_in
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.notation import read_text
from harness_lab.core.values.paths import parse_path

_OF_ARGUMENTS = ("arguments_fit", "arguments_parse")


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
        between = list(_since_reply(messages_sent(sound), sound.index - later[0].index))
    else:
        replies = [at for at, message in enumerate(logged) if role_of(message) == "assistant"]
        between = list(logged[replies[later[0].index] + 1 : replies[sound.index]])
    if not made or any(map(is_user_turn, between)):
        return False
    answers = (m for m in between if any(r.call_id == made[0].id for r in results_in(m)))
    answer = next(answers, None)
    retries = calls_in(sound.output)
    same_tool = [call for call in retries if call.name == made[0].name]
    # A call of a tool that does not exist is put right by calling another.
    tried = same_tool or (retries if finding.actual is None else [])
    return answer is not None and any(_corrects(retry, made[0], answer) for retry in tried)


def _since_reply(messages: Sequence[Any], back: int) -> Iterator[Any]:
    replies = [at for at, message in enumerate(messages) if role_of(message) == "assistant"]
    return iter(messages[replies[-back] + 1 :] if len(replies) >= back else ())


def _corrects(retry: ToolCall, call: ToolCall, answer: Any) -> bool:
    """A call that ran, and then one for another item, is no correction. So either the same values
    are asked for again, or the answer is flagged as a failure, or it is prose about the call."""
    values, written = scalars_in(retry.parsed()), content_text(call.arguments)
    if values and retry.name == call.name and all(mentions(written, value) for value in values):
        return True
    content = field(answer, "content")
    if failed(answer) or failed(content):
        return True
    text = text_of(content)
    names = [str(call.name), *(call.parsed() or ()), *(retry.parsed() or ())]
    return read_text(text).notation == "text" and any(mentions(text, name) for name in names)
