"""Traces as Jaeger's query API returns them and its page downloads them."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.logs.span_runs import span_format
from harness_lab.chat.logs.spans import Event, Span, error_of


def _traces(value: Any) -> list[Any]:
    listed = value.get("data", [value]) if isinstance(value, dict) else None
    return listed if isinstance(listed, list) else []


def _recognizes(value: Any) -> bool:
    return any(isinstance(t, dict) and "traceID" in t and "spans" in t for t in _traces(value))


def _spans_in(value: Any) -> Iterator[Span]:
    for span in (span for trace in _traces(value) for span in trace["spans"]):
        tags = _mapping(span.get("tags"))
        logs = (_mapping(log.get("fields")) for log in span.get("logs") or ())
        events = tuple(Event(str(fields.get("event")), fields) for fields in logs)
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        references = sorted(span.get("references") or (), key=lambda r: r["refType"] != "CHILD_OF")
        start = int(span.get("startTime", 0)) * 1000
        yield Span(
            trace_id=str(span["traceID"]),
            span_id=str(span["spanID"]),
            parent_id=str(references[0]["spanID"] if references else span.get("parentSpanID", "")),
            name=str(span.get("operationName", "")),
            start=start,
            end=start + int(span.get("duration", 0)) * 1000,
            attributes=tags,
            error=error_of(failed, tags.get("otel.status_description"), tags, events),
            events=events,
            scope=str(tags.get("otel.scope.name", tags.get("otel.library.name", ""))),
            is_cut=bool(tags.get("otel.dropped_attributes_count")),
        )


def _mapping(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: pair.get("value") for pair in pairs or ()}


FORMAT = span_format("Jaeger JSON", _recognizes, _spans_in)
