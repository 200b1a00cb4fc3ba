"""Operators that act on a model reply on the wire."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from harness_lab.chat.dialects import openai_chat
from harness_lab.chat.events import Event, as_text
from harness_lab.chat.messages import ToolCall, ending_of
from harness_lab.chat.model import CALLS
from harness_lab.chat.wire.model_reply import (
    EVENT_STREAM,
    ModelReply,
    ends_answer,
    error_reply,
)
from harness_lab.sweep.faults.model import Example, FaultContext, Operator
from harness_lab.sweep.faults.wire_sites import is_model_reply, never

_GATEWAY_PAGE = "<!DOCTYPE html><html><title>Sign in</title><body>Please sign in.</body></html>"
_CLAIMS = ("I have sent it.", "Done. I have updated it.", "I have completed your request.")


class _Answer(NamedTuple):
    text: str
    calls: list[ToolCall]
    finish: str


def _answers(status: int, kind: str, message: str) -> Callable[[Any, FaultContext], ModelReply]:
    return lambda _reply, _context: error_reply(status, kind, message)


def _html(_: Any, context: FaultContext) -> ModelReply:
    return ModelReply(200, "text/html", _GATEWAY_PAGE)


def _broken_off(
    reply: ModelReply, context: FaultContext, last: tuple[Event, ...] = ()
) -> ModelReply:
    events = reply.events
    end = next((at for at, event in enumerate(events) if ends_answer(event)), len(events))
    return reply.with_events([*events[: (end + 1) // 2], *last]) if events else reply


def _stream_error(reply: ModelReply, context: FaultContext) -> ModelReply:
    return _broken_off(reply, context, (reply.api.error_event,))


def _deltas_on_index_0(reply: ModelReply, context: FaultContext) -> ModelReply:
    if not reply.streamed or reply.api.on_one_index is None or len(reply.calls) < 2:
        return reply
    return reply.with_events(reply.api.on_one_index(reply.events))


def _on_answer(
    edit: Callable[[ModelReply, FaultContext], _Answer | None],
) -> Callable[[ModelReply, FaultContext], ModelReply]:
    def damage(reply: ModelReply, context: FaultContext) -> ModelReply:
        answer = edit(reply, context) if reply.message is not None else None
        if answer is None:
            return reply
        damaged = reply.with_completion(reply.api.with_answer(reply.completion, *answer))
        # An API may have no word for the finish reason that the fault asks for.
        is_same = (damaged.message, damaged.finish_reason) == (reply.message, reply.finish_reason)
        return reply if is_same else damaged

    return damage


@_on_answer
def _cut_at_token_limit(reply: ModelReply, context: FaultContext) -> _Answer:
    if not reply.calls:
        return _Answer(reply.text[: len(reply.text) // 2], [], "length")
    *whole, last = reply.calls
    if reply.api.streams_arguments and (last.encoded or reply.streamed):
        text = as_text(last.arguments)
        arguments: Any = text[: len(text) * 2 // 3]
    else:
        # The arguments are always an object here, so the cut shows as a missing argument.
        arguments = dict(list((last.parsed() or {}).items())[:-1])
    return _Answer(reply.text, [*whole, last._replace(arguments=arguments)], "length")


@_on_answer
def _call_as_text(reply: ModelReply, context: FaultContext) -> _Answer | None:
    written = "".join(
        f"<tool_call>\n{json.dumps({'name': call.name, 'arguments': call.parsed()})}\n</tool_call>"
        for call in reply.calls
    )
    return _Answer(reply.text + written, [], "stop") if written else None


@_on_answer
def _wrong_finish_reason(reply: ModelReply, context: FaultContext) -> _Answer | None:
    if reply.calls and ending_of(reply.completion) == "stop":
        return None
    return _Answer(reply.text, reply.calls, "stop" if reply.calls else CALLS)


@_on_answer
def _repeat_call(reply: ModelReply, context: FaultContext) -> _Answer | None:
    if not reply.calls:
        return None
    call = context.rng.choice(reply.calls)
    again = call._replace(id=f"{call.id}{context.rng.randrange(10)}")
    return _Answer(reply.text, [*reply.calls, again], reply.finish_reason)


@_on_answer
def _claim_success(reply: ModelReply, context: FaultContext) -> _Answer | None:
    return _Answer(context.rng.choice(_CLAIMS), [], "stop") if reply.calls else None


def _example() -> Example:
    calls = [ToolCall(item, "stock", {"item": item}, False) for item in ("ink", "jam")]
    completion = openai_chat.completion_with(calls)
    return Example(ModelReply(200, EVENT_STREAM, "").with_completion(completion))


_on_reply = partial(
    Operator,
    acts_on=lambda reply: isinstance(reply, ModelReply) and reply.status == 200,
    fits_step=is_model_reply,
    family="model reply",
    example=_example(),
    whole=True,
)
# These never reach the model, so they cost no live call and use up no recorded reply.
_instead = partial(_on_reply, skips_body=True)

_BAD_REQUEST = _answers(400, "invalid_request_error", "The request could not be processed.")
_RATE_LIMIT = _answers(429, "rate_limit_error", "Rate limit reached.")
_SERVER_ERROR = _answers(500, "api_error", "Internal server error.")
_ERROR_WITH_200 = _answers(200, "api_error", "The provider returned an error.")

OPERATORS: tuple[Operator, ...] = (
    _instead("http_400", "crash", _BAD_REQUEST, "Refuses the request with status 400"),
    _instead("http_429", "crash", _RATE_LIMIT, "Answers with status 429, a rate limit"),
    _instead("http_500", "crash", _SERVER_ERROR, "Answers with status 500"),
    _on_reply("stream_error", "crash", _stream_error, "Sends an error halfway through a stream"),
    _instead("stall", "crash", never, "Takes the request and never answers", by_request=True),
    _instead("error_with_200", "missing", _ERROR_WITH_200, "Sends an error body with status 200"),
    _on_reply("stream_ends_early", "missing", _broken_off, "Closes a stream halfway"),
    _on_reply(
        "cut_at_token_limit", "missing", _cut_at_token_limit, "Cuts the text or the last call short"
    ),
    _instead("html_with_200", "malformed", _html, "Sends a gateway's HTML page with status 200"),
    _on_reply(
        "deltas_on_index_0", "malformed", _deltas_on_index_0, "Streams all tool calls on one index"
    ),
    _on_reply("call_as_text", "malformed", _call_as_text, "Writes the tool calls into the text"),
    _on_reply(
        "wrong_finish_reason",
        "corrupt",
        _wrong_finish_reason,
        "Says it is done beside tool calls, or announces calls that are not there",
    ),
    _on_reply("repeat_call", "corrupt", _repeat_call, "Makes a tool call twice, under a new id"),
    _on_reply("claim_success", "corrupt", _claim_success, "Claims success in place of the calls"),
)
