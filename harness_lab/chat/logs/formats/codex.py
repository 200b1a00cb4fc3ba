"""Codex's rollout files: Responses items, each in an envelope, among the events of its screen."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.dialects.openai_responses import RESULT, result_item
from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.logs.sessions import Happening, session
from harness_lab.chat.messages import calls_in, field, results_in
from harness_lab.chat.refusals import error_in_body

# Codex writes these among the items, and never sends them.
_OWN_ITEMS = ("ghost_snapshot", "other")


def _recognizes(value: Any) -> bool:
    return isinstance(value, dict) and {"timestamp", "type", "payload"} <= value.keys()


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    lines = [(line["type"], line["payload"]) for line, _ in entries]
    if not any(kind == "response_item" for kind, _ in lines):
        return
    meta: dict[str, Any] = next((payload for kind, payload in lines if kind == "session_meta"), {})
    instructions = field(meta.get("base_instructions"), "text") or meta.get("instructions")
    opening = [{"role": "system", "content": instructions}] if instructions else []
    yield session([*opening, *_happenings(lines)], {"id": meta.get("id")}, entries[0].place)


def _happenings(lines: list[tuple[str, Any]]) -> Iterator[Happening]:
    answered = {
        r.call_id for kind, item in lines if kind == "response_item" for r in results_in(item)
    }
    waiting: list[Any] = []
    for kind, payload in lines:
        event = field(payload, "type") if kind == "event_msg" else None
        if kind == "response_item" and payload["type"] not in _OWN_ITEMS:
            waiting += [call.id for call in calls_in(payload) if call.id not in answered]
            yield _item(payload)
        elif event == "turn_aborted":
            # This is what Codex sends for a call that the user interrupted.
            yield from (result_item(call_id, "aborted") for call_id in waiting)
            waiting = []
        elif event == "error":
            yield error_in_body(None, {"message": payload["message"]})
        elif event in ("task_started", "task_complete"):
            waiting = []


def _item(item: dict[str, Any]) -> dict[str, Any]:
    """Early versions wrap a result's text, beside a flag of success."""
    if item["type"] == RESULT and isinstance(output := item.get("output"), dict):
        return {**item, "output": output.get("content")}
    return {**item, "type": "compaction"} if item["type"] == "compaction_summary" else item


FORMAT = LogFormat(name="Codex sessions", recognizes=_recognizes, read=_read, scope="file", rank=10)
