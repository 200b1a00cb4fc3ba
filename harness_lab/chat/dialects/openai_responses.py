"""OpenAI Responses: a list of items, in which calls, results and reasoning have no role."""

from typing import Any

from harness_lab.chat.dialect import Dialect, ToolNames
from harness_lab.chat.model import Message, Place, Tool, ToolCall, field, tool_message

MESSAGE = "message"
CALL = "function_call"
RESULT = "function_call_output"
ROLE_OF_TYPE = {"reasoning": "assistant", CALL: "assistant", RESULT: "tool"}


def call_item(call_id: Any, name: Any, arguments: Any) -> Message:
    """The item for a tool call."""
    return {"type": CALL, "call_id": call_id, "name": name, "arguments": arguments}


def result_item(call_id: Any, output: Any) -> Message:
    """The item for a tool's result."""
    return {"type": RESULT, "call_id": call_id, "output": output}


def kind_of(item: Any) -> Any:
    """An item's `type`, which a message may leave out. None for what is no item."""
    return field(item, "type") or (MESSAGE if field(item, "role") else None)


def belongs_to_reply(item: Any) -> bool:
    """Reasoning and the calls and results of hosted tools all travel with the reply."""
    if field(item, "type") in (None, MESSAGE):
        return bool(field(item, "role") == "assistant")
    return bool(field(item, "type") != RESULT)


def reply_contents(items: list[Any]) -> tuple[list[Any], list[Any], list[str]]:
    """A reply's texts, its calls, and the kinds of all else. What is no item counts as a call."""
    texts, calls, others = [], [], []
    for item in items:
        if kind_of(item) == MESSAGE:
            content = field(item, "content")
            for part in content if isinstance(content, list) else [{"text": content}]:
                if field(part, "type") == "refusal":
                    others.append("refusal")
                else:
                    texts.append(field(part, "text"))
        elif kind_of(item) in (CALL, None):
            calls.append(_read_call(item) or item)
        else:
            others.append(str(kind_of(item)))
    return texts, calls, others


def _is_call(item: Any) -> bool:
    return bool(field(item, "type") == CALL)


def _find_calls(item: Any) -> list[Place]:
    return [Place(item, (), "call_id")] if _is_call(item) else []


def _read_call(item: Any) -> ToolCall | None:
    if not _is_call(item):
        return None
    return ToolCall(field(item, "call_id"), field(item, "name"), field(item, "arguments"), True)


def _find_results(item: Any, role: str | None) -> list[Place]:
    is_result = role == "tool" and field(item, "type") == RESULT
    return [Place(item, (), "call_id", "output")] if is_result else []


def _read_tool(tool: Any) -> Tool | None:
    name, schema = field(tool, "name"), field(tool, "parameters")
    return Tool(name, schema, bool(field(tool, "strict"))) if name and schema else None


def _to_normal(item: Message, names: ToolNames) -> list[Message] | None:
    if item.get("type") == "reasoning":
        return []
    if item.get("type") == RESULT:
        call_id = item.get("call_id")
        return [tool_message(call_id, names.get(str(call_id)), item.get("output"))]
    if call := _read_call(item):
        return [{"role": "assistant", "content": None, "tool_calls": [call.in_normal_form()]}]
    return None


DIALECT = Dialect(
    # A result has the role `tool`, and would else be read as a chat message.
    precedence=0,
    messages_key="input",
    instructions_key="instructions",
    read_tool=_read_tool,
    role_of_type=ROLE_OF_TYPE,
    text_parts=("input_text", "output_text"),
    find_calls=_find_calls,
    read_call=_read_call,
    find_results=_find_results,
    continues_reply=_is_call,
    to_normal=_to_normal,
)
