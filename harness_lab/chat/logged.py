"""Reads messages, requests and completions as logs keep them, and names what it cannot read."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from harness_lab.chat.dialects import gemini, genai, openai_responses
from harness_lab.chat.dialects.gemini import snake_case
from harness_lab.chat.messages import (
    ending_of,
    held_by_server,
    instructions_beside,
    reply_in,
    role_of,
)
from harness_lab.chat.model import EARLY_ENDINGS, RawMessage, field, text_of
from harness_lab.chat.normal import chat_messages, chat_tools
from harness_lab.chat.registry import DIALECTS
from harness_lab.chat.request import SETTINGS, history_of
from harness_lab.chat.unknown import is_unknown_item, unknown_kinds

_SYNONYMS = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "candidate_count": "n",
    "thinking_config": "thinking",
}
_MODES = {"auto": "auto", "any": "required", "none": "none"}


def with_normal_settings(keys: dict[str, Any]) -> dict[str, Any]:
    """Keys that are neither tools nor settings stay as they are."""
    normal = {_setting_name(key, keys): part for key, part in keys.items()}
    if "tools" not in normal and isinstance(older := normal.get("functions"), list):
        normal["tools"] = normal.pop("functions") if all(map(_has_name, older)) else None
    if normal.get("tools") is not None:
        normal["tools"] = chat_tools(normal["tools"])
    choice = normal.get("tool_choice") or _gemini_choice(keys)
    if field(choice, "disable_parallel_tool_use"):
        normal["parallel_tool_calls"] = False
    if isinstance(choice, dict):
        named = {"type": "function", "function": {"name": choice.get("name")}}
        mode = _MODES.get(str(choice.get("type")).lower())
        normal["tool_choice"] = mode or (named if choice.get("name") else choice)
    return normal


def _has_name(definition: Any) -> bool:
    return isinstance(field(definition, "name"), str)


def _setting_name(key: str, keys: dict[str, Any]) -> str:
    name = _SYNONYMS.get(snake_case(key), snake_case(key))
    is_free = keys[key] is not None and name not in keys
    return name if name in SETTINGS and is_free else key


def _gemini_choice(keys: dict[str, Any]) -> dict[str, Any] | None:
    config: Any = keys
    for name in ("tool_config", "function_calling_config"):
        config = _in_snake_case(config).get(name)
    config = _in_snake_case(config)
    mode, names = config.get("mode"), config.get("allowed_function_names")
    if mode == "ANY" and isinstance(names, list) and len(names) == 1:
        return {"type": "tool", "name": names[0]}
    return {"type": mode} if mode else None


def _in_snake_case(value: Any) -> dict[str, Any]:
    return {snake_case(key): v for key, v in value.items()} if isinstance(value, dict) else {}


_CALL_KEY = re.compile(r"(tool|function)s?_?(call|use|invocation|request|result)s?|actions?", re.I)
_READ_KEYS = ("tool_calls", "function_call")
_CALL_MARKUP = re.compile(
    r"<(?:tool_call|tool_use|function_calls|execute_\w+)>|<function=|<invoke name=|\[TOOL_CALLS]"
    r"|<\|python_tag\|>|^Action(?: \d+)?:",
    re.MULTILINE,
)
# Code, a tag or JSON is a call only where the next turn reads as its result.
_MAYBE_CALL = re.compile(r"```|</\w+>|\A\s*[{\[]")
_RESULT_MARKUP = re.compile(
    r"\s*(?:<(?:returncode|output|observation|(?:tool|function)_(?:response|result|output)s?)\b"
    r"|\[TOOL_RESULTS]|(?:observation(?: \d+)?|exitcode|(?:tool|function) (?:result|output)):"
    r"|execution (?:result|output))",
    re.IGNORECASE,
)


def unseen_calls(chat: list[RawMessage], *, offers_tools: bool) -> list[str]:
    """A name for each sign. A chat that has one cannot be judged by the calls that were read."""
    found = [sign for message in chat for sign in _in_keys(message)]
    if not any(message.get("tool_calls") for message in chat):
        in_text = (_calls_in_text(*turns, offers_tools) for turns in pairwise(chat))
        found += ["a tool call written in text"] * sum(in_text)
    return found


def _in_keys(message: RawMessage) -> Iterator[str]:
    role, calls = message.get("role"), message.get("tool_calls")
    if role == "tool":
        return
    if calls and role != "assistant":
        yield f"tool calls in the role {role}"
    elif calls and isinstance(calls, list):
        for call in calls:
            is_read = isinstance(field(call, "function"), dict) or field(call, "type") == "custom"
            if isinstance(call, dict) and not is_read and call.keys() - {"id", "type", "function"}:
                yield f"a tool call with the keys {', '.join(sorted(call))}"
    elif calls:
        yield "tool_calls that is not a list"
    else:
        others = (key for key, part in message.items() if part and key not in _READ_KEYS)
        yield from (f"the key {key}" for key in others if _CALL_KEY.fullmatch(key))
    if isinstance(message.get("content"), dict) and role != "function":
        yield "content that is an object"


def writes_a_call(text: str) -> bool:
    """Whether it has a call in one of the published notations, such as ReAct's or Hermes's."""
    return bool(_CALL_MARKUP.search(text))


def _calls_in_text(reply: RawMessage, after: RawMessage, offers_tools: bool) -> bool:
    """Where tools are offered, a call in text that nothing answers is the model's own slip."""
    if reply.get("role") != "assistant" or after.get("role") == "assistant":
        return False
    said = text_of(reply.get("content"))
    has_markup = writes_a_call(said)
    if _RESULT_MARKUP.match(text_of(after.get("content"))):
        return has_markup or bool(_MAYBE_CALL.search(said))
    return has_markup and (not offers_tools or after.get("role") == "tool")


