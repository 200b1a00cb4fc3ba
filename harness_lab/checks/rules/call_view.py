"""One call as a rule sees it: plain data, and the calls before it."""

import json
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Any

from pydantic import Field

from harness_lab.chat.history import History
from harness_lab.chat.messages import INSTRUCTION_ROLES, message_text
from harness_lab.chat.normal import as_chat
from harness_lab.chat.records import tool_calls_in
from harness_lab.checks.rules.requests import arguments_of
from harness_lab.checks.rules.selectors import Found, opened, parse_selector, select
from harness_lab.core.records.trace import Call, calls_around
from harness_lab.core.values.lazy import cached_property
from harness_lab.core.values.notation import Notation, read_text
from harness_lab.core.values.parts import walk
from harness_lab.core.values.paths import Path, format_path
from harness_lab.core.values.plain import is_flat_json, to_outline
from harness_lab.core.values.snapshot import Held, Shared, Snapshot

# A rule looks this many calls back, so that a long run costs no more for each call.
LOOKBACK = 500
# Views that hold a whole conversation are kept for the latest few calls only.
_LATEST_VIEWS = 16
# A trace is in the order of its calls' starts, but for threads that overtake each other.
_OVERTAKING = 64
_TURN_ROLES = ("user", "assistant", "tool")
_started = attrgetter("started")

# For each step, the notations beside JSON in which its output is read.
Notations = Mapping[str, Sequence[Notation]]


class Chat(dict[str, Any]):
    """A list of chat messages, as `messages`, `instructions` (text) and `turns` (the others)."""

    # The items as they came, where they had to be converted from another dialect.
    original: list[Any] | None = None
    is_frozen = False

    @cached_property
    def history(self) -> History:
        return History.of(self["messages"], is_frozen=self.is_frozen)

    @property
    def text(self) -> str:
        """Its messages as text to search in. Those of the request before are not written again."""
        messages, written = self["messages"], self.history.note(Chat, _Reading)
        if written.size > len(messages):
            written.size, written.text = 0, ""
        if written.size < len(messages):
            written.text += _searchable(messages[written.size :])
            written.size = len(messages)
        return written.text


@dataclass(slots=True)
class _Reading:
    """What rules have read of a conversation: its latest view, and its first messages as text."""

    chat: Chat | None = None
    size: int = 0
    text: str = ""


class CallView:
    """One call as a rule sees it: plain data, and the calls before it.

    `input` maps each argument's position or keyword to its value.
    """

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
        args, kwargs = self.call.inputs.read()
        see = _seeing(self.call.inputs)
        return {key: see(value) for key, value in (*enumerate(args), *kwargs.items())}

    @cached_property
    def returned(self) -> Any:
        """The output as plain data, with any text as it was written."""
        value = self.call.result.read()
        if type(value) is dict and type(self.call.result) is Shared and is_flat_json(value):
            return value
        return value if type(value) is str else _seeing(self.call.result)(value)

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

    @property
    def input_text(self) -> str:
        """A chat's is not kept, since those of a run would add up to the square of its length."""
        given = self.original_input()
        if given.keys() == {0} and isinstance(given[0], Chat):
            return given[0].text
        return self._other_text

    @cached_property
    def _other_text(self) -> str:
        return _searchable(self.original_input())

    @cached_property
    def as_sent(self) -> "CallView":
        return CallView(self.call.as_sent, self._trace, self._views)

    @property
    def trace(self) -> Sequence[Call]:
        """The run's calls. While rules are learned, that includes the later ones."""
        return self._trace

    @cached_property
    def question(self) -> Any:
        """The input, without the id that makes each tool call unlike every other."""
        calls = list(tool_calls_in(self.input.get(0), deep=False))
        return [(name, opened(call["arguments"])) for name, call in calls] or self.input

    @cached_property
    def argument_values(self) -> set[str]:
        """Each text and number in the question, as text."""
        return {str(part) for _, part in walk(self.question) if type(part) in (str, int, float)}

    def earlier(self, layer: str) -> Iterator["CallView"]:
        """That layer's calls which had ended well when this one began, the latest first."""
        began = self.call.started
        trace, left = self._trace, LOOKBACK
        end = len(trace)
        if end and trace[-1] is not self.call:
            end = min(end, bisect_left(trace, began, key=_started) + _OVERTAKING)
        for at in range(end - 1, -1, -1):
            if (call := trace[at]).started < began:
                if call.layer == layer and call.succeeded and (call.finished or 0) < began:
                    yield self._views.of(call)
                if not (left := left - 1):
                    return

    def asked_before(self) -> tuple[str, Call | None]:
        """Its `arguments_of`, and the step's latest earlier call that had the same."""
        asked, alike = self._views.asked_alike(self.call)
        return asked, next((call for call in reversed(alike) if call.index < self.call.index), None)

    def find(self, selector: str) -> list[Found]:
        """The path and value of each match. The list is shared: never change it."""
        if (found := self._found.get(selector)) is None:
            found = self._found[selector] = self._select(selector)
        return found

    def _select(self, selector: str) -> list[Found]:
        address = parse_selector(selector)
        if address[0] == "output":
            return select(_as_addressed(self.output, address[1:]), address[1:])
        if len(address) > 1 and address[1] in (given := self.input):
            value = _as_addressed(given[address[1]], address[2:])
            return select(value, address[2:], address[1:2])
        return select(self.original_input(address[2:]), address[1:])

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
        # For each step: how much of the trace was read, each call's arguments, and the reverse.
        self._asked: dict[str, tuple[int, dict[Call, str], dict[str, list[Call]]]] = {}

    def asked_alike(self, call: Call) -> tuple[str, list[Call]]:
        """Its `arguments_of`, and the calls of its step that have the same."""
        read, asked, alike = self._asked.get(call.step) or (0, {}, {})
        new = self._trace[read:]
        for other in new:
            if other.step == call.step:
                asked[other] = arguments_of(other)
                alike.setdefault(asked[other], []).append(other)
        self._asked[call.step] = read + len(new), asked, alike
        own = asked.get(call) or arguments_of(call)
        return own, alike.get(own, [])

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


