"""The four HTTP APIs read alike, and lawful traffic in each passes the checks."""

import json
import typing

import pytest
from anthropic.types.beta import BetaContentBlock
from openai.types.responses import ResponseOutputItem
from openai.types.responses.response_input_item import ResponseInputItem

import harness_lab as hl
from harness_lab.adapters.exchange_steps import reply_step
from harness_lab.adapters.proxy.watch import ProxiedRun
from harness_lab.chat.dialects import openai_chat
from harness_lab.chat.events import Event, write_events
from harness_lab.chat.normal import chat_messages, with_results_from_text
from harness_lab.chat.request import new_results, parts_of, with_parts
from harness_lab.chat.unknown import unknown_kinds
from harness_lab.chat.wire.model_reply import EVENT_STREAM, JSON, ModelReply
from harness_lab.chat.wire.model_request import HeldCalls, ModelRequest, model_request
from harness_lab.runtime.scope import current_scope

VERTEX = "https://x.test/v1/projects/p/locations/l/publishers"
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
INK = {"item": "ink"}
USER = {"role": "user", "content": "Ink?"}
FUNCTION = {"name": "stock", "arguments": json.dumps(INK)}
CALL = {"type": "function_call", "call_id": "a", **FUNCTION}
RESULT = {"type": "function_call_output", "call_id": "a", "output": "3"}
USE = {"type": "tool_use", "id": "a", "name": "stock", "input": INK}
GIVE = {"type": "tool_result", "tool_use_id": "a", "content": "3"}
DECLARED = {
    "name": "stock",
    "parameters": {**SCHEMA, "type": "OBJECT", "properties": {"item": {"type": "STRING"}}},
}


def said(role, *parts):
    return {"role": role, "parts": list(parts)}


def calls(name="stock", key="functionCall", **more):
    return {key: {"name": name, "args": INK, **more}}


def answers(name="stock", key="functionResponse", **more):
    return {key: {"name": name, "response": {"result": 3}, **more}}


ASKED = said("user", {"text": "Ink?"})
REQUESTS = {
    "/v1/chat/completions": {
        "messages": [
            {"role": "system", "content": "Be brief"},
            USER,
            {"role": "assistant", "tool_calls": [{"id": "a", "function": FUNCTION}]},
            {"role": "tool", "tool_call_id": "a", "content": "3"},
        ],
        "tools": [{"type": "function", "function": {"name": "stock", "parameters": SCHEMA}}],
        "top_p": 0.5,
        "user": "ann",
    },
    "/v1/responses": {
        "instructions": "Be brief",
        "input": [USER, {"type": "reasoning", "summary": []}, CALL, RESULT],
        "tools": [
            {
                "type": "namespace",
                "name": "shop",
                "tools": [{"type": "function", "name": "stock", "parameters": SCHEMA}],
            }
        ],
        "top_p": 0.5,
        "prompt_cache_key": "17",
    },
    "/v1/messages": {
        "system": [{"type": "text", "text": "Be brief"}],
        "messages": [
            USER,
            {"role": "assistant", "content": [USE]},
            {"role": "user", "content": [GIVE]},
        ],
        "tools": [{"name": "stock", "input_schema": SCHEMA}],
        "top_p": 0.5,
        "metadata": {"user_id": "ann"},
    },
    "/v1beta/models/m:generateContent": {
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "contents": [ASKED, said("model", calls()), said("user", answers())],
        "tools": [{"functionDeclarations": [DECLARED]}],
        "generationConfig": {"topP": 0.5},
    },
    f"{VERTEX}/google/models/m:streamGenerateContent": {
        "system_instruction": {"parts": [{"text": "Be brief"}]},
        "contents": [
            {"parts": [{"text": "Ink?"}]},
            said("model", {"text": "Hm.", "thought": True}, calls(key="function_call", id="a")),
            said("function", answers(key="function_response")),
        ],
        "tools": [{"function_declarations": [DECLARED]}],
        "generation_config": {"top_p": 0.5},
        "labels": {"team": "ink"},
    },
}


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("https://x.test/openai/deployments/d/chat/completions?api-version=1", "openai"),
        ("https://x.test/v1beta/openai/chat/completions/", "openai"),
        ("https://x.test/openai/responses?api-version=1", "responses"),
        ("https://x.test/anthropic/v1/messages?beta=true", "anthropic"),
        (f"{VERTEX}/anthropic/models/claude@1:streamRawPredict", "anthropic"),
        ("https://x.test/model/us.anthropic.claude-v1%3A0/invoke", "anthropic"),
        ("/v1beta/tunedModels/m%3AgenerateContent?key=k", "gemini"),
        (f"{VERTEX}/anthropic/models/count-tokens:rawPredict", None),
        ("/v1/messages/count_tokens", None),
        ("/v1/messages/batches", None),
        ("/v1/threads/t/messages", None),
        ("/v1/responses/input_tokens", None),
        ("/v1/responses/resp_1/cancel", None),
        ("/v1/embeddings?next=/v1/messages", None),
        ("/v1beta/models/m:countTokens", None),
        ("/v1beta/models/m:batchGenerateContent", None),
    ],
)
def test_the_url_tells_the_api(url, api):
    request = model_request(url, {"messages": [], "input": [], "contents": []})
    assert (request and request.api.name) == api


