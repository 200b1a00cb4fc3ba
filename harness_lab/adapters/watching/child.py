"""The side of `harness-lab watch` that runs in each Python process of the command."""

import json
import os
from typing import Any

from harness_lab.adapters.watching.process_end import before_the_end
from harness_lab.adapters.watching.reporting import Reporter
from harness_lab.adapters.watching.watching import Watching


def start(settings: dict[str, Any]) -> None:
    """Watches this process, and leaves its counts in the file that the command's summary reads."""
    reporter = Reporter(None, logs=False)
    reporter.counts["processes"] = 1

    def forget() -> None:
        for kept in (reporter.counts, reporter.faults, reporter.troubles):
            kept.clear()

    def leave_counts() -> None:
        counts = {
            "counts": reporter.counts,
            "faults": reporter.faults,
            "troubles": reporter.troubles,
        }
        with open(settings["notes"], "ab", buffering=0) as notes:
            notes.write(json.dumps(counts).encode() + b"\n")
        forget()

    before_the_end.append(leave_counts)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=forget)
    given = settings["path"], settings["checks"], settings["steps"]
    Watching(*given, reporter, **settings["limits"], by_test=True, replaces=True)
