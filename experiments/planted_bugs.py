"""Bugs to plant in a logged conversation. Each changes a copy of its messages in place."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from harness_lab.core.values.notation import data_in

Messages = list[dict[str, Any]]


class Bug(NamedTuple):
    """`plant` also gets the name of the set's most used tool. `share` is that of the runs."""

    name: str
    layer: str
    plant: Callable[[Messages, str], None]
    share: float = 1.0


def results(change: Callable[[str], str], *, one_tool: bool = False) -> Any:
    def plant(messages: Messages, tool: str) -> None:
        names = {}
        for message in messages:
            names |= {c["id"]: c["function"]["name"] for c in message.get("tool_calls") or ()}
            if message["role"] == "tool" and (
                not one_tool or names[message["tool_call_id"]] == tool
            ):
                message["content"] = change(message["content"] or "")

    return plant


def data(change: Callable[[Any], Any]) -> Callable[[str], str]:
    """Changes each part of a result that is JSON, and leaves other results alone."""

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            value = {key: walk(part) for key, part in value.items()}
        return change([walk(part) for part in value] if isinstance(value, list) else value)

    def rewrite(text: str) -> str:
        try:
            value = json.loads(text)
        except ValueError:
            return text
        changed = walk(value)
        return text if changed == value else json.dumps(changed)

    return rewrite


def texts(role: str, change: Callable[[str], str]) -> Any:
    def plant(messages: Messages, _: str) -> None:
        for message in messages:
            if message["role"] == role and message.get("content"):
                message["content"] = change(message["content"])

    return plant


def arguments(change: Callable[[str], str]) -> Any:
    def plant(messages: Messages, _: str) -> None:
        for message in messages:
            for call in message.get("tool_calls") or ():
                call["function"]["arguments"] = change(call["function"]["arguments"])

    return plant


def history(change: Callable[[Messages], Messages]) -> Any:
    def plant(messages: Messages, _: str) -> None:
        messages[:] = change(messages)

    return plant


def _without_first(role: str) -> Callable[[Messages], Messages]:
    def change(messages: Messages) -> Messages:
        first = next((m for m in messages if m["role"] == role), None)
        return [message for message in messages if message is not first]

    return change


def _twice(role: str) -> Callable[[Messages], Messages]:
    return lambda messages: [m for m in messages for _ in range(1 + (m["role"] == role))]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _as_repr(text: str) -> str:
    return str(data_in(text))


def _without_last_key(value: Any) -> Any:
    return dict(list(value.items())[:-1]) if isinstance(value, dict) and len(value) > 2 else value


def _other_ids(text: str) -> str:
    return re.sub(r'(?<=[A-Za-z_])\d(?=\w*")', lambda digit: str((int(digit[0]) + 3) % 10), text)


def _nudged(messages: Messages) -> Messages:
    nudge = [{"role": "user", "content": "Go on."}]
    following = [*(message["role"] for message in messages[1:]), None]
    return [
        each
        for message, role in zip(messages, following, strict=True)
        for each in [message, *nudge * ((message["role"], role) == ("tool", "assistant"))]
    ]


# The comparison was developed against these.
BUILT_ON = [
    Bug("instructions cut in half", "prompt", texts("system", lambda t: t[: len(t) // 2])),
    Bug("instructions missing", "prompt", history(_without_first("system"))),
    Bug("placeholder, half the runs", "prompt", texts("system", lambda t: t + " {user_name}"), 0.5),
    Bug("user turns doubled", "context", history(_twice("user"))),
    Bug("user turns doubled, half the runs", "context", history(_twice("user")), 0.5),
    Bug("first result dropped", "context", history(_without_first("tool"))),
    Bug("first user turn dropped", "context", history(_without_first("user"))),
    Bug("results cut at 100 characters", "tool", results(lambda text: text[:100])),
    Bug("results as Python reprs", "tool", results(_as_repr)),
    Bug("results empty, one tool", "tool", results(lambda _: "", one_tool=True)),
    Bug("results encoded twice, one tool", "tool", results(json.dumps, one_tool=True)),
    Bug("upstream fails, half the runs", "tool", results(lambda _: "upstream said 503"), 0.5),
    Bug("a key lost, one tool", "tool", results(data(_without_last_key), one_tool=True)),
    Bug("numbers in cents", "tool", results(data(lambda v: v * 100 if _is_number(v) else v))),
    Bug("replies cut at 60 characters", "model", texts("assistant", lambda text: text[:60])),
    Bug("arguments cut", "model", arguments(lambda text: text[:-1])),
    Bug("ids made up in arguments", "model", arguments(_other_ids)),
]

# These were written afterwards.
HELD_BACK = [
    Bug("instructions escaped", "prompt", texts("system", lambda t: json.dumps(t)[1:-1])),
    Bug("instructions sent twice", "prompt", history(_twice("system"))),
    Bug("results sent twice", "context", history(_twice("tool"))),
    Bug("a user turn after each result", "context", history(_nudged)),
    Bug("results in capitals, one tool", "tool", results(str.upper, one_tool=True)),
    Bug("results in an envelope", "tool", results(lambda text: json.dumps({"data": text}))),
    Bug("digits hidden", "tool", results(lambda text: re.sub(r"\d{4}", "____", text))),
    Bug("rows reversed", "tool", results(data(lambda v: v[::-1] if isinstance(v, list) else v))),
    Bug("numbers as text", "tool", results(data(lambda v: str(v) if _is_number(v) else v))),
    Bug(
        "thoughts leak, half the runs",
        "model",
        texts("assistant", "<think>Hm.</think>{}".format),
        0.5,
    ),
]
