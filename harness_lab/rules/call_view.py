"""One call as a rule sees it: plain data, and the calls before it."""

import json
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from harness_lab.chat.messages import INSTRUCTION_ROLES, message_text
from harness_lab.chat.normal import as_chat
from harness_lab.chat.records import tool_calls_in
from harness_lab.records.trace import Call
from harness_lab.rules.selectors import Found, opened, parse_selector, select
from harness_lab.values.notation import Notation, read_text
from harness_lab.values.paths import Path
from harness_lab.values.plain import to_outline

# A rule looks this many calls back, so that a long run costs no more for each call.
LOOKBACK = 500
# Views that hold a whole conversation are kept for the latest few calls only.
_LATEST_VIEWS = 16

# For each step, the notations beside JSON in which its output is read.
Notations = Mapping[str, Sequence[Notation]]


class Chat(dict[str, Any]):
    """A list of chat messages, as `messages`, `instructions` (text) and `turns` (the others)."""

    # The items as they came, where they had to be converted from another dialect.
    original: list[Any] | None = None


class CallView:
    """`input` maps each argument's position or keyword to its value."""

    # While learning: the number of the call's task, and of its run.
    task = 0
    run = 0

    def __init__(self, call: Call, trace: Sequence[Call], views: "RunViews | None" = None) -> None:
        self.call = call
        self._trace = trace
        self._views = views or RunViews(trace, {})
        self._found: dict[str, list[Found]] = {}

    @cached_property
    def input(self) -> dict[Any, Any]:
        args, kwargs = self.call.inputs.restore()
        return {key: as_rules_see(value) for key, value in (*enumerate(args), *kwargs.items())}

    @cached_property
    def returned(self) -> Any:
        """The output as plain data, with any text as it was written."""
        return as_rules_see(self.call.output)

    @cached_property
    def text(self) -> str | None:
        """The output as it was written, if it is text."""
        return self.returned if isinstance(self.returned, str) else None

    @cached_property
    def output(self) -> Any:
        """YAML and Python reprs come as JSON text, so that one set of rules serves all three."""
        notations = self._views.notations.get(self.call.step)
        if notations and self.text and (reading := read_text(self.text)).notation in notations:
            return json.dumps(reading.data, ensure_ascii=False)
        return self.returned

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
                yield self._views.of(call)

    def find(self, selector: str) -> list[Found]:
        """The path and value of each match. The list is shared: never change it."""
        if (found := self._found.get(selector)) is None:
            found = self._found[selector] = self._select(selector)
        return found

    def _select(self, selector: str) -> list[Found]:
        root, *pattern = parse_selector(selector)
        if root == "output":
            return select(_as_addressed(self.output, tuple(pattern)), tuple(pattern))
        return select(self.original_input(tuple(pattern[1:])), tuple(pattern))

    def original_input(self, pattern: Path = ()) -> dict[Any, Any]:
        """The input with each chat in its own dialect, unless `pattern` names a part of one."""
        return {key: _as_addressed(value, pattern) for key, value in self.input.items()}

    def values(self, selector: str) -> list[Any]:
        return [value for _, value in self.find(selector)]

    def calls_of(self, tool: str) -> Sequence["CallView"]:
        """Each call of the tool that this output asks for, as the output of a view of its own."""
        return self._calls_by_tool.get(tool, ())

    @cached_property
    def _calls_by_tool(self) -> dict[str, list["CallView"]]:
        by_tool: dict[str, list[CallView]] = {}
        for name, call in self.tool_calls:
            view = CallView(self.call, self._trace, self._views)
            view.output, view.text, view.task, view.run = call, None, self.task, self.run
            if "input" in vars(self):
                view.input = self.input
            by_tool.setdefault(name, []).append(view)
        return by_tool

    @cached_property
    def tool_calls(self) -> list[tuple[str, dict[str, Any]]]:
        return list(tool_calls_in(_as_addressed(self.output)))


class RunViews:
    """The views of one run's calls, each made once."""

    def __init__(self, trace: Sequence[Call], notations: Notations) -> None:
        self.notations = notations
        self._trace = trace
        self._views: dict[Call, CallView] = {}
        self._latest: deque[Call] = deque()

    def of(self, call: Call) -> CallView:
        """The view of a call that has returned."""
        if (view := self._views.get(call)) is None:
            view = self.keep(call)
            if call.layer != "tool":
                self._latest.append(call)
            if len(self._latest) > _LATEST_VIEWS:
                self._views.pop(self._latest.popleft(), None)
        return view

    def keep(self, call: Call) -> CallView:
        """A new view of the call, which stays for as long as these views do."""
        view = self._views[call] = CallView(call, self._trace, self)
        return view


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
