"""OpenTelemetry spans as OTLP JSON."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from harness_lab.errors import UsageError
from harness_lab.logs.genai import AgentRun, agent_run
from harness_lab.logs.log_format import LogEntry, LogFormat
from harness_lab.logs.spans import Span, agent_runs

_ERROR_CODES = ("2", "STATUS_CODE_ERROR")


def _read(entries: Sequence[LogEntry]) -> Iterator[AgentRun]:
    spans = [span for export, place in entries for span in _spans_in(export, place)]
    # Spans of other kinds make one empty run.
    return map(agent_run, agent_runs(spans) or ([[]] if spans else []))


def _recognizes(value: Any) -> bool:
    return isinstance(value, dict) and "resourceSpans" in value


def _spans_in(export: dict[str, Any], place: str) -> list[Span]:
    try:
        return [
            _span(span)
            for resource in export["resourceSpans"]
            for scope in resource.get("scopeSpans", ())
            for span in scope.get("spans", ())
        ]
    except KeyError as error:
        raise UsageError(f"{place}: not OTLP JSON (the key {error} is missing)") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise UsageError(f"{place}: not OTLP JSON ({error})") from None


def _span(span: dict[str, Any]) -> Span:
    attributes = _mapping(span.get("attributes", ()))
    return Span(
        trace_id=str(span.get("traceId", "")).lower(),
        span_id=str(span.get("spanId", "")).lower(),
        parent_id=str(span.get("parentSpanId", "")).lower(),
        start=int(span.get("startTimeUnixNano", 0)),
        attributes=attributes,
        error=_error_of(span, attributes),
    )


def _error_of(span: dict[str, Any], attributes: dict[str, Any]) -> tuple[str, str] | None:
    status = span.get("status") or {}
    if str(status.get("code")) not in _ERROR_CODES and "error.type" not in attributes:
        return None
    events = [event for event in span.get("events", ()) if event.get("name") == "exception"]
    raised = _mapping(events[-1].get("attributes", ())) if events else {}
    kind = raised.get("exception.type") or attributes.get("error.type") or "an error"
    detail = raised.get("exception.message") or status.get("message") or ""
    return str(kind).rpartition(".")[2], str(detail)


def _mapping(pairs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}


def _value(tagged: dict[str, Any]) -> Any:
    if "arrayValue" in tagged:
        return [_value(item) for item in tagged["arrayValue"].get("values", ())]
    if "kvlistValue" in tagged:
        return _mapping(tagged["kvlistValue"].get("values", ()))
    if "intValue" in tagged:
        return int(tagged["intValue"])
    if "doubleValue" in tagged:
        return float(tagged["doubleValue"])
    return next(iter(tagged.values()), None)


FORMAT = LogFormat(name="OTLP JSON", recognizes=_recognizes, read=_read)
