"""The agent loop. Model replies and tool results come from the recording."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from harness_lab.adapters.conversation.shared_case import SharedCase, Transcript, running
from harness_lab.adapters.request_steps import cross_parts
from harness_lab.chat.messages import RawMessage, ToolCall, calls_in
from harness_lab.chat.model import listed_calls
from harness_lab.chat.request import Parts, instructions_text, with_instructions
from harness_lab.chat.tasks import LoggedCase
from harness_lab.core.records.step import Body

# Not an argument of the steps: no check may see what the recording says they will return.
_recorded: ContextVar[Any] = ContextVar("recorded")

_NO_RESULT = "Error: the recording has no result for this call"


def play_recording(_request: Any) -> Any:
    """The body of the model step and of every tool step."""
    return _recorded.get()


@dataclass(frozen=True, slots=True)
class AgentLoop:
    """Re-enacts a logged conversation, stage by stage.

    No stage changes its argument. `guardrail` and `verify` give a reason to refuse, or None.
    """

    prompt: Body
    context: Body
    model: Body
    guardrail: Callable[[RawMessage], str | None]
    tool_named: Callable[[str], Body]
    verify: Callable[[list[RawMessage]], str | None]

    def __call__(self, recording: list[RawMessage]) -> dict[str, Any]:
        token = running.set(recording if type(recording) is SharedCase else None)
        try:
            return self._reenact(recording)
        finally:
            running.reset(token)

    def _reenact(self, recording: list[RawMessage]) -> dict[str, Any]:
        history = Transcript(recording)
        requests: list[Any] = []
        dispatched: list[RawMessage] = []
        changes: dict[int, Parts] = {}
        has_instructions = bool(instructions_text(recording))
        for recorded, results in _turns(recording):
            if recorded["role"] == "assistant":
                sent, turn = self.context(self.prompt(history.so_far())), len(requests)
                parts = {"instructions": instructions_text(sent)} if has_instructions else {}
                if isinstance(recording, LoggedCase):
                    parts |= recording.parts_at(turn)
                if changed := cross_parts(parts):
                    changes[turn] = changed
                    if "instructions" in changed and isinstance(sent, list):
                        sent = with_instructions(sent, changed["instructions"])
                requests.append(sent)
                reply = _played(self.model, sent, recorded)
                history.add([reply, *self._results(reply, recorded, results, dispatched)])
            else:
                history.add([recorded, *results])
        self.verify(history.so_far())
        answer = {"requests": requests, "dispatched": dispatched}
        # Tools and settings are no part of the messages, and a fault in them must still show.
        return {**answer, "changed": list(changes.items())} if changes else answer

    def _results(
        self,
        reply: RawMessage,
        recorded: RawMessage,
        results: list[RawMessage],
        dispatched: list[RawMessage],
    ) -> list[RawMessage]:
        """In the log's order. A result that answers no recorded call stays where the log has it."""
        calls = listed_calls(reply) or ()
        if not calls and not results:
            return []
        places = _places(calls_in(recorded), results)
        answered = {place for _, place in places}
        given = {at: result for at, result in enumerate(results) if at not in answered}
        for position, call in enumerate(calls):
            refusal = self.guardrail(call)
            if refusal is None:
                dispatched.append(call)
            # By position, so that a damaged call still meets the result that the log has for it.
            if position >= len(places):
                extra = {"role": "tool", "tool_call_id": call.get("id"), "content": _NO_RESULT}
                given[len(results) + position] = extra
                continue
            name, place = places[position]
            if place is None:
                continue
            if refusal is None:
                content = _played(self.tool_named(name), call, results[place].get("content"))
            else:
                content = f"Refused: {refusal}"
            given[place] = _result_with(results[place], call.get("id"), content)
        return [given[place] for place in sorted(given)]


def _result_with(recorded: RawMessage, call_id: Any, content: Any) -> RawMessage:
    is_its_own = isinstance(call_id, str) and recorded.get("tool_call_id") == call_id
    if is_its_own and "content" in recorded and recorded["content"] is content:
        return recorded
    return {**recorded, "tool_call_id": call_id, "content": content}


def _played(step: Body, argument: Any, recorded: Any) -> Any:
    token = _recorded.set(recorded)
    try:
        return step(argument)
    finally:
        _recorded.reset(token)


def _turns(recording: list[RawMessage]) -> Iterator[tuple[RawMessage, list[RawMessage]]]:
    """Each message with the tool results that follow it."""
    starts = [at for at, message in enumerate(recording) if at == 0 or message["role"] != "tool"]
    for start, end in zip(starts, [*starts[1:], len(recording)], strict=False):
        yield recording[start], recording[start + 1 : end]


def _places(calls: list[ToolCall], results: list[RawMessage]) -> list[tuple[str, int | None]]:
    """Each call's tool, and which result is its own. Some servers give every call an empty id."""
    free = list(range(len(results)))
    places = []
    for call in calls:
        place = next((at for at in free if results[at].get("tool_call_id") == call.id), None)
        if place is not None:
            free.remove(place)
        places.append((str(call.name), place))
    return places
