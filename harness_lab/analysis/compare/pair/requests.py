"""Compares what two calls send to the model: the instructions and the turns."""

from typing import Any

from harness_lab.analysis.compare.changes import (
    Certainty,
    Kind,
    Signature,
    manner_of,
    words_in,
)
from harness_lab.analysis.compare.held import has_input, input_of
from harness_lab.analysis.compare.pair.state import Pair
from harness_lab.analysis.compare.parts import changed_parts
from harness_lab.analysis.compare.text_results import brings_result, differ_in_added_result
from harness_lab.chat.history import chat_in
from harness_lab.chat.message import Message
from harness_lab.chat.messages import instructions_in, message_text
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import Difference

_INSTRUCTIONS = ("system", "instructions", "system_instructions")


def judge_request(pair: Pair, old: Call, call: Call, side: Kind) -> bool:
    """Compares two lists of messages, and says whether they differ."""
    before, now = (input_of(c) if side == "input" else c.output for c in (old, call))
    if pair.turns.are_equal(before, now):
        return False
    # A step of the user's answers for its output. Any other place is known by the part.
    owner = call.layer if side == "output" and has_input(call) and not call.stand_in else None
    if side == "input" and call.parent is not None and call.parent.layer != "model":
        owner = call.parent.layer
    certainty = pair.certainty_of_output(call) if side == "output" else pair.certainty
    if side == "output" and not has_input(call):
        certainty = pair.certainty
    is_marked = _new_marks(pair, old, call, side, owner)
    if (id(before), id(now)) in pair.compared:
        differs = bool(pair.found) or (id(before), id(now)) in pair.unlike
    else:
        pair.compared.add((id(before), id(now)))
        differs = _instructions(pair, old, call, side, owner, before, now)
        if not (is_marked or pair.diverged or pair.causes - {"prompt"}):
            differs |= _turns(pair, old, call, side, owner, certainty)
        else:
            differs = True
        if differs:
            pair.unlike.add((id(before), id(now)))
    if differs and side == "input":
        pair.given_other[id(call)] = []
        pair.inside_differs(call)
    return differs


def _new_marks(pair: Pair, old: Call, call: Call, side: Kind, owner: str | None) -> bool:
    is_marked = False
    for mark in pair.marks.get((id(call), side), ()):
        if (mark.manner, mark.role) in pair.marked:
            continue
        own = {(m.manner, m.role) for m in pair.good_marks.get((id(old), side), ())}
        if (mark.manner, mark.role) in own:
            continue
        certainty = pair.certainty
        if certainty != "firm" and (call.step, side, *mark[:2]) not in pair.stats.marks:
            is_sure = mark.manner != "dropped" or pair.stats.has_room_for(mark)
            if is_marked or not (pair.causes & {"context", owner or "context"} or pair.replayed):
                certainty = "firm" if is_sure or is_marked else certainty or "loose"
        elif certainty != "firm" and is_marked:
            continue
        pair.marked.add((mark.manner, mark.role))
        layer = owner or ("prompt" if mark.role == "system" else "context")
        signature = Signature(layer, call.step, "history", (mark.role,), mark.manner)
        pair.add(signature, certainty, mark.difference, call, old)
        is_marked |= certainty == "firm"
    return is_marked


def _instructions(
    pair: Pair, old: Call, call: Call, side: Kind, owner: str | None, before: Any, now: Any
) -> bool:
    texts = ["\n".join(instructions_in(value)) for value in (before, now)]
    if texts[0] == texts[1] or "instructions" in pair.stats.ignored:
        return False
    found = pair.parts(texts[0], texts[1], call.step, side)
    parts = [part._replace(path=("instructions",)) for part in found]
    certainty: Certainty | None = "firm"
    if "prompt" in pair.causes or (
        pair.diverged and texts[1] and pair.stats.instructions.issuperset(instructions_in(now))
    ):
        certainty = pair.certainty
    pair.report(parts, (owner or "prompt", call.step, side), certainty, call, old)
    return bool(parts)


def _turns(
    pair: Pair, old: Call, call: Call, side: Kind, owner: str | None, certainty: Certainty | None
) -> bool:
    values = [input_of(c) if side == "input" else c.output for c in (old, call)]
    chats = [chat_in(value) or () for value in values]
    before, now, unlike = pair.turns.of(*chats)
    place = owner or "context", call.step, side
    if isinstance(values[0], dict) and isinstance(values[1], dict):
        rest = [
            {k: v for k, v in value.items() if v is not chat and k not in _INSTRUCTIONS}
            for value, chat in zip(values, chats, strict=True)
        ]
        beside = pair.parts(rest[0], rest[1], call.step, side)
        pair.report(beside, place, certainty, call, old)
    else:
        beside = []
    if len(before) != len(now):
        whole = Difference((), *([message_text(m) for m in chat] for chat in (before, now)))
        part = next(iter(changed_parts(whole.left, whole.right, frozenset())), whole)
        pair.add(Signature(*place, (), manner_of(whole)), certainty, part, call, old)
        return True
    differs, good = bool(beside), pair.good.trace
    for position in unlike:
        at, one, other = position + len(chats[1]) - len(now), before[position], now[position]
        parts = [p._replace(path=(at, *p.path)) for p in pair.parts(one, other, call.step, side)]
        differs |= bool(parts)
        if (id(one), id(other)) in pair.compared or not parts:
            continue
        pair.compared.add((id(one), id(other)))
        own = certainty
        if owner is None and (
            (at and brings_result(chats[1][at - 1], one))
            or (Message.of(one).role == "user" and differ_in_added_result(good, old, one, other))
        ):
            layer = "tool" if at == len(chats[1]) - 1 else "context"
            pair.report(parts, (layer, call.step, side), own, call, old)
            continue
        if Message.of(one).role == "user" and pair.logged:
            own = "loose" if _is_made_from(message_text(one), message_text(other)) else None
            pair.varied, pair.diverged = True, True
        elif Message.of(one).role == "user" and words_in(message_text(one)) <= pair.given_words:
            own = "follows" if "prompt" in pair.causes else "firm"
        pair.report(parts, place, own, call, old)
    return differs


def _is_made_from(old: str, new: str) -> bool:
    return not new or (len(old) != len(new) and (old in new or old.startswith(new[:-3] or new)))
