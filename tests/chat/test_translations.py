"""The APIs that are read in the terms of another, with bodies as their SDKs send and parse them."""

import base64
import json
import struct
import zlib

import pytest

from harness_lab.chat.events import Event, write_events
from harness_lab.chat.messages import ending_of
from harness_lab.chat.registry import APIS
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import model_request
from harness_lab.chat.wire.routes import API_NAMED, api_at

ARN = "arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Aapplication-inference-profile%2Fabc"
AWS, SSE, LINES = "application/vnd.amazon.eventstream", "text/event-stream", "application/x-ndjson"
CITY = {"city": "Oslo"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


def aws_message(name, payload, kind="event"):
    named = {f":{kind}-type": name, ":message-type": kind}
    headers = b"\4flag\0" + b"".join(
        struct.pack(f">B{len(k)}sBH", len(k), k.encode(), 7, len(v)) + v.encode()
        for k, v in named.items()
    )
    data = json.dumps(payload).encode()
    message = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))


def converse_block(kind, index, **block):
    return aws_message(f"contentBlock{kind.title()}", {"contentBlockIndex": index, kind: block})


def ollama_line(done=False, **said):
    ending = {"done_reason": "stop"} if done else {}
    return {"message": {"role": "assistant", "content": "", **said}, "done": done, **ending}


def interaction_event(kind, **fields):
    return write_events([Event({"event_type": kind, **fields}, kind)]).encode()


CONVERSE_CALL = {"toolUse": {"toolUseId": "t1", "name": "weather", "input": CITY}}
CONVERSE_TURN = {"role": "assistant", "content": [{"text": "One moment."}, CONVERSE_CALL]}
OLLAMA_CALL = {"function": {"name": "weather", "arguments": CITY}}
STEPS = [
    {"type": "thought", "signature": "c2ln"},
    {"type": "model_output", "content": [{"type": "text", "text": "One moment."}]},
    {"type": "function_call", "id": "t1", "name": "weather", "arguments": CITY},
]
CLAUDE = {
    "type": "message",
    "role": "assistant",
    "content": [
        {"type": "text", "text": "One moment."},
        {"type": "tool_use", "id": "t1", "name": "weather", "input": CITY},
    ],
    "stop_reason": "tool_use",
}
COMPLETIONS = {
    "converse": {"output": {"message": CONVERSE_TURN}, "stopReason": "tool_use"},
    "ollama": ollama_line(True, content="One moment.", tool_calls=[{"id": "a", **OLLAMA_CALL}]),
    "interactions": {"id": "i1", "status": "requires_action", "steps": STEPS},
}
STREAMS = {
    "converse": [
        aws_message("messageStart", {"role": "assistant"}),
        converse_block("delta", 0, reasoningContent={"text": "Hm"}),
        converse_block("delta", 1, text="One "),
        converse_block("delta", 1, text="moment."),
        converse_block("start", 2, toolUse={"toolUseId": "t1", "name": "weather"}),
        converse_block("delta", 2, toolUse={"input": '{"city":'}),
        converse_block("delta", 2, toolUse={"input": '"Oslo"}'}),
        aws_message("messageStop", {"stopReason": "tool_use"}),
    ],
    "invoke": [
        aws_message("chunk", {"bytes": base64.b64encode(json.dumps(event.data).encode()).decode()})
        for event in API_NAMED["anthropic"].spread(CLAUDE)
    ][:-1],
    "ollama": [
        json.dumps(line).encode() + b"\n"
        for line in (
            ollama_line(content="One "),
            ollama_line(content="moment.", tool_calls=[OLLAMA_CALL]),
            ollama_line(True),
        )
    ],
    "interactions": [
        interaction_event("interaction.created", interaction={"id": "i1", "status": "in_progress"}),
        interaction_event("step.start", index=0, step={"type": "model_output"}),
        interaction_event("step.delta", index=0, delta={"type": "text", "text": "One "}),
        interaction_event("step.delta", index=0, delta={"type": "text", "text": "moment."}),
        interaction_event("step.start", index=1, step={**STEPS[2], "arguments": {}}),
        interaction_event(
            "step.delta", index=1, delta={"type": "arguments_delta", "arguments": json.dumps(CITY)}
        ),
        interaction_event("interaction.completed", interaction={"status": "requires_action"}),
    ],
}
FRAMING = {"converse": AWS, "invoke": AWS, "ollama": LINES, "interactions": SSE}
REQUESTS = {
    "converse": (
        f"/model/{ARN}/converse",
        {
            "system": [{"text": "Be brief."}],
            "inferenceConfig": {"temperature": 0},
            "toolConfig": {
                "tools": [{"toolSpec": {"name": "weather", "inputSchema": {"json": SCHEMA}}}]
            },
            "messages": [
                {"role": "user", "content": [{"text": "Rain?"}]},
                CONVERSE_TURN,
                {
                    "role": "user",
                    "content": [{"toolResult": {"toolUseId": "t1", "content": [{"text": "No"}]}}],
                },
            ],
        },
    ),
    "ollama": (
        "/api/chat",
        {
            "model": "m",
            "stream": False,
            "options": {"temperature": 0},
            "tools": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}],
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": "Rain?"},
                {
                    "role": "assistant",
                    "content": "One moment.",
                    "tool_calls": [{"id": "made-up", "type": "function", **OLLAMA_CALL}],
                },
                {"role": "tool", "tool_call_id": "made-up", "content": "No"},
            ],
        },
    ),
    "interactions": (
        "/v1beta/interactions",
        {
            "model": "m",
            "system_instruction": "Be brief.",
            "generation_config": {"temperature": 0},
            "tools": [{"type": "function", "name": "weather", "parameters": SCHEMA}],
            "input": [
                {"type": "user_input", "content": [{"type": "text", "text": "Rain?"}]},
                *STEPS,
                {"type": "function_result", "call_id": "t1", "result": "No"},
            ],
        },
    ),
}


