"""What a hunt found, as plain text and as JSON."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness_lab.analysis.hunt.space import Hunt
from harness_lab.cli.report.screen import Part, notes
from harness_lab.cli.report.trial_changes import trial_parts
from harness_lab.core.values.describe import brief
from harness_lab.core.values.plain import to_plain

FORMAT = 1
_VALUE_WIDTH = 300


def hunt_parts(hunt: Hunt, read: Sequence[str], bench_notes: Sequence[str]) -> Iterator[Part]:
    escape, trial = hunt.escape, []
    if escape is not None:
        answers = escape.clean_answer, escape.answer
        outcome, *trial = trial_parts([escape.attempt], escape.attempt, answers)
        yield outcome
        shrunk = ", and shrank it" if hunt.shrunk else ""
        case = brief(escape.case, _VALUE_WIDTH)
        yield f"Found an escape at trial {hunt.found_at}{shrunk}. Its case: {case}"
    elif hunt.scored and hunt.unmeasurable_cases == hunt.cases:
        yield "No trial was misblamed."
    elif hunt.scored:
        yield "No trial was silently wrong or misblamed."
    yield (
        f"Hunted in {hunt.coverage.modes[0].name} mode with seed {hunt.coverage.seed}: "
        f"{hunt.trials} trials of at most {hunt.budget}, {hunt.scored} scored, "
        f"on {hunt.cases} cases."
    )
    yield from [*read, *trial, notes([*_caveats(hunt), *bench_notes])]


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
