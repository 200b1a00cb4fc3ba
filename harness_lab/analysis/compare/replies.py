"""What a changed reply says about the model, where no case was run twice."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harness_lab.analysis.compare.edits import edits_between
from harness_lab.analysis.compare.held import input_of
from harness_lab.analysis.compare.history import replies_of
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call
from harness_lab.core.significance import sign_test
from harness_lab.core.values.facts import facts_in
from harness_lab.core.values.notation import data_in
from harness_lab.core.values.plain import text_key

_FEWEST_WORDS_OF_PROSE = 3
# How seldom a model that rewords half of its replies may pass for a fixed one.
_LEVEL = 0.02


class ChangedReply(NamedTuple):
    """The first reply of a run that differs, though the model was given the same."""

    good: Call
    new: Call
    good_run: Run
    new_run: Run


def seems_fixed(changed: Sequence[ChangedReply], unchanged: int) -> bool:
    """Whether chance is a poor reason for these. `unchanged` counts runs with equal replies."""
    if not changed:
        return False
    if sum(map(_swaps_a_fact, changed)) * 2 > len(changed):
        return True
    if len(changed) > 1 and all(map(_drops_all_facts, changed)):
        return True
    only_prose = all(decision_of(reply.good) == decision_of(reply.new) for reply in changed)
    return only_prose and sign_test(unchanged, unchanged + len(changed)) <= _LEVEL


def _swaps_a_fact(reply: ChangedReply) -> bool:
    """The same words around another id or number, which is not just stated at another turn."""
    before, now = _said(reply.good), _said(reply.new)
    edits = edits_between(text_key(before), text_key(now))
    if not edits or not all(e.is_swap and _facts(e.old) and _facts(e.new) for e in edits):
        return False
    lost = _facts(before) - _stated_in(reply.new_run)
    if decision_of(reply.good) != decision_of(reply.new):
        # A model is free to choose a limit or a score. It is not free to alter what it was told.
        lost &= _told(reply)
    return bool(lost and _facts(now) - _stated_in(reply.good_run))


def _drops_all_facts(reply: ChangedReply) -> bool:
    return bool(_facts(_said(reply.good)) & _told(reply)) and not _stated_in(
        reply.new_run, reply.new.started
    )


def _told(reply: ChangedReply) -> frozenset[object]:
    return _facts([input_of(reply.good), reply.good_run.case])


def _stated_in(run: Run, since: int = 0) -> frozenset[object]:
    return _facts([_said(call) for call in run.trace.of_layer("model") if call.started >= since])


def _said(call: Call) -> Any:
    return [[turn.text, turn.asks] for turn in replies_of(call)] or call.output


def _facts(value: Any) -> frozenset[object]:
    return facts_in(value).together


def decision_of(call: Call) -> str:
    """What a reply makes the harness do: its tool calls, or else all of it but the prose."""
    if replies := replies_of(call):
        return text_key([[turn.asks, _without_prose(data_in(turn.text))] for turn in replies])
    return text_key(_without_prose(data_in(call.output)))


def says_the_same(old: Call, new: Call) -> bool:
    before, now = ([(m.text, m.asks) for m in replies_of(call)] for call in (old, new))
    return bool(before) and before == now


def is_free_text(call: Call) -> bool:
    """Whether a harness might read a decision out of its words, unseen by us."""
    said = [turn.text for turn in replies_of(call)] or [call.output]
    return any(text and isinstance(data_in(text), str) for text in said)


def _without_prose(value: Any, is_whole: bool = True) -> Any:
    if isinstance(value, dict):
        return {key: _without_prose(part, False) for key, part in value.items()}
    if isinstance(value, list):
        return [_without_prose(part, False) for part in value]
    is_prose = isinstance(value, str) and (is_whole or len(value.split()) >= _FEWEST_WORDS_OF_PROSE)
    return None if is_prose else value
