"""One task in the file of each agent or library, whole and with its first result lost."""

import json
from pathlib import Path

import pytest
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.test import TestModel

from harness_lab.chat.logs.conversations import read_log

ASK, ANSWER, AT = "Compare the two notes.", "They differ.", "2025-03-01T10:00:00Z"
FILES = {"c1": "a.md", "c2": "b.md"}


def arguments(call_id):
    return {"path": FILES[call_id]}


def claude_line(uuid, parent, role, content, reply_id=None, **more):
    message = {"role": role, "content": content, "id": reply_id}
    own = {"uuid": uuid, "parentUuid": parent, "sessionId": "s", "isSidechain": False}
    return {"type": role, **own, "message": message, **more}


def claude_code(answered=FILES):
    def use(call_id):
        return [{"type": "tool_use", "id": call_id, "name": "read", "input": arguments(call_id)}]

    def result(call_id):
        return [{"type": "tool_result", "tool_use_id": call_id, "content": FILES[call_id]}]

    return [
        {"type": "file-history-snapshot", "messageId": "u", "isSnapshotUpdate": False},
        claude_line("u", None, "user", ASK),
        claude_line("t", "u", "assistant", [{"type": "thinking", "thinking": "Hm."}], "m1"),
        claude_line("c1", "t", "assistant", use("c1"), "m1"),
        claude_line("c2", "c1", "assistant", use("c2"), "m1"),
        *(claude_line(f"r{each}", each, "user", result(each)) for each in answered),
        {"type": "system", "uuid": "hook", "parentUuid": "rc2", "sessionId": "s"},
        claude_line("end", "hook", "assistant", [{"type": "text", "text": ANSWER}], "m2"),
        {"type": "summary", "summary": "Notes", "leafUuid": "end"},
    ]


def codex_line(kind="response_item", /, **payload):
    return {"timestamp": AT, "type": kind, "payload": payload}


def codex(answered=FILES):
    def call(each):
        text = json.dumps(arguments(each))
        return codex_line(type="function_call", call_id=each, name="read", arguments=text)

    return [
        codex_line("session_meta", id="s"),
        codex_line(type="message", role="user", content=[{"type": "input_text", "text": ASK}]),
        codex_line(type="ghost_snapshot"),
        codex_line(type="reasoning", summary=[], content=None),
        *map(call, FILES),
        codex_line("event_msg", type="token_count"),
        *(codex_line(type="function_call_output", call_id=c, output=FILES[c]) for c in answered),
        codex_line(type="message", role="assistant", content=ANSWER),
    ]


def gemini_records(answered):
    def result(each):
        response = {"id": each, "name": "read", "response": {"output": FILES[each]}}
        return [{"functionResponse": response}] if each in answered else None

    calls = [
        {"id": c, "name": "read", "args": arguments(c), "status": "success", "result": result(c)}
        for c in FILES
    ]
    records = [
        {"type": "user", "content": [{"text": ASK}]},
        {"type": "gemini", "content": "", "toolCalls": calls},
        {"type": "error", "content": "Unknown command: /hlep"},
        {"type": "gemini", "content": ANSWER},
    ]
    return [{"id": str(at), "timestamp": AT, **each} for at, each in enumerate(records)]


def gemini_cli(answered=FILES):
    return [{"sessionId": "s", "projectHash": "p", "messages": gemini_records(answered)}]


def gemini_cli_lines(answered=FILES):
    ask, calls, note, answer = gemini_records(answered)
    return [
        {"sessionId": "s", "projectHash": "p"},
        *(ask, {**calls, "toolCalls": []}, calls, {**ask, "id": "undone"}, {"$rewindTo": "undone"}),
        *(note, {**answer, "content": "They"}, {"$patch": {"id": "3", "content": ANSWER}}),
        {"$set": {"lastUpdated": AT}},
    ]


def openhands(answered=FILES):
    calls = [
        {
            "id": each,
            "type": "function",
            "function": {"name": "read", "arguments": json.dumps(arguments(each))},
        }
        for each in FILES
    ]
    response = {"id": "m1", "choices": [{"message": {"content": None, "tool_calls": calls}}]}
    events = [{"source": "user", "action": "message", "args": {"content": ASK}}]
    events += [{"source": "environment", "observation": "agent_state_changed", "extras": {}}] * 7
    for each in FILES:
        made = {"function_name": "read", "tool_call_id": each, "model_response": response}
        of_call = {"source": "agent", "tool_call_metadata": made}
        events.append({**of_call, "action": "read", "args": arguments(each)})
        if each in answered:
            events.append({**of_call, "observation": "read", "content": FILES[each]})
    events.append({"source": "agent", "action": "finish", "args": {"final_thought": ANSWER}})
    return [[{"id": at, **event} for at, event in enumerate(events)]]


def openhands_sdk(answered=FILES):
    def text(words):
        return [{"type": "text", "text": words}]

    def action(each):
        call = {"id": each, "name": "read", "arguments": json.dumps(arguments(each))}
        return {"kind": "ActionEvent", "tool_call": call, "llm_response_id": "m1", **of(each)}

    def seen(each):
        return {
            "kind": "ObservationEvent",
            "observation": {"content": text(FILES[each])},
            **of(each),
        }

    def of(each):
        return {"tool_call_id": each, "tool_name": "read"}

    events = [
        {"kind": "MessageEvent", "llm_message": {"role": "user", "content": text(ASK)}},
        *map(action, FILES),
        *map(seen, answered),
        {"kind": "MessageEvent", "llm_message": {"role": "assistant", "content": text(ANSWER)}},
    ]
    return [{"id": f"e{at}", "source": "agent", **event} for at, event in enumerate(events)]


