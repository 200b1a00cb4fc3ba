"""ShareGPT: turns with `from` and `value`, and calls as LLaMA-Factory has them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.events import json_or_text
from harness_lab.chat.logs.formats.messages import conversation_in
from harness_lab.chat.logs.log_format import LogEntry, LogFormat, LoggedChat
from harness_lab.chat.model import RawMessage, content_text, field, tool_call, tool_message

_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "observation": "tool"}
_THOUGHT = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


def _recognizes(value: Any) -> bool:
    turns = field(value, "conversations")
    return isinstance(turns, list) and any(field(turn, "from") for turn in turns[:1])


def _read(entries: Sequence[LogEntry]) -> Iterator[LoggedChat]:
    for value, place in entries:
        keys = {key: part for key, part in value.items() if key != "conversations" and part}
        if isinstance(keys.get("tools"), str):
            keys["tools"] = json_or_text(keys["tools"])
        messages = list(_messages(value["conversations"]))
        yield conversation_in({**keys, "messages": messages}, place)._replace(read_as=None)


def _messages(turns: list[dict[str, Any]]) -> Iterator[RawMessage]:
    """The format has no ids. One observation answers all the calls before it."""
    waiting: list[RawMessage] = []
    for number, turn in enumerate(turns):
        role, said = _ROLES.get(turn["from"], turn["from"]), content_text(turn["value"])
        if role == "function_call":
            waiting = _calls(said, number)
            yield {"role": "assistant", "content": None, "tool_calls": waiting}
            continue
        if role == "tool" and waiting:
            each = json_or_text(said)
            is_split = len(waiting) > 1 and isinstance(each, list) and len(each) == len(waiting)
            for at, call in enumerate(waiting):
                content = content_text(each[at]) if is_split else said
                yield tool_message(call["id"], call["function"]["name"], content)
        else:
            yield {"role": role, "content": None if turn["value"] is None else said}
        waiting = []


def _calls(said: str, turn: int) -> list[RawMessage]:
    """Text that is no call stays as the arguments of a call with no name."""
    parsed = map(json_or_text, _TAGGED_CALL.findall(said) or [_THOUGHT.sub("", said)])
    calls = [call for each in parsed for call in (each if isinstance(each, list) else [each])]
    return [
        tool_call(f"{turn}.{at}", call.get("name"), content_text(call.get("arguments", {})))
        if isinstance(call, dict)
        else tool_call(f"{turn}.{at}", None, content_text(call))
        for at, call in enumerate(calls)
    ]


FORMAT = LogFormat(name="ShareGPT", recognizes=_recognizes, read=_read, scope="entry")
