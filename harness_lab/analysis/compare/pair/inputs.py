"""Judges what a call was given, which is the work of the code before it."""

from collections import Counter

from harness_lab.analysis.compare.alignment import input_key
from harness_lab.analysis.compare.changes import (
    words_in,
    words_moved,
)
from harness_lab.analysis.compare.held import input_of
from harness_lab.analysis.compare.pair.requests import judge_request
from harness_lab.analysis.compare.pair.state import Pair
from harness_lab.chat.history import chat_in
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import Difference


def judge_input(pair: Pair, old: Call, call: Call) -> None:
    """Notes how the input differs from that of the good call."""
    before, now = input_of(old), input_of(call)
    if call.layer == "tool" and input_key(old) == input_key(call):
        return
    if chat_in(before) and chat_in(now):
        judge_request(pair, old, call, "input")
        return
    parts = pair.parts(before, now, call.step, "input")
    if not parts:
        return
    pair.given_other[id(call)] = parts
    certainty = pair.certainty
    if call.layer == "tool":
        pair.other_effects = True
        if call.name.name in pair.asked_alike and not pair.logged:
            # The model asked for the same, whatever else it said.
            certainty, pair.changed_words = "firm", set()
    if call.parent is not None:
        place = call.parent.layer, call.step
    else:
        place = _layer_of_input(pair, old, parts[0]), call.step
    pair.report(parts, (*place, "input"), certainty, call, old)
    pair.inside_differs(call)


def _layer_of_input(pair: Pair, old: Call, part: Difference) -> str:
    """What a model is given is the prompt, unless a step of another layer made that part."""
    if old.layer not in ("model", "prompt"):
        return old.layer
    moved = words_moved(part) or words_in(part.left)
    makers = Counter(at for word in moved for at in pair.good_makers.get(word, ()))
    needed = len(moved & words_in(part.left))
    for at in sorted(makers, reverse=True):
        earlier = pair.good.trace[at]
        if makers[at] * 2 > needed and (earlier.finished or old.started) < old.started:
            return "prompt" if earlier.layer == "prompt" else "context"
    return "prompt"
