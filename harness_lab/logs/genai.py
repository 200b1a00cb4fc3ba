"""Puts the GenAI spans of one agent run together as a conversation.

A span knows more than a conversation log does: what each model call was really sent, what each
tool really returned, and which of them raised.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness_lab.chat.messages import Message, ToolCall, calls_in
from harness_lab.chat.model import content_text, tool_call, tool_message
from harness_lab.chat.normal import chat_tools
from harness_lab.chat.refusals import ProviderError, error_in_text
from harness_lab.chat.request import Parts
from harness_lab.chat.tasks import PARTS_BY_TURN, PartsByTurn
from harness_lab.logs.span_content import parts_in, reply_of, request_of, structured
from harness_lab.logs.spans import TOOL_OPERATION, Span

# How pydantic-ai and LangGraph ask the model to try again, or pause for a person.
_CONTROL_FLOW = (
    *("ModelRetry", "ToolRetryError", "ToolFailed", "ToolFailedError"),
    *("ApprovalRequired", "CallDeferred", "GraphInterrupt"),
)


class Crash(NamedTuple):
    """A span that failed. `request` is what a failed model call had been sent."""

    layer: str
    step: str
    call: int
    turn: int
    error: str
    recovered: bool
    request: list[Message] | None
    refusal: ProviderError | None = None


@dataclass(slots=True)
class AgentRun:
    """`requests` holds, for each assistant message, what the model was sent, where that is known.

    `witnessed` names the layers whose own output is in the spans.
    """

    messages: list[Message] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    requests: list[list[Message] | None] = field(default_factory=list)
    crashes: list[Crash] = field(default_factory=list)
    witnessed: set[str] = field(default_factory=set)
    # As in `Conversation`.
    unknown: list[str] = field(default_factory=list)
    read_as: str | None = None
    # What to set so that the next run has content, where this one has none.
    content_hint: str | None = None


def agent_run(spans: list[Span]) -> AgentRun:
    run = AgentRun()
    if spans:
        run.metadata = {"trace_id": spans[0].trace_id, "attributes": spans[0].labels}
    parts: dict[int, Parts] = {}
    steps = list(map(_step_of, spans))
    for at, (span, step) in enumerate(zip(spans, steps, strict=True)):
        layer = step.partition(":")[0]
        turn = len(run.requests) + (layer == "model")
        request = request_of(span)
        if layer == "tool":
            _add_result(run, span)
        else:
            if _add_turn(run, span, request):
                parts[len(run.requests) - 1] = parts_in(span, request)
        if span.error is not None and span.error[0] not in _CONTROL_FLOW:
            error = ": ".join(filter(None, span.error))
            recovered = _was_redone(at, spans, steps)
            call = steps[:at].count(step)
            run.crashes.append(
                Crash(
                    layer, step, call, turn, error, recovered, request, error_in_text(*span.error)
                )
            )
    if parts:
        by_turn = [parts.get(turn, {}) for turn in range(len(run.requests))]
        run.metadata[PARTS_BY_TURN] = PartsByTurn(by_turn)
    return run


def _was_redone(at: int, spans: list[Span], steps: list[str]) -> bool:
    """By a later call with the same input, or by one that the model made in a later turn."""
    failed, model_spoke = spans[at], False
    for span, step in zip(spans[at + 1 :], steps[at + 1 :], strict=True):
        if step == steps[at] and span.error is None:
            if step == "model":
                if _continues(request_of(failed), request_of(span)):
                    return True
            elif model_spoke or _arguments_of(span) == _arguments_of(failed):
                return True
        model_spoke |= step == "model"
    return False


def _continues(before: list[Message] | None, after: list[Message] | None) -> bool:
    """Whether the user's last words are still asked. Unrecorded requests are taken to be."""
    asked = [content_text(m.get("content")) for m in before or () if m["role"] == "user"]
    if not asked or after is None:
        return True
    return any(asked[-1] in content_text(message.get("content")) for message in after)


def _arguments_of(span: Span) -> Any:
    """Where arguments were not recorded, calls with other ids in one turn are other work."""
    if "gen_ai.tool.call.arguments" not in span.attributes:
        return span.attributes.get("gen_ai.tool.call.id")
    arguments = span.attributes["gen_ai.tool.call.arguments"]
    with suppress(TypeError, ValueError):
        return json.loads(arguments)
    return arguments


def _step_of(span: Span) -> str:
    is_tool = span.operation == TOOL_OPERATION
    return f"tool:{span.attributes.get('gen_ai.tool.name')}" if is_tool else "model"


def _add_turn(run: AgentRun, span: Span, request: list[Message] | None) -> bool:
    """Whether the span has a reply."""
    if tools := structured(span, "gen_ai.tool.definitions"):
        run.metadata.setdefault("tools", chat_tools(tools))
    if request is not None:
        run.witnessed |= {"prompt", "context"}
        news = _news_in(request, run.messages) if run.messages else request
        run.messages += news
        run.requests += [None for message in news if message["role"] == "assistant"]
    if (reply := reply_of(span)) is not None:
        run.witnessed.add("model")
        run.messages.append(reply)
        run.requests.append(request)
    return reply is not None


def _news_in(request: list[Message], history: list[Message]) -> list[Message]:
    """What a request adds: the user's next words, and results that had no span of their own."""
    since_reply = _since_last_reply(request)
    if len(since_reply) == len(request):
        since_reply = [message for message in request if message not in history]
    known, waiting = _since_last_reply(history), [call.id for call in _unanswered(history)]

    def is_new(message: Message) -> bool:
        is_result = message["role"] == "tool"
        return message.get("tool_call_id") in waiting if is_result else message not in known

    return list(filter(is_new, since_reply))


def _since_last_reply(messages: list[Message]) -> list[Message]:
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    return messages[replies[-1] + 1 :] if replies else messages


def _unanswered(history: list[Message]) -> list[ToolCall]:
    answers = _since_last_reply(history)
    calls = calls_in(history[-len(answers) - 1]) if len(answers) < len(history) else []
    answered = [message.get("tool_call_id") for message in answers]
    return [call for call in calls if call.id not in answered]


def _add_result(run: AgentRun, span: Span) -> None:
    """A failed tool's result is left to the next request, which has what the model was told."""
    attributes = span.attributes
    if span.error is not None or "gen_ai.tool.call.result" not in attributes:
        return
    name, call_id = attributes.get("gen_ai.tool.name"), attributes.get("gen_ai.tool.call.id")
    if "model" in run.witnessed:
        asked = (c for c in _unanswered(run.messages) if c.name == name)
        call = next((c for c in asked if call_id in (None, c.id)), None)
        if call is None:
            return
        call_id = call.id
    else:
        # Nothing shows the model's reply, so the span's own arguments stand in for it.
        call_id = call_id or span.span_id
        arguments = content_text(attributes.get("gen_ai.tool.call.arguments") or {})
        calls = [tool_call(call_id, name, arguments)]
        run.messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        run.requests.append(None)
    run.witnessed.add("tool")
    run.messages.append(
        tool_message(call_id, name, content_text(attributes["gen_ai.tool.call.result"]))
    )
