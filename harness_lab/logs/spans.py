"""A span, whatever its export format, and the agent runs that GenAI spans make up."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
TOOL_OPERATION = "execute_tool"
# How the attributes end that hold what was said, and not whose run it is.
_CONTENT = (".messages", ".system_instructions", ".tool.definitions")


@dataclass(frozen=True, slots=True)
class Span:
    """`error` is None for a span that did not fail, else the exception's type and message.

    `labels` has the attributes that say whose run it is: its own, and those of the spans around it.
    """

    trace_id: str
    span_id: str
    parent_id: str
    start: int
    attributes: dict[str, Any]
    error: tuple[str, str] | None
    labels: dict[str, Any] = field(default_factory=dict)

    @property
    def operation(self) -> Any:
        return self.attributes.get("gen_ai.operation.name")


def agent_runs(spans: Iterable[Span]) -> list[list[Span]]:
    """The model and tool spans under each `invoke_agent` span, or else of each trace, by time."""
    # An exporter that retries may deliver a span twice.
    by_id = {(span.trace_id, span.span_id or str(at)): span for at, span in enumerate(spans)}
    runs: dict[tuple[str, str], list[Span]] = {}
    for span in sorted(by_id.values(), key=lambda span: span.start):
        if span.operation == "invoke_agent":
            runs.setdefault((span.trace_id, span.span_id), [])
        elif span.operation in (*MODEL_OPERATIONS, TOOL_OPERATION):
            run = runs.setdefault((span.trace_id, _owner_of(span, by_id)), [])
            run.append(span if run else replace(span, labels=_labels_of(span, by_id)))
    return list(runs.values())


def _labels_of(span: Span, by_id: dict[tuple[str, str], Span]) -> dict[str, Any]:
    inwards = reversed([span, *_ancestors(span, by_id)])
    found = {name: value for each in inwards for name, value in each.attributes.items()}
    return {name: value for name, value in found.items() if not name.endswith(_CONTENT)}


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
