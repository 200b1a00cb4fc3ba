"""The agent loop. Model replies and tool results come from the recording."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from harness_lab.checks.model import objection_in
from harness_lab.checks.step import Body
from harness_lab.records.messages import Message
from harness_lab.runtime.running import block_on
from harness_lab.values.snapshot import copy_of

# Not an argument of the steps: no check may see what the recording says they will return.
_recorded: ContextVar[Any] = ContextVar("recorded")


def play_recording(_request: Any) -> Any:
    """The body of the model step and of every tool step."""
    return copy_of(_recorded.get())


@dataclass(frozen=True, slots=True)
class AgentLoop:
    prompt: Body
    context: Body
    model: Body
    guardrail: Body
    tool_named: Callable[[str], Body]
    verify: Body

    def __call__(self, recording: list[Message]) -> dict[str, Any]:
        history: list[Message] = []
        requests, dispatched = [], []
        for recorded, results in _turns(recording):
            if recorded["role"] != "assistant":
                history += [recorded, *results]
                continue
            request = _call(self.context, _call(self.prompt, copy_of(history)))
            requests.append(request)
            reply = _played(self.model, request, recorded)
            history.append(reply)
            for position, call in enumerate(reply.get("tool_calls") or ()):
                name, result = _recorded_result(recorded, position, results)
                refusal = objection_in(_call(self.guardrail, call))
                if refusal is None:
                    dispatched.append(call)
                if result is not None:
                    if refusal is None:
                        content = _played(self.tool_named(name), call, result.get("content"))
                    else:
                        content = f"Refused: {refusal}"
                    history.append({**result, "tool_call_id": call["id"], "content": content})
            history += [extra for extra in results if not _answers(extra, recorded)]
        _call(self.verify, history)
        return {"requests": requests, "dispatched": dispatched}


def _call(step: Body, argument: Any) -> Any:
    output = step(argument)
    return block_on(output) if hasattr(output, "cr_await") else output


def _played(step: Body, argument: Any, recorded: Any) -> Any:
    token = _recorded.set(recorded)
    try:
        return step(argument)
    finally:
        _recorded.reset(token)


def _turns(recording: list[Message]) -> Iterator[tuple[Message, list[Message]]]:
    """Each message with the tool results that follow it."""
    starts = [at for at, message in enumerate(recording) if at == 0 or message["role"] != "tool"]
    for start, end in zip(starts, [*starts[1:], len(recording)], strict=False):
        yield recording[start], recording[start + 1 : end]


def _recorded_result(
    recorded: Message, position: int, results: list[Message]
) -> tuple[str, Message | None]:
    """Found by position, so that a damaged call still meets the result that the log has for it."""
    calls = recorded.get("tool_calls") or []
    if position >= len(calls):
        return "", None
    call = calls[position]
    name = str((call.get("function") or {}).get("name"))
    return name, next((r for r in results if r.get("tool_call_id") == call.get("id")), None)


def _answers(result: Message, recorded: Message) -> bool:
    return any(result.get("tool_call_id") == c.get("id") for c in recorded.get("tool_calls") or ())
