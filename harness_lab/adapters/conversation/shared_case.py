"""One copy of a conversation for all the runs of its trials.

What a trial leaves alone is then the clean run's very object: quick to compare, and known to pass
the stock checks that read nothing else.
"""

from contextvars import ContextVar
from dataclasses import replace
from operator import is_
from typing import Any

from harness_lab.chat.messages import RawMessage
from harness_lab.chat.tasks import LoggedCase
from harness_lab.core.records.check import Check
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.snapshot import Held, Snapshot, copy_of


class SharedCase(LoggedCase):
    """Nothing changes it, or any of its messages."""

    def __init__(self, case: LoggedCase) -> None:
        super().__init__(copy := copy_of(case))
        vars(self).update(vars(copy))
        # Its first so many messages, as one list.
        self.beginnings: dict[int, list[RawMessage]] = {}
        # By the id of each of its messages and beginnings, the checks that it has passed.
        self.passed: dict[int, list[object]] = {id(message): [] for message in self}

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A copy may be changed, and so is an ordinary case."""
        own = {k: v for k, v in vars(self).items() if k not in ("beginnings", "passed")}
        return LoggedCase, (), own, iter(self)


running: ContextVar[SharedCase | None] = ContextVar("shared_case", default=None)


def shared(case: Any) -> Snapshot:
    """For `Harness.freeze`."""
    return Held(SharedCase(case)) if isinstance(case, LoggedCase) else Snapshot(case)


def once_for_a_case(check: Check) -> Check:
    """For a check that reads only the output."""
    judge = check.objection

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        case = running.get()
        if case is None or (passed := case.passed.get(id(output))) is None:
            return judge(output, call, trace)
        if judge in passed:
            return None
        if (reason := judge(output, call, trace)) is None:
            passed.append(judge)
        return reason

    return replace(check, objection=objection)


class Transcript:
    """The conversation of one run. While it is as recorded, a shared case gives its own lists."""

    def __init__(self, recording: list[RawMessage]) -> None:
        self._messages: list[RawMessage] = []
        self._case = recording if type(recording) is SharedCase else None

    def add(self, messages: list[RawMessage]) -> None:
        """Appends them."""
        start = len(self._messages)
        self._messages += messages
        if self._case is not None:
            recorded = self._case[start : len(self._messages)]
            if len(recorded) < len(messages) or not all(map(is_, messages, recorded)):
                self._case = None

    def so_far(self) -> list[RawMessage]:
        """A list that will not change."""
        messages, case = self._messages, self._case
        if case is None:
            return messages.copy()
        if (beginning := case.beginnings.get(len(messages))) is None:
            beginning = case.beginnings[len(messages)] = messages.copy()
            case.passed[id(beginning)] = []
        return beginning
