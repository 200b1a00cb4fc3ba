"""Gemini CLI's session files: one JSON object, or lines that add, replace and patch messages."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.logs.sessions import Happening, session
from harness_lab.chat.model import field, text_of
from harness_lab.chat.refusals import error_in_text

Record = dict[str, Any]

_TYPES = ("user", "gemini", "info", "error", "warning")
_EDITS = ("$set", "$rewindTo", "$patch")


def _recognizes(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_message = value.get("type") in _TYPES and {"id", "timestamp", "content"} <= value.keys()
    is_head = {"sessionId", "projectHash"} <= value.keys()
    return is_head or (is_message and "role" not in value) or any(key in value for key in _EDITS)


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    sessions: dict[Any, dict[Any, Record]] = {}
    session_id = None
    for line, _ in entries:
        session_id = line["sessionId"] if "projectHash" in line else session_id
        _apply(line, sessions.setdefault(session_id, {}))
    for session_id, records in sessions.items():
        listed = list(records.values())
        unknown = [str(record["type"]) for record in listed if record["type"] not in _TYPES]
        yield session(_happenings(listed), {"id": session_id}, entries[0].place, unknown)


def _apply(line: Record, records: dict[Any, Record]) -> None:
    if "$rewindTo" in line:
        while records and records.popitem()[0] != line["$rewindTo"]:
            pass
    elif "$patch" in line:
        _patch(line["$patch"], records)
    elif "type" in line:
        records[line["id"]] = line
    elif (whole := line.get("$set", line).get("messages")) is not None:
        records.clear()
        records.update((record.get("id", at), record) for at, record in enumerate(whole))


def _patch(patch: Record, records: dict[Any, Record]) -> None:
    for update in (patch, *patch.get("updates", ())):
        if record := records.get(update.get("id")):
            record["content"] = update.get("content", record["content"])
            changed = {call["id"]: call for call in update.get("toolCalls", ())}
            for call in record.get("toolCalls", ()):
                call.update(changed.get(call["id"], {}))
    for removed in patch.get("removeIds", ()):
        records.pop(removed, None)
    for moved in filter(records.__contains__, patch.get("orderIds", ())):
        records[moved] = records.pop(moved)


def _happenings(records: list[Record]) -> Iterator[Happening]:
    # Some versions keep a call and its result a second time, as parts of the messages.
    listed = {call["id"] for record in records for call in record.get("toolCalls") or ()}
    for record in records:
        parts = [part for part in _parts(record.get("content")) if _id_in(part) not in listed]
        calls = record.get("toolCalls") or []
        if record["type"] == "gemini":
            parts += [
                {"functionCall": {k: c.get(k) for k in ("id", "name", "args")}} for c in calls
            ]
            thought = [{"thought": True}] if record.get("thoughts") else []
            yield {"role": "model", "parts": parts or thought}
            if results := [result for call in calls for result in _result(call)]:
                yield {"role": "user", "parts": results}
        elif record["type"] == "user" and parts:
            yield {"role": "user", "parts": parts}
        # The screen also shows errors that are not the provider's, such as a mistyped command.
        elif record["type"] == "error" and (error := error_in_text("", text_of(parts))):
            yield error


def _parts(content: Any) -> list[Record]:
    listed = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in listed if part]


def _id_in(part: Record) -> Any:
    return field(part.get("functionCall") or part.get("functionResponse"), "id")


def _result(call: Record) -> list[Record]:
    """The record of one call may list the results of its whole batch."""
    parts = _parts(call.get("result"))
    own = [p for p in parts if "functionResponse" in p and _id_in(p) in (None, call["id"])]
    if own:
        response = own[0]["functionResponse"].get("response")
    elif parts:
        response = {"output": text_of(parts)}
    elif call.get("status") in ("cancelled", "error"):
        response = {"error": call["status"]}
    else:
        return []
    return [{"functionResponse": {"id": call["id"], "name": call["name"], "response": response}}]


FORMAT = LogFormat(name="Gemini CLI sessions", recognizes=_recognizes, read=_read, scope="file")
