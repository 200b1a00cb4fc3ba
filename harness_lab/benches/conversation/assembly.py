"""`hl.log_bench`: the loop's steps, with the stock checks for each layer."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from harness_lab import checks as stock
from harness_lab.benches.conversation.loop import AgentLoop, play_recording
from harness_lab.checks.model import objection_in
from harness_lab.checks.step import Body, compile_settings
from harness_lab.files.writing import FilePath
from harness_lab.logs.conversations import read_conversations
from harness_lab.records.messages import Message
from harness_lab.runtime.layer import boundary, layer, step_behind
from harness_lab.sweep.bench import Bench
from harness_lab.values.describe import brief

RECORDING_NOTE = (
    "Model replies and tool results come from the log. A recording cannot show how the model "
    "would have reacted to a fault."
)

Rewriter = Callable[[list[Message]], Any]


def log_bench(
    path: FilePath,
    *,
    prompt: Rewriter | None = None,
    context: Rewriter | None = None,
    guardrail: Callable[[Message], Any] | None = None,
    verify: Callable[[list[Message]], Any] | None = None,
    checks: Any = None,
) -> Bench:
    """A bench that re-enacts the conversations in a log. It needs no API key and no tool code.

    Before each recorded assistant message, `prompt` and then `context` take the OpenAI chat
    messages so far and return messages. `guardrail` takes a tool call and `verify` the finished
    conversation; both answer as a predicate does. The answer is what the model was sent and which
    calls were dispatched.
    """
    recordings = [conversation.messages for conversation in read_conversations(path)]
    loop = agent_loop(prompt, context, guardrail, verify)
    return Bench(loop, cases=recordings, checks=checks, notes=[RECORDING_NOTE])


def agent_loop(
    prompt: Body | None = None,
    context: Body | None = None,
    guardrail: Body | None = None,
    verify: Body | None = None,
) -> AgentLoop:
    @cache
    def tool_named(name: str) -> Body:
        # No reference: the log would be the bench's knowledge, not the harness's.
        return layer("tool", step=f"tool:{name}", contract=_is_content)(play_recording)

    rewriter = {"contract": stock.well_formed, "relation": [stock.instructions_kept, _pairs_kept]}
    checker = {"contract": _is_verdict, "rejects": _says_no}
    return AgentLoop(
        prompt=_step("prompt", prompt, _unchanged, rewriter),
        context=_step(
            "context",
            context,
            _unchanged,
            {
                **rewriter,
                "relation": [stock.instructions_kept],
                "contract": [stock.well_formed, stock.calls_paired],
            },
        ),
        model=layer("model", step="model", contract=[_is_reply, stock.arguments_parse])(
            play_recording
        ),
        guardrail=_step("guardrail", guardrail, _allow_parsed_calls, checker),
        tool_named=tool_named,
        verify=_step("verify", verify, _verify_pairs, checker),
    )


def _step(name: str, users: Body | None, default: Body, keywords: dict[str, Any]) -> Body:
    """A function that is already a step keeps its own checks, and gets the stock ones too."""
    if (declared := step_behind(users)) is not None:
        return boundary(replace(declared.extended(compile_settings(keywords)), layer=name))
    return layer(name, step=name, pure=users is None, **keywords)(users or default)


def _unchanged(messages: list[Message]) -> list[Message]:
    return list(messages)


def _allow_parsed_calls(call: Message) -> bool | str:
    return stock.arguments_parse(call)


def _verify_pairs(conversation: list[Message]) -> bool | str:
    # A log may end on a call whose result never came.
    return stock.calls_paired(conversation) is True or stock.calls_paired(conversation[:-1])


def _pairs_kept(messages: list[Message], history: list[Message]) -> bool | str:
    """A history that arrives unpaired was stored that way, which is no fault of the prompt."""
    verdict = stock.calls_paired(messages)
    return verdict is True or stock.calls_paired(history) is not True or verdict


def _is_reply(reply: Any) -> bool | str:
    is_reply = isinstance(reply, dict) and reply.get("role") == "assistant"
    return is_reply or f"expected an assistant message, got {brief(reply)}"


def _is_content(content: Any) -> bool | str:
    is_parts = isinstance(content, list) and all(isinstance(part, dict) for part in content)
    return isinstance(content, str) or is_parts or f"expected text, got {brief(content)}"


def _is_verdict(answer: Any) -> bool | str:
    return isinstance(answer, bool | str) or f"expected a verdict, got {brief(answer)}"


def _says_no(answer: Any) -> bool:
    return objection_in(answer) is not None
