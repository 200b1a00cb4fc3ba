"""Spans as the OpenTelemetry SDK prints them, and as programs and Phoenix dump its objects."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.logs.span_runs import span_format
from harness_lab.chat.logs.spans import Event, Span, error_of, flattened, nanoseconds, structured
from harness_lab.chat.model import field

# The SDK's default limit. Its JSON does not say whether it dropped any.
_MOST_ATTRIBUTES = 128


def _listed(value: Any) -> list[Any]:
    held = field(value, "spans") or field(value, "data")
    return held if isinstance(held, list) else [value]


def _is_span(value: Any) -> bool:
    return isinstance(value, dict) and "attributes" in value and _own_id(value, "span") is not None


def _own_id(span: dict[str, Any], of: str) -> Any:
    context = span.get("context") or span.get("spanContext") or span
    named = (field(context, f"{of}_id"), field(context, f"{of}Id"), span.get(f"context.{of}_id"))
    # The JavaScript SDK prints a span's own id as `id`, beside `traceId`.
    return next(filter(None, named), span.get("id") if "traceId" in span else None)


def _spans_in(value: Any) -> Iterator[Span]:
    for span in _listed(value):
        attributes = flattened(structured(span.get("attributes")) or {})
        if isinstance(kind := span.get("span_kind"), str):
            attributes.setdefault("openinference.span.kind", kind)
        events = tuple(
            Event(str(e.get("name", e.get("event_name"))), e.get("attributes") or {})
            for e in span.get("events") or span.get("span_events") or ()
        )
        status = span.get("status") or span
        code = status if isinstance(status, str) else status.get("status_code", status.get("code"))
        failed = str(code).upper().endswith("ERROR") or code == 2
        said = (field(status, key) for key in ("description", "message", "status_message"))
        start = _time(span, "start_time", "startTime", "timestamp")
        yield Span(
            trace_id=_id(_own_id(span, "trace"), 32),
            span_id=_id(_own_id(span, "span"), 16),
            parent_id=_id(_parent_of(span), 16),
            name=str(span.get("name", "")),
            start=start,
            end=_time(span, "end_time", "endTime") or start,
            attributes=attributes,
            error=error_of(failed, next(filter(None, said), None), attributes, events),
            events=events,
            scope=str(field(span.get("scope") or span.get("instrumentation_scope"), "name") or ""),
            is_cut=len(attributes) == _MOST_ATTRIBUTES,
        )


def _parent_of(span: dict[str, Any]) -> Any:
    context = span.get("parent") or span.get("parentSpanContext")
    own = (span.get(key) for key in ("parent_id", "parent_span_id", "parentSpanId", "parentId"))
    return next(filter(None, own), field(context, "span_id") or field(context, "spanId"))


def _time(span: dict[str, Any], *keys: str) -> int:
    time = next((span[key] for key in keys if span.get(key)), 0)
    if isinstance(time, list):
        seconds, rest = time
        return int(seconds) * 10**9 + int(rest)
    return nanoseconds(time)


def _id(given: Any, digits: int) -> str:
    if isinstance(given, int):
        return f"{given:0{digits}x}"
    return str(given or "").lower().removeprefix("0x")


FORMAT = span_format(
    "OpenTelemetry SDK JSON", lambda value: any(map(_is_span, _listed(value)[:1])), _spans_in
)
