"""What providers accept raises no alarm in a log, and what they refuse names its layer."""

import json

import pytest
from checks.chat import mcp_result
from logs.captured import har_entry, reply_with

import harness_lab as hl
from harness_lab.chat.wire.mcp_reply import McpReply
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.checks.suites.tool import parts_agree

ASK = {"role": "user", "content": "When does the ferry leave?"}
SAY = {"role": "assistant", "content": "At nine."}
SCHEMA = {"type": "object", "properties": {"pier": {"type": "integer"}}, "required": ["pier"]}
TOOLS = [{"type": "function", "function": {"name": "timetable", "parameters": SCHEMA}}]
HEALTHY, OF_MODEL, OF_CONTEXT = ("healthy", None), ("fault", "model"), ("fault", "context")


def calling(name, arguments, call_id="c1"):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": call_id, "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def used(name, arguments, result="9:00", call_id="c1"):
    answer = {"role": "tool", "tool_call_id": call_id, "content": result}
    return [calling(name, arguments, call_id), answer]


def completion(message=SAY, finish="stop"):
    return {"choices": [{"message": message, "finish_reason": finish}]}


def exchange(response, *history, **beside):
    request = {"model": "m", "messages": [ASK, *history], "tools": TOOLS}
    return {"request": request, "response": response, **beside}


def frames(*events):
    return "".join(f"data: {e if type(e) is str else json.dumps(e)}\n\n" for e in events)


def delta(finish=None, **parts):
    return {"choices": [{"index": 0, "delta": parts, "finish_reason": finish}]}


def claude(stop, *blocks):
    return {"type": "message", "role": "assistant", "content": list(blocks), "stop_reason": stop}


def gemini(finish, *parts):
    return {"candidates": [{"finishReason": finish, "content": {"role": "model", "parts": parts}}]}


EMPTY = {**SAY, "content": ""}
THOUGHT = {"type": "thinking", "thinking": "Hm."}
REPLIES = {
    "filtered": (completion({**SAY, "content": None}, "content_filter"), HEALTHY),
    "declined": (claude("refusal"), HEALTHY),
    "paused": (claude("pause_turn", {"type": "server_tool_use", "name": "web_search"}), HEALTHY),
    "a picture": (gemini("STOP", {"inlineData": {"data": "AA"}}), HEALTHY),
    "blocked": (gemini("SAFETY"), HEALTHY),
    "unused keys": (completion({**SAY, "function_call": {"name": "", "arguments": ""}}), HEALTHY),
    "no finish reason, but an end": (frames(delta(content="At nine."), "[DONE]"), HEALTHY),
    "chunks in a list": ([delta(content="At nine."), delta("stop")], HEALTHY),
    "empty": (completion(EMPTY), OF_MODEL),
    "no blocks": (claude("end_turn"), OF_MODEL),
    "stopped for no reason": (gemini("OTHER"), OF_MODEL),
    "thought until the limit": (claude("max_tokens", THOUGHT), OF_MODEL),
    "given up": (completion(SAY, "error"), OF_MODEL),
    "a cut call": (completion(calling("timetable", {"pier": 1}), "model_length"), OF_MODEL),
    "a cut stream": (frames(delta(content="At")), OF_MODEL),
    "a tool that is not offered now": (completion(calling("route", {}), "tool_calls"), OF_MODEL),
}


@pytest.mark.parametrize(("response", "expected"), REPLIES.values(), ids=REPLIES)
def test_a_reply_is_judged_as_its_provider_means_it(verdict, response, expected):
    assert verdict(exchange(response)) == expected


def test_thinking_that_streams_as_parts_is_no_part_of_the_answer():
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]
    pieces = [delta(content=part) for part in ("", thinking, thinking, "At ", "nine.")]
    reply = ModelReply(200, "text/event-stream", frames(*pieces, delta("stop")))
    assert reply.normal["content"] == "At nine."
    assert reply.with_completion(reply.completion).normal == reply.normal


