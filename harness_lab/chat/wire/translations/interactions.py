"""Gemini's Interactions, read as OpenAI Responses: a list of steps, which the server may hold."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.dialects.openai_responses import call_item, result_item
from harness_lab.chat.events import Event, as_text
from harness_lab.chat.model import RawMessage, field
from harness_lab.chat.wire.translations.translation import Translation

_RENAMED = {"system_instruction": "instructions", "previous_interaction_id": "previous_response_id"}
_ROLES = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
_PARTS = {
    "text": "input_text",
    "image": "input_image",
    **dict.fromkeys(("audio", "document", "video"), "input_file"),
}
# Tools that the provider runs. Those that only look something up leave no trace in a message.
_LOOKUPS = (
    "google_search",
    "google_maps",
    "url_context",
    "file_search",
    "retrieval",
    "tool_search",
)
_ACTING = {"code_execution": "code_interpreter_call", "mcp_server_tool": "mcp_call"}
_CUT = ("incomplete", "budget_exceeded", "requires_continuation")
_UNDER_WAY = ("in_progress", "queued")


def _request(body: RawMessage) -> RawMessage:
    flat = {**(body.get("generation_config") or {}), **body}
    flat.pop("generation_config", None)
    given = body.get("input") or []
    steps = [given] if isinstance(given, dict) else given
    if isinstance(steps, list):
        is_one_turn = steps and all(field(step, "type") in _PARTS for step in steps)
        steps = _items([{"type": "user_input", "content": steps}] if is_one_turn else steps)
    renamed = {_RENAMED.get(key, key): part for key, part in flat.items()}
    return {"model": body.get("agent"), **renamed, "input": steps}


def _items(steps: Sequence[RawMessage]) -> list[RawMessage]:
    return [item for step in steps if (item := _item(step)) is not None]


def _item(step: RawMessage) -> RawMessage | None:
    """A step of another kind stays as it is, so that it is named as unknown."""
    kind = str(step.get("type"))
    if kind in _ROLES:
        content = [_part(part, _ROLES[kind]) for part in step.get("content") or ()]
        return {"type": "message", "role": _ROLES[kind], "content": content}
    if kind == "function_call":
        return call_item(step.get("id"), step.get("name"), as_text(step.get("arguments") or {}))
    if kind == "function_result":
        result = step.get("result")
        has_parts = isinstance(result, list) and all(field(p, "type") in _PARTS for p in result)
        output = [_part(part, "tool") for part in result or ()] if has_parts else as_text(result)
        return {**result_item(step.get("call_id"), output), "name": step.get("name")}
    if kind == "thought":
        return {"type": "reasoning"}
    tool, _, half = kind.rpartition("_")
    if tool in _ACTING and half == "call":
        return {"type": _ACTING[tool], "name": step.get("name")}
    return None if tool in (*_LOOKUPS, *_ACTING) else step


def _part(part: RawMessage, role: str) -> RawMessage:
    kind = part.get("type")
    is_answer = kind == "text" and role == "assistant"
    return {**part, "type": "output_text" if is_answer else _PARTS.get(str(kind), kind)}


def _is_completion(data: Any) -> bool:
    return isinstance(field(data, "steps"), list) and "status" in data


def _completion(interaction: RawMessage) -> RawMessage:
    """A reply may repeat the steps that led up to it."""
    steps = interaction.get("steps") or []
    given = ("user_input", "system_input", "function_result")
    first = max((at + 1 for at, step in enumerate(steps) if step.get("type") in given), default=0)
    status, usage = interaction.get("status"), interaction.get("usage") or {}
    response = {
        "object": "response",
        "id": interaction.get("id"),
        "model": interaction.get("model"),
        "status": "completed" if status in ("requires_action", "idle") else status,
        "output": _items(steps[first:]),
        "usage": {
            "input_tokens": usage.get("total_input_tokens", 0),
            "output_tokens": usage.get("total_output_tokens", 0),
        },
    }
    if status in _CUT:
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if errors := interaction.get("errors"):
        response["error"] = errors[0]
    return response


def _events(events: Sequence[Event]) -> Iterator[Event]:
    interaction: RawMessage = {"status": "in_progress"}
    steps: dict[int, RawMessage] = {}
    error = None
    for data, _ in events:
        kind = field(data, "event_type")
        if kind in ("interaction.created", "interaction.completed"):
            interaction.update(data["interaction"])
        elif kind == "interaction.status_update":
            interaction["status"] = data["status"]
        elif kind == "step.start":
            steps[data["index"]] = dict(data["step"])
        elif kind == "step.delta":
            _add_delta(steps[data["index"]], data["delta"])
        elif kind == "error":
            error = data.get("error") or data
    response = _completion(
        {**interaction, "steps": list(steps.values()) or interaction.get("steps")}
    )
    yield _event("response.created", response={**response, "output": [], "status": "in_progress"})
    for index, item in enumerate(response["output"]):
        yield _event("response.output_item.done", output_index=index, item=item)
    if error is not None:
        yield _event("error", error=error)
    elif (status := response["status"]) not in _UNDER_WAY:
        last = status if status in ("completed", "incomplete") else "failed"
        yield _event(f"response.{last}", response=response)


def _add_delta(step: RawMessage, delta: RawMessage) -> None:
    if delta.get("type") == "arguments_delta":
        so_far = step["arguments"] if isinstance(step.get("arguments"), str) else ""
        step["arguments"] = so_far + (delta.get("arguments") or "")
    elif delta.get("type") in _PARTS:
        parts = list(step.get("content") or ())
        if parts and parts[-1].get("type") == delta["type"] == "text":
            delta = {**delta, "text": parts.pop()["text"] + delta["text"]}
        step["content"] = [*parts, delta]


def _event(kind: str, **fields: Any) -> Event:
    return Event({"type": kind, **fields}, kind)


TRANSLATION = Translation(
    name="interactions",
    read_as="responses",
    request=_request,
    is_completion=_is_completion,
    completion=_completion,
    is_stream=lambda event: str(field(event.data, "event_type")).startswith(
        ("interaction.", "step.")
    ),
    events=_events,
)
