"""One conversation reads the same in every dialect, and a new dialect or format is one file."""

import json
import subprocess
import sys

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from harness_lab.chat.entries import pairs_of
from harness_lab.chat.messages import calls_in, ending_of, instructions_in, read_tool, results_in
from harness_lab.chat.normal import as_chat, chat_messages
from harness_lab.core.values.parts import part_at
from harness_lab.core.values.plain import to_plain

ARGUMENTS = {"item": "ink"}
FUNCTION = {"name": "stock", "arguments": json.dumps(ARGUMENTS)}
QUESTION = {"role": "user", "content": "Ink?"}
NORMAL = [
    QUESTION,
    {
        "role": "assistant",
        "content": "Wait.",
        "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}],
    },
    {"role": "tool", "tool_call_id": "a", "name": "stock", "content": "3"},
]
CHATS = {
    "openai_chat": NORMAL,
    "openai_responses": [
        QUESTION,
        {"type": "reasoning", "summary": []},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Wait."}]},
        {"type": "function_call", "call_id": "a", **FUNCTION},
        {"type": "function_call_output", "call_id": "a", "output": "3"},
    ],
    "anthropic": [
        QUESTION,
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Wait."},
                {"type": "tool_use", "id": "a", "name": "stock", "input": ARGUMENTS},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "3"}]},
    ],
    "langchain": [
        HumanMessage("Ink?"),
        AIMessage("Wait.", tool_calls=[{"id": "a", "name": "stock", "args": ARGUMENTS}]),
        ToolMessage("3", tool_call_id="a"),
    ],
}


@pytest.mark.parametrize("dialect", CHATS)
def test_calls_and_results_read_alike(dialect):
    chat = CHATS[dialect]
    calls = [(c.id, c.name, c.parsed()) for message in chat for c in calls_in(message)]
    assert calls == [("a", "stock", ARGUMENTS)]
    assert [result for message in chat for result in results_in(message)] == [("a", "3", True)]
    ((call, result),) = pairs_of(chat)
    assert part_at(chat, call.id_path) == "a"
    assert part_at(chat, result.content_path) == "3"
    assert chat_messages(to_plain(chat)) == NORMAL


def test_genai_parts_convert_to_the_same_chat():
    call = {"type": "tool_call", "id": "a", "name": "stock", "arguments": ARGUMENTS}
    result = {"type": "tool_call_response", "id": "a", "name": "stock", "response": "3"}
    chat = [
        {"role": "user", "parts": [{"type": "text", "content": "Ink?"}]},
        {"role": "assistant", "parts": [{"type": "text", "content": "Wait."}, call]},
        {"role": "tool", "parts": [result]},
    ]
    assert chat_messages(chat) == NORMAL


@pytest.mark.parametrize("dialect", ["openai_chat", "openai_responses", "langchain"])
def test_messages_without_a_role_are_a_chat_to_rules(dialect):
    assert as_chat(CHATS[dialect]) == NORMAL


@pytest.mark.parametrize(
    "value", [[], "hi", [{"role": "admin"}], [{"type": "tool"}], [QUESTION, 1]]
)
def test_other_values_are_no_chat(value):
    assert as_chat(value) is None


def test_tools_instructions_and_endings_read_alike():
    schema = {"type": "object"}
    tools = [
        {"type": "function", "function": {"name": "stock", "parameters": schema}},
        *({"name": "stock", key: schema} for key in ("parameters", "input_schema", "inputSchema")),
    ]
    assert list(map(read_tool, tools)) == [("stock", schema, False)] * 4
    assert read_tool({"type": "web_search"}) is None
    requests = [
        {"messages": [{"role": "system", "content": "Be brief"}]},
        {"system": [{"type": "text", "text": "Be brief"}], "messages": []},
        {"instructions": "Be brief", "input": []},
    ]
    assert list(map(instructions_in, requests)) == [["Be brief"]] * 3
    replies = [
        {"choices": [{"finish_reason": "length"}]},
        {"stop_reason": "max_tokens"},
        AIMessage("", response_metadata={"stop_reason": "max_tokens"}),
    ]
    assert list(map(ending_of, replies)) == ["length"] * 3


NEW_DIALECT = """
from harness_lab.chat.dialect import Dialect
from harness_lab.chat.model import Place, ToolCall, field

def find_calls(message):
    parts = enumerate(field(message, "pieces") or ())
    return [Place(part, ("pieces", at), "id") for at, part in parts if "invoke" in part]

def read_call(part):
    return field(part, "invoke") and ToolCall(part["id"], part["invoke"], {}, False)

DIALECT = Dialect(
    messages_key="turns", content_key="pieces", role_of_name={"bot": "assistant"},
    find_calls=find_calls, read_call=read_call,
)
"""
NEW_FORMAT = """
from harness_lab.chat.logs.log_format import LoggedChat, LogFormat

FORMAT = LogFormat(
    name="said",
    recognizes=lambda value: "said" in value,
    read=lambda entries: [
        LoggedChat([{"role": "user", "content": entry.value["said"]}], {}) for entry in entries
    ],
)
"""
PROGRAM = """
from harness_lab.chat import dialects
from harness_lab.chat.logs import formats
dialects.__path__.append("dialects")
formats.__path__.append("formats")
from harness_lab.chat import messages
from harness_lab.chat.logs.conversations import read_log

pieces = [{"text": "Wait."}, {"id": "a", "invoke": "stock"}]
request = {"turns": [{"role": "bot", "pieces": pieces}]}
(reply,) = messages.messages_in(request)
print(messages.role_of(reply), messages.message_text(reply), messages.calls_in(reply)[0].name)
print(read_log("log.json")[0].messages[0]["content"])
"""


def test_a_new_dialect_and_a_new_log_format_are_one_file_each(tmp_path):
    for folder, source in (("dialects", NEW_DIALECT), ("formats", NEW_FORMAT)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "new.py").write_text(source)
    (tmp_path / "log.json").write_text('{"said": "Ink?"}')
    ran = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert ran.stdout.split() == ["assistant", "Wait.", "stock", "Ink?"], ran.stderr