def test_another_service_with_the_same_route_is_no_model():
    assert model_request("/surveys/7/responses", {"answers": [1]}) is None
    assert model_request("/v1/messages", {"to": "ann", "text": "Hi"}) is None


@pytest.mark.parametrize("url", REQUESTS)
def test_a_request_reads_alike(url):
    request = model_request(url, REQUESTS[url])
    assert request.parts == {
        "instructions": "Be brief",
        "tools": {"stock": {"description": "", "parameters": SCHEMA}},
        "settings": {"top_p": 0.5},
    }
    question, reply, result = request.messages[-3:]
    assert (question, reply["tool_calls"][0]["function"]) == (USER, FUNCTION)
    assert (result["tool_call_id"], result["content"]) == (reply["tool_calls"][0]["id"], "3")
    assert [(new.tool, new.content) for new in new_results(request.body)] == [("stock", "3")]
    assert not request.unknown


@pytest.mark.parametrize("url", REQUESTS)
def test_changed_parts_are_written_back_where_the_api_has_them(url):
    body = REQUESTS[url]
    changed = {
        "instructions": "Be long",
        "tools": {"stok": {"description": "Counts", "parameters": {"type": "object"}}},
        "settings": {"top_p": 1},
    }
    (result,) = new_results(body)
    sent = with_parts(result.replaced_in(body, "4"), changed)
    assert (parts_of(sent), sent.keys()) == (changed, body.keys())
    assert sent["tools"][0].keys() - {"description"} == body["tools"][0].keys()
    assert new_results(sent)[0].content == "4"


def test_a_providers_own_setting_is_seen_and_a_key_is_not():
    body = {"messages": [], "enable_thinking": False, "api_key": "x", "eos_token_id": 2}
    assert parts_of(body)["settings"] == {"enable_thinking": False, "eos_token_id": 2}


def response(*items, **more):
    return {"object": "response", "status": "completed", "output": list(items), **more}


def candidate(*parts, finish="STOP"):
    return {"candidates": [{"content": said("model", *parts), "finishReason": finish}]}


def judged(request, reply):
    """The layer and the rule that object. A list as `reply` is streamed."""
    streamed = isinstance(reply, list)
    body = write_events(map(Event, reply)) if streamed else json.dumps(reply)

    async def fetch(_):
        return ModelReply(200, EVENT_STREAM if streamed else JSON, body)

    async def entry(_):
        watch = ProxiedRun(current_scope.get())
        asked = ModelRequest(openai_chat.API, "", request)
        exchange = watch.traffic(HeldCalls()).begin(asked, watch.cross_now)
        await watch.cross(reply_step(exchange, fetch), request)

    run = hl.run(entry, None)
    assert run.error is None
    return next(((fault.layer, fault.rule) for fault in run.faults), None)


def delta(*made, finish="stop"):
    return [{"choices": [{"delta": {"tool_calls": list(made)}, "finish_reason": finish}]}]


def turns(*contents):
    return {"contents": [ASKED, *contents], "tools": [{"functionDeclarations": [DECLARED]}]}


