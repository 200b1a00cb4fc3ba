"""Tells which runs belong to one task, and which are the same case.

Tasks are the independent units: twenty runs of one task say as little about the next task as one
run does. Runs of one case had the same input, so their calls can be aligned.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from harness_lab.chat.messages import INSTRUCTION_ROLES, RawMessage, content_of, role_of
from harness_lab.chat.model import content_text
from harness_lab.chat.request import Parts, recorded_parts
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.records.run import Run
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.parts import fields_of
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.redacting import without_secrets

_TASK_KEYS = ("task", "customer")
# The keys inside these count as the run's own.
_HOLDERS = ("metadata", "attributes")
_LONGEST_LABEL = 200
_DEEPEST_LABEL = 3
# The key under which a reader gives the parts of each request, where the log has them by turn.
PARTS_BY_TURN = "parts_by_turn"
# The key under which a reader says how far the `tools` of a logged request reach.
REACH_OF_TOOLS = "reach_of_tools"
# Where a log says what ended a run.
ERROR_KEYS = ("error.message", "error", "exception")
# A watched run has a label that begins so for each function that it was told to record.
NAMED_STEP = "step "


class PartsByTurn(NamedTuple):
    """A type of its own, so that no key of a user's log can be taken for it."""

    parts: list[Parts]


class ReachOfTools(NamedTuple):
    """The replies before `first_turn` answered other requests, which may have had other tools."""

    first_turn: int = 0
    are_all_listed: bool = True


class LoggedCase(list[RawMessage]):
    """The messages of a logged run, with the keys that the log gave it as `labels`."""

    def __init__(self, messages: Iterable[RawMessage] = (), keys: Mapping[str, Any] | None = None):
        super().__init__(messages)
        own = dict(keys or {})
        by_turn = own.pop(PARTS_BY_TURN, None)
        reach = own.pop(REACH_OF_TOOLS, None)
        self.reach = reach if isinstance(reach, ReachOfTools) else ReachOfTools()
        self._parts = by_turn.parts if isinstance(by_turn, PartsByTurn) else [recorded_parts(own)]
        self.labels = _labels_in(own)
        self.tools = own.get("tools")

    def tools_at(self, turn: int) -> dict[str, Any] | None:
        """The part `tools` of the request that this turn answered. None where it was not kept."""
        return self.parts_at(turn).get("tools") if turn >= self.reach.first_turn else None

    def parts_at(self, turn: int) -> Parts:
        """What the log kept of a request beside its messages. Turns count from 0."""
        return self._parts[min(turn, len(self._parts) - 1)]


def task_of(run: Run, group_by: str | None = None) -> str:
    """Equal for runs of one task: by `group_by`, a `task` or `customer` key, or else the case."""
    case = run.case
    labels = case.labels if isinstance(case, LoggedCase) else _labels_in(fields_of(case) or {})
    if group_by is None:
        key = next((key for key in _TASK_KEYS if key in labels), None)
        return case_of(run) if key is None else f"{key} {labels[key]}"
    for key in (group_by, *(group_by.removeprefix(f"{holder}.") for holder in _HOLDERS)):
        if key in labels:
            return f"{key} {labels[key]}"
    if not labels:
        raise UsageError(f"--group-by: a run has no key {group_by!r}, nor any other")
    raise UsageError(f"--group-by: in one run, {unknown_name('key', group_by, sorted(labels))}")


def case_of(run: Run) -> str:
    """Equal for runs of one case."""
    return _digest(opening_of(run))


def opening_of(run: Run) -> Any:
    """What the run was given: a bench's case, or what came before a log's first reply."""
    return _opening(run.case) if _is_logged(run) else run.case


def _is_logged(run: Run) -> bool:
    """Release 0.1.0 stored a log's run with no labels. Its case holds the reply that it gave."""
    if isinstance(run.case, LoggedCase):
        return True
    reply = next((call for call in run.trace if call.layer == "model"), None)
    if reply is None or not isinstance(run.case, list) or not run.case:
        return False
    return all(isinstance(m, dict) and "role" in m for m in run.case) and reply.output in run.case


def _opening(messages: list[RawMessage]) -> list[Any]:
    """A greeting that comes before the user's first words is no reply."""
    words: list[Any] = []
    for message in messages:
        if role_of(message) == "user":
            words.append(content_of(message))
        elif words and role_of(message) == "assistant":
            break
    return words or [content_of(m) for m in messages if role_of(m) in INSTRUCTION_ROLES]


def _labels_in(keys: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> dict[str, str]:
    """Each value as short text, under its dotted name. The run's own keys win over a holder's."""
    own: dict[str, str] = {}
    held: dict[str, str] = {}
    for key, value in keys.items():
        name = f"{prefix}{key}"
        if name in _HOLDERS and isinstance(value, str):
            # OpenInference writes its metadata as JSON text.
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, dict) and depth < _DEEPEST_LABEL:
            held |= _labels_in(value, "" if name in _HOLDERS else f"{name}.", depth + 1)
        if (
            name not in _HOLDERS
            and value is not None
            and not (isinstance(value, str) and not value)
        ):
            own[name.removeprefix("metadata.")] = (
                _error_label(value) if name in ERROR_KEYS else _label(value)
            )
    return held | own


def _error_label(value: Any) -> str:
    """People read this one, so it is shortened and not digested."""
    if isinstance(value, dict) and not any(value.values()):
        value = {}
    return shorten(without_secrets(content_text(to_plain(value))), _LONGEST_LABEL)


def _label(value: Any) -> str:
    """A digest stands for what is too long to keep, or would be redacted in a stored trace."""
    text = str(value) if isinstance(value, str | int | float) else None
    is_kept = text is not None and len(text) <= _LONGEST_LABEL and without_secrets(text) == text
    return str(text) if is_kept else _digest(value)


def _digest(value: Any) -> str:
    text = without_secrets(json.dumps(to_plain(value), sort_keys=True))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
