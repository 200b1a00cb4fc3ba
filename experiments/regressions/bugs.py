"""Six reported regressions, each with a program in programs/ and the model that answers it.

The layers and files that count as right are model-labelled, from the report and the two releases.
"""

import json
import re
from dataclasses import dataclass

from model import Message, Script, calling, saying, text_of


@dataclass(frozen=True)
class Bug:
    """Other packages are as they were on `date`. `files` are where the bug came in or was fixed."""

    name: str
    report: str
    good: tuple[str, ...]
    bad: tuple[str, ...]
    date: str
    layers: tuple[str, ...]
    files: tuple[str, ...]
    script: Script


def _code_in(messages: list[Message]) -> str:
    asked = [text_of(message) for message in messages if message["role"] == "user"]
    return re.findall(r"\b[A-Z]\d+\b", " ".join(asked))[-1]


def _chats(messages: list[Message], _tools: list[str]) -> Message:
    return saying(f"I have noted your point about {_code_in(messages)}.")


def _looks_up(messages: list[Message], tools: list[str]) -> Message:
    if messages[-1]["role"] == "tool":
        return saying(f"The system says: {text_of(messages[-1])}")
    return calling(tools[0], code=_code_in(messages))


def _mends_when_told(messages: list[Message], _tools: list[str]) -> Message:
    code = _code_in(messages[:2])
    is_wrong = int(code[1:]) % 2 and all(message["role"] != "assistant" for message in messages)
    ticket = {"code": code, "urgency": "very" if is_wrong else "high"}
    return {"role": "assistant", "content": json.dumps(ticket)}


def _plans(messages: list[Message], tools: list[str]) -> Message:
    if not tools:
        return saying("First find the shelf, and then answer.")
    if shelf := re.search(r"on shelf \d+", " ".join(map(text_of, messages))):
        return calling("final_answer", answer=shelf[0])
    return calling("find_shelf", code=_code_in(messages))


BUGS = [
    Bug(
        "pydantic_ai_new_messages",
        "https://github.com/pydantic/pydantic-ai/issues/4669",
        ("pydantic-ai-slim[openai]==1.63.0",),
        ("pydantic-ai-slim[openai]==1.64.0",),
        "2026-03-15",
        ("context",),
        ("pydantic_ai/_agent_graph.py",),
        _chats,
    ),
    Bug(
        "langgraph_tool_errors",
        "https://github.com/langchain-ai/langgraph/issues/6486",
        ("langgraph==1.0.1", "langgraph-prebuilt==1.0.1", "langchain-openai"),
        ("langgraph==1.0.2", "langgraph-prebuilt==1.0.2", "langchain-openai"),
        "2025-11-03",
        ("tool",),
        ("langgraph/prebuilt/tool_node.py",),
        _looks_up,
    ),
    Bug(
        "instructor_blind_retry",
        "https://github.com/567-labs/instructor/issues/1736",
        ("instructor==1.8.3",),
        ("instructor==1.9.0",),
        "2025-07-22",
        ("verify", "context"),
        ("instructor/retry.py", "instructor/function_calls.py"),
        _mends_when_told,
    ),
    Bug(
        "openai_call_type",
        "https://github.com/openai/openai-agents-python/issues/1401",
        ("openai-agents==0.2.5", "openai==1.99.1"),
        ("openai-agents==0.2.5", "openai==1.99.3"),
        "2025-08-09",
        ("context", "model"),
        ("openai/types/chat/chat_completion_message_tool_call_param.py",),
        _looks_up,
    ),
    Bug(
        "smolagents_plan_without_task",
        "https://github.com/huggingface/smolagents/issues/597",
        ("smolagents[openai]==1.8.1",),
        ("smolagents[openai]==1.8.0",),
        "2025-02-12",
        ("prompt",),
        ("smolagents/agents.py",),
        _plans,
    ),
    Bug(
        "llm_follow_up",
        "https://github.com/simonw/llm/issues/601",
        ("llm==0.16",),
        ("llm==0.17",),
        "2024-11-01",
        ("context",),
        ("llm/models.py", "llm/default_plugins/openai_models.py"),
        _chats,
    ),
]
