"""Takes the calls of two runs in order, and has each of them judged."""

from harness_lab.analysis.compare.alignment import aligned
from harness_lab.analysis.compare.changes import (
    Change,
)
from harness_lab.analysis.compare.good_run_stats import GoodRunStats
from harness_lab.analysis.compare.pair.calls import (
    is_repeat,
    judge_order,
    judge_unpaired,
    note_replay,
)
from harness_lab.analysis.compare.pair.ending import judge_ending
from harness_lab.analysis.compare.pair.inputs import judge_input
from harness_lab.analysis.compare.pair.outputs import judge_output
from harness_lab.analysis.compare.pair.state import Pair
from harness_lab.core.records.run import Run


def changes_between(
    good: Run, new: Run, stats: GoodRunStats, *, repeats: bool = False
) -> list[Change]:
    """In the order of the new run. With `repeats`, both are healthy and nothing is a cause."""
    pair = Pair(good, new, stats, repeats)
    events = aligned(pair.good.trace, pair.new.trace)
    surplus = [e.new for e in events if e.good is None and e.new and is_repeat(pair, e.new)]
    for event in events:
        _, side, old, call = event
        if old is None or call is None:
            judge_unpaired(pair, event)
        elif side == "input":
            judge_order(pair, old, call)
            judge_input(pair, old, call)
        else:
            judge_output(pair, old, call)
            pair.last_step = call.step
            if call.raised and old.raised and surplus and surplus[0].started > call.started:
                note_replay(pair, call, surplus.pop(0))
    judge_ending(
        pair,
    )
    return pair.found