SENT = {"type": "message", "role": "assistant", "content": [{"text": "I have sent it."}]}
MCP = {"type": "mcp_call", "id": "m", "name": "send", "arguments": "{}", "output": "ok"}
SHELL = {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}}
SHELL_OUT = {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "a"}]}
JAM = {"name": "stock", "arguments": '{"item": "jam"}'}
CHAT, ITEMS, BLOCKS, PARTS, SNAKE = REQUESTS.values()
DONE = candidate({"text": "3"})
OPTIONAL = {"type": "OBJECT", "properties": {"item": {"type": "STRING", "nullable": True}}}
LAWFUL = {
    "text as input": ({"input": "Ink?"}, response(CALL)),
    "a result alone": ({"input": [RESULT], "previous_response_id": "r"}, response(SENT)),
    "a conversation": ({"conversation": {"id": "c"}}, response(SENT)),
    "a reference": ({"input": [{"type": "item_reference", "id": "fc"}, RESULT]}, response(SENT)),
    "a new kind of item": ({"input": [USER, CALL, {"type": "dream"}, RESULT]}, response(SENT)),
    "an async call": ({"input": [USER, {**CALL, "async": True}, USER, RESULT]}, response(SENT)),
    "a shell": ({"input": [USER, SHELL, SHELL_OUT], "tools": [{"type": "shell"}]}, response(SHELL)),
    "a hosted deed": ({"input": "x", "tools": [{"type": "mcp"}]}, response(MCP, SENT)),
    "in the background": (ITEMS, response(status="queued")),
    "a namespace": (ITEMS, response({**CALL, "namespace": "shop"})),
    "calls with no index": (CHAT, delta({"id": "", "function": FUNCTION}, {"function": JAM})),
    "snake case": (SNAKE, candidate(calls())),
    "one content": ({"contents": {"parts": {"text": "Ink?"}}}, DONE),
    "two calls of one tool": (
        turns(said("model", calls()), said("model", calls()), said("user", answers(), answers())),
        DONE,
    ),
    "a blocked prompt": (PARTS, {"promptFeedback": {"blockReason": "SAFETY"}}),
    "null and no arguments": (
        {**PARTS, "tools": [{"functionDeclarations": [{**DECLARED, "parameters": OPTIONAL}]}]},
        candidate(calls(args={"item": None}), {"functionCall": {"name": "stock"}}),
    ),
}
CUT = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
UNPAIRED, MISFIT = ("context", "calls_paired"), ("model", "arguments_fit")
BROKEN = {
    "a result alone": ({"input": [RESULT]}, response(), UNPAIRED),
    "an unanswered call": ({"input": [CALL, USER], "conversation": "c"}, response(), UNPAIRED),
    "a cut call": (ITEMS, response(CALL, **CUT), ("model", "reply_not_cut")),
    "a tool outside the namespace": (ITEMS, response({**CALL, "name": "x"}), MISFIT),
    "no output": ({**ITEMS, "input": "x"}, response(), ("model", "reply_not_empty")),
    "another tool's result": (
        turns(said("model", calls()), said("user", answers("x"))),
        DONE,
        UNPAIRED,
    ),
    "one result for two": (
        turns(said("model", calls(), calls()), said("user", answers())),
        DONE,
        UNPAIRED,
    ),
    "a wrong type": (PARTS, candidate(calls(args={"item": 1})), MISFIT),
    "unreadable calls": (PARTS, candidate(finish="MALFORMED_FUNCTION_CALL"), ("model", "reply_ok")),
    "text before a result": (
        {"messages": [*BLOCKS["messages"][:2], {**USER, "content": [{"type": "text"}, GIVE]}]},
        {"type": "message", "role": "assistant", "content": []},
        UNPAIRED,
    ),
    "the second choice": (
        CHAT,
        {
            "choices": [
                {"message": {"role": "assistant", "tool_calls": [{"id": "a", "function": f}]}}
                for f in (FUNCTION, {**FUNCTION, "arguments": "{"})
            ]
        },
        MISFIT,
    ),
}


@pytest.mark.parametrize("case", LAWFUL)
def test_lawful_traffic_raises_no_alarm(case):
    assert judged(*LAWFUL[case]) is None


@pytest.mark.parametrize("case", BROKEN)
def test_broken_traffic_is_blamed(case):
    request, reply, blamed = BROKEN[case]
    assert judged(request, reply) == blamed


def test_arguments_that_vertex_streams_in_pieces_are_joined():
    pieces = [
        {"name": "stock", "willContinue": True},
        *(
            {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}
            for path, value in (
                ("$.item", {"stringValue": "i", "willContinue": True}),
                ("$.item", {"stringValue": "nk"}),
                ("$.at[0].shelf", {"numberValue": 2}),
            )
        ),
        {},
    ]
    chunks = [Event(candidate({"functionCall": piece}, finish=None)) for piece in pieces]
    (call,) = ModelReply(200, EVENT_STREAM, write_events(chunks)).calls
    assert call.parsed() == {"item": "ink", "at": [{"shelf": 2}]}


def kinds_in(union):
    """Each `type` that an SDK declares."""
    if hasattr(union, "model_fields"):
        return kinds_in(union.model_fields["type"].annotation)
    if isinstance(union, str):
        return [union]
    return [kind for member in typing.get_args(union) for kind in kinds_in(member)]


def test_every_item_and_block_of_the_sdks_is_known_and_others_are_named():
    items = [{"type": kind} for kind in kinds_in(ResponseInputItem | ResponseOutputItem)]
    blocks = [{"type": kind} for kind in kinds_in(BetaContentBlock)]
    assert len(items) > 30
    assert len(blocks) > 10
    new = [{"type": "dream"}, {**USER, "content": [{"type": "smell"}]}, said("user", {"taste": 1})]
    chat = [*items, {"role": "assistant", "content": blocks}, *new]
    assert unknown_kinds(chat) == ["dream", "smell", "taste"]


def test_a_reply_in_several_pieces_is_one_message():
    uses = [{"role": "assistant", "content": [{**USE, "id": name}]} for name in "ab"]
    for pieces in (uses, [CALL, SENT, {**CALL, "call_id": "b"}]):
        (reply,) = chat_messages(pieces)
        assert [call["id"] for call in reply["tool_calls"]] == ["a", "b"]


def test_results_that_come_back_as_text_are_the_tools():
    (reply,) = chat_messages([CALL])
    chat = [USER, {"role": "assistant", "content": "Calling stock"}, {**USER, "content": "Saw: 3"}]
    (result,) = new_results({"messages": with_results_from_text(chat, reply)})
    assert (result.tool, result.content) == ("stock", "Saw: 3")
    assert with_results_from_text(chat, chat[1]) is chat
    unanswered = [USER, reply, USER]
    assert with_results_from_text(unanswered, reply) is unanswered
