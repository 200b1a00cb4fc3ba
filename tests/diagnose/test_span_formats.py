"""One run, in each convention and each export, and the runs that only look like faults."""

import json
from contextlib import contextmanager, nullcontext, suppress
from itertools import product
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from diagnose.chats import save
from diagnose.spans import as_otlp
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langsmith import RunTree, schemas
from langsmith._internal._serde import dumps_json
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import use_span

from harness_lab.chat.logs.conversations import read_log
from harness_lab.chat.tasks import PARTS_BY_TURN

RULES = {"role": "system", "content": "You quote prices."}
ASK = {"role": "user", "content": "Price of ink?"}
FUNCTION = {"name": "price", "arguments": '{"item": "ink"}'}
CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}],
}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "4.5 euros"}
ANSWER = {"role": "assistant", "content": "Ink costs 4.5 euros."}
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "price", "parameters": SCHEMA}}


def turns(broken=False):
    return [([RULES, ASK], CALL), ([RULES, ASK, *([] if broken else [CALL]), RESULT], ANSWER)]


def with_parts(message):
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": "c1", "response": message["content"]}]
    elif "tool_calls" in message:
        parts = [{"type": "tool_call", "id": c["id"], **FUNCTION} for c in message["tool_calls"]]
    else:
        parts = [{"type": "text", "content": message["content"]}]
    return {"role": message["role"], "parts": parts}


def flat(prefix, messages, inner, call_keys):
    found = {}
    for at, message in enumerate(messages):
        own = {key: value for key, value in message.items() if isinstance(value, str)}
        if "tool_calls" in message:
            own |= dict(zip(call_keys, ("c1", *FUNCTION.values()), strict=True))
        found |= {f"{prefix}.{at}.{inner}{key}": value for key, value in own.items()}
    return found


def genai(span, request, reply, tools=(TOOL,)):
    span.set_attributes(
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps(list(map(with_parts, request))),
            "gen_ai.output.messages": json.dumps([with_parts(reply)]),
            "gen_ai.tool.definitions": json.dumps(tools),
            "gen_ai.request.temperature": 0.2,
        }
    )


def genai_indexed(span, request, reply):
    keys = [f"tool_calls.0.{key}" for key in ("id", "name", "arguments")]
    span.set_attributes(
        {
            "llm.request.type": "chat",
            **flat("gen_ai.prompt", request, "", keys),
            **flat("gen_ai.completion", [reply], "", keys),
            "llm.request.functions.0.name": "price",
            "llm.request.functions.0.parameters": json.dumps(SCHEMA),
            "gen_ai.request.temperature": 0.2,
        }
    )


def genai_events(span, request, reply):
    """As Strands writes them, with Bedrock's blocks."""

    def blocks(message):
        if message["role"] == "tool":
            block = {"toolResult": {"toolUseId": "c1", "content": [{"text": message["content"]}]}}
        elif "tool_calls" in message:
            block = {"toolUse": {"toolUseId": "c1", "name": "price", "input": {"item": "ink"}}}
        else:
            block = {"text": message["content"]}
        return json.dumps([block])

    span.set_attribute("gen_ai.operation.name", "chat")
    span.set_attribute("gen_ai.tool.definitions", json.dumps([TOOL]))
    span.set_attribute("gen_ai.request.temperature", 0.2)
    for message in request:
        span.add_event(f"gen_ai.{message['role']}.message", {"content": blocks(message)})
    span.add_event("gen_ai.choice", {"message": blocks(reply)})


def openinference(span, request, reply):
    keys = [f"tool_calls.0.tool_call.{k}" for k in ("id", "function.name", "function.arguments")]
    span.set_attributes(
        {
            "openinference.span.kind": "LLM",
            **flat("llm.input_messages", request, "message.", keys),
            **flat("llm.output_messages", [reply], "message.", keys),
            "llm.tools.0.tool.json_schema": json.dumps(TOOL),
            "llm.invocation_parameters": '{"temperature": 0.2}',
        }
    )


