"""What a hunt found, as plain text and as JSON."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness_lab.hunt.escapes import Escape, Hunt
from harness_lab.report.trial_text import boundaries, verdict_table
from harness_lab.values.compare import first_difference
from harness_lab.values.describe import brief
from harness_lab.values.plain import to_plain

FORMAT = 1
_VALUE_WIDTH = 300


def hunt_report(hunt: Hunt) -> Iterator[str]:
    yield (
        f"Hunted in {hunt.coverage.modes[0].name} mode with seed {hunt.coverage.seed}: "
        f"{hunt.trials} trials of at most {hunt.budget}, {hunt.scored} scored, "
        f"on {hunt.cases} cases."
    )
    if hunt.escape is not None:
        yield from _escape_lines(hunt, hunt.escape)
    elif hunt.scored and hunt.unmeasurable_cases == hunt.cases:
        yield "No trial was misblamed."
    elif hunt.scored:
        yield "No trial was silently wrong or misblamed."
    yield from (f"Note: {note}" for note in _caveats(hunt))


def _escape_lines(hunt: Hunt, escape: Escape) -> Iterator[str]:
    trial = escape.attempt.trial
    shrunk = ", and shrank it to this" if hunt.shrunk else ""
    yield f"Found an escape at trial {hunt.found_at}{shrunk}:"
    yield ""
    yield f"  outcome  {trial.outcome}"
    yield f"  case     {brief(escape.case, _VALUE_WIDTH)}"
    difference = first_difference(escape.answer, escape.clean_answer)
    answer = difference.describe("with the fault", "clean") if difference else "unchanged"
    yield f"  answer   {answer}"
    yield ""
    yield from verdict_table([escape.attempt])
    yield from boundaries(escape.attempt)


def _caveats(hunt: Hunt) -> Iterator[str]:
    if not hunt.steady:
        yield "The escape did not repeat on every run, so the pytest case may not always fail."
    elif hunt.escape is not None and not hunt.shrunk:
        yield "The budget ended before shrinking did; raise --trials for a smaller case."
    if hunt.false_alarms:
        yield (
            f"{hunt.false_alarms} of {hunt.cases} cases raised an alarm with no fault and were "
            f"left out; the first {hunt.first_alarm}"
        )
    if hunt.noisy_cases:
        yield (
            f"Answers vary between clean runs in {hunt.noisy_cases} of {hunt.cases} cases, so "
            "they are judged by the tool calls, fields, ids and numbers that do not."
        )
    if hunt.unmeasurable_cases:
        yield (
            f"Silently wrong is not measurable in {hunt.unmeasurable_cases} of {hunt.cases} cases: "
            "the answer has nothing steady, or cannot be read."
        )
    if hunt.hung:
        yield f"{hunt.hung} trials hung."


def hunt_document(hunt: Hunt, pytest_case: Path | None) -> dict[str, Any]:
    escape = hunt.escape
    counts = ("budget", "trials", "scored", "hung", "cases", "false_alarms", "noisy_cases")
    return {
        "format": FORMAT,
        "mode": hunt.coverage.modes[0].name,
        "seed": hunt.coverage.seed,
        **{name: getattr(hunt, name) for name in counts},
        "escape": escape
        and {
            "trial": escape.attempt.trial._asdict(),
            "input": to_plain(escape.case),
            "answer": to_plain(escape.answer),
            "clean_answer": to_plain(escape.clean_answer),
            "found_at": hunt.found_at,
            "shrunk": hunt.shrunk,
            "pytest_case": str(pytest_case),
        },
    }
