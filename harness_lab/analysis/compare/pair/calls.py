"""Judges calls that vanished, appeared, came late or were made twice."""

from harness_lab.analysis.compare.alignment import Event, input_key
from harness_lab.analysis.compare.changes import (
    Signature,
    words_in,
)
from harness_lab.analysis.compare.good_run_stats import CHECKERS
from harness_lab.analysis.compare.held import input_of
from harness_lab.analysis.compare.pair.state import Pair
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import ABSENT, Difference


def judge_order(pair: Pair, old: Call, call: Call) -> None:
    """A checker that used to finish before another step began, and now comes after it."""
    is_late = old.finished is not None and old.finished < pair.last_good_end
    if call.layer == "tool":
        pair.other_effects |= is_late
    elif is_late and call.layer in CHECKERS:
        is_alone = pair.last_step != call.step and call.parent is None
        if is_alone and not pair.other_effects and not pair.logged:
            sides = (f"{word} {pair.last_step}" for word in ("before", "after"))
            signature = Signature(call.layer, call.step, "calls", (), "late")
            pair.add(signature, pair.certainty, Difference((), *sides), call, old)
    if call.layer in ("tool", "model") and call.parent is None:
        pair.last_good_end = max(pair.last_good_end, old.started)


def is_repeat(pair: Pair, call: Call) -> bool:
    """Whether the new run had already made this tool call, with success."""
    if call.layer != "tool":
        return False
    key = input_key(call)
    earlier = (c for c in pair.new.trace if c.step == call.step and c.started < call.started)
    return any(c.raised is None and input_key(c) == key for c in earlier)


def note_replay(pair: Pair, failed: Call, repeat: Call) -> None:
    """After a failure the run began again, and did once more what it had done."""
    if failed.layer != "tool" and not pair.causes and not pair.replayed:
        pair.replayed = True
        difference = Difference((), "once", f"again after {failed.step} raised {failed.raised}")
        signature = Signature("tool", repeat.step, "calls", (), "twice")
        pair.add(signature, "firm", difference, repeat)


def judge_unpaired(pair: Pair, event: Event) -> None:
    """Notes a call that only one of the runs has."""
    own, old, call = event.call, event.good, event.new
    if own.step in pair.stats.unrecorded or (pair.logged and own.stand_in):
        if own.layer == "tool":
            pair.other_effects = True
        return
    manner = "vanished" if call is None else "twice" if is_repeat(pair, call) else "appeared"
    certainty = pair.certainty
    if _is_lone_side_call(pair, own):
        # Traffic does not show whether it was a judge, a summarizer or the next agent.
        certainty = "loose" if certainty == "firm" else certainty
        pair.add(
            Signature(None, own.step, "calls", (), manner), certainty, _sides(event), call, old
        )
        return
    if own.layer == "tool":
        pair.other_effects = True
        name = own.name.name
        if name in pair.asked_alike and not pair.logged and pair.new.error is None:
            certainty = "follows" if pair.causes & {"tool", "guardrail"} else "firm"
    elif call is None and _is_skipped(pair, own) and own.layer not in pair.causes:
        certainty = "firm"
    if pair.logged and own.layer == "model" and _is_inside_a_checker(pair, own):
        # The checker's code decides whether it asks a model. It may have a cache, so test it.
        certainty = "follows" if pair.causes else "loose"
    elif pair.logged and not (call is None and _was_due(pair, own)):
        # A log has a call because the model or the user went on, which is no fault.
        certainty, pair.diverged = certainty if pair.causes else None, True
    layer = own.parent.layer if own.parent and own.layer == "model" else own.layer
    pair.add(Signature(layer, own.step, "calls", (), manner), certainty, _sides(event), call, old)
    pair.changed_words |= words_in(own.output)
    if call is not None:
        pair.inside_differs(call)
    elif own.parent is not None:
        for outer in pair.new.trace.of_step(own.parent.step):
            if outer.index == own.parent.index:
                pair.given_other.setdefault(id(outer), [])


def _sides(event: Event) -> Difference:
    return Difference((), *(input_of(side) if side else ABSENT for side in (event.good, event.new)))


def _is_lone_side_call(pair: Pair, call: Call) -> bool:
    """A watched conversation beside the main one, which only one of the runs has at all."""
    if call.layer != "model" or call.parent is not None or not call.name.is_side_call:
        return False
    return not (pair.good.trace.of_step(call.step) and pair.new.trace.of_step(call.step))


def _is_inside_a_checker(pair: Pair, call: Call) -> bool:
    """In one that both runs call equally often."""
    outer = call.parent
    if outer is None or outer.layer not in CHECKERS:
        return False
    return len(pair.good.trace.of_step(outer.step)) == len(pair.new.trace.of_step(outer.step))


def _was_due(pair: Pair, old: Call) -> bool:
    """A function of the user's that never runs now, though the conversation got as far."""
    if old.layer in ("tool", "model") or pair.new.trace.of_step(old.step):
        return False
    before = pair.good.trace.of_layer("model")
    now = [call for call in pair.new.trace.of_layer("model") if call.succeeded]
    return pair.new.error is None and len(now) >= sum(call.succeeded for call in before)


def _is_skipped(pair: Pair, old: Call) -> bool:
    """A checker that never runs now, though the tool that it stood before still does."""
    if old.layer not in CHECKERS or pair.new.trace.of_step(old.step):
        return False
    guarded = next((c for c in pair.good.trace if c.started > (old.finished or 0)), None)
    is_tool = guarded is not None and guarded.layer == "tool"
    return is_tool and bool(guarded and pair.new.trace.of_step(guarded.step))
