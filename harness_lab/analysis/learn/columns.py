"""Lays many calls of one step side by side: a column holds what they have at one address."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from harness_lab.analysis.learn.names import holds_a_secret, is_token
from harness_lab.chat.records import payload_keys
from harness_lab.checks.rules.call_view import CallView, Chat
from harness_lab.checks.rules.selectors import EACH, KEYS, LINES, format_selector, lines_of, opened
from harness_lab.core.errors import UsageError
from harness_lab.core.values.paths import Path
from harness_lab.recorder.secrets.names import may_name_a_secret

DEEPEST_VALUE = 40
_WIDEST_RECORD = 200
_LONGEST_TUPLE = 8

# The position of a sample, and one value of it.
Cell = tuple[int, Any]


@dataclass(eq=False)
class Column:
    """Every value that healthy calls had at one address.

    `values` are as they crossed; `contents` have the JSON in strings opened.
    """

    pattern: Path
    cells: list[Cell]
    samples: list[CallView]
    parent: "Column | None" = None
    children: dict[Hashable, "Column"] = field(default_factory=dict)
    form: Literal["record", "map", "tuple", None] = None
    # It carries whatever some tool takes or gives, so one tool says nothing about the next.
    is_cargo: bool = False
    # A relation accounts for its values, which are then as varied as the step's input.
    is_derived: bool = False
    # An echo fixes each of its values, or at least how many there are.
    is_copy: bool = False
    is_counted: bool = False
    # It repeats an earlier call of the run, so what else it happens to match is habit.
    is_settled: bool = False

    @cached_property
    def selector(self) -> str:
        return format_selector(self.pattern)

    @cached_property
    def name(self) -> str:
        """The nearest key above it, or nothing."""
        return next((key for key in reversed(self.pattern[1:]) if isinstance(key, str)), "")

    @property
    def values(self) -> list[Any]:
        return [value for _, value in self.cells]

    @cached_property
    def contents(self) -> list[Cell]:
        return [(position, opened(value)) for position, value in self.cells]

    @cached_property
    def by_sample(self) -> dict[int, list[Any]]:
        return _gathered(self.cells)

    @cached_property
    def tasks(self) -> set[int]:
        return {self.samples[position].task for position in self.by_sample}

    @cached_property
    def texts(self) -> dict[int, set[str]]:
        """For each task, its strings that hold no JSON."""
        return {task: set(texts) for task, texts in self.by_task(str).items()}

    def by_task(self, *kinds: type) -> dict[int, list[Any]]:
        return _gathered([(self.samples[p].task, v) for p, v in self.contents if type(v) in kinds])

    def holds_only(self, *kinds: type) -> bool:
        return all(type(value) in kinds for _, value in self.contents)

    @property
    def is_single(self) -> bool:
        return not any(key in (EACH, KEYS, LINES) for key in self.pattern)

    @cached_property
    def has_secret_name(self) -> bool:
        names = (self.samples[0].call.step, *self.pattern)
        return any(isinstance(name, str) and may_name_a_secret(name) for name in names)

    @cached_property
    def is_sensitive(self) -> bool:
        texts = set().union(*self.texts.values())
        return self.has_secret_name or any(map(holds_a_secret, texts))

    def walk(self) -> Iterator["Column"]:
        """Outermost first."""
        pending = [self]
        for column in pending:
            yield column
            pending += column.children.values()


def _gathered(pairs: list[Cell]) -> dict[int, list[Any]]:
    found: dict[int, list[Any]] = defaultdict(list)
    for key, value in pairs:
        found[key].append(value)
    return dict(found)


def lay_out(root: Literal["input", "output"], samples: list[CallView]) -> Column:
    cells = [(position, getattr(s, root)) for position, s in enumerate(samples)]
    top = Column((root,), cells, samples)
    for column in top.walk():
        if len(column.pattern) > DEEPEST_VALUE + 2:
            raise UsageError(
                f"step {samples[0].call.step!r} has a value nested deeper than the limit of "
                f"{DEEPEST_VALUE} levels"
            )
        if not column.is_cargo:
            _divide(column)
    return top


def _divide(column: Column) -> None:
    dicts = [(p, v) for p, v in column.contents if isinstance(v, dict) and not isinstance(v, Chat)]
    lists = [(p, v) for p, v in column.contents if isinstance(v, list)]
    parts: dict[Hashable, list[Cell]] = defaultdict(list)
    records = [record for _, record in dicts]
    if dicts:
        is_map = not _holds_arguments(column) and (_is_map(records) or _keys_were_asked(column))
        column.form = "map" if is_map else "record"
    elif lists and _is_tuple([items for _, items in lists]):
        column.form = "tuple"
    for position, record in dicts:
        for key, part in record.items():
            if column.form == "map":
                parts[KEYS].append((position, key))
            parts[EACH if column.form == "map" else key].append((position, part))
    for position, items in lists:
        for key, part in enumerate(items):
            parts[key if column.form == "tuple" else EACH].append((position, part))
    if LINES not in column.pattern and column.holds_only(str) and _has_lines(column):
        parts[LINES] = [(p, line) for p, text in column.cells for line in lines_of(text)]
    if column.pattern == ("output",) and column.holds_only(Chat) and not _relays_a_chat(column):
        parts["messages"] = [(position, chat["messages"]) for position, chat in column.cells]
    cargo = _cargo_keys(records) if column.pattern[0] == "output" else set()
    for key, cells in parts.items():
        pattern = (*column.pattern, key)
        column.children[key] = Column(pattern, cells, column.samples, column, is_cargo=key in cargo)


def _relays_a_chat(column: Column) -> bool:
    """Messages that a step builds from data are laid out. Those that it hands on are too many."""
    return any(isinstance(v, Chat) for view in column.samples for v in view.input.values())


def _has_lines(column: Column) -> bool:
    return any("\n" in text.strip() for text in column.values)


def _cargo_keys(records: list[dict[str, Any]]) -> set[str]:
    return {key for record in records for key in payload_keys(record)}


def _holds_arguments(column: Column) -> bool:
    """A signature is written in code, whatever its parameters are called."""
    if column.pattern == ("input",):
        return True
    is_one_call = column.pattern[0] == "input" or column.samples[0].call.layer == "model"
    return is_one_call and column.pattern[-1] == "arguments"


def _keys_were_asked(column: Column) -> bool:
    """Most keys of a tool's answer were values in its call, as in ratings by hotel name."""
    if column.pattern[0] != "output" or column.samples[0].call.layer != "tool":
        return False
    asked = [
        key in column.samples[position].argument_values
        for position, content in column.contents
        if isinstance(content, dict)
        for key in content
    ]
    return sum(asked) > len(asked) / 2


