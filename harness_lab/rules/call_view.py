"""One call as a rule sees it: plain data, and the calls before it."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from harness_lab.chat.messages import INSTRUCTION_ROLES, message_text
from harness_lab.records.trace import Call
from harness_lab.rules.selectors import Found, opened, parse_selector, select
from harness_lab.values.plain import to_plain

# A rule looks this many calls back, so that a long run costs no more for each call.
LOOKBACK = 500

_ARGUMENT_KEYS = ("arguments", "args", "input")


class Chat(dict[str, Any]):
    """A list of chat messages, as `messages`, `instructions` (text) and `turns` (the others)."""


class CallView:
    """`input` maps each argument's position or keyword to its value."""

    def __init__(self, call: Call, trace: Sequence[Call]) -> None:
        self.call = call
        self._trace = trace

    @cached_property
    def input(self) -> dict[Any, Any]:
        args, kwargs = self.call.inputs.restore()
        return {key: as_rules_see(value) for key, value in (*enumerate(args), *kwargs.items())}

    @cached_property
    def output(self) -> Any:
        return as_rules_see(self.call.output)

    @cached_property
    def input_text(self) -> str:
        return json.dumps(self.input, ensure_ascii=False, default=str).casefold()

    @cached_property
    def question(self) -> Any:
        """The input, without the id that makes each tool call unlike every other."""
        calls = list(tool_calls_in(self.input.get(0), deep=False))
        return [(name, opened(call["arguments"])) for name, call in calls] or self.input

    def earlier(self, layer: str) -> Iterator["CallView"]:
        """That layer's calls which had ended well when this one began, the latest first."""
        began = self.call.started
        before = (call for call in reversed(self._trace) if call.started < began)
        for call in islice(before, LOOKBACK):
            if call.layer == layer and call.succeeded and (call.finished or 0) < began:
                yield self.view_of_call(call)

    def view_of_call(self, call: Call) -> "CallView":
        return CallView(call, self._trace)

    def find(self, selector: str) -> list[Found]:
        root, *pattern = parse_selector(selector)
        return select(self.input if root == "input" else self.output, tuple(pattern))

    def values(self, selector: str) -> list[Any]:
        return [value for _, value in self.find(selector)]

    def calls_of(self, tool: str) -> Iterator["CallView"]:
        """Each call of the tool that this output asks for, as the output of a view of its own."""
        for name, call in self.tool_calls:
            if name == tool:
                view = CallView(self.call, self._trace)
                view.output = call
                yield view

    @cached_property
    def tool_calls(self) -> list[tuple[str, dict[str, Any]]]:
        return list(tool_calls_in(self.output))


def as_rules_see(value: Any) -> Any:
    if not _is_chat(value):
        return to_plain(value)
    return Chat(
        messages=value,
        instructions="\n".join([message_text(m) for m in value if m["role"] in INSTRUCTION_ROLES]),
        turns=[message for message in value if message["role"] not in INSTRUCTION_ROLES],
    )


def _is_chat(value: Any) -> bool:
    if type(value) is not list or not value:
        return False
    has_roles = all(type(item) is dict and type(item.get("role")) is str for item in value)
    # Rows of staff have roles too.
    return has_roles and any("content" in item for item in value)


def arguments_key(record: Any) -> str | None:
    """Where a record holds a tool's arguments, if it is a tool call of any framework's."""
    if not isinstance(record, dict) or not isinstance(tool_name(record), str):
        return None
    key = next((key for key in _ARGUMENT_KEYS if key in record), None)
    return None if key == "input" and record.get("type") != "tool_use" else key


def tool_name(record: dict[str, Any]) -> Any:
    return record.get("name", record.get("tool_name"))


def tool_calls_in(value: Any, *, deep: bool = True) -> Iterator[tuple[str, dict[str, Any]]]:
    """The tool's name, and the `call_id` and `arguments`, of each call."""
    if isinstance(value, dict):
        inner = value.get("function", value)
        if (key := arguments_key(inner)) is not None:
            yield tool_name(inner), {"call_id": value.get("id"), "arguments": inner[key]}
            return
        value = list(value.values())
    for part in value if deep and isinstance(value, list) else ():
        yield from tool_calls_in(part)
