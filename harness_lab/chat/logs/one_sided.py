"""Tells a log that keeps only calls, or only results, from a harness that lost one."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

from harness_lab.chat.logs.log_format import LoggedChat
from harness_lab.chat.logs.tally import Tally

T = TypeVar("T")

# One gap may be a fault. It is how the log is kept once a run has two, or several runs have one.
_FEWEST_IN_A_RUN = 2
_FEWEST_RUNS = 5
# The log is a stream, so this many runs must do to show its other half.
_MOST_HELD = 500
_KEEPS_ONLY = {
    "calls": "calls in a log that keeps no results",
    "results": "results in a log that keeps no calls",
}


def marked_if_one_sided(runs: Iterable[T], tally: Tally) -> Iterator[T]:
    """The runs in their order. Those with a gap wait until the log has shown both halves."""
    runs = iter(runs)
    halves: set[str] = set()
    held: list[T] = []
    runs_with_gaps, is_habit = 0, False
    for run in runs:
        halves |= _halves_in(run)
        held.append(run)
        if len(halves) == 2:
            is_habit = False
            break
        gaps = _gaps_in(run)
        runs_with_gaps += bool(gaps)
        is_habit = is_habit or gaps >= _FEWEST_IN_A_RUN or runs_with_gaps >= _FEWEST_RUNS
        if not runs_with_gaps or len(held) >= _MOST_HELD:
            yield from (_marked(each, halves, tally) if is_habit else each for each in held)
            held = []
    yield from (_marked(each, halves, tally) if is_habit else each for each in held)
    yield from runs


def _halves_in(run: Any) -> set[str]:
    messages = run.messages if isinstance(run, LoggedChat) else ()
    calls = {"calls" for message in messages if message.get("tool_calls")}
    return calls | {"results" for message in messages if message["role"] == "tool"}


def _gaps_in(run: Any) -> int:
    """The turns that have one half, and after which the model spoke again."""
    if not isinstance(run, LoggedChat) or run.is_exact:
        return 0
    replies = [at for at, message in enumerate(run.messages) if message["role"] == "assistant"]
    answered = run.messages[: replies[-1] + 1] if replies else []
    return sum(
        bool(before.get("tool_calls")) != (after["role"] == "tool")
        for before, after in pairwise(answered)
        if before["role"] != "tool"
    )


def _marked(run: Any, halves: set[str], tally: Tally) -> Any:
    if not _gaps_in(run) or run.unknown:
        return run
    unknown = [_KEEPS_ONLY[half] for half in halves]
    tally.add_unknown(unknown)
    return run._replace(unknown=tuple(unknown))
