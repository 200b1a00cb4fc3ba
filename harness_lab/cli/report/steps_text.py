"""What `steps` prints."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.adapters.conversation.assembly import RECORDING_NOTE
from harness_lab.cli.report.screen import Listing, Part, names_line, notes, table_listing

_MOST_STEPS = 24
_MOST_PROBLEMS = 4
_TRAITS = ("reference", "pure", "checker", "canaries", "costly", "timeout")


def steps_parts(listing: dict[str, Any], read: Sequence[str], verbose: bool) -> Iterator[Part]:
    steps = listing["steps"]
    unchecked = sum(not step["checks"] for step in steps)
    bare = f" ({unchecked} with no check)" if unchecked else ""
    yield from [f"Steps: {len(steps)}{bare}. Cases run: {listing['cases']}.", *read, ""]
    rows = [[step["step"], step["layer"], step["calls"], _checks(step)] for step in steps]
    yield table_listing("step", ["step", "layer", "calls", "checks"], rows, _MOST_STEPS)
    yield ""
    yield names_line("Checks on the whole run", [check["rule"] for check in listing["run_checks"]])
    idle = [step["step"] for step in steps if listing["cases"] and not step["calls"]]
    yield names_line("Called by no case, so never broken", idle)
    checkers = (s for s in steps if s["layer"] in ("guardrail", "verify") and s["calls"])
    unread = [step["step"] for step in checkers if not (step["checker"] or step["canaries"])]
    yield names_line("Without `rejects`, so never made to pass everything", unread)
    gaps = [[f"Not instrumented: {g['name']} ({g['reason']})"] for g in listing["not_instrumented"]]
    yield Listing("uninstrumented part", gaps, _MOST_PROBLEMS, vital=True)
    failed = [
        [f"Case {each['case']} failed, so later steps may be missing: {each['error']}"]
        for each in listing["failed_cases"]
    ]
    yield Listing("failed case", failed, _MOST_PROBLEMS, vital=True)
    # That one is about faults, and none was injected.
    yield notes(note for note in listing["notes"] if verbose or note != RECORDING_NOTE)


def _checks(step: dict[str, Any]) -> str:
    rules = ", ".join(check["rule"] for check in step["checks"]) or "(none)"
    traits = ", ".join(name for name in _TRAITS if step[name])
    return f"{rules}; {traits}" if traits else rules
