"""A harness whose runs have a deadline, in this process."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from harness_lab.core.records.run import Run
from harness_lab.runtime.deadline import call_with_deadline
from harness_lab.sweep.engine.harness import Harness


@dataclass(frozen=True, kw_only=True)
class TimedHarness(Harness):
    seconds: float

    @classmethod
    def of(cls, harness: Harness, seconds: float, **changes: Any) -> "TimedHarness":
        own = {field.name: getattr(harness, field.name) for field in fields(Harness)}
        return cls(**own | changes, seconds=seconds)

    def run(self, *args: Any, **kwargs: Any) -> Run:
        """Raises `Overdue`."""
        run: Run = call_with_deadline(self, self.seconds, partial(super().run, *args, **kwargs))
        return run