def adk(span, request, reply):
    """Gemini's calls have no ids."""

    def content(message):
        if message["role"] == "tool":
            part = {"function_response": {"name": "price", "response": {"result": "4.5 euros"}}}
        elif "tool_calls" in message:
            part = {"function_call": {"name": "price", "args": {"item": "ink"}}}
        else:
            part = {"text": message["content"]}
        return {"role": "model" if message["role"] == "assistant" else "user", "parts": [part]}

    tools = [{"function_declarations": [TOOL["function"]]}]
    config = {"system_instruction": request[0]["content"], "tools": tools, "temperature": 0.2}
    body = {"model": "m", "config": config, "contents": list(map(content, request[1:]))}
    span.set_attribute("gcp.vertex.agent.llm_request", json.dumps(body))
    span.set_attribute("gcp.vertex.agent.llm_response", json.dumps({"content": content(reply)}))


def events_in_an_attribute(span, request, reply):
    """As the first version of pydantic-ai's instrumentation writes them."""
    events = [
        {
            **message,
            "id": message.get("tool_call_id"),
            "event.name": f"gen_ai.{message['role']}.message",
        }
        for message in request
    ]
    choice = {"index": 0, "message": reply, "event.name": "gen_ai.choice"}
    span.set_attribute("gen_ai.operation.name", "chat")
    span.set_attribute("events", json.dumps([*events, choice]))
    span.set_attribute("gen_ai.tool.definitions", json.dumps([TOOL]))
    span.set_attribute("gen_ai.request.temperature", 0.2)


def vercel(span, request, reply):
    call = {"toolCallId": "c1", "toolName": "price", "input": {"item": "ink"}}
    output = {"type": "text", "value": RESULT["content"]}
    parts = {
        "assistant": {"type": "tool-call", **call},
        "tool": {"type": "tool-result", "toolCallId": "c1", "toolName": "price", "output": output},
    }
    sent = [
        {"role": m["role"], "content": [parts[m["role"]]]} if m["role"] in parts else m
        for m in request
    ]
    span.set_attributes(
        {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.prompt.messages": json.dumps(sent),
            "ai.prompt.tools": [
                json.dumps({"type": "function", "name": "price", "inputSchema": SCHEMA})
            ],
            "ai.response.text": reply["content"] or "",
            "ai.response.toolCalls": json.dumps([call] if reply is CALL else []),
            "gen_ai.request.temperature": 0.2,
        }
    )


class Tracing:
    def __init__(self):
        self.exporter, self.provider = (
            InMemorySpanExporter(),
            TracerProvider(shutdown_on_exit=False),
        )
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))

    @contextmanager
    def span(self, operation=None, scope="app", **attributes):
        if operation:
            attributes["gen_ai.operation.name"] = operation
        with self.provider.get_tracer(scope).start_as_current_span("span") as span:
            span.set_attributes(attributes)
            yield span

    def call(self, request, reply, write=genai, **more):
        with self.span() as span:
            write(span, request, reply, **more)

    def saved(self, write=None):
        return (write or otlp)(self.exporter.get_finished_spans())


def scoped(span):
    return {"scope": {"name": span.instrumentation_scope.name}, "spans": [as_otlp(span)]}


def otlp(spans):
    return save("spans.json", {"resourceSpans": [{"scopeSpans": [scoped(span) for span in spans]}]})


def tempo(spans):
    return save(
        "t.json",
        {"batches": [{"instrumentationLibrarySpans": list(map(scoped, spans))}]},
    )


def console(spans):
    Path("console.json").write_text("".join(span.to_json() + "\n" for span in spans))
    return "console.json"


def jaeger(spans):
    def tags(mapping):
        return [{"key": key, "value": value} for key, value in mapping.items()]

    def written(span):
        parents = [span.parent] if span.parent else []
        return {
            "traceID": "1",
            "spanID": f"{span.context.span_id:x}",
            "references": [{"refType": "CHILD_OF", "spanID": f"{p.span_id:x}"} for p in parents],
            "startTime": span.start_time // 1000,
            "tags": tags({**span.attributes, "error": not span.status.is_ok}),
            "logs": [{"fields": tags({"event": e.name, **e.attributes})} for e in span.events],
        }

    return save("jaeger.json", {"data": [{"traceID": "1", "spans": list(map(written, spans))}]})


EXPORTS = [otlp, tempo, console, jaeger]
CONVENTIONS = [genai, genai_indexed, genai_events, openinference, adk]


def counts(path):
    return [(run.model_calls, run.tool_calls) for run in read_log(path)]


