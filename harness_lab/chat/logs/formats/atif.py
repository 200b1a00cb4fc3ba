"""The Agent Trajectory Interchange Format: steps, each with its calls and what they returned."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.logs.formats.messages import conversation_in
from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.model import RawMessage, ToolCall, content_text, field, tool_message
from harness_lab.chat.request import tools_in
from harness_lab.chat.tasks import PARTS_BY_TURN, PartsByTurn
from harness_lab.core.errors import UsageError, unknown_name

_ROLES = {"system": "system", "user": "user", "agent": "assistant"}


def _recognizes(value: Any) -> bool:
    return isinstance(value, dict) and str(value.get("schema_version")).startswith("ATIF-v1")


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    for value, place in entries:
        yield from _trajectories(value, place)


def _trajectories(trajectory: Any, place: str) -> Iterator[LoggedChat]:
    """A sub-agent's trajectory is a run of its own."""
    messages: list[RawMessage] = []
    unknown: list[str] = []
    for number, step in enumerate(_objects(trajectory, "steps", place), 1):
        messages += _step(step, unknown, f"{place}, step {number}")
    agent = trajectory.get("agent")
    keys = {
        "id": trajectory.get("trajectory_id") or trajectory.get("session_id"),
        "agent": field(agent, "name"),
        "model": field(agent, "model_name"),
        "tools": field(agent, "tool_definitions"),
        "metadata": trajectory.get("extra"),
    }
    given = {key: part for key, part in keys.items() if part}
    read = conversation_in({**given, "messages": messages}, place)
    if "tools" in given:
        # The format has no place for settings, so their absence says nothing.
        read.metadata[PARTS_BY_TURN] = PartsByTurn([{"tools": tools_in(read.metadata["tools"])}])
    yield read._replace(unknown=(*read.unknown, *unknown), read_as=None)
    for number, inner in enumerate(_objects(trajectory, "subagent_trajectories", place), 1):
        yield from _trajectories(inner, f"{place}, sub-agent {number}")


def _objects(holder: Any, key: str, place: str) -> list[dict[str, Any]]:
    listed = field(holder, key) or []
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise UsageError(f'{place}: "{key}" must be a list of objects')
    return listed


def _step(step: dict[str, Any], unknown: list[str], place: str) -> Iterator[RawMessage]:
    if (source := str(step.get("source"))) not in _ROLES:
        raise UsageError(f"{place}: {unknown_name('source', source, _ROLES)}")
    calls = [
        ToolCall(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"), False)
        for call in _objects(step, "tool_calls", place)
    ]
    message: RawMessage = {"role": _ROLES[source], "content": step.get("message") or ""}
    if calls:
        message["content"] = message["content"] or None
        message["tool_calls"] = [call.in_normal_form() for call in calls]
    if not message["content"] and not calls and step.get("reasoning_content"):
        message["reasoning_content"] = step["reasoning_content"]
    yield message

    results = _objects(step.get("observation"), "results", place)
    loose = [_content(result) for result in results if result.get("source_call_id") is None]
    answered = [result.get("source_call_id") for result in results]
    for call_id, result in zip(answered, results, strict=True):
        if call_id is not None:
            name = next((call.name for call in calls if call.id == call_id), None)
            yield tool_message(call_id, name, _content(result))
    if loose and (waiting := [call for call in calls if call.id not in answered]):
        # A terminal gives one screen for a whole batch of commands.
        shared = loose[0] if len(loose) == 1 else "\n".join(map(content_text, loose))
        for at, call in enumerate(waiting):
            yield tool_message(
                call.id, call.name, loose[at] if len(loose) == len(waiting) else shared
            )
    else:
        if loose and source == "agent" and not calls:
            unknown.append("an observation of an action that is no tool call")
        yield from ({"role": "user", "content": content} for content in loose if content)


def _content(result: dict[str, Any]) -> Any:
    """A result may only point to the trajectory of the sub-agent that gave it."""
    if (content := result.get("content")) is not None:
        return content
    return content_text(result.get("subagent_trajectory_ref") or "")


FORMAT = LogFormat(name="ATIF trajectories", recognizes=_recognizes, read=_read, scope="entry")
