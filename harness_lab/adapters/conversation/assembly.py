"""`hl.log_bench`: the loop's steps, with the stock checks for each layer."""

from collections.abc import Callable
from functools import cache
from typing import Any

from harness_lab.adapters.conversation.loop import AgentLoop, play_recording
from harness_lab.adapters.conversation.stages import checker, rewriter
from harness_lab.bench import Bench
from harness_lab.chat.messages import Message
from harness_lab.chat.tasks import LoggedCase
from harness_lab.checks.replies import arguments_parse
from harness_lab.checks.suites.behaviour import behaviour_checks
from harness_lab.checks.suites.context import ENDS_PAIRED, WHOLE_CONTEXT, last_turn_paired
from harness_lab.checks.suites.model import CLAIMS_BORNE_OUT, RECORDED_REPLY, declared_tools
from harness_lab.checks.suites.prompt import WHOLE_PROMPT
from harness_lab.checks.suites.tool import is_content
from harness_lab.files.writing import FilePath
from harness_lab.logs.conversations import Conversation, read_conversations
from harness_lab.records.step import Body
from harness_lab.runtime.layer import layer

RECORDING_NOTE = (
    "Model replies and tool results come from the log. A recording cannot show how the model "
    "would have reacted to a fault."
)

_UNPARSED_CALL = {"id": "1", "type": "function", "function": {"name": "tool", "arguments": "{"}}
_ORPHAN_RESULT = [{"role": "tool", "tool_call_id": "1", "content": ""}]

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
    return conversation_bench(read_conversations(path), prompt, context, guardrail, verify, checks)


def conversation_bench(
    conversations: list[Conversation],
    prompt: Body | None = None,
    context: Body | None = None,
    guardrail: Body | None = None,
    verify: Body | None = None,
    checks: Any = None,
) -> Bench:
    """As `log_bench`, for a log that has been read."""
    tools = declared_tools([c.metadata.get("tools") for c in conversations])
    return Bench(
        agent_loop(prompt, context, guardrail, verify),
        cases=[LoggedCase(c.messages, c.metadata) for c in conversations],
        checks=[
            ENDS_PAIRED,
            CLAIMS_BORNE_OUT,
            tools or None,
            checks,
            behaviour_checks(recorded=True),
        ],
        notes=[RECORDING_NOTE],
    )


def agent_loop(
    prompt: Body | None = None,
    context: Body | None = None,
    guardrail: Body | None = None,
    verify: Body | None = None,
) -> AgentLoop:
    @cache
    def tool_named(name: str) -> Body:
        # No reference: the log would be the bench's knowledge, not the harness's.
        return layer("tool", step=f"tool:{name}", contract=is_content)(play_recording)

    return AgentLoop(
        prompt=rewriter("prompt", prompt, WHOLE_PROMPT),
        context=rewriter("context", context, WHOLE_CONTEXT),
        model=layer("model", step="model", contract=RECORDED_REPLY)(play_recording),
        guardrail=checker("guardrail", guardrail, _allow_parsed_calls, _UNPARSED_CALL),
        tool_named=tool_named,
        verify=checker("verify", verify, last_turn_paired, _ORPHAN_RESULT),
    )


def _allow_parsed_calls(call: Message) -> bool | str:
    return arguments_parse(call)
