"""Inspect AI's evaluation logs as JSON. Each epoch of each sample is a run."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.logs.formats.messages import conversation_in
from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.model import field
from harness_lab.core.errors import UsageError

_ATTACHED = "attachment://"


def _is_sample(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() >= {"id", "epoch", "target", "messages"}


def _recognizes(value: Any) -> bool:
    return _is_sample(value) or (field(field(value, "eval"), "task") is not None)


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    for log, place in entries:
        samples = [log] if _is_sample(log) else log.get("samples")
        if not samples or not isinstance(samples, list):
            raise UsageError(
                f"{place}: an Inspect AI log with no samples; "
                "it was written with --no-log-samples, or dumped with --header-only"
            )
        for number, sample in enumerate(samples, 1):
            yield _sample(sample, log.get("eval"), f"{place}, sample {number}")


def _sample(sample: Any, evaluation: Any, place: str) -> LoggedChat:
    if not isinstance(field(sample, "messages"), list):
        raise UsageError(f'{place}: expected an object with "messages"')
    events = listed if isinstance(listed := sample.get("events"), list) else []
    calls = [event for event in events if field(event, "event") == "model"]
    first = calls[0] if calls else None
    choice = field(first, "tool_choice")
    keys = {
        "id": f"{sample.get('id')}, epoch {sample.get('epoch', 1)}",
        "task": f"{field(evaluation, 'task') or 'sample'}/{sample.get('id')}",
        "model": field(evaluation, "model"),
        "metadata": sample.get("metadata"),
        "tools": _tools(calls),
        "tool_choice": {"type": choice} if isinstance(choice, str) else choice,
    }
    settings = field(first, "config") or field(evaluation, "model_generate_config")
    body = {
        **(settings if isinstance(settings, dict) else {}),
        **{key: part for key, part in keys.items() if part},
        "messages": sample["messages"],
    }
    attachments = sample.get("attachments")
    read = conversation_in(_resolved(body, attachments) if attachments else body, place)
    # The messages stop where it was raised, and do not show what raised it.
    failed = ["a sample that ended in an error"] if sample.get("error") else []
    return read._replace(unknown=(*read.unknown, *failed), read_as=None)


def _tools(calls: list[Any]) -> list[Any]:
    """Every tool that one of the sample's model calls was offered."""
    offered = (tool for call in calls if type(call.get("tools")) is list for tool in call["tools"])
    return list({str(field(tool, "name")): tool for tool in offered}.values())


def _resolved(value: Any, attachments: Any) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(part, attachments) for key, part in value.items()}
    if isinstance(value, list):
        return [_resolved(part, attachments) for part in value]
    if isinstance(value, str) and value.startswith(_ATTACHED) and isinstance(attachments, dict):
        return attachments.get(value.removeprefix(_ATTACHED), value)
    return value


FORMAT = LogFormat(name="Inspect AI logs", recognizes=_recognizes, read=_read, scope="entry")