def whole(completion):
    return ModelReply.of_bytes(200, "application/json", json.dumps(completion).encode())


def said(reply):
    return reply.text, [(call.name, call.parsed()) for call in reply.calls]


@pytest.mark.parametrize("api", REQUESTS)
def test_a_request_continues_the_reply_before_it(api):
    request, reply = model_request(*REQUESTS[api]), whole(COMPLETIONS[api])
    assert said(reply) == ("One moment.", [("weather", CITY)])
    question, turn, result = request.messages[-3:]
    assert question["content"] == "Rain?"
    assert (turn["content"], turn["tool_calls"]) == (reply.text, reply.normal["tool_calls"])
    assert (result["tool_call_id"], result["content"]) == (reply.calls[0].id, "No")
    assert request.parts == {
        "instructions": "Be brief.",
        "tools": {"weather": {"description": "", "parameters": SCHEMA}},
        "settings": {"temperature": 0},
    }
    assert (request.translated_from, request.streamed, request.unknown) == (api, False, [])
    assert api_at(request.url) is None


@pytest.mark.parametrize("api", STREAMS)
def test_a_stream_is_read_and_a_cut_one_has_no_ending(api):
    reply = ModelReply.of_bytes(200, FRAMING[api], body := b"".join(STREAMS[api]))
    assert said(reply) == ("One moment.", [("weather", CITY)])
    assert reply.finish_reason is not None
    for size in range(0, len(body) - 1, 7):
        assert ModelReply.of_bytes(200, FRAMING[api], body[:size]).finish_reason is None


@pytest.mark.parametrize(
    ("api", "error"),
    [
        ("converse", aws_message("throttlingException", {"message": "Slow down"}, "exception")),
        ("invoke", aws_message("throttlingException", {"message": "Slow down"}, "exception")),
        ("ollama", b'{"error": "Slow down"}\n'),
        ("interactions", interaction_event("error", error={"message": "Slow down"})),
    ],
)
def test_an_error_in_a_stream_is_kept(api, error):
    reply = ModelReply.of_bytes(200, FRAMING[api], b"".join([*STREAMS[api][:2], error]))
    assert reply.completion["error"]["message"] == "Slow down"


@pytest.mark.parametrize(
    ("api", "cut"),
    [
        ("converse", {"stopReason": "max_tokens"}),
        ("ollama", {"done_reason": "length"}),
        ("interactions", {"status": "incomplete"}),
    ],
)
def test_a_reply_that_ran_out_of_tokens_says_so(api, cut):
    assert ending_of(whole({**COMPLETIONS[api], **cut}).completion) == "length"


def test_what_the_path_and_the_defaults_say():
    claude = {"anthropic_version": "bedrock-2023-05-31", "messages": []}
    invoked = model_request(f"/model/{ARN}/invoke-with-response-stream", claude)
    assert invoked.model == "arn:aws:bedrock:us-east-1:1:application-inference-profile/abc"
    assert (invoked.api in APIS, invoked.streamed, invoked.streamed_as_array) == (True, True, False)
    assert model_request("/model/m/converse-stream", {"messages": []}).streamed
    assert model_request("/api/chat", {"model": "m", "messages": []}).streamed
    held = model_request("/interactions", {"input": "And?", "previous_interaction_id": "i1"})
    assert held.held_by_server == whole(COMPLETIONS["interactions"]).id


def test_what_cannot_be_translated_is_not_passed_off_as_read():
    assert model_request("/api/chat", {"model": "m", "messages": [1]}) is None
    assert model_request("/interactions", {"input": [{"type": "novel"}]}).unknown
    assert whole({"output": {"message": 1}, "stopReason": "end_turn"}).message is None
