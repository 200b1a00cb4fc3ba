"""A harness under test, and what counts as its answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness_lab.checks.checkset import CheckSet
from harness_lab.records.run import Run
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.running import Entry, execute
from harness_lab.runtime.scope import BodyHook
from harness_lab.values.describe import describe_error
from harness_lab.values.snapshot import Snapshot


class EndedBy(NamedTuple):
    """The answer of a run that an exception ended."""

    exception: str


class Unreadable(NamedTuple):
    """The answer of a run whose output the bench's `answer` function could not read."""

    reason: str


@dataclass(frozen=True, slots=True)
class Harness:
    entry: Entry
    checks: CheckSet
    answer: Callable[[Any], Any] | None = None

    def run(self, case: Snapshot, mode: Mode, hook: BodyHook | None = None) -> Run:
        """Every run gets its own copy of the case."""
        return execute(self.entry, case.restore(), mode, self.checks, hook)

    def answer_of(self, run: Run) -> Any:
        if run.error is not None:
            return EndedBy(type(run.error).__name__)
        try:
            return run.output if self.answer is None else self.answer(run.output)
        except Exception as error:
            return Unreadable(describe_error(error))
