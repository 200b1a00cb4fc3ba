"""The model suite for a reply seen over HTTP, with the checks that only the wire allows."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from harness_lab.chat.messages import (
    ending_of,
    field,
    held_by_server,
    is_empty_reply,
    rules_out_calls,
)
from harness_lab.chat.model import CALLS, HOSTED_CALLS
from harness_lab.chat.tools import lists_every_tool
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import normal_history
from harness_lab.checks.answers import DEED_CLAIMED
from harness_lab.checks.replies import arguments_parse, reply_not_cut, reply_ok
from harness_lab.checks.stock import (
    CallInputs,
    StockCheck,
    as_note,
    on_output,
    on_output_and_inputs,
    reason_in,
    reported_as,
)
from harness_lab.checks.suites.model import EMPTY_REPLY, arguments_check
from harness_lab.core.values.describe import brief

Request = dict[str, Any]
_WRITTEN_CALL = re.compile(r"<tool_call>|<function[=_]|<invoke |\[TOOL_CALLS\]|<\|python_tag\|>")


def _with_request(judge: Callable[[ModelReply, Request], str | None]) -> StockCheck:
    def check(reply: ModelReply, inputs: CallInputs) -> str | None:
        return judge(reply, inputs.values[0])

    check.__name__ = judge.__name__
    return on_output_and_inputs(check)


@reported_as("reply_ok")
@on_output
def _response_ok(reply: ModelReply) -> str | None:
    # The client sends the request again to the new address, and that reply is judged.
    if reply.status in (307, 308):
        return None
    if reply.status != 200:
        return f"status {reply.status}: {brief(reply.body, 200)}"
    if isinstance(completion := reply.completion, str):
        return f"cannot read the reply as a completion: {brief(completion)}"
    return reason_in(reply_ok(completion))


@on_output
def stream_finished(reply: ModelReply) -> str | None:
    return "the stream ended with no finish reason" if reply.broke_off else None


@on_output
def reply_not_empty(reply: ModelReply) -> str | None:
    normal, ending = reply.normal, ending_of(reply.completion)
    return EMPTY_REPLY if normal is not None and is_empty_reply(normal, ending) else None


@reported_as("reply_not_cut")
@on_output
def _response_not_cut(reply: ModelReply) -> str | None:
    return _in_any_choice(reply_not_cut, reply)


@reported_as("arguments_fit")
@_with_request
def _offered_tools_fit(reply: ModelReply, request: Request) -> str | None:
    if not reply.calls and len(reply.choices) == 1:
        return None
    # Where the request does not spell out every tool, the arguments must just parse.
    is_known = lists_every_tool(request)
    check = _arguments_check(json.dumps(request["tools"])) if is_known else arguments_parse
    return _in_any_choice(check, reply)


def _in_any_choice(check: StockCheck, reply: ModelReply) -> str | None:
    return next(filter(None, (reason_in(check(choice)) for choice in reply.choices)), None)


@lru_cache(maxsize=64)
def _arguments_check(declared: str) -> StockCheck:
    return arguments_check(json.loads(declared))


@_with_request
def finish_reason_fits(reply: ModelReply, request: Request) -> str | None:
    calls, finish = reply.calls, reply.finish_reason
    if not calls and ending_of(reply.completion) == CALLS:
        return f"the finish reason is {finish!r}, but the reply has no call"
    if calls and rules_out_calls(finish, request):
        return f"the finish reason is {finish!r}, but the reply has calls"
    return None


@_with_request
def no_call_in_text(reply: ModelReply, request: Request) -> str | None:
    if request.get("tools") and not reply.calls and _WRITTEN_CALL.search(reply.text):
        return f"a tool call is written as text: {brief(reply.text)}"
    return None


@on_output
def no_call_repeated(reply: ModelReply) -> str | None:
    asked = [(call.name, call.parsed()) for call in reply.calls]
    repeated = next((call for at, call in enumerate(asked) if call in asked[:at]), None)
    return None if repeated is None else f"one reply makes a call twice: {brief(repeated)}"


@_with_request
def claims_have_evidence(reply: ModelReply, request: Request) -> str | None:
    if not request.get("tools") or reply.calls or not DEED_CLAIMED.search(reply.text):
        return None
    seen = [*normal_history(request), reply.normal]
    a_tool_ran = held_by_server(request) or any(
        field(message, "role") in ("tool", "function") or field(message, HOSTED_CALLS)
        for message in seen
    )
    said = f"the model said {brief(reply.text)}, and no tool has run"
    return None if a_tool_ran else as_note(said)


WIRE_REPLY = (
    _response_ok,
    stream_finished,
    _response_not_cut,
    _offered_tools_fit,
    finish_reason_fits,
    reply_not_empty,
    no_call_in_text,
    no_call_repeated,
    claims_have_evidence,
)