def test_a_past_call_is_not_held_to_the_tools_of_a_later_request(verdict):
    assert verdict(exchange(completion(), *used("hand_over", {}))) == HEALTHY
    assert verdict(exchange(completion(), *used("timetable", {}))) == ("unusual", None)
    stored = {"messages": [ASK, *used("hand_over", {}), SAY], "tools": TOOLS}
    assert verdict(stored) == OF_MODEL


GOOD = used("timetable", {"pier": 4}, call_id="c2")
RECOVERED = ("recovered", "model")
RETRIES = {
    "the same value": ([*used("timetable", {"dock": 4}, "No."), *GOOD], RECOVERED),
    "told what is missing": ([*used("timetable", {}, "Give the pier."), *GOOD], RECOVERED),
    "another tool": ([*used("schedule", {}, '{"error": "unknown"}'), *GOOD], RECOVERED),
    "it ran, and another followed": ([*used("timetable", {}, '{"pier": 1}'), *GOOD], OF_MODEL),
    "it ran, and its answer names the tool": (
        [
            *used("timetable", {}, "The timetable for pier 1 says 8:00."),
            *used("timetable", {"pier": 4}, "The timetable for pier 4 says 9:00.", "c2"),
        ],
        OF_MODEL,
    ),
    "prose where the tool gives data": (
        [
            *used("timetable", {"pier": "four"}, "So geht es nicht."),
            *used("timetable", {"pier": 4}, '{"leaves": 9}', "c2"),
        ],
        RECOVERED,
    ),
    "never put right": (used("timetable", {}, "Give the pier."), OF_MODEL),
    "the user stepped in": ([*used("timetable", {}, "Give the pier."), ASK, *GOOD], OF_MODEL),
}


@pytest.mark.parametrize(("turns", "expected"), RETRIES.values(), ids=RETRIES)
def test_bad_arguments_are_recovered_only_if_they_were_corrected(verdict, turns, expected):
    assert verdict({"messages": [ASK, *turns, SAY], "tools": TOOLS}) == expected


@pytest.mark.parametrize(("turns", "expected"), RETRIES.values(), ids=RETRIES)
def test_a_recording_shows_corrections_as_a_log_does(verdict, turns, expected):
    messages = [ASK, *turns, SAY]
    calls = [
        har_entry({"model": "m", "messages": messages[:at], "tools": TOOLS}, reply_with(reply))
        for at, reply in enumerate(messages)
        if reply["role"] == "assistant"
    ]
    assert verdict({"log": {"entries": calls}}) == expected


def error(message, **more):
    return {"error": {"message": message, **more}}


FULL = error("prompt is too long: 9 tokens > 8 maximum", type="invalid_request_error")
FAILED = {"status": "failed", "output": [], **error("No room.", code="context_length_exceeded")}
REFUSALS = {
    "no status kept": (None, FULL, "context"),
    "wrapped": (400, error("Upstream failed", metadata={"raw": json.dumps(FULL)}), "context"),
    "in a stream": (200, frames({"type": "response.failed", "response": FAILED}), "context"),
    "a picture": (400, error("Cannot load it.", code="invalid_image_url"), "context"),
    "an option": (400, error("Out of range.", param="top_p"), "prompt"),
    "no part named": (400, {"message": "That will not do."}, None),
    "credit": (429, error("Pay first.", code="insufficient_quota"), None),
    "the model's name": (404, error("model: m", type="not_found_error"), None),
    "the model's own call": (400, error("Bad call of 'tools'.", code="tool_use_failed"), "model"),
    "an outage": (503, "<html>messages: down</html>", "model"),
}


@pytest.mark.parametrize(("status", "body", "layer"), REFUSALS.values(), ids=REFUSALS)
def test_a_failed_request_names_its_layer(verdict, status, body, layer):
    assert verdict(exchange(body, status_code=status)) == ("fault", layer)


