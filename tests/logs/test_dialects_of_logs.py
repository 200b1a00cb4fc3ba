"""One conversation in every dialect, and logs that only look like OpenAI's."""

import json
from pathlib import Path

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages, messages_to_dict

from harness_lab.chat.logs.formats.messages import conversation_in

RULES = "Answer from the order system."
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOL = {"name": "find_order", "description": "Finds an order."}
ASK, SAY = {"role": "user", "content": "Where is it?"}, {"role": "assistant", "content": "Here."}


def turns(order=1, without=None, result=None):
    """Each is a kind, and text or arguments."""
    found = json.dumps({"order": order, "state": "shipped", "parcels": 1 + order % 3})
    every = [
        ("user", f"Where is order {order}?"),
        ("call", {"order": order}),
        ("result", result or found),
        ("assistant", "It is on its way."),
    ]
    return [turn for turn in every if turn[0] != without]


def written(turns, call, result, say=lambda role, text: {"role": role, "content": text}):
    writers = {"call": call, "result": result}
    return [writers[kind](part) if kind in writers else say(kind, part) for kind, part in turns]


def block(role, *blocks, key="content"):
    return {"role": role, key: list(blocks)}


def chat_with(turns, call, **result):
    return [
        {"role": "system", "content": RULES},
        *written(
            turns,
            lambda given: {"role": "assistant", "content": "", "tool_calls": [call(given)]},
            lambda text: {"role": "tool", "content": text, **result},
        ),
    ]


def openai(turns):
    def call(given):
        function = {"name": "find_order", "arguments": json.dumps(given)}
        return {"id": "c1", "type": "function", "function": function}

    return {
        "messages": chat_with(turns, call, tool_call_id="c1"),
        "tools": [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}],
        "max_tokens": 99,
        "tool_choice": "auto",
    }


def responses(turns):
    call = {"type": "function_call", "call_id": "c1", "name": "find_order"}
    items = written(
        turns,
        lambda given: {**call, "arguments": json.dumps(given)},
        lambda text: {"type": "function_call_output", "call_id": "c1", "output": text},
    )
    return {
        "instructions": RULES,
        "input": [items[0], {"type": "reasoning", "summary": []}, *items[1:]],
        "tools": [{"type": "function", **TOOL, "parameters": SCHEMA}],
        "max_output_tokens": 99,
        "tool_choice": "auto",
    }


def anthropic(turns):
    call = {"type": "tool_use", "id": "c1", "name": "find_order"}
    return {
        "system": [{"type": "text", "text": RULES}],
        "messages": written(
            turns,
            lambda given: block("assistant", {"type": "thinking"}, {**call, "input": given}),
            lambda t: block("user", {"type": "tool_result", "tool_use_id": "c1", "content": t}),
        ),
        "tools": [{**TOOL, "input_schema": SCHEMA}],
        "max_tokens": 99,
        "tool_choice": {"type": "auto"},
    }


def gemini(turns):
    def content(role, **part):
        return block("model" if role == "assistant" else role, part, key="parts")

    name = {"name": "find_order"}
    return {
        "systemInstruction": {"parts": [{"text": RULES}]},
        "contents": written(
            turns,
            lambda given: content("model", functionCall={**name, "args": given}),
            lambda text: content("user", functionResponse={**name, "response": {"result": text}}),
            lambda role, text: content(role, text=text),
        ),
        "tools": [{"functionDeclarations": [{**TOOL, "parameters": {**SCHEMA, "type": "OBJECT"}}]}],
        "generationConfig": {"maxOutputTokens": 99},
        "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}},
    }


def bedrock(turns):
    cached, use = {"cachePoint": {"type": "default"}}, {"toolUseId": "c1"}
    return {
        "system": [{"text": RULES}, cached],
        "messages": written(
            turns,
            lambda a: block("assistant", {"toolUse": {**use, "name": "find_order", "input": a}}),
            lambda t: block("user", {"toolResult": {**use, "content": [{"text": t}]}}, cached),
            lambda role, text: block(role, {"text": text}),
        ),
        "toolConfig": {
            "tools": [{"toolSpec": {**TOOL, "inputSchema": {"json": SCHEMA}}}, cached],
            "toolChoice": {"auto": {}},
        },
        "inferenceConfig": {"maxTokens": 99},
    }


def langchain(dump):
    def write(turns):
        body = openai(turns)
        return {**body, "messages": dump(convert_to_messages(body["messages"]))}

    return write


def ollama(turns):
    messages = chat_with(turns, lambda a: {"function": {"name": "find_order", "arguments": a}})
    return {**openai(turns), "messages": messages}


