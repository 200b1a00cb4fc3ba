"""Judges how a run ended: its error, or its answer."""

from harness_lab.analysis.compare.changes import (
    Signature,
)
from harness_lab.analysis.compare.good_run_stats import passes_on_reply
from harness_lab.analysis.compare.held import answer_of
from harness_lab.analysis.compare.pair.state import Pair
from harness_lab.core.records.run import AnsweredRun
from harness_lab.core.values.compare import Difference


def judge_ending(pair: Pair) -> None:
    """Notes a new crash or a changed answer."""
    good, new = pair.good, pair.new
    if pair.logged:
        return
    if good.error is not None or new.error is not None:
        if good.error is None:
            crash = Difference((), answer_of(good), str(new.error))
            is_sure = not pair.causes and not any(c.raised for c in new.trace[-1:])
            certainty = "firm" if is_sure and not pair.diverged else pair.certainty
            pair.add(Signature(None, None, "crash", (), "raises"), certainty, crash)
        return
    if isinstance(good, AnsweredRun) != isinstance(new, AnsweredRun):
        return  # An older trace has no answer.
    sides = answer_of(good), answer_of(new)
    parts = pair.parts(*sides, None, "answer")
    is_unclear = parts and pair.certainty not in ("firm", "follows")
    if is_unclear and not passes_on_reply(new) and pair.stats.answers_with_last_reply:
        signature = Signature(None, None, "answer", (), "undelivered")
        pair.add(signature, "firm", Difference((), *sides))
    else:
        pair.report(parts, (None, None, "answer"), pair.certainty)