def test_a_run_that_died_of_a_refusal_names_its_layer_however_long_the_text(verdict):
    frames_of_code = '  File "a.py", line 1\n    ask(tools=tools)\n' * 200
    died = f"Traceback (most recent call last):\n{frames_of_code}BadRequestError: {FULL}"
    history = [ASK, *used("timetable", {"pier": 1})]
    assert verdict({"messages": history, "error": died}) == OF_CONTEXT
    assert verdict({"messages": [ASK], "error": died}) == OF_CONTEXT
    for other in ("KeyError: 'context_length'", "Status 404"):
        assert verdict({"messages": history, "error": other}) == ("fault", None)


def test_a_request_with_no_reply_can_show_a_fault_but_not_health(verdict):
    assert verdict({"request": {"messages": [ASK, GOOD[1]]}}) == OF_CONTEXT
    assert verdict({"request": {"messages": [ASK]}}) == ("cannot_judge", None)


def test_a_bench_leaves_failed_requests_out_and_says_so(tmp_path):
    lines = [exchange(completion()), exchange(FULL)]
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    bench = hl.log_bench(path)
    assert len(bench.cases) == 1
    assert "Left out 1 run whose last request failed." in bench.notes


@pytest.mark.parametrize("half", [[GOOD[0], {**ASK, "content": "9:00"}], [GOOD[1]]])
def test_a_log_that_never_keeps_one_half_is_not_judged(diagnosed, half):
    def statuses(*runs):
        return [each["status"] for each in diagnosed(*runs)]

    run, whole = [ASK, *half, SAY], [ASK, *GOOD, SAY]
    assert statuses(*[run] * 5) == ["cannot_judge"] * 5
    assert statuses([*run, {**ASK, "content": "And back?"}, *half, SAY]) == ["cannot_judge"]
    assert statuses(run) == ["fault"]
    assert statuses(*[run] * 5, whole) == [*["fault"] * 5, "healthy"]
    assert statuses(*[exchange(completion(), *half)] * 5) == ["fault"] * 5


def spans(*turns):
    return [
        {
            "name": "chat",
            "context": {"trace_id": "0x1", "span_id": f"0x{at + 1}"},
            "parent_id": "0xf",
            "start_time": f"2025-01-01T00:00:0{at}Z",
            "end_time": f"2025-01-01T00:00:0{at}.5Z",
            "attributes": {
                "gen_ai.operation.name": "chat",
                "gen_ai.input.messages": json.dumps(sent),
                "gen_ai.output.messages": json.dumps([reply]),
            },
        }
        for at, (sent, reply) in enumerate(turns)
    ]


def test_spans_that_hold_only_the_newest_messages_are_not_judged(verdict):
    call, result = GOOD
    assert verdict(*spans(([ASK], call), ([result], SAY))) == ("cannot_judge", None)
    assert verdict(*spans(([ASK], call), ([ASK, result], SAY))) == OF_CONTEXT


def test_a_tool_that_the_provider_ran_is_no_call_in_a_span(verdict):
    search = {"id": "s", "name": "web_search", "builtin": True}
    parts = [
        {"type": "thinking", "content": ""},
        {"type": "tool_call", "arguments": {}, **search},
        {"type": "tool_call_response", "result": "9:00", **search},
        {"type": "text", "content": "At nine."},
    ]
    assert verdict(*spans(([ASK], {"role": "assistant", "parts": parts}))) == HEALTHY


def test_an_anthropic_reply_keeps_the_calls_that_langsmith_moved(diagnosed):
    reply = {**calling("timetable", {"pier": 1}), "stop_reason": "tool_use"}
    (found,) = diagnosed(exchange(reply))
    assert (found["status"], found["tool_calls"]) == ("healthy", 1)


@pytest.mark.parametrize(
    ("texts", "structured", "agree"),
    [
        (["a"], ["a", None], True),
        (['{"result": 1}'], '{"result": 1}', True),
        (["a"], ["a", None, "b"], False),
    ],
)
def test_the_two_copies_of_an_mcp_result(texts, structured, agree):
    result = mcp_result(*texts, structuredContent={"result": structured})
    assert (parts_agree(McpReply(result)) is True) == agree
