"""Puts the recorded calls of one conversation together as its messages.

A span knows more than a conversation log does: what each model call was really sent, what each
tool really returned, and which of them raised.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from harness_lab.chat.logs.calls import RecordedCall
from harness_lab.chat.logs.failures import Crash
from harness_lab.chat.messages import RawMessage, ToolCall, calls_in
from harness_lab.chat.model import content_text, tool_call, tool_message
from harness_lab.chat.normal import chat_tools
from harness_lab.chat.refusals import error_in_text
from harness_lab.chat.request import Parts, instructions_text, recorded_parts
from harness_lab.chat.tasks import PARTS_BY_TURN, PartsByTurn
from harness_lab.chat.tools import name_of_tool

# How pydantic-ai and LangGraph ask the model to try again, or pause for a person.
_CONTROL_FLOW = (
    *("ModelRetry", "ToolRetryError", "ToolFailed", "ToolFailedError"),
    *("ApprovalRequired", "CallDeferred", "GraphInterrupt", "NodeInterrupt", "ParentCommand"),
    # A reader that stops before the end of a stream.
    "GeneratorExit",
)


@dataclass(slots=True)
class AgentRun:
    """One run of an agent, put together from its spans.

    `requests` holds, for each assistant message, what the model was sent, where that is known.

    `witnessed` names the layers whose own output is in the spans.
    """

    messages: list[RawMessage] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    requests: list[list[RawMessage] | None] = field(default_factory=list)
    crashes: list[Crash] = field(default_factory=list)
    witnessed: set[str] = field(default_factory=set)
    # As in `Conversation`.
    unknown: list[str] = field(default_factory=list)
    read_as: str | None = None
    # What to set so that the next run has content, where this one has none.
    content_hint: str | None = None
    # Side calls count too, and so do calls whose content was not recorded.
    model_calls: int = 0
    tool_calls: int = 0


def agent_run(calls: Sequence[RecordedCall], side_calls: Sequence[RecordedCall] = ()) -> AgentRun:
    """Of a side call only a failure is judged, since what it says is not the agent's."""
    run = AgentRun(read_as=calls[0].convention)
    parts: dict[int, Parts] = {}
    for at, call in enumerate(calls):
        turn = len(run.requests) + (call.kind == "model")
        run.unknown += call.unknown
        if call.kind == "tool":
            _add_result(run, call)
        elif _add_turn(run, call):
            parts[len(run.requests) - 1] = _parts_in(call)
        if has_failed(call):
            run.crashes.append(_crash(at, calls, turn))
    for at, call in enumerate(side_calls):
        if has_failed(call):
            run.crashes.append(_crash(at, side_calls, len(run.requests))._replace(step="side_call"))
    if parts:
        by_turn = [parts.get(turn, {}) for turn in range(len(run.requests))]
        run.metadata[PARTS_BY_TURN] = PartsByTurn(by_turn)
    if _holds_only_news([call for call in calls if call.kind == "model"]):
        run.unknown.append("spans that hold only the newest messages")
    models = sum(call.kind == "model" for call in calls)
    run.model_calls = models + len(side_calls)
    run.tool_calls = max(sum(len(calls_in(m)) for m in run.messages), len(calls) - models)
    if not {"model", "tool"} & run.witnessed:
        run.content_hint = calls[0].content_hint
    return run


def _holds_only_news(models: Sequence[RecordedCall]) -> bool:
    """Some tracers leave out all that an earlier span has shown, the question included.

    A trimmer that did so would be refused, for results with no call.
    """
    later = [call.request or [] for call in models[1:]]
    if not later or any(call.error for call in models):
        return False
    opening = [message for message in models[0].request or () if message["role"] == "user"]
    said = [message for request in later for message in request]
    repeats_some = any(message["role"] == "assistant" or message in opening for message in said)
    return not repeats_some and any(message["role"] == "tool" for message in said)


def has_failed(call: RecordedCall) -> bool:
    """A framework's way to retry or to pause is no failure."""
    return call.error is not None and call.error[0] not in _CONTROL_FLOW


def note_agent_failure(runs: Sequence[AgentRun], agent: RecordedCall) -> None:
    """Adds the failure of an agent's span to its runs, unless a call in them explains it."""
    if any(not crash.recovered for run in runs for crash in run.crashes):
        return
    run = max(runs, key=lambda run: run.model_calls)
    kind, text = agent.error or ("", "")
    if turn := _turn_without_results(run):
        error = f"{kind} after the model was not sent the results of its last calls: {text}"
        run.crashes.append(Crash("context", "context", turn - 1, turn, error, False, None))
    else:
        error = ": ".join(filter(None, (kind, text)))
        run.crashes.append(Crash(None, "agent", 0, len(run.requests), error, False, None))


def _turn_without_results(run: AgentRun) -> int | None:
    """The first turn whose request was the one before it again, though a tool had answered."""
    replies = [at for at, message in enumerate(run.messages) if message["role"] == "assistant"]
    for turn in range(1, len(replies)):
        sent, answered = run.requests[turn], run.messages[replies[turn] - 1]["role"] == "tool"
        if answered and sent is not None and sent == run.requests[turn - 1]:
            return turn + 1
    return None


