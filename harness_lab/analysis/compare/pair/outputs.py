"""Judges what a call returned or raised."""

from typing import Any

from harness_lab.analysis.compare.changes import (
    Certainty,
    Signature,
    general,
    manner_of,
    words_in,
)
from harness_lab.analysis.compare.good_run_stats import CHECKERS
from harness_lab.analysis.compare.held import has_input
from harness_lab.analysis.compare.history import replies_of
from harness_lab.analysis.compare.pair.requests import judge_request
from harness_lab.analysis.compare.pair.state import MOST_PER_CALL, Pair
from harness_lab.analysis.compare.replies import decision_of
from harness_lab.chat.history import chat_in
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import Difference
from harness_lab.core.values.plain import is_unread_stream

_OF_STRUCTURE = ("lost", "gained", "emptied", "filled", "retyped")
_OF_VERDICTS = ("true", "false", "emptied", "filled")
_CRASHES = ("traceback", "timeout")


def judge_output(pair: Pair, old: Call, call: Call) -> None:
    """Notes how the ending differs from that of the good call."""
    if call.closed_early and is_unread_stream(old.output):
        return
    certainty = pair.certainty_of_output(call)
    place = call.layer, call.step
    crashed = [c.failure is not None and c.failure.channel in _CRASHES for c in (old, call)]
    if (old.raised is None) != (call.raised is None) and (any(crashed) or not call.failure):
        sides = [_ending_of(old), _ending_of(call)]
        manner = "raises" if call.raised else "returns"
        pair.add(
            Signature(*place, "crash", (), manner), certainty, Difference((), *sides), call, old
        )
        pair.changed_words |= words_in(sides)
        pair.other_effects |= call.layer == "guardrail"
    elif call.layer != "model" and all(chat_in(c.output) for c in (old, call)):
        if not judge_request(pair, old, call, "output"):
            return
    elif parts := pair.parts(old.output, call.output, call.step, "output"):
        if certainty != "firm" and _breaks_habit(pair, old, call):
            certainty, pair.changed_words = "firm", set()
        if call.layer in CHECKERS and any(manner_of(part) in _OF_VERDICTS for part in parts):
            # Chance turns a verdict as often one way as the other, so it can always be tested.
            certainty = certainty or "loose"
            # A refusal stands where the tool's result would.
            pair.other_effects |= call.layer == "guardrail"
        if call.layer == "model":
            _reply(pair, old, call, parts, certainty)
        else:
            pair.report(parts, (*place, "output"), certainty, call, old)
            pair.request_changed |= not has_input(call) and bool(pair.causes)
    else:
        if call.layer == "model":
            _note_asked(pair, old, call)
        return
    pair.inside_differs(call)


def _breaks_habit(pair: Pair, old: Call, call: Call) -> bool:
    """A step that is given other values of the same shape should do what it always did."""
    given = pair.given_other.get(id(call))
    if call.layer in CHECKERS and not given and not pair.causes:
        return pair.stats.breaks_verdict(old, call, pair.new.trace)
    if call.layer not in ("prompt", "context") or not given or call.layer in pair.causes:
        return False
    if any(manner_of(part) in _OF_STRUCTURE for part in given):
        return False
    return pair.stats.breaks_length(call) or pair.stats.breaks_template(call)


def _reply(
    pair: Pair, old: Call, call: Call, parts: list[Difference], certainty: Certainty | None
) -> None:
    _note_asked(pair, old, call)
    for part in parts[:MOST_PER_CALL]:
        signature = Signature("model", call.step, "output", general(part.path), manner_of(part))
        pair.add(signature, certainty or "loose", part, call, old)
    pair.varied = True
    pair.diverged |= decision_of(old) != decision_of(call)
    pair.changed_words |= words_in([side for part in parts for side in part[1:]])


def _note_asked(pair: Pair, old: Call, call: Call) -> None:
    before, now = ([c for turn in replies_of(side) for c in turn.asks] for side in (old, call))
    unlike = {name for name, _ in set(before) ^ set(now)}
    pair.asked_alike = {name for name, _ in now} - unlike if not pair.diverged else set()


def _ending_of(call: Call) -> Any:
    if call.raised is None:
        return call.output
    return call.failure.message if call.failure else f"raised {call.raised}"