def pydantic_ai(answered=FILES):
    def part(kind, each, **more):
        return {"part_kind": kind, "tool_name": "read", "tool_call_id": each, **more}

    parts = [
        [{"part_kind": "user-prompt", "content": ASK}],
        [part("tool-call", each, args=arguments(each)) for each in FILES],
        [part("tool-return", each, content=FILES[each]) for each in answered],
        [{"part_kind": "thinking", "content": "Hm."}, {"part_kind": "text", "content": ANSWER}],
    ]
    kinds = ["request", "response"] * 2
    return [[{"kind": kind, "parts": each} for kind, each in zip(kinds, parts, strict=True)]]


def sharegpt():
    calls = [{"name": "read", "arguments": arguments(each)} for each in FILES]
    turns = {
        "human": ASK,
        "function_call": json.dumps(calls),
        "observation": json.dumps(list(FILES.values())),
        "gpt": ANSWER,
    }
    return [{"conversations": [{"from": who, "value": said} for who, said in turns.items()]}]


WITH_IDS = [claude_code, codex, gemini_cli, gemini_cli_lines, openhands, openhands_sdk, pydantic_ai]


@pytest.mark.parametrize("write", [*WITH_IDS, sharegpt])
def test_every_file_gives_the_same_conversation(verdict, write):
    assert verdict(*write()) == ("healthy", None)
    (run,) = read_log("log.jsonl")
    assert [(message["role"], message["content"]) for message in run.messages] == [
        ("user", ASK),
        ("assistant", None),
        ("tool", "a.md"),
        ("tool", "b.md"),
        ("assistant", ANSWER),
    ]
    made = [json.loads(call["function"]["arguments"]) for call in run.messages[1]["tool_calls"]]
    assert made == [{"path": "a.md"}, {"path": "b.md"}]


@pytest.mark.parametrize("write", WITH_IDS)
def test_a_lost_result_shows(verdict, write):
    assert verdict(*write(answered=["c2"])) == ("fault", "context")


def test_the_lines_of_a_session_may_be_saved_as_one_list(verdict):
    assert verdict(claude_code(answered=["c2"])) == ("fault", "context")


def test_a_message_of_a_new_type_is_not_passed_over(verdict):
    lines, (whole,) = claude_code(), gemini_cli()
    lines[1]["type"] = whole["messages"][1]["type"] = "oracle"
    assert verdict(*lines) == ("cannot_judge", None)
    assert verdict(whole) == ("cannot_judge", None)


def test_claude_code_leaves_an_abandoned_branch_and_keeps_a_sub_agent_apart(diagnosed):
    lines = claude_code()
    call = [{"type": "tool_use", "id": "never", "name": "read", "input": {}}]
    lines[2:2] = [claude_line("abandoned", "u", "assistant", call, "m0")]
    lines += [
        claude_line("s1", None, "user", "Look around.", isSidechain=True, agentId="scout"),
        claude_line("s2", "s1", "assistant", "Nothing.", "m9", isSidechain=True),
    ]
    found = [(each["label"], each["status"], each["tool_calls"]) for each in diagnosed(*lines)]
    assert found == [("s", "healthy", 2), ("scout", "healthy", 0)]


def test_an_error_of_the_provider_is_recovered_if_the_model_replied_later(verdict):
    failed = [
        claude_line("u", None, "user", ASK),
        claude_line("e", "u", "assistant", "Prompt is too long", isApiErrorMessage=True),
    ]
    assert verdict(*failed) == ("fault", "context")
    again = [claude_line("v", "e", "user", ASK), claude_line("a", "v", "assistant", ANSWER)]
    assert verdict(*failed, *again) == ("recovered", "context")


def test_a_call_that_the_user_interrupted_in_codex_is_no_fault(verdict):
    *lines, answer = codex(answered=["c2"])
    assert verdict(*lines, codex_line("event_msg", type="turn_aborted"), answer)[0] == "healthy"


def test_a_folder_of_openhands_events_is_read_in_the_order_of_their_numbers(diagnosed):
    (folder := Path("events")).mkdir()
    for event in openhands()[0]:
        (folder / f"{event['id']}.json").write_text(json.dumps(event))
    (found,) = diagnosed(folder)
    assert (found["status"], found["tool_calls"]) == ("healthy", 2)


def test_what_pydantic_ai_really_writes(diagnosed):
    refusals = [ModelRetry("Once more.")]

    def clock() -> str:
        if refusals:
            raise refusals.pop()
        return "noon"

    result = Agent(TestModel(), tools=[clock], instructions="Be brief.").run_sync("The time?")
    (found,) = diagnosed(json.loads(result.all_messages_json()))
    assert (found["status"], found["tool_calls"]) == ("healthy", 2)
    assert read_log("log.jsonl")[0].messages[0] == {"role": "system", "content": "Be brief."}