_MESSAGES_RESTATERS = [d.restate_messages for d in DIALECTS if d.restate_messages]
_REQUEST_RESTATERS = [d.restate_request for d in DIALECTS if d.restate_request]
_COMPLETION_RESTATERS = [d.restate_completion for d in DIALECTS if d.restate_completion]
HELD_CALL = "a result for a call that the server holds"
_MESSAGES_KEYS = ("messages", "contents", "input")
_ONLY_IN_BODIES = ("stream", "toolConfig", "inferenceConfig", "generationConfig")
_NAME_OF_PART = {
    **dict.fromkeys(("tool_use", "tool_result"), "Anthropic"),
    **dict.fromkeys(("tool-call", "tool-result"), "Vercel AI SDK"),
}


class LoggedRequest(NamedTuple):
    """`messages` are as they were logged. `keys` is all but those and the instructions."""

    instructions: list[RawMessage]
    messages: list[Any]
    keys: dict[str, Any]
    continues_held_turns: bool


def restated(messages: list[Any]) -> list[Any]:
    """The messages out of their envelopes, in forms that the rest of this package reads."""
    for restate in _MESSAGES_RESTATERS:
        messages = restate(messages)
    return messages


def is_logged_message(value: Any) -> bool:
    """Whether a JSON value is one message or item, in any dialect."""
    if not isinstance(value, dict):
        return False
    return isinstance(value.get("role"), str) or any(map(role_of, restated([value])))


def is_item(value: Any) -> bool:
    """Whether a value has a place among messages, though it has no role."""
    return is_unknown_item(value) or openai_responses.is_bare_reference(value)


def dialect_name(request: RawMessage) -> str:
    """For telling the user what was read. A chat of plain text is OpenAI's."""
    if "messages" not in request:
        return "Gemini" if "contents" in request else "OpenAI Responses"
    names = (_name_of(message) for message in request["messages"] if isinstance(message, dict))
    return next(filter(None, names), "Anthropic" if "system" in request else "OpenAI Chat")


def _name_of(message: RawMessage) -> str | None:
    if "role" not in message and "parts" not in message:
        is_stored = restated([message]) != [message]
        return "LangChain" if is_stored else "OpenAI Responses"
    if isinstance(parts := message.get("parts"), list):
        return "GenAI" if any(field(part, "type") for part in parts) else "Gemini"
    content = message.get("content")
    for part in content if isinstance(content, list) else ():
        if isinstance(part, dict) and "type" not in part and message["role"] != "tool":
            return "Bedrock Converse"
        if name := _NAME_OF_PART.get(str(field(part, "type"))):
            return name
    return None


def is_request(value: Any) -> bool:
    """Whether a JSON value holds a chat under the key that one of the APIs has for it."""
    if not isinstance(value, dict):
        return False
    if "messages" in value:
        return isinstance(value["messages"], list)
    given = value.get("contents", value.get("input"))
    if isinstance(given, str):
        return "model" in value
    return any(map(is_logged_message, given if isinstance(given, list) else [given]))