def assert_read_rightly(diagnose, write):
    (run,) = read_log(write(False))
    assert (run.model_calls, run.tool_calls, run.unknown) == (2, 1, [])
    assert [m["role"] for m in run.messages] == ["system", "user", "assistant", "tool", "assistant"]
    parts = run.metadata[PARTS_BY_TURN].parts[0]
    assert (list(parts["tools"]), parts["settings"]) == (["price"], {"temperature": 0.2})
    assert diagnose(write(False)).first["detected"] is False
    assert [(d["layer"], d["turn"]) for d in diagnose(write(True)).all] == [("context", 2)]


@pytest.mark.parametrize(
    ("convention", "saved"),
    [*product(CONVENTIONS, EXPORTS), (events_in_an_attribute, otlp), (vercel, otlp)],
)
def test_any_convention_reads_in_any_export(diagnose, convention, saved):
    def write(broken):
        tracing = Tracing()
        with tracing.span():
            for request, reply in turns(broken):
                tracing.call(request, reply, convention)
        return tracing.saved(saved)

    assert_read_rightly(diagnose, write)


def test_langfuse(diagnose):
    def write(broken):
        observations = [
            {
                "id": str(at),
                "traceId": "t",
                "type": "GENERATION",
                "output": reply,
                "startTime": f"2025-01-01T00:00:0{at}.000Z",
                "input": {"messages": request, "tools": [TOOL]},
                "modelParameters": {"temperature": 0.2},
            }
            for at, (request, reply) in enumerate(turns(broken))
        ]
        return save("trace.json", {"id": "t", "observations": observations[::-1]})

    assert_read_rightly(diagnose, write)


@pytest.mark.parametrize("nested", [False, True])
def test_langsmith_runs_of_a_wrapped_client(diagnose, nested):
    def as_run(tree, **more):
        return schemas.Run(**tree.model_dump(exclude={"child_runs", "attachments"}), **more)

    def write(broken):
        root = RunTree(name="agent", ls_client=MagicMock())
        for request, reply in turns(broken):
            body = {"model": "m", "messages": request, "tools": [TOOL], "temperature": 0.2}
            root.create_child("chat", "llm", inputs=body).end(
                outputs={"choices": [{"message": reply}]}
            )
        children = list(map(as_run, root.child_runs))
        runs = [as_run(root, child_runs=children)] if nested else [*children, as_run(root)]
        return save("runs.jsonl", *(json.loads(run.model_dump_json()) for run in runs))

    assert_read_rightly(diagnose, write)


def as_plain(run):
    return {**run.model_dump(), "child_runs": list(map(as_plain, run.child_runs))}


def test_langsmith_runs_of_langchain(diagnose):
    @tool
    def price(item: str) -> str:
        """The price."""
        return "4.5 euros"

    def write(broken):
        collector = RunCollectorCallbackHandler(_schema_format="original+chat")  # As LangSmith's.
        call = AIMessage("", tool_calls=[{"name": "price", "args": {"item": "ink"}, "id": "c1"}])
        model = GenericFakeChatModel(messages=iter([call, AIMessage("4.5 euros.")]))
        model = model.bind(tools=[TOOL], temperature=0.2)
        asked = [SystemMessage(RULES["content"]), HumanMessage(ASK["content"])]

        def agent(_):
            result = price.invoke(model.invoke(asked).tool_calls[0])
            model.invoke([*asked, *([] if broken else [call]), result])

        RunnableLambda(agent).invoke("", {"callbacks": [collector]})
        return save(
            "runs.jsonl",
            *(json.loads(dumps_json(as_plain(run))) for run in collector.traced_runs),
        )

    assert_read_rightly(diagnose, write)


def test_checks_learned_in_one_convention_apply_in_another(cli, diagnose):
    def runs(convention, results):
        tracing = Tracing()
        for number, result in enumerate(results):
            ask = {**ASK, "content": f"Price of ink for shop {number}?"}
            answered = {**RESULT, "content": json.dumps(result)}
            with tracing.span():
                tracing.call([RULES, ask], CALL, convention)
                tracing.call([RULES, ask, CALL, answered], ANSWER, convention)
        return tracing

    healthy = runs(openinference, [{"price": 4 + number / 10} for number in range(40)])
    assert cli("learn", healthy.saved(console), "-o", "checks.json").exit_code == 0
    new = runs(genai_indexed, [{"price": 4.5}, {"price": None}])
    found = diagnose(new.saved(), "--checks", "checks.json")
    assert [d["layer"] for d in found.all] == [None, "tool"]