def _crash(at: int, calls: Sequence[RecordedCall], turn: int) -> Crash:
    failed = calls[at]
    kind, text = failed.error or ("", "")
    return Crash(
        layer=failed.kind,
        step=failed.step,
        call=sum(call.step == failed.step for call in calls[:at]),
        turn=turn,
        error=": ".join(filter(None, (kind, text))),
        recovered=_was_redone(failed, calls[at + 1 :]),
        request=failed.request,
        refusal=error_in_text(kind, text),
    )


def _parts_in(call: RecordedCall) -> Parts:
    parts, instructions = recorded_parts(call.keys), instructions_text(call.request)
    return {"instructions": instructions, **parts} if instructions else parts


def _was_redone(failed: RecordedCall, later: Sequence[RecordedCall]) -> bool:
    """By a later call with the same input, or by one that the model made in a later turn."""
    model_spoke = False
    for call in later:
        if call.step == failed.step and call.error is None:
            if call.kind == "model":
                if _continues(failed.request, call.request):
                    return True
            elif model_spoke or _arguments_of(call) == _arguments_of(failed):
                return True
        model_spoke |= call.kind == "model"
    return False


def _continues(before: list[RawMessage] | None, after: list[RawMessage] | None) -> bool:
    """Whether the user's last words are still asked. Unrecorded requests are taken to be."""
    asked = [content_text(m.get("content")) for m in before or () if m["role"] == "user"]
    if not asked or after is None:
        return True
    return any(asked[-1] in content_text(message.get("content")) for message in after)


def _arguments_of(call: RecordedCall) -> Any:
    """Where arguments were not recorded, calls with other ids in one turn are other work."""
    if call.arguments is None:
        return call.call_id
    with suppress(TypeError, ValueError):
        return json.loads(call.arguments)
    return call.arguments


def _add_turn(run: AgentRun, call: RecordedCall) -> bool:
    """Whether the call has a reply."""
    request, reply = call.request, call.reply
    if isinstance(tools := call.keys.get("tools"), list):
        # After a handoff, the tools are another agent's.
        known = run.metadata.setdefault("tools", [])
        names = set(map(name_of_tool, known))
        known += [tool for tool in chat_tools(tools) if name_of_tool(tool) not in names]
    if request is not None:
        run.witnessed |= {"prompt", "context"}
        news = _news_in(request, run.messages) if run.messages else request
        run.messages += news
        run.requests += [None for message in news if message["role"] == "assistant"]
    if reply is not None:
        run.witnessed.add("model")
        run.messages.append(reply)
        run.requests.append(request)
    return reply is not None


def _news_in(request: list[RawMessage], history: list[RawMessage]) -> list[RawMessage]:
    """What a request adds: the user's next words, and results that had no span of their own."""
    since_reply = _since_last_reply(request)
    if len(since_reply) == len(request):
        since_reply = [message for message in request if message not in history]
    known, waiting = _since_last_reply(history), [call.id for call in _unanswered(history)]

    def is_new(message: RawMessage) -> bool:
        is_result = message["role"] == "tool"
        return message.get("tool_call_id") in waiting if is_result else message not in known

    return list(filter(is_new, since_reply))


def _since_last_reply(messages: list[RawMessage]) -> list[RawMessage]:
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    return messages[replies[-1] + 1 :] if replies else messages


def _unanswered(history: list[RawMessage]) -> list[ToolCall]:
    answers = _since_last_reply(history)
    calls = calls_in(history[-len(answers) - 1]) if len(answers) < len(history) else []
    answered = [message.get("tool_call_id") for message in answers]
    return [call for call in calls if call.id not in answered]


def _add_result(run: AgentRun, tool: RecordedCall) -> None:
    """A failed tool's result is left to the next request, which has what the model was told."""
    if tool.error is not None or tool.result is None:
        return
    if "model" in run.witnessed:
        asked = [c for c in _unanswered(run.messages) if c.name == tool.tool]
        if (call := _call_answered_by(tool, asked)) is None:
            return
        call_id = call.id
    else:
        # Nothing shows the model's reply, so the span's own arguments stand in for it.
        call_id = tool.call_id or tool.span.span_id
        calls = [tool_call(call_id, tool.tool, content_text(tool.arguments or {}))]
        run.messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        run.requests.append(None)
    run.witnessed.add("tool")
    run.messages.append(tool_message(call_id, tool.tool, tool.result))


def _call_answered_by(tool: RecordedCall, asked: list[ToolCall]) -> ToolCall | None:
    """None too where it could be any of several. The next request then has the results."""
    if tool.call_id is not None:
        return next((call for call in asked if call.id == tool.call_id), None)
    if len(asked) == 1:
        return asked[0]
    return next((call for call in asked if call.parsed() == _arguments_of(tool)), None)
