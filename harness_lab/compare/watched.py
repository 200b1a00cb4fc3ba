"""Makes watched runs comparable with those that were recorded in another way."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from harness_lab.chat.messages import message_text
from harness_lab.chat.tasks import NAMED_STEP, LoggedCase
from harness_lab.chat.wire.normal_calls import HISTORY, WATCHED_AS, as_watched
from harness_lab.compare.changes import text_key
from harness_lab.compare.held import has_input, held, input_of
from harness_lab.records.run import Run
from harness_lab.records.trace import Trace


def in_one_form(good: Sequence[Run], new: Sequence[Run]) -> tuple[Sequence[Run], Sequence[Run]]:
    """Beside watched runs, those of an attached function or the proxy are read as watched."""
    if not any(call.step == HISTORY for side in (good, new) for r in side for call in r.trace):
        return good, new
    return list(map(_as_if_watched, good)), list(map(_as_if_watched, new))


def _as_if_watched(run: Run) -> Run:
    twins = {call: as_watched(call) for call in run.trace if call.step in WATCHED_AS}
    opening = next((twin.output for twin in twins.values() if twin and twin.step == HISTORY), None)
    if opening is None:
        return run
    own = {NAMED_STEP + call.step: True for call in run.trace if not call.stand_in}
    trace = Trace(twins.get(call) or call for call in run.trace)
    return held(replace(run, case=LoggedCase(opening, own), trace=trace))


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
