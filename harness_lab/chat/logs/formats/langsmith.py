"""LangSmith runs, as `langsmith.schemas.Run` has them: one to an entry, or with `child_runs`."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.logs.conventions.plain import attributes_of
from harness_lab.chat.logs.span_runs import span_format
from harness_lab.chat.logs.spans import Span, error_in_message, nanoseconds
from harness_lab.chat.model import field

_KINDS = {"llm": "model", "chat_model": "model", "tool": "tool", "chain": "workflow"}


def _listed(value: Any) -> list[Any]:
    """The API's query answers with `runs`."""
    return runs if isinstance(runs := field(value, "runs"), list) else [value]


def _recognizes(value: Any) -> bool:
    return any(isinstance(field(run, "run_type"), str) for run in _listed(value)[:1])


def _spans_in(value: Any) -> Iterator[Span]:
    for run in _listed(value):
        yield from _with_children(run, None)


def _with_children(run: dict[str, Any], parent: Span | None) -> Iterator[Span]:
    extra, kind = run.get("extra") or {}, _KINDS.get(run["run_type"])
    outputs = run.get("outputs") or None
    # What a function returns is wrapped so, unless it is a dict.
    if isinstance(outputs, dict) and outputs.keys() == {"output"}:
        outputs = outputs["output"]
    labels = {**(extra.get("metadata") or {}), "tool_call_id": extra.get("tool_call_id")}
    span = Span(
        trace_id=str(run.get("trace_id") or (parent.trace_id if parent else "")),
        span_id=str(run["id"]),
        parent_id=str(run.get("parent_run_id") or (parent.span_id if parent else "")),
        name=str(run.get("name") or ""),
        start=nanoseconds(run.get("start_time")),
        end=nanoseconds(run.get("end_time") or run.get("start_time")),
        attributes=attributes_of(
            kind, run.get("inputs") or None, outputs, extra.get("invocation_params"), labels
        ),
        error=error_in_message(run["error"]) if run.get("error") else None,
    )
    yield span
    for child in run.get("child_runs") or ():
        yield from _with_children(child, span)


FORMAT = span_format(
    "LangSmith",
    _recognizes,
    _spans_in,
    content_hint=(
        "export the child runs too (load_child_runs=True), "
        "and unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS"
    ),
)
