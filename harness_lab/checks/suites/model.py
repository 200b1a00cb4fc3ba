"""The stock checks of the model layer."""

from collections.abc import Mapping
from typing import Any

from harness_lab.chat.messages import calls_in, ending_of, finish_reason_of, is_empty_reply
from harness_lab.chat.model import CALLS, HOSTED_CALLS, field, listed_calls, with_calls
from harness_lab.checks.answers import DEED_CLAIMED, unfounded_claim
from harness_lab.checks.replies import (
    arguments_fit,
    arguments_parse,
    reply_not_cut,
    reply_ok,
)
from harness_lab.checks.stock import (
    StockCheck,
    as_note,
    mismatch,
    on_output,
    reason_in,
    reported_as,
)
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import Blame, Check, RunCheck
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call

EMPTY_REPLY = "the reply has no text and no tool call"


@reported_as("reply_not_cut")
@on_output
def _whole_reply_not_cut(reply: Any) -> str | None:
    """The reply is whole here, so the request need not be searched for a finish reason."""
    return reason_in(reply_not_cut(reply)) if finish_reason_of(reply) else None


@reported_as("reply_ok")
@on_output
def _ok_but_for_copies(reply: Any) -> str | None:
    """A model gives each call a new id, even one that repeats another. So a call that is there
    twice, id and all, was stored twice, and `calls_paired` says so of the history."""
    reason = reason_in(reply_ok(reply))
    if reason and isinstance(reply, dict) and isinstance(calls := listed_calls(reply), list):
        once = [call for at, call in enumerate(calls) if call not in calls[:at]]
        return reason_in(reply_ok(with_calls(reply, once)))
    return reason


# For a reply that a log recorded.
RECORDED_REPLY = [_ok_but_for_copies, _whole_reply_not_cut, arguments_parse]


def _claims_have_evidence(run: Run) -> Blame | bool | str:
    def is_evidence(call: Call) -> bool:
        # The recorded model cannot know that this run's guardrail refused its call.
        return call.layer == "guardrail"

    # A tool that the provider ran is no step.
    if isinstance(run.case, list) and any(field(message, HOSTED_CALLS) for message in run.case):
        return True

    claim = unfounded_claim(run, DEED_CLAIMED, is_evidence)
    if isinstance(claim, Blame):
        return Blame(as_note(claim.reason), claim.call)
    return as_note(claim) if claim else True


# For a run that re-enacts a recorded conversation.
CLAIMS_BORNE_OUT = RunCheck("model", "claims_have_evidence", _claims_have_evidence)


@on_output
def reply_is_text(reply: Any) -> str | None:
    """The views show content as text whatever its parts, so anything else is damage."""
    if not isinstance(reply.get("content"), str | None):
        return mismatch(("content",), "text", reply["content"])
    for position, call in enumerate(calls_in(reply)):
        if not isinstance(call.id, str | None):
            return mismatch((CALLS, position, "id"), "text", call.id)
    return None


# For a reply that a framework hands on.
REPLY_SHAPE = [reply_ok, reply_is_text]


@on_output
def reply_not_empty(reply: Any) -> str | None:
    return EMPTY_REPLY if is_empty_reply(reply, ending_of(reply)) else None


def reply_checks(tools: Mapping[str, Any], *, all_known: bool = True) -> tuple[Check, ...]:
    """What a framework may recover from, by asking the model again.

    `tools` has the JSON Schema of each tool's arguments, or None where that is unknown.
    """

    @reported_as("arguments_fit")
    @on_output
    def called_tools_fit(reply: Any) -> str | None:
        called = [call.name for call in calls_in(reply) if isinstance(call.name, str)]
        schemas = {
            name: tools.get(name) or True for name in called if name in tools or not all_known
        }
        return reason_in(arguments_check(schemas)(reply))

    return reply_not_empty, called_tools_fit


def arguments_check(tools: Any) -> StockCheck:
    """A schema that cannot be used is not the model's fault, so then arguments must just parse."""
    try:
        return arguments_fit(tools)
    except UsageError:
        return arguments_parse
