"""OpenHands' events, of version 0 and of its SDK: in a list, or a file for each in a folder."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.logs.sessions import Happening, session
from harness_lab.chat.model import content_text, field, text_of, tool_call, tool_message
from harness_lab.chat.refusals import error_in_text

Event = dict[str, Any]

_ROLES = {"user": "user", "agent": "assistant"}


def _is_event(value: Any) -> bool:
    if not isinstance(value, dict) or value.get("source") not in (*_ROLES, "environment", "hook"):
        return False
    return "id" in value and any(key in value for key in ("action", "observation", "kind"))


def _events_in(value: Any) -> list[Event]:
    """An evaluation's output has the list under `history`."""
    listed = field(value, "history") or value
    return listed if isinstance(listed, list) and listed and _is_event(listed[0]) else []


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    files: dict[str, list[Event]] = defaultdict(list)
    for value, place in entries:
        if events := _events_in(value):
            keys = {"id": field(value, "instance_id"), "error": field(value, "error")}
            yield _conversation(events, keys, place)
        else:
            files[place.rpartition(", line ")[0]].append(value)
    sessions: dict[str, list[Event]] = defaultdict(list)
    for file, events in files.items():
        sessions[file if len(events) > 1 else os.path.dirname(file)] += events
    for place, events in sessions.items():
        # Version 0 names the files by number, and 10 is listed before 2.
        is_numbered = all(isinstance(event["id"], int) for event in events)
        ordered = sorted(events, key=lambda event: event["id"]) if is_numbered else events
        yield _conversation(ordered, {"id": place}, place)


def _conversation(events: list[Event], keys: dict[str, Any], place: str) -> LoggedChat:
    happened: list[Happening] = []
    unknown = []
    replies: dict[Any, dict[str, Any]] = {}
    for event in events:
        if (reason := _failure_in(event)) is not None:
            error = error_in_text("", reason)
            happened += [error] if error else []
            keys = keys if error else {**keys, "error": reason}
        elif "kind" in event:
            happened += _from_sdk(event, replies)
        elif _is_bare_action(event):
            unknown.append("an action that is no tool call")
        else:
            happened += _from_version_0(event, replies)
    return session(happened, keys, place, unknown)


def _failure_in(event: Event) -> str | None:
    if event.get("kind") == "ConversationErrorEvent":
        return f"{event['code']}: {event['detail']}"
    extras = event.get("extras")
    if field(extras, "agent_state") == "error":
        return str(field(extras, "reason") or "the agent stopped in the state error")
    return None


def _is_bare_action(event: Event) -> bool:
    """Before function calling, an action kept nothing of the reply that it came from."""
    has_effect = event.get("action") in ("run", "run_ipython", "read", "write", "edit", "browse")
    return has_effect and event["source"] == "agent" and not event.get("tool_call_metadata")


def _from_version_0(event: Event, replies: dict[Any, dict[str, Any]]) -> list[Happening]:
    made, action = event.get("tool_call_metadata"), event.get("action")
    args = event.get("args") or {}
    if action in ("system", "message"):
        role = "system" if action == "system" else _ROLES.get(event["source"], "user")
        return [{"role": role, "content": args["content"]}]
    if action == "finish":
        # The call that ends the task gets no result, and the user may go on after it.
        said = args.get("final_thought") or args.get("thought") or event.get("message")
        return [{"role": "assistant", "content": said}] if said else []
    if not made:
        return []
    if action is None:
        return [tool_message(made["tool_call_id"], made["function_name"], event["content"])]
    response = made["model_response"]
    choice = response["choices"][0]
    calls = choice["message"].get("tool_calls") or []
    own = [call for call in calls if call["id"] == made["tool_call_id"]]
    reply = {"content": choice["message"].get("content"), "tool_calls": own}
    cut = {"finish_reason": "length"} if choice.get("finish_reason") == "length" else {}
    # Some servers give every response the same id.
    return _joined({**reply, **cut}, (response.get("id"), *(c["id"] for c in calls)), replies)


def _from_sdk(event: Event, replies: dict[Any, dict[str, Any]]) -> list[Happening]:
    if event["kind"] == "SystemPromptEvent":
        return [{"role": "system", "content": event["system_prompt"]["text"]}]
    if event["kind"] == "MessageEvent":
        message = event["llm_message"]
        thought = {"reasoning_content": r} if (r := message.get("reasoning_content")) else {}
        return [{"role": message["role"], "content": message["content"], **thought}]
    if event["kind"] == "ActionEvent":
        # Early releases keep the call in OpenAI's form.
        call = event["tool_call"].get("function") or event["tool_call"]
        made = tool_call(event["tool_call_id"], call["name"], call["arguments"])
        reply = {"content": text_of(event.get("thought")) or None, "tool_calls": [made]}
        return _joined(reply, event["llm_response_id"], replies)
    if event["kind"] not in ("ObservationEvent", "UserRejectObservation", "AgentErrorEvent"):
        return []
    seen = event.get("observation")
    said = event.get("error") or event.get("rejection_reason") or text_of(field(seen, "content"))
    result = tool_message(event["tool_call_id"], event["tool_name"], said or content_text(seen))
    return [{**result, "is_error": True} if seen is None or seen.get("is_error") else result]


def _joined(piece: dict[str, Any], key: Any, replies: dict[Any, dict[str, Any]]) -> list[Happening]:
    """Each call of a reply is an event of its own."""
    reply = replies.get(key)
    if reply and not any(call in reply["tool_calls"] for call in piece["tool_calls"]):
        reply["tool_calls"] += piece["tool_calls"]
        return []
    replies.clear()
    replies[key] = {"role": "assistant", **piece}
    return [replies[key]]


FORMAT = LogFormat(
    name="OpenHands events",
    recognizes=lambda value: _is_event(value) or bool(_events_in(value)),
    read=_read,
)
