"""Spans from a real pydantic-ai agent with a scripted model, kept in memory and saved as OTLP."""

import json
from contextlib import suppress

from diagnose.chats import RULES, order
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation, ProcessHistory
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings


def find_order(id: str):
    return order(int(id.removeprefix("order-")))


def agent_spans(number=1, *, tool=find_order, trim=None, content=True, calls=None, rules=RULES):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    script = iter(calls or [json.dumps({"id": f"order-{number}"})])

    async def model(messages, info):
        arguments = next(script, None)
        if isinstance(arguments, Exception):
            raise arguments
        part = ToolCallPart("find", arguments) if arguments else TextPart("It is on its way.")
        return ModelResponse([part])

    settings = InstrumentationSettings(tracer_provider=provider, include_content=content)
    capabilities = [Instrumentation(settings), *([ProcessHistory(trim)] if trim else [])]
    agent = Agent(FunctionModel(model), instructions=rules, capabilities=capabilities, name="shop")
    agent.tool_plain(name="find")(tool)
    with suppress(ConnectionError):  # The spans tell of it.
        agent.run_sync(f"Where is order-{number}?")
    return [as_otlp(span) for span in exporter.get_finished_spans()]


def export(spans):
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": "pydantic-ai"}, "spans": spans}]}]}


def as_otlp(span):
    return {
        "traceId": f"{span.context.trace_id:032x}",
        "spanId": f"{span.context.span_id:016x}",
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": span.name,
        "kind": span.kind.value + 1,
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": pairs(span.attributes),
        "events": [{"name": e.name, "attributes": pairs(e.attributes)} for e in span.events],
        "status": {"code": span.status.status_code.value},
        "droppedAttributesCount": span.dropped_attributes,
    }


def pairs(mapping):
    return [{"key": key, "value": tagged(value)} for key, value in mapping.items()]


def tagged(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [tagged(item) for item in value]}}
    if type(value) is int:
        return {"intValue": str(value)}
    return {{str: "stringValue", bool: "boolValue", float: "doubleValue"}[type(value)]: value}
