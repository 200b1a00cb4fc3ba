"""One call as a rule sees it: plain data, and the calls before it."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from harness_lab.chat.messages import INSTRUCTION_ROLES, message_text
from harness_lab.chat.normal import as_chat
from harness_lab.chat.records import tool_calls_in
from harness_lab.records.trace import Call
from harness_lab.rules.selectors import Found, opened, parse_selector, select
from harness_lab.values.paths import Path
from harness_lab.values.plain import to_outline

# A rule looks this many calls back, so that a long run costs no more for each call.
LOOKBACK = 500


class Chat(dict[str, Any]):
    """A list of chat messages, as `messages`, `instructions` (text) and `turns` (the others)."""

    # The items as they came, where they had to be converted from another dialect.
    original: list[Any] | None = None


class CallView:
    """`input` maps each argument's position or keyword to its value."""

    # While learning: the number of the call's task, and of its run.
    task = 0
    run = 0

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
        return json.dumps(self.original_input(), ensure_ascii=False, default=str).casefold()

    @property
    def trace(self) -> Sequence[Call]:
        """The run's calls. While rules are learned, that includes the later ones."""
        return self._trace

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
        if root == "output":
            return select(_as_addressed(self.output, tuple(pattern)), tuple(pattern))
        return select(self.original_input(tuple(pattern[1:])), tuple(pattern))

    def original_input(self, pattern: Path = ()) -> dict[Any, Any]:
        """The input with each chat in its own dialect, unless `pattern` names a part of one."""
        return {key: _as_addressed(value, pattern) for key, value in self.input.items()}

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
        return list(tool_calls_in(_as_addressed(self.output)))


def as_rules_see(value: Any) -> Any:
    """A `Chat` for a list of messages in any dialect, and plain data for anything else."""
    messages = as_chat(value)
    if messages is None:
        return to_outline(value)
    instructions = [message_text(m) for m in messages if m["role"] in INSTRUCTION_ROLES]
    turns = [message for message in messages if message["role"] not in INSTRUCTION_ROLES]
    chat = Chat(messages=messages, instructions="\n".join(instructions), turns=turns)
    if messages is not value:
        chat.original = to_outline(value)
    return chat


def is_converted(value: Any) -> bool:
    """Whether the value is a chat that came in another dialect."""
    return isinstance(value, Chat) and value.original is not None


def _as_addressed(value: Any, pattern: Path = ()) -> Any:
    """Only an address that names a part of the chat reads a converted one. Any other, as in the
    checks files of earlier releases, means the items as they came."""
    names_a_part = is_converted(value) and pattern and pattern[0] in value
    return value.original if is_converted(value) and not names_a_part else value