def vercel(turns):
    ids = {"toolCallId": "c1", "toolName": "find_order"}
    messages = written(
        turns,
        lambda given: block("assistant", {"type": "tool-call", **ids, "input": given}),
        lambda text: block(
            "tool", {"type": "tool-result", **ids, "output": {"type": "text", "value": text}}
        ),
    )
    return {**openai(turns), "system": RULES, "messages": messages}


def gateway(turns):
    body = bedrock(turns)
    reply = {"output": {"message": body["messages"].pop()}, "stopReason": "end_turn"}
    return {"request": {"body": json.dumps(body)}, "response": {"status": 200, "body": reply}}


def atif(turns):
    steps = [{"source": "system", "message": RULES}]
    for kind, part in turns:
        if kind == "call":
            call = {"tool_call_id": "c1", "function_name": "find_order", "arguments": part}
            steps.append({"source": "agent", "message": "", "tool_calls": [call]})
        elif kind == "result":
            steps[-1]["observation"] = {"results": [{"source_call_id": "c1", "content": part}]}
        else:
            steps.append({"source": "user" if kind == "user" else "agent", "message": part})
    agent = {"name": "shop", "tool_definitions": openai(turns)["tools"]}
    return {"schema_version": "ATIF-v1.6", "agent": agent, "steps": steps}


def inspect_ai(turns):
    messages = chat_with(
        turns, lambda a: {"id": "c1", "function": "find_order", "arguments": a}, tool_call_id="c1"
    )
    messages[0]["content"] = "attachment://rules"
    settings = {"config": {"max_tokens": 99}, "tool_choice": "auto"}
    events = [{"event": "model", "tools": [{**TOOL, "parameters": SCHEMA}], **settings}]
    sample = {"id": 1, "messages": messages, "events": events, "attachments": {"rules": RULES}}
    return {"eval": {"task": "shop"}, "samples": [sample]}


WITH_SETTINGS = {
    **{write.__name__: write for write in (openai, responses, anthropic, gemini, bedrock)},
    **{write.__name__: write for write in (ollama, vercel, gateway)},
    "langchain dicts": langchain(lambda messages: [each.model_dump() for each in messages]),
    "messages_to_dict": langchain(messages_to_dict),
    "dumpd": langchain(dumpd),
}
WRITERS = {**WITH_SETTINGS, "atif": atif, "inspect": inspect_ai}


def save(name, values):
    Path(name).write_text("".join(json.dumps(value) + "\n" for value in values))
    return name


def diagnoses(cli, log, *words):
    done = cli("diagnose", log, *words, "--json", "out.json")
    assert done.exit_code != 2, done.output
    return json.loads(Path("out.json").read_text())["diagnoses"]


WHOLE = openai(turns())


def by_dialect(cli, turns, *words, writers=WRITERS):
    # It shows that the log keeps both calls and results.
    runs = [*(write(turns) for write in writers.values()), WHOLE]
    *found, _ = diagnoses(cli, save("all.jsonl", runs), *words)
    keys = ("status", "layer", "step", "tool_calls")
    return {name: tuple(map(each.get, keys)) for name, each in zip(writers, found, strict=True)}


@pytest.mark.parametrize(
    ("without", "layer", "calls"),
    [(None, None, 1), ("call", "context", 0), ("result", "context", 1)],
)
def test_every_dialect_gives_the_same_diagnosis(cli, without, layer, calls):
    asked = turns(without=without)
    asked[-1:-1] = [("user", "Well?")]
    found = by_dialect(cli, asked)
    assert found == dict.fromkeys(WRITERS, found["openai"])
    assert (found["openai"][1], found["openai"][3]) == (layer, calls)
    assert (found["openai"][0] == "healthy") == (layer is None)


def test_checks_learned_in_one_dialect_apply_in_the_others(cli):
    good = save("good.jsonl", (gemini(turns(order)) for order in range(1, 41)))
    assert cli("learn", good, "-o", "checks.json").exit_code == 0
    healthy = by_dialect(cli, turns(7), "--checks", "checks.json")
    assert healthy == dict.fromkeys(WRITERS, ("healthy", None, None, 1))
    broken = by_dialect(cli, turns(7, result='{"order": 7, "sta'), "--checks", "checks.json")
    assert {name: each[1] for name, each in broken.items()} == dict.fromkeys(WRITERS, "tool")


@pytest.mark.parametrize("name", WITH_SETTINGS)
def test_tools_and_settings_are_read_alike(name):
    expected, read = openai(turns()), conversation_in(WRITERS[name](turns()), "log")
    assert read.messages[0] == expected.pop("messages")[0]
    assert {key: read.metadata.get(key) for key in expected} == expected


def test_only_a_request_must_answer_its_last_call(cli):
    waiting = turns()[:2]
    log = save("log.jsonl", [openai(waiting), *(w(waiting) for w in (bedrock, gemini, responses))])
    assert [each["layer"] for each in diagnoses(cli, log)] == [None, *["context"] * 3]