JUDGE = {"role": "system", "content": "Say whether this is safe."}
YES = {"role": "assistant", "content": "Yes."}


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize("at", [0, 1, 2])
@pytest.mark.parametrize(
    "shown", [[ASK], [ASK, CALL, RESULT, {"role": "user", "content": "Well?"}]]
)
def test_a_side_call_neither_raises_nor_hides_an_alarm(diagnose, shown, at, broken):
    tracing, calls = Tracing(), [(*turn, [TOOL]) for turn in turns(broken)]
    calls.insert(at, ([JUDGE, *shown], YES, []))
    with tracing.span("invoke_agent"):
        for request, reply, tools in calls:
            tracing.call(request, reply, tools=tools)
    assert counts(tracing.saved()) == [(3, 1)]
    assert diagnose(tracing.saved()).first["layer"] == ("context" if broken else None)


def test_a_sub_agent_is_a_conversation_of_its_own(diagnose):
    tracing, (first, second) = Tracing(), turns()
    with tracing.span("invoke_agent"):
        tracing.call(*first)
        with tracing.span("execute_tool", **{"gen_ai.tool.name": "price"}):
            for turn in turns(broken=True):
                tracing.call(*turn)
        tracing.call(*second)
    assert [d["layer"] for d in diagnose(tracing.saved()).all] == [None, "context"]


def test_a_handoff_goes_on_with_the_conversation(diagnose):
    tracing = Tracing()
    with tracing.span():
        for request, reply in turns():
            with tracing.span("invoke_agent"):
                tracing.call([RULES if reply is CALL else JUDGE, *request[1:]], reply)
    assert counts(tracing.saved()) == [(2, 1)]
    assert diagnose(tracing.saved()).code == 0


@pytest.mark.parametrize("nested", [False, True])
def test_two_records_of_one_call_count_once(diagnose, nested):
    tracing = Tracing()
    with tracing.span():
        for turn in turns():
            outer = tracing.provider.get_tracer("framework").start_span("span")
            openinference(outer, *turn)
            with use_span(outer) if nested else nullcontext():
                tracing.call(*turn)
            outer.end()
    assert counts(tracing.saved()) == [(2, 1)]
    assert diagnose(tracing.saved()).code == 0


@pytest.mark.parametrize("saved", EXPORTS)
def test_a_failed_agent_span_is_a_fault(diagnose, saved):
    tracing = Tracing()
    with suppress(TimeoutError), tracing.span("invoke_agent"):
        for turn in turns():
            tracing.call(*turn)
        raise TimeoutError("too slow")
    found = diagnose(tracing.saved(saved))
    assert (found.code, found.first["layer"]) == (1, None)
    assert "TimeoutError: too slow" in found.text


def test_a_history_past_the_limit_on_attributes_is_read_from_the_raw_input(diagnose):
    tracing, history = Tracing(), [RULES, ASK, *[CALL, RESULT, ANSWER, ASK] * 15]
    with tracing.span() as span:
        raw = {
            "input.value": json.dumps({"model": "m", "messages": history}),
            "output.value": json.dumps({"choices": [{"message": ANSWER}]}),
        }
        # Some versions of the SDK drop the oldest attributes, and others the newest.
        span.set_attributes(raw)
        openinference(span, history, ANSWER)
        span.set_attributes(raw)
    assert counts(tracing.saved()) == counts(tracing.saved(console)) == [(1, 15)]


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        ({"gen_ai.operation.name": "chat"}, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        ({"llm.request.type": "chat"}, "TRACELOOP_TRACE_CONTENT"),
        ({"openinference.span.kind": "LLM", "input.value": "__REDACTED__"}, "OPENINFERENCE_HIDE"),
        ({"gcp.vertex.agent.llm_request": "{}"}, "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"),
        ({"openinference.span.kind": "LLM", "output.value": '{"odd": 1}'}, "keys odd"),
        (
            {
                "gen_ai.input.messages": json.dumps([with_parts(ASK)]),
                "gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "beam"}]}]',
            },
            "cannot judge",
        ),
    ],
)
def test_what_cannot_be_judged_says_why(diagnose, attributes, said):
    tracing = Tracing()
    with tracing.span(**attributes):
        pass
    found = diagnose(tracing.saved())
    assert found.code == 3
    assert said in found.text
