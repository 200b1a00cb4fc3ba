"""OpenTelemetry spans as OTLP JSON, which is also what Grafana Tempo exports."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import Any

from harness_lab.chat.dialects.gemini import camel_case, snake_case
from harness_lab.chat.logs.span_runs import span_format
from harness_lab.chat.logs.spans import Event, Span, error_of

_ERROR_CODES = ("2", "STATUS_CODE_ERROR")


def _resources(export: Any) -> Any:
    """Tempo's first API has `batches`, and its second wraps OTLP in `trace`."""
    if not isinstance(export, dict):
        return None
    if "resourceSpans" in export or "resource_spans" in export:
        return _get(export, "resourceSpans") or []
    batches = export.get("batches")
    if isinstance(batches, list) and any(isinstance(b, dict) and _scopes(b) for b in batches):
        return batches
    return _resources(export.get("trace"))


def _get(record: dict[str, Any], name: str) -> Any:
    """Protobuf's JSON may have either spelling of a field."""
    return record[name] if name in record else record.get(snake_case(name))


def _scopes(resource: dict[str, Any]) -> Any:
    return _get(resource, "scopeSpans") or _get(resource, "instrumentationLibrarySpans") or ()


def _spans_in(export: dict[str, Any]) -> Iterator[Span]:
    for resource in _resources(export):
        for scoped in _scopes(resource):
            scope = scoped.get("scope") or _get(scoped, "instrumentationLibrary") or {}
            for span in scoped.get("spans") or ():
                yield _span(span, str(scope.get("name", "")))


def _span(span: dict[str, Any], scope: str) -> Span:
    attributes = _mapping(span.get("attributes") or ())
    events = tuple(
        Event(str(event.get("name")), _mapping(event.get("attributes") or ()))
        for event in span.get("events") or ()
    )
    status = span.get("status") or {}
    failed = str(status.get("code")) in _ERROR_CODES
    return Span(
        trace_id=_id(_get(span, "traceId")),
        span_id=_id(_get(span, "spanId")),
        parent_id=_id(_get(span, "parentSpanId")),
        name=str(span.get("name", "")),
        start=int(_get(span, "startTimeUnixNano") or 0),
        end=int(_get(span, "endTimeUnixNano") or 0),
        attributes=attributes,
        error=error_of(failed, status.get("message"), attributes, events),
        events=events,
        scope=scope,
        is_cut=bool(int(_get(span, "droppedAttributesCount") or 0)),
    )


def _id(given: Any) -> str:
    """OTLP writes ids in hex, and Tempo and plain protobuf JSON in base64, where they end in =."""
    text = str(given or "")
    return b64decode(text).hex() if text.endswith("=") else text.lower()


def _mapping(pairs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}


def _value(tagged: dict[str, Any]) -> Any:
    tagged = {camel_case(kind): value for kind, value in tagged.items()}
    if "arrayValue" in tagged:
        return [_value(item) for item in tagged["arrayValue"].get("values", ())]
    if "kvlistValue" in tagged:
        return _mapping(tagged["kvlistValue"].get("values", ()))
    if "intValue" in tagged:
        return int(tagged["intValue"])
    if "doubleValue" in tagged:
        return float(tagged["doubleValue"])
    return next(iter(tagged.values()), None)


FORMAT = span_format("OTLP JSON", lambda value: _resources(value) is not None, _spans_in)
