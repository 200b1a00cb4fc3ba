"""The stock checks that apply to each layer of a re-enacted conversation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness_lab import checks as stock
from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    Message,
    field,
    finish_reason_of,
    role_of,
)
from harness_lab.checks.answers import DEED_CLAIMED, unfounded_claim
from harness_lab.checks.messages import pairing_fault
from harness_lab.checks.past_calls import changed_call
from harness_lab.checks.replies import schemas_by_name
from harness_lab.checks.stock import CallInputs, StockCheck, on_output, on_output_and_inputs
from harness_lab.checks.verdicts import verdict_of
from harness_lab.errors import UsageError
from harness_lab.records.check import Blame, Check, RunCheck
from harness_lab.records.objection import Objection
from harness_lab.records.run import Run
from harness_lab.records.trace import Call
from harness_lab.values.describe import brief


def _unless_unchanged(*relations: StockCheck) -> Check:
    """Most turns pass through untouched, and then one comparison settles every relation."""

    def messages_kept(output: Any, inputs: CallInputs) -> str | None:
        if output == inputs.values[-1]:
            return None
        for relation in relations:
            if reason := relation.judge(output, inputs):
                return Objection.reworded(reason, f"{relation.rule}: {reason}", rule=relation.rule)
        return None

    return on_output_and_inputs(messages_kept)


@on_output
def opens_well(output: Any) -> str | None:
    """A log may open with the assistant, so an empty list is left to `not_emptied`."""
    if not isinstance(output, list | tuple) or (output and not isinstance(output[0], dict)):
        return f"expected a list of OpenAI chat messages, got {brief(output)}"
    has_instructions = output and output[0].get("role") in INSTRUCTION_ROLES
    return _reason(stock.well_formed(output[:1])) if has_instructions else None


@on_output
def well_formed(output: Any) -> str | None:
    return _reason(stock.well_formed(output)) if output else None


def _reason(answer: bool | str) -> str | None:
    return answer if isinstance(answer, str) else None


def _unless_stored_so(check: StockCheck) -> StockCheck:
    """A history that fails the check on the way in was stored that way: no fault of the prompt."""

    def judge(output: Any, inputs: CallInputs) -> str | None:
        reason = check.judge(output, inputs)
        return reason if reason and check(inputs.values[-1]) is True else None

    return replace(on_output_and_inputs(judge), rule=check.rule)


@on_output_and_inputs
def not_emptied(output: Any, inputs: CallInputs) -> str | None:
    return None if output else "no message is left"


@on_output_and_inputs
def past_calls_kept(output: Any, inputs: CallInputs) -> str | None:
    return changed_call(output, inputs, may_clear=True)


_KEPT = (
    not_emptied,
    stock.instructions_kept,
    stock.no_error_as_summary,
    stock.latest_turn_kept,
    stock.no_template_residue,
)
_SHAPE = (well_formed, stock.calls_paired)
PROMPT = [
    opens_well,
    _unless_unchanged(*map(_unless_stored_so, _SHAPE), *_KEPT, stock.past_calls_kept),
]
CONTEXT = [opens_well, *_SHAPE, _unless_unchanged(*_KEPT, past_calls_kept)]


@on_output
def reply_not_cut(reply: Any) -> str | None:
    """The reply is whole here, so the request need not be searched for a finish reason."""
    return _reason(stock.reply_not_cut(reply)) if finish_reason_of(reply) else None


MODEL = [stock.reply_ok, reply_not_cut, stock.arguments_parse]


def is_content(content: Any) -> bool | str:
    is_parts = isinstance(content, list) and all(field(part, "type") for part in content)
    return isinstance(content, str) or is_parts or f"expected text or parts, got {brief(content)}"


def is_verdict(answer: Any) -> bool | str:
    # A string is a reason to refuse, so "ok" would mean the opposite of what it says.
    is_one = isinstance(answer, bool) or (isinstance(answer, str) and verdict_of(answer) != "pass")
    return is_one or f"expected True, False or a reason to refuse, got {brief(answer)}"


def last_turn_paired(conversation: list[Message]) -> bool | str:
    """No request holds the last reply and what follows it. The log may end on a waiting call."""
    replies = (at for at, m in enumerate(conversation) if role_of(m) == "assistant")
    start = max(replies, default=0)
    # Padding keeps the positions in the reason those of the whole conversation.
    return pairing_fault([{"role": "user"}] * start + conversation[start:], open_end=True) or True


def _claims_have_evidence(run: Run) -> Blame | bool | str:
    def is_evidence(call: Call) -> bool:
        # The recorded model cannot know that this run's guardrail refused its call.
        return call.layer == "guardrail"

    return unfounded_claim(run, DEED_CLAIMED, is_evidence) or True


WHOLE_RUN = [
    RunCheck("context", "calls_paired", lambda run: last_turn_paired(run.case), "contract"),
    RunCheck("model", "claims_have_evidence", _claims_have_evidence),
]


def declared_tools(tool_lists: Sequence[Any]) -> dict[str, Any]:
    """Where every conversation lists its tools, arguments must fit a schema given for the name."""
    if not all(tools and isinstance(tools, list) for tools in tool_lists):
        return {}
    by_name: dict[str, list[Any]] = {}
    try:
        for tools in tool_lists:
            for name, schema in schemas_by_name(tools).items():
                if schema not in by_name.setdefault(name, []):
                    by_name[name].append(schema)
        # With two versions of a tool in the log, a call does not say which one it meant.
        schemas = {name: found[0] if len(found) == 1 else True for name, found in by_name.items()}
        return {"model": {"contract": stock.arguments_fit(schemas)}}
    except UsageError:
        return {}  # The log's own schemas are extra evidence; it can be re-enacted without them.