def was_sent(request: RawMessage) -> bool:
    """Whether it is a body as an API takes it, and not a history with some keys beside it."""
    if "messages" in request:
        return any(key in request for key in _ONLY_IN_BODIES)
    return any(key in request for key in (*_ONLY_IN_BODIES, "model", "tools", "config"))


def logged_request(body: RawMessage) -> LoggedRequest:
    """Takes a value for which `is_request` holds. Tools and settings get the normal form."""
    for restate in _REQUEST_RESTATERS:
        body = restate(body)
    key = next(key for key in _MESSAGES_KEYS if key in body)
    if key != "messages":
        body = {name: part for name, part in body.items() if name == key or name != "input"}
    if key == "contents" and isinstance(config := body.get("config"), dict):
        # The arguments of a call to Google's SDK.
        body = {**config, **{name: part for name, part in body.items() if name != "config"}}
    history = history_of(body)
    given = history.get(key, body[key])
    messages = given if isinstance(given, list) else [given]
    if key == "contents":
        messages = [{"role": "user", "content": m} if type(m) is str else m for m in messages]
    system = [{"role": "system", "content": text} for text in instructions_beside(history)]
    keys = {name: part for name, part in body.items() if name not in history and name != key}
    if key == "contents":
        for group in gemini.DIALECT.settings_keys:
            keys = {**keys.pop(group), **keys} if isinstance(keys.get(group), dict) else keys
    return LoggedRequest(system, messages, with_normal_settings(keys), bool(held_by_server(body)))


def logged_reply(completion: Any) -> list[Any] | None:
    """The reply in a completion of any API, as messages to put after those of its request."""
    if isinstance(completion, list):
        return completion if completion and all(map(is_logged_message, completion)) else None
    if not isinstance(completion, dict):
        return None
    for restate in _COMPLETION_RESTATERS:
        completion = restate(completion)
    reply = reply_in(completion)
    if is_logged_message(completion):
        # LangSmith's wrapper moves the calls of an Anthropic reply to `tool_calls`.
        kept = ("role", "content", "tool_calls") if "stop_reason" in completion else completion
        reply = {key: completion[key] for key in kept if key in completion}
    if not isinstance(reply, dict):
        return None
    ending = ending_of(completion)
    reply = {**reply, "finish_reason": ending} if ending in EARLY_ENDINGS else reply
    # These are left out of the reply, and must still be named.
    items = output if isinstance(output := completion.get("output"), list) else []
    return [*filter(is_unknown_item, items), reply]


def logged_chat(
    messages: list[Any], *, continues_held_turns: bool = False
) -> tuple[list[RawMessage], list[str]]:
    """The chat in the normal form, and a name for each item or block that could not be read."""
    messages = [message for message in restated(messages) if isinstance(message, dict)]
    # What a tool returns is data, whatever its shape.
    unknown = unknown_kinds(m for m in messages if m.get("role") not in ("tool", "function"))
    unknown = ["a block with no type" if kind == "None" else kind for kind in unknown]
    unknown += [kind for message in messages for kind in _unknown_parts(message)]
    chat = chat_messages(message for message in messages if not is_unknown_item(message))
    for reply, after in pairwise(chat):
        # A reply that has lost its call is empty text in the other dialects, and no null reply.
        is_bare = reply.get("role") == "assistant" and not reply.get("tool_calls")
        if is_bare and after.get("role") == "tool" and reply.get("content") is None:
            reply["content"] = ""
    if continues_held_turns or any(map(openai_responses.stands_for_earlier, messages)):
        shown = list(_without_answers_to_unseen(chat))
        unknown += [HELD_CALL] * (len(chat) - len(shown))
        chat = shown
    return chat, unknown


def _unknown_parts(message: RawMessage) -> list[str]:
    """Typed `parts` are read as GenAI's, and other libraries have them too."""
    if not genai.has_parts(message):
        return []
    kinds = [str(kind) for part in message["parts"] if (kind := field(part, "type"))]
    if "content" in message:
        return [kind for kind in kinds if "tool" in kind]
    if genai.parts_have_content(message):
        return [kind for kind in kinds if kind not in genai.PART_TYPES]
    return [f"a part of the type {kind}" for kind in kinds]


def _without_answers_to_unseen(chat: list[RawMessage]) -> Iterator[RawMessage]:
    called: list[Any] = []
    for message in chat:
        if isinstance(calls := message.get("tool_calls"), list):
            called += [field(call, "id") for call in calls]
        if message.get("role") != "tool" or message.get("tool_call_id") in called:
            yield message
