"""Claude Code's session files: a line for each block of a message, linked into a tree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.logs.sessions import Happening, session
from harness_lab.chat.messages import calls_in, field, message_text, results_in
from harness_lab.chat.refusals import error_in_body

Line = dict[str, Any]

_SPEAKERS = ("user", "assistant")
# Lines of bookkeeping come in many types, and each has one of these.
_OWN_KEYS = ("parentUuid", "leafUuid", "isSnapshotUpdate")


def _recognizes(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("type"), str):
        return False
    is_bookkeeping = "sessionId" in value and value.keys().isdisjoint(("messages", "traceId"))
    return is_bookkeeping or any(key in value for key in _OWN_KEYS)


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    """One run for each tree: the session, each sub-agent, and what follows a compaction."""
    lines = {line["uuid"]: line for line, _ in entries if "uuid" in line}
    parents = _parents(lines)
    roots: dict[str, str] = {}
    trees: dict[str, list[Line]] = defaultdict(list)
    for uuid, line in lines.items():
        roots[uuid] = roots[parent] if (parent := parents[uuid]) else uuid
        if line["type"] in _SPEAKERS or field(line.get("message"), "role"):
            trees[roots[uuid]].append(line)
    for tree in trees.values():
        # After a rewind, the branch that was written last is the conversation.
        branch, uuid = set(), tree[-1]["uuid"]
        while uuid:
            branch.add(uuid)
            uuid = parents[uuid]
        keys = {"id": tree[0].get("agentId") or tree[0].get("sessionId")}
        unknown = [line["type"] for line in tree if line["type"] not in _SPEAKERS]
        happened = _happenings(_with_parallel_calls(branch, tree))
        yield session(happened, keys, entries[0].place, unknown)


def _parents(lines: dict[str, Line]) -> dict[str, Any]:
    """A line whose parent is lost follows the line before it, so that the gap shows."""
    parents: dict[str, Any] = {}
    before = None
    for uuid, line in lines.items():
        parent = line.get("parentUuid")
        parents[uuid] = parent if parent is None or parent in parents else before
        before = uuid
    return parents


def _with_parallel_calls(branch: set[str], tree: list[Line]) -> list[Line]:
    """Each result hangs from its own call's line, so parallel calls fork the tree."""
    replies = {_reply_id(line) for line in tree if line["uuid"] in branch}
    kept, called = [], set()
    for line in tree:
        answers = any(result.call_id in called for result in results_in(line["message"]))
        if _reply_id(line) in replies or answers:
            kept.append(line)
            called |= {call.id for call in calls_in(line["message"])}
    return kept


def _reply_id(line: Line) -> Any:
    return (line["type"] == "assistant" and line["message"].get("id")) or line["uuid"]


def _happenings(lines: list[Line]) -> list[Happening]:
    happened: list[Happening] = []
    replies: dict[Any, dict[str, Any]] = {}
    for line in lines:
        message = line["message"]
        if line.get("isApiErrorMessage"):
            error = {"type": line.get("error"), "message": message_text(message)}
            happened.append(error_in_body(line.get("apiErrorStatus"), {"error": error}))
        elif line["type"] == "user":
            happened.append({"role": "user", "content": message["content"]})
        else:
            if (reply := replies.get(_reply_id(line))) is None:
                reply = replies[_reply_id(line)] = {"role": "assistant", "content": []}
                happened.append(reply)
            content = message["content"]
            is_text = isinstance(content, str)
            reply["content"] += [{"type": "text", "text": content}] if is_text else content
            reply["stop_reason"] = field(message, "stop_reason")
    return happened


FORMAT = LogFormat(
    name="Claude Code sessions", recognizes=_recognizes, read=_read, scope="file", rank=10
)
