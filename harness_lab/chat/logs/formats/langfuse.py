"""Langfuse traces and observations, from its page's download, its API or a batch export."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.dialects.gemini import snake_case
from harness_lab.chat.logs.conventions.plain import attributes_of
from harness_lab.chat.logs.span_runs import span_format
from harness_lab.chat.logs.spans import Span, error_in_message, nanoseconds, structured
from harness_lab.chat.model import field

_KINDS = {
    "GENERATION": "model",
    "TOOL": "tool",
    "AGENT": "agent",
    "SPAN": "workflow",
    "CHAIN": "workflow",
}


def _get(record: dict[str, Any], name: str) -> Any:
    """The API has camel case, and the Python client and exports to storage have snake case."""
    return record.get(name, record.get(snake_case(name)))


def _is_observation(value: Any) -> bool:
    has_type = isinstance(value, dict) and isinstance(value.get("type"), str) and "id" in value
    return has_type and value["type"].isupper() and bool(_get(value, "startTime"))


def _observations(value: Any) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each with its trace, where that is given."""
    if _is_observation(value):
        yield value, {}
    elif isinstance(value, dict) and isinstance(value.get("data"), list):
        yield from (pair for each in value["data"] for pair in _observations(each))
    elif isinstance(value, dict):
        trace = value["trace"] if isinstance(value.get("trace"), dict) else value
        listed = value.get("observations") or trace.get("observations")
        if isinstance(listed, list) and any(map(_is_observation, listed)):
            yield from ((observation, trace) for observation in listed)


def _spans_in(value: Any) -> Iterator[Span]:
    for observation, trace in _observations(value):
        failed = observation.get("level") == "ERROR"
        metadata = structured(observation.get("metadata"))
        labels = {"user_id": _get(trace, "userId"), "session_id": _get(trace, "sessionId")}
        yield Span(
            trace_id=str(_get(observation, "traceId") or trace.get("id", "")),
            span_id=str(observation["id"]),
            parent_id=str(_get(observation, "parentObservationId") or ""),
            name=str(observation.get("name") or ""),
            start=nanoseconds(_get(observation, "startTime")),
            end=nanoseconds(_get(observation, "endTime") or _get(observation, "startTime")),
            attributes=attributes_of(
                _KINDS.get(observation["type"]),
                observation.get("input"),
                observation.get("output"),
                structured(_get(observation, "modelParameters")),
                {**labels, **(metadata if isinstance(metadata, dict) else {})},
            ),
            error=error_in_message(_get(observation, "statusMessage")) if failed else None,
            scope=str(field(field(metadata, "scope"), "name") or ""),
        )


FORMAT = span_format(
    "Langfuse",
    lambda value: next(_observations(value), None) is not None,
    _spans_in,
    content_hint=(
        "export the observations with their input and output, and leave capture_input, "
        "capture_output and LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED on"
    ),
)