def said(text):
    return {"role": "assistant", "content": text}


UNREAD = {
    "teleport": [ASK, block("assistant", {"teleport": {}}, {"text": "Done."})],
    "warp_call": {"input": [ASK, {"type": "warp_call", "call_id": "1"}, SAY]},
    "a part of the type tool-find": [ASK, block("assistant", {"type": "tool-find"}, key="parts")],
    "the key toolCalls": [ASK, {**SAY, "toolCalls": [{"name": "find"}]}],
    "a tool call with the keys parameters, tool": [
        ASK,
        {**SAY, "tool_calls": [{"tool": "find", "parameters": {}}]},
    ],
    "a tool call written in text": [
        *(ASK, said("```sh\nls\n```")),
        *({"role": "user", "content": "Observation: a.txt"}, SAY),
    ],
    "a result for a call that the server holds": {
        "previous_response_id": "r1",
        "input": [{"type": "function_call_output", "call_id": "1", "output": "x"}, SAY],
    },
}


@pytest.mark.parametrize("name", UNREAD)
def test_what_is_not_read_is_named_and_not_judged(cli, name):
    assert name in conversation_in(UNREAD[name], "log").unknown
    found = diagnoses(cli, save("log.jsonl", [UNREAD[name]]))
    assert [each["status"] for each in found] == ["cannot_judge"]


def test_talk_about_code_is_no_call():
    talk = [ASK, said("Try:\n```sh\nls\n```"), {"role": "user", "content": "It prints a.txt"}, SAY]
    assert not conversation_in(talk, "log").unknown


@pytest.mark.parametrize(
    "log",
    [
        {"conversations": [{"speaker": "human", "value": "Hi"}]},
        {"message": "Hi", "chat_history": [{"role": "CHATBOT", "message": "Hello"}]},
    ],
)
def test_other_logs_are_refused(cli, log):
    assert cli("diagnose", save("log.jsonl", [log])).exit_code == 2


@pytest.mark.parametrize(
    ("name", "kind"), [("a.CSV", "CSV"), ("a.yml", "YAML"), ("a.parquet", "Parquet")]
)
def test_a_kind_of_file_that_is_not_read_is_refused_by_name(cli, name, kind):
    Path(name).write_text('"role","content"\n')
    done = cli("diagnose", name)
    assert done.exit_code == 2
    assert f"{kind} is not read" in done.output


EXPORTED_CALLS = {
    "anthropic-api": 4,
    "bedrock-converse": 1,
    "gemini-api": 1,
    "openai-responses": 1,
    "langchain-messages": 1,
    "atif": 2,
    "inspect-ai": 4,
    "other/agentdojo": 2,
}


@pytest.fixture
def exports(conversations):
    return conversations.parent / "formats"


def without_first(value, is_it):
    """Takes the first such entry out of its list, and says whether there was one."""
    parts = list(value.values()) if isinstance(value, dict) else value
    for part in parts if isinstance(parts, list) else ():
        if isinstance(value, list) and isinstance(part, dict) and is_it(part):
            value.remove(part)
            return True
        if without_first(part, is_it):
            return True
    return False


def is_call(part):
    has_arguments = part.keys() & {"arguments", "args", "toolUse", "functionCall"}
    return has_arguments or part.get("type") == "tool_use"


def is_result(part):
    is_typed = part.get("role", part.get("type")) in ("tool", "tool_result", "function_call_output")
    return is_typed or part.keys() & {"toolResult", "functionResponse", "source_call_id"}


@pytest.mark.parametrize("is_it", [is_call, is_result])
def test_real_exports_with_a_part_taken_out(cli, exports, is_it):
    files = [json.loads((exports / f"{name}.json").read_text()) for name in EXPORTED_CALLS]
    for log in files:
        assert without_first(log["samples"][0]["messages"] if "eval" in log else log, is_it)
    found = [each["layer"] for each in diagnoses(cli, save("log.jsonl", files))]
    assert dict(zip(EXPORTED_CALLS, found, strict=True)) == dict.fromkeys(EXPORTED_CALLS, "context")


def test_real_exports(cli, exports):
    files = [json.loads((exports / f"{name}.json").read_text()) for name in EXPORTED_CALLS]
    found = diagnoses(cli, save("log.jsonl", files))
    assert [each["status"] for each in found] == ["healthy"] * len(files)
    assert [each["tool_calls"] for each in found] == list(EXPORTED_CALLS.values())
    (in_text,) = diagnoses(cli, exports / "other/mini-swe-agent.traj.json")
    assert in_text["status"] == "cannot_judge"
    for name in ("swe-agent.traj", "tau2-results.json"):
        assert cli("diagnose", exports / "other" / name).exit_code == 2