def _is_map(records: list[dict[Any, Any]]) -> bool:
    """A record's keys are chosen by code. A map's are data: ids, or few of them in any one."""
    seen = Counter(key for record in records for key in record)
    if not seen:
        return False
    if len(seen) > _WIDEST_RECORD or any(map(holds_a_secret, seen)):
        return True
    is_stable = min(seen.values()) == len(records)
    looks_like_data = sum(is_token(key) or key.isdecimal() for key in seen) > len(seen) / 2
    kinds = {_kind_of(part) for record in records for part in record.values()}
    if looks_like_data:
        return len(kinds) == 1 or not is_stable
    varying = sum(count < len(records) for count in seen.values())
    return len(kinds) == 1 and varying > max(1, 0.6 * len(seen))


def _is_tuple(lists: list[list[Any]]) -> bool:
    layouts = {tuple(map(_kind_of, items)) for items in lists if len(items) <= _LONGEST_TUPLE}
    lengths = {len(items) for items in lists}
    return len(lengths) == 1 and bool(layouts) and all(len(set(kinds)) > 1 for kinds in layouts)


def _kind_of(value: Any) -> object:
    if isinstance(value, dict) and "content" in value and isinstance(value.get("role"), str):
        return value["role"]
    return float if type(value) is int else type(value)
