"""Reads the spans in OTLP JSON, and sorts the GenAI ones into agent runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from harness_lab.errors import UsageError

MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
TOOL_OPERATION = "execute_tool"
_ERROR_CODES = ("2", "STATUS_CODE_ERROR")


@dataclass(frozen=True, slots=True)
class Span:
    """`error` is None for a span that did not fail, else the exception's type and message."""

    trace_id: str
    span_id: str
    parent_id: str
    start: int
    attributes: dict[str, Any]
    error: tuple[str, str] | None

    @property
    def operation(self) -> Any:
        return self.attributes.get("gen_ai.operation.name")


def is_otlp(value: Any) -> bool:
    return isinstance(value, dict) and "resourceSpans" in value


def spans_in(export: dict[str, Any], place: str) -> list[Span]:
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


def agent_runs(spans: Iterable[Span]) -> list[list[Span]]:
    """The model and tool spans under each `invoke_agent` span, or else of each trace, by time."""
    # An exporter that retries may deliver a span twice.
    by_id = {(span.trace_id, span.span_id or str(at)): span for at, span in enumerate(spans)}
    runs: dict[tuple[str, str], list[Span]] = {}
    for span in sorted(by_id.values(), key=lambda span: span.start):
        if span.operation == "invoke_agent":
            runs.setdefault((span.trace_id, span.span_id), [])
        elif span.operation in (*MODEL_OPERATIONS, TOOL_OPERATION):
            runs.setdefault((span.trace_id, _owner_of(span, by_id)), []).append(span)
    return list(runs.values())


def _owner_of(span: Span, by_id: dict[tuple[str, str], Span]) -> str:
    """A model call inside a tool is a conversation of its own, as a nested agent's is."""
    for outer in _ancestors(span, by_id):
        inside_tool = outer.operation == TOOL_OPERATION and span.operation != TOOL_OPERATION
        if outer.operation == "invoke_agent" or inside_tool:
            return outer.span_id
    return ""


def _ancestors(span: Span, by_id: dict[tuple[str, str], Span]) -> Iterator[Span]:
    seen = {span.span_id}
    while span.parent_id not in seen and (span.trace_id, span.parent_id) in by_id:
        span = by_id[span.trace_id, span.parent_id]
        seen.add(span.span_id)
        yield span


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