class LooksFurther(BaseException):
    """A rule wanted more than an `OutputView` has. Its own handlers must let this through."""


class OutputView(CallView):
    """A call's output and nothing else. A rule that passes on it passes wherever it comes again."""

    def __init__(self, text: str, output: Any) -> None:
        self.returned = self.text = text
        self.output = output
        self._found = {}

    def __getattr__(self, name: str) -> Any:
        raise LooksFurther


class InstructionsView(OutputView):
    """The instructions of a chat that a step returned, and nothing else."""

    def __init__(self, text: str) -> None:
        self._found = {"output.instructions": [(("instructions",), text)]}

    def _select(self, selector: str) -> list[Found]:
        raise LooksFurther


def _searchable(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str).casefold()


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


def _seeing(snapshot: Snapshot) -> Callable[[Any], Any]:
    """`as_rules_see`, for the values in that snapshot."""
    return _frozen_as_rules_see if isinstance(snapshot, Held) else as_rules_see


def _frozen_as_rules_see(value: Any) -> Any:
    """Of a history that has only grown, it reads only the new messages."""
    if type(value) is not list or not value or type(value[0]) is not dict or "role" not in value[0]:
        return as_rules_see(value)
    reading = (history := History.of(value)).note(Chat, _Reading)
    last = reading.chat
    if last is not None and last["messages"] is value:
        return last
    new = value[len(last["messages"]) :] if last else ()
    if last and new and all(type(m) is dict and m.get("role") in _TURN_ROLES for m in new):
        seen = Chat(last, messages=value, turns=last["turns"] + new)
    elif not isinstance(seen := as_rules_see(value), Chat) or is_converted(seen):
        return seen
    seen.is_frozen, seen.history, reading.chat = True, history, seen
    return seen


def is_converted(value: Any) -> bool:
    """Whether the value is a chat that came in another dialect."""
    return isinstance(value, Chat) and value.original is not None


def _as_addressed(value: Any, pattern: Path = ()) -> Any:
    """Only an address that names a part of the chat reads a converted one. Any other, as in the
    checks files of earlier releases, means the items as they came."""
    if not isinstance(value, Chat) or value.original is None:
        return value
    return value if pattern and pattern[0] in value else value.original


# As `input[0]`, `input.rows` or `output of search`.
Handed = Annotated[str, Field(pattern=r"^(input[.\[]|output of ).+")]


def handed_to(view: CallView) -> dict[str, Any]:
    """Each value by its name in a rule. Of a step that was called often, the last output."""
    handed = {"input" + format_path((key,))[1:]: value for key, value in view.input.items()}
    for call in calls_around(view.call, view.trace):
        if call.parent is view.call and call.succeeded:
            handed[f"output of {call.step}"] = as_rules_see(call.output)
    return handed


def texts_at(view: CallView, selector: str) -> Iterator[tuple[Any, str]]:
    for path, value in view.find(selector):
        if isinstance(value, str) and opened(value) is value:
            yield path, value


def texts_in(value: Any) -> Iterator[str]:
    value = opened(value["turns"] if isinstance(value, Chat) else value)
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)


def was_handed(sign: str, view: CallView) -> bool:
    """Whether the call's input has it. A lone symbol or a few letters are in any long input."""
    core = sign.strip()
    return any(
        text == sign or (len(core) > 6 and core in text) for text in texts_in(view.original_input())
    )
