"""Tells which runs had the same case, where the two sides were recorded in other ways."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from harness_lab.analysis.compare.held import has_input, input_of
from harness_lab.chat.messages import message_text
from harness_lab.chat.tasks import NAMED_STEP, LoggedCase
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import HISTORY
from harness_lab.core.values.plain import text_key


def with_like_cases(good: Sequence[Run], new: Sequence[Run]) -> list[Sequence[Run]]:
    """A watched run's case is its first request. Beside such runs, so is that of a bench's run."""
    firsts = (run for side in (good, new) for run in side[:1])
    if not any(isinstance(run.case, LoggedCase) and _first_request(run) for run in firsts):
        return [good, new]
    return [list(map(_with_request_as_case, side)) for side in (good, new)]


def _first_request(run: Run) -> Any:
    return next((call.output for call in run.trace if call.name == HISTORY), None)


def _with_request_as_case(run: Run) -> Run:
    if isinstance(run.case, LoggedCase) or not isinstance(opening := _first_request(run), list):
        return run
    own = {NAMED_STEP + call.step: True for call in run.trace if call.origin == "program"}
    return replace(run, case=LoggedCase(opening, own))


def as_first_given(run: Run) -> str | None:
    """What the user's own steps were given, where they made the first turn of a watched run."""
    if not isinstance(run.case, LoggedCase):
        return None
    made = [message_text(message) for message in run.case if message.get("role") == "user"][:1]
    given = None
    for call in reversed(list(takewhile(lambda call: call.layer != "model", run.trace))):
        if not call.stand_in and has_input(call) and call.output in made:
            given, made = text_key(input_of(call)), list(call.inputs.restore()[0])
    return given


def named_on_one_side(good: Sequence[Run], new: Sequence[Run]) -> frozenset[str]:
    """The functions that a side lacks only because it was not told to record them."""
    named = [
        {
            label.removeprefix(NAMED_STEP)
            for run in side
            if isinstance(run.case, LoggedCase)
            for label in run.case.labels
            if label.startswith(NAMED_STEP)
        }
        for side in (good, new)
    ]
    called = [{call.step for run in side for call in run.trace} for side in (good, new)]
    return frozenset((named[0] - named[1] - called[1]) | (named[1] - named[0] - called[0]))
