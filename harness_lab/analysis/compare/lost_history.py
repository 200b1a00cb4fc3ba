"""Finds conversations that have fallen apart, so that each turn was logged as a run.

Only its earlier turns say whose request it is. A harness that stops sending them makes more and
shorter runs, in which every step seems to have changed.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile

from harness_lab.analysis.compare.chance import LEVEL, scaled
from harness_lab.analysis.compare.held import input_of
from harness_lab.analysis.compare.incident import MOST_EXAMPLES, Example, Incident
from harness_lab.chat.history import chat_in
from harness_lab.chat.message import Message
from harness_lab.chat.tasks import LoggedCase
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import HISTORY
from harness_lab.core.significance import fisher_drop
from harness_lab.core.values.describe import brief


def lost_history(good: Sequence[Run], new: Sequence[Run]) -> Incident | None:
    """Where runs now open with words that only ever followed a reply, and fewer runs go on."""
    if not all(isinstance(run.case, LoggedCase) for side in (good, new) for run in side):
        return None
    before, now = ([_said_in(run) for run in side] for side in (good, new))
    openings = {said[0] for said in before}
    follow_ups = Counter(text for said in before for text in said[1:] if text not in openings)
    alone = [at for at, said in enumerate(now) if said[0] in follow_ups]
    still_follow = sum(text in follow_ups for said in now for text in said[1:])
    if len(alone) < 2 or len(alone) <= still_follow:
        return None
    # Repeats of one conversation count once.
    longer = [[len(said) > 1 for said in set(side)] for side in (before, now)]
    is_total = not any(longer[1]) and 2 * len(alone) >= follow_ups.total()
    counts = (count for side in longer for count in scaled(sum(side), len(side)))
    if not is_total and fisher_drop(*counts) > LEVEL / 5:
        return None
    examples = []
    for at in alone[:MOST_EXAMPLES]:
        text = now[at][0]
        twin = next(twin for twin, said in enumerate(before) if text in said)
        whole = before[twin][: before[twin].index(text) + 1]
        examples.append(Example(at, brief(list(whole)), brief([text]), call=0, good_run=twin))
    return Incident(
        "context",
        str(HISTORY) if new[alone[0]].trace.of_step(str(HISTORY)) else None,
        None,
        "a follow-up is sent without the conversation before it",
        len(alone),
        len(new),
        examples=tuple(examples),
        good_runs=0,
        good_of=len(good),
    )


def _said_in(run: Run) -> tuple[str, ...]:
    """The user's first words, and then those that follow a reply in the last request."""
    calls = (call for call in run.trace.of_layer("model") if not call.name.is_side_call)
    requests = [input_of(call) for call in calls] or [[]]
    first, last = (list(map(Message.of, chat_in(requests[at]) or ())) for at in (0, -1))
    opening = next((turn.text for turn in reversed(first) if turn.role == "user"), "")
    later = dropwhile(lambda turn: turn.role != "assistant", last)
    return opening, *(t.text for t in later if t.role == "user" and t not in first)
