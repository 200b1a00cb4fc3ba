"""The third pass: gives each difference of a run its verdict.

Three questions are asked in turn. Is it harmless by itself? Is it made of something that differed
earlier? Could something earlier have led to it? What is left is a cause.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from harness_lab.analysis.compare.alignment import input_key
from harness_lab.analysis.compare.cases import is_closed
from harness_lab.analysis.compare.changes import Change, Delta, Reason, Standing
from harness_lab.analysis.compare.diffing import CHECKERS
from harness_lab.analysis.compare.edits import Edit, without_drawn
from harness_lab.analysis.compare.evidence import Evidence, passes_on_reply
from harness_lab.analysis.compare.harmless import Harmless
from harness_lab.analysis.compare.held import has_input
from harness_lab.analysis.compare.history import replies_of
from harness_lab.analysis.compare.layers import Layers, role_of
from harness_lab.analysis.compare.races import is_of_a_race
from harness_lab.analysis.compare.replies import decision_of, is_free_text
from harness_lab.analysis.compare.sources import Sources, Words, are_made_of, words_moved
from harness_lab.chat.history import History
from harness_lab.chat.logged import writes_a_call
from harness_lab.chat.tasks import opening_of
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import HISTORY, OUTPUT, StepKind
from harness_lab.core.records.trace import Call
from harness_lab.core.values.words import each_word, words_in

_OF_STRUCTURE = ("lost", "gained", "emptied", "filled", "retyped")
_OF_VERDICTS = ("true", "false", "emptied", "filled")


@dataclass(slots=True)
class Earlier:
    """What a run's differences so far could explain.

    bound: each fresh id of the good run, with the one that stands in its place.
    reworded: the first reply that differs by chance. With `diverged`, it also chose otherwise.
    """

    bound: dict[str, str] = field(default_factory=dict)
    causes: list[Change] = field(default_factory=list)
    caused: Sources = field(default_factory=Sources)
    by_chance: Sources = field(default_factory=Sources)
    reworded: Change | None = None
    is_free_text: bool = False
    diverged: Change | None = None

    @classmethod
    def of_all(cls, runs: Sequence["Earlier"]) -> "Earlier":
        """For what a program does outside its runs, which any of them may explain."""
        whole = cls()
        for run in runs:
            whole.bound |= run.bound
            whole.causes += run.causes
            whole.caused.take_over(run.caused)
            whole.by_chance.take_over(run.by_chance)
            whole.reworded, whole.diverged = (
                whole.reworded or run.reworded,
                whole.diverged or run.diverged,
            )
            whole.is_free_text |= run.is_free_text
        return whole


class Explained(NamedTuple):
    changes: list[Change]
    earlier: Earlier


def explained(
    good: Run,
    new: Run,
    deltas: Sequence[Delta],
    evidence: Evidence,
    *,
    of_runs: Sequence[Earlier] = (),
    are_repeats: bool = False,
) -> Explained:
    """With `are_repeats` both runs are good, so what would be a cause varies by itself."""
    walk = _Walk(good, new, evidence, Earlier.of_all(of_runs), are_repeats)
    return Explained([walk.change_for(delta) for delta in deltas], walk.earlier)


class _Verdict(NamedTuple):
    reason: Reason | None = None
    cause: Change | None = None
    is_testable: bool = False


_CAUSE = _Verdict()


def _like(change: Change, is_testable: bool = False) -> _Verdict:
    """The verdict for what follows from this change."""
    if change.reason is None:
        return _Verdict(cause=change.cause or change)
    is_reply = change.delta.is_reply and change.reason is not Reason.CALL_ID
    return _Verdict(Reason.REPLY if is_reply else change.reason, None, is_testable)


class _Walk:
    def __init__(
        self, good: Run, new: Run, evidence: Evidence, earlier: Earlier, are_repeats: bool
    ) -> None:
        self._good, self._new, self._evidence = good, new, evidence
        self.earlier, self._are_repeats = earlier, are_repeats
        self._harmless = Harmless(good, new, evidence, earlier.bound)
        self._layers = Layers(good, new, evidence.good)
        # By the id of a new call: a change in what it was given, or in a call inside it.
        self._given_other: dict[int, Change] = {}
        self._quoting: set[int] = set()

    def change_for(self, delta: Delta) -> Change:
        reason, edits = self._harmless.reason_for(delta)
        verdict = _Verdict(reason) if reason else self._verdict_on(delta, edits)
        is_unexplained = verdict == _CAUSE or verdict.reason in _MIGHT_VARY
        if self._are_repeats and is_unexplained:
            verdict = _Verdict(Reason.VARIES)
        elif verdict == _CAUSE and all(
            self._evidence.among_new.covers(delta, e) for e in edits or [None]
        ):
            verdict = _Verdict(Reason.MAY_VARY)
        is_plain = reason is not None and reason is not Reason.ACCEPTED
        call = delta.new or delta.old
        layer, suspects = (
            (call.layer if call else None, ()) if is_plain else self._layers.blame(delta, edits)
        )
        change = Change(
            delta, layer, suspects, verdict.reason, verdict.cause, edits, verdict.is_testable
        )
        self._remember(change, is_plain)
        return change

    def _verdict_on(self, delta: Delta, edits: tuple[Edit, ...]) -> _Verdict:
        if delta.is_reply:
            return self._of_a_reply(delta)
        if delta.kind == "calls":
            return self._of_a_call(delta)
        if delta.kind == "history":
            return self._of_an_oddity(delta)
        if self._is_undelivered(delta):
            return _CAUSE
        stands_alone = self._stands_alone(delta)
        if carried := self._carried(delta, edits, stands_alone):
            return carried
        may_vary = self._harmless.doubt_about(delta, edits)
        if stands_alone:
            return self._of_an_output(delta) or _Verdict(may_vary)
        return self._led_to(delta, may_vary) or _Verdict(may_vary)

    # What is made of an earlier difference.

    def _carried(
        self, delta: Delta, edits: tuple[Edit, ...], stands_alone: bool
    ) -> _Verdict | None:
        earlier, words = self.earlier, words_moved(delta, edits)
        if source := earlier.caused.same_edit(edits):
            return _like(source)
        source = earlier.caused.first_with(words)
        if (
            source
            and are_made_of(words, [earlier.caused])
            and not (stands_alone and self._is_absorbed(source, delta))
        ):
            return _like(source)
        if source := earlier.by_chance.same_edit(edits):
            return _like(source)
        is_a_whole_turn = delta.turn is not None and len(delta.shape) == 1
        if is_a_whole_turn or (stands_alone and id(delta.new) not in self._quoting):
            return None
        if earlier.reworded and delta.old and delta.old.name == OUTPUT:
            words = words[0] & self._output_moved[0], words[1] & self._output_moved[1]
            if not any(words):
                return _like(earlier.reworded)
        if earlier.reworded is None and any(map(_changes_marks, edits)):
            return None
        if are_made_of(words, [earlier.caused, earlier.by_chance]):
            source = (
                earlier.caused.first_with(words)
                if not are_made_of(words, [earlier.by_chance])
                else None
            )
            return _like(source or earlier.by_chance.first_with(words) or earlier.causes[-1])
        return None

    @cached_property
    def _output_moved(self) -> Words:
        """Lines with other replies in them cannot be paired, so the output is taken as a whole."""
        before, now = (
            Counter(each_word(run.trace.of_step(str(OUTPUT))[0].output))
            for run in (self._good, self._new)
        )
        chance, bound = self.earlier.by_chance, words_in([*self.earlier.bound.items()])
        quoted = {*chance.went, *chance.came, *bound}
        if self.earlier.diverged:
            # Another way through prints more or fewer of the same lines.
            quoted |= before.keys() & now.keys()
        return frozenset((before - now).keys() - quoted), frozenset((now - before).keys() - quoted)

    # What nothing that it was given can explain.

    def _stands_alone(self, delta: Delta) -> bool:
        """Whether it is what a step gave for the same input, or a part of a request."""
        call = delta.new
        if call is None or call.name.kind is StepKind.PROGRAM or delta.kind == "answer":
            return False
        if delta.shape[:1] == ("instructions",) and delta.turn is None:
            return True
        if delta.kind not in ("output", "crash") or id(call) in self._given_other:
            return False
        return has_input(call) or call.layer == "prompt"

    def _of_an_output(self, delta: Delta) -> _Verdict | None:
        call, old, earlier = delta.call, delta.old, self.earlier
        if call.layer == "tool" and old is not None and delta.shape[:1] != ("instructions",):
            return self._of_a_tool(old, call)
        if has_input(call) and delta.shape[:1] != ("instructions",):
            return None
        made_it = (c for c in earlier.causes if _changes_the_flow(c) or _is_own_prompt(c, call))
        if cause := next(made_it, None):
            return _like(cause)
        if earlier.diverged is None or old is None:
            return None
        good = self._evidence.good
        if has_input(call) or delta.shape[:1] == ("instructions",):
            is_known = without_drawn(str(delta.difference.right)) in good.instructions
        else:
            is_known = good.has_returned(call, old.step)
        return _like(earlier.diverged) if is_known else _Verdict(Reason.OTHER_STATE, None, True)

    def _of_a_tool(self, old: Call, call: Call) -> _Verdict | None:
        """A tool with a state may answer otherwise after other calls."""
        earlier, good = self.earlier, self._evidence.good
        before, now = _tools_before(old, self._good), _tools_before(call, self._new)
        if before == now:
            return None
        moved = (c for c in earlier.causes if _changes_the_flow(c) or c.delta.kind == "input")
        if cause := next(moved, None):
            return _like(cause)
        is_read_from_text = not self._answers_a_call(call, self._new)
        if (
            source := earlier.diverged or (earlier.reworded if is_read_from_text else None)
        ) is None:
            return None
        if good.has_returned(call, old.step) or good.has_a_state(old.step):
            return _like(source)
        return _Verdict(Reason.OTHER_STATE, None, True)

    # What something earlier could have led to.

    def _led_to(self, delta: Delta, may_vary: Reason | None) -> _Verdict | None:
        earlier = self.earlier
        given = self._given_other.get(id(delta.new)) if delta.kind != "input" else None
        if given is not None and given.reason in (None, Reason.ACCEPTED):
            return _like(given) if given.reason is None else None
        if self._was_asked_alike(delta) and not any(map(_changes_the_flow, earlier.causes)):
            return None
        if cause := self._cause_that_reaches(delta):
            return _like(cause)
        if delta.turn is not None and delta.turn.role == "user" and len(delta.shape) > 1:
            return self._of_the_users_words(delta, may_vary)
        if given is not None and given.standing is Standing.NOT_JUDGED:
            return _like(given)
        if given is not None and self._breaks_a_habit(delta, given):
            return None
        is_verdict = delta.kind == "output" and delta.call.layer in CHECKERS
        if given is not None and is_verdict and delta.manner in _OF_VERDICTS:
            # Chance turns a verdict as often one way as the other, so it can always be tested.
            return _Verdict(Reason.MAY_VARY, None, True)
        return self._by_chance(delta)

    def _by_chance(self, delta: Delta) -> _Verdict | None:
        earlier = self.earlier
        if (source := earlier.diverged or earlier.reworded) is None:
            return None
        call = delta.old or delta.new
        if call is not None and call.name.kind is StepKind.PROGRAM:
            return _Verdict(Reason.MAY_VARY, None, True)
        if earlier.diverged:
            return _like(earlier.diverged)
        if not earlier.is_free_text:
            return None
        # Other words explain only what was given them, or what they are seen to change.
        measured, place = self._evidence.among_good, (delta.step, delta.kind, delta.shape)
        is_seen = any(each[1:4] == place for each in measured.counts) or not measured.pairs
        if is_seen or self._are_repeats or id(delta.new) in self._given_other:
            return _like(source, is_testable=True)
        return _Verdict(Reason.MAY_VARY, None, True)

    def _cause_that_reaches(self, delta: Delta) -> Change | None:
        call = delta.old or delta.new
        is_outside = call is not None and (call.name.kind is StepKind.EFFECT or call.name == OUTPUT)
        for cause in reversed(self.earlier.causes):
            if _changes_the_flow(cause):
                return cause
            is_a_request = delta.turn is not None or delta.kind == "sent" or _is_history(delta)
            if is_a_request and (cause.delta.turn or _is_history(cause.delta)):
                return cause
            if not (is_outside or self._is_absorbed(cause, delta)):
                return cause
        return None

    def _is_absorbed(self, cause: Change, delta: Delta) -> bool:
        """A change in a request goes no further than the model, unless the reply differs."""
        call = cause.delta.new
        if call is None or (cause.layer not in ("prompt", "context") and cause.delta.turn is None):
            return cause.delta.kind == "sent"
        if self.earlier.reworded and self.earlier.reworded.cause is cause:
            return False
        if call.stand_in or call.layer == "model":
            return True
        until = delta.new.started if delta.new else float("inf")
        return any(
            call.started < each.started < until for each in self._new.trace.of_layer("model")
        )

    def _of_the_users_words(self, delta: Delta, may_vary: Reason | None) -> _Verdict | None:
        """A person may say anything. A harness that rewrites their words may not."""
        turn, earlier = delta.turn, self.earlier
        if turn is None or words_in(turn.text) <= self._said_by_the_user(delta):
            return None
        if not turn.is_new:
            return self._by_chance(delta)
        is_a_result = turn.before is not None and writes_a_call(
            History.of([turn.before]).messages[0].text
        )
        if earlier.diverged or (earlier.reworded and earlier.is_free_text):
            return self._by_chance(delta)
        # Two conversations of one program may open alike, and go on otherwise.
        is_scripted = is_closed(self._new) and (self._evidence.is_held or not self._are_repeats)
        if is_scripted or is_a_result or writes_a_call(turn.text) or may_vary:
            return None
        return _Verdict(Reason.OTHER_INPUT, None, True)

    def _said_by_the_user(self, delta: Delta) -> frozenset[str]:
        """In both runs. A side call is about what the main conversation has."""
        if role_of(delta.call):
            main = (
                call.output
                for call in self._new.trace
                if call.name.is_like(HISTORY) and not role_of(call)
            )
            return words_in(
                [
                    m.get("content")
                    for chat in main
                    if isinstance(chat, list)
                    for m in chat
                    if isinstance(m, dict) and m.get("role") == "user"
                ]
            )
        return (
            words_in(opening_of(self._good))
            if is_closed(self._good) and not self._are_repeats
            else frozenset()
        )

    def _breaks_a_habit(self, delta: Delta, given: Change) -> bool:
        """A step that is given other values of the same shape should do what it always did."""
        call, good = delta.call, self._evidence.good
        if (
            call.layer not in ("prompt", "context")
            or delta.turn
            or given.delta.manner in _OF_STRUCTURE
        ):
            return False
        return given.delta.new is call and (good.breaks_length(call) or good.breaks_template(call))

    def _is_undelivered(self, delta: Delta) -> bool:
        """Whether the answer lacks words of the last reply, which all good answers have."""
        if delta.kind != "answer" or self.earlier.causes or self.earlier.reworded is None:
            return False
        return self._evidence.good.answers_with_last_reply and not passes_on_reply(self._new)

    def _was_asked_alike(self, delta: Delta) -> bool:
        """For a tool's call: whether both models asked for it alike, whatever else they said."""
        call = delta.new or delta.old
        if call is None or delta.kind not in ("input", "calls") or self.earlier.diverged:
            return False
        return self._answers_a_call(call, self._new if delta.new else self._good)

    @staticmethod
    def _answers_a_call(call: Call, run: Run) -> bool:
        """Whether it is a tool's work, after a reply that has calls and not only words."""
        while call.parent is not None and call.layer == call.parent.layer == "tool":
            call = call.parent
        asking = (each for each in run.trace.of_layer("model") if each.started < call.started)
        latest = [each for each in asking if role_of(each) is None][-1:]
        is_a_tool = call.layer == "tool" and call.name.kind is not StepKind.HTTP
        return is_a_tool and any(reply.calls for each in latest for reply in replies_of(each))

    # Calls, oddities and replies.

    def _of_a_call(self, delta: Delta) -> _Verdict:
        call, earlier = delta.call, self.earlier
        if not self._evidence.is_paced and is_of_a_race(delta, self._good, self._new):
            return _Verdict(Reason.RACE)
        given = self._given_other.get(id(call.parent))
        if given and given.reason is None and given.delta.new is call.parent:
            return _like(given)
        flow = next(filter(_changes_the_flow, reversed(earlier.causes)), None)
        if flow is None and (self._was_asked_alike(delta) or self._is_skipped(delta)):
            return _CAUSE
        if cause := flow or self._cause_that_reaches(delta):
            return _like(cause)
        is_a_turn = call.layer == "model" and role_of(call) is None
        if is_a_turn and not is_closed(self._new) and not earlier.diverged:
            # In a log, a conversation goes on because its user did.
            source = earlier.reworded
            return _like(source) if source else _Verdict(Reason.OTHER_INPUT, None, True)
        if (
            call.layer == "model"
            and role_of(call) in CHECKERS
            and earlier.diverged is None
            and earlier.reworded
        ):
            return _Verdict(Reason.MAY_VARY, None, True)
        return self._by_chance(delta) or _CAUSE

    def _is_skipped(self, delta: Delta) -> bool:
        """A checker that never runs now, though what it stood before still does."""
        old = delta.old
        if old is None or delta.new is not None or old.layer not in CHECKERS or old.stand_in:
            return False
        if any(call.step == old.step for call in self._new.trace):
            return False
        later = (c for c in self._good.trace if c.started > (old.finished or 0) and not c.stand_in)
        guarded = next(later, None)
        if guarded is None:
            return self._new.error is None and self.earlier.diverged is None
        return guarded.layer in ("tool", "model") and bool(self._new.trace.of_step(guarded.step))

    def _of_an_oddity(self, delta: Delta) -> _Verdict:
        earlier, good = self.earlier, self._evidence.good
        for cause in reversed(earlier.causes):
            is_of_history = cause.delta.kind == "history" or cause.layer == "context"
            if is_of_history or _changes_the_flow(cause) or delta.manner == "undelivered":
                return _like(cause)
        given = self._given_other.get(id(delta.new))
        if given and given.reason is None and delta.after_step == "output":
            return _like(given)
        if (source := earlier.diverged or earlier.reworded) is None:
            return _CAUSE
        if (delta.call.step, delta.after_step, delta.manner, delta.shape[0]) in good.marks:
            return _like(source, is_testable=earlier.diverged is None)
        if delta.manner == "dropped" and not good.has_room_for(delta.size):
            return _like(source, is_testable=True)
        return _CAUSE

    def _of_a_reply(self, delta: Delta) -> _Verdict:
        earlier, measured = self.earlier, self._evidence.among_good
        if (
            delta.old is not None
            and _says_the_same(delta.old, delta.call)
            and not self._are_repeats
        ):
            doubt = self._harmless.doubt_about(delta, self._harmless.reason_for(delta)[1])
            if doubt or measured.model_varies:
                return _Verdict(Reason.VARIES if measured.model_varies else doubt)
        if measured.model_varies or self._are_repeats:
            return _Verdict(Reason.VARIES, None, True)
        if earlier.causes:
            return _like(earlier.causes[-1])
        if earlier.reworded:
            return _like(earlier.reworded, is_testable=True)
        if given := self._given_other.get(id(delta.new)) or earlier.diverged:
            return _like(given)
        if self._evidence.among_new.model_varies:
            return _Verdict(Reason.VARIES, None, True)
        is_measured = delta.step in measured.steps or delta.step in self._evidence.among_new.steps
        return (
            _CAUSE
            if is_measured or self._evidence.is_held
            else _Verdict(Reason.OTHER_REPLY, None, True)
        )

    def _remember(self, change: Change, is_plain: bool) -> None:
        delta, earlier = change.delta, self.earlier
        if change.reason in (Reason.VARIES, Reason.MAY_BE_FRESH) and not delta.is_reply:
            self._harmless.bind(change.edits)
        if change.standing is Standing.CAUSE:
            earlier.causes.append(change)
        if delta.is_reply and not is_plain and delta.old is not None:
            self._remember_reply(change, delta.old, delta.call)
            return
        is_by_chance = change.reason is not None
        if change.reason not in (Reason.UNRECORDED, Reason.RACE) or delta.kind != "calls":
            sources = earlier.by_chance if is_by_chance else earlier.caused
            sources.add(change, words_moved(delta, change.edits))
        if change.reason is Reason.OTHER_INPUT:
            earlier.diverged = earlier.diverged or change
        is_noise = is_plain or change.reason in (
            Reason.VARIES,
            Reason.MAY_BE_FRESH,
            Reason.MAY_BE_TIME,
        )
        if not is_noise or change.reason is Reason.IGNORED:
            self._mark(
                change,
                delta.new
                if delta.kind in ("input", "sent") or (delta.turn and delta.kind != "output")
                else None,
            )

    def _remember_reply(self, change: Change, old: Call, call: Call) -> None:
        earlier = self.earlier
        sources = earlier.caused if change.reason is None else earlier.by_chance
        sources.add(change, (words_in(old.output), words_in(call.output)))
        if _says_the_same(old, call):
            return
        earlier.reworded = earlier.reworded or change
        is_other_choice = self._harmless.rebound(decision_of(old)) != decision_of(call)
        is_open_to_reading = is_free_text(old) or is_free_text(call)
        earlier.is_free_text |= is_open_to_reading
        if is_other_choice:
            earlier.diverged = earlier.diverged or change
        if is_other_choice or is_open_to_reading or change.reason is None:
            self._mark(change, None)
        outer = call.parent
        while outer is not None:
            self._quoting.add(id(outer))
            outer = outer.parent

    def _mark(self, change: Change, given_to: Call | None) -> None:
        """The steps around the call may now return something else, and so may one given it."""
        delta = change.delta
        outer = given_to or (delta.new.parent if delta.new else None)
        if delta.new is None and delta.old is not None and (parent := delta.old.parent):
            twins = (c for c in self._new.trace if (c.step, c.index) == (parent.step, parent.index))
            outer = next(twins, None)
        while outer is not None:
            known = self._given_other.get(id(outer))
            if known is None or (known.reason is not None and change.reason is None):
                self._given_other[id(outer)] = change
            outer = outer.parent


_MIGHT_VARY = (Reason.MAY_BE_FRESH, Reason.MAY_BE_TIME, Reason.MAY_VARY)


def _changes_the_flow(cause: Change) -> bool:
    """Whether other calls may be made after it."""
    delta = cause.delta
    is_verdict = delta.kind == "output" and cause.layer in CHECKERS and delta.turn is None
    is_effect = delta.kind == "calls" and delta.call.name.kind is StepKind.EFFECT
    return (
        (delta.kind in ("calls", "crash", "case") and not is_effect)
        or delta.is_reply
        or (is_verdict and not delta.call.stand_in)
    )


def _is_own_prompt(cause: Change, call: Call) -> bool:
    """Whether a step of the user's has made what this part of a request shows."""
    maker = cause.delta.new
    return (
        maker is not None
        and maker.step != call.step
        and (not maker.stand_in or not call.stand_in)
        and cause.layer in ("prompt", "context")
    )


def _changes_marks(edit: Edit) -> bool:
    """Whether it adds or drops something that is no word, which words cannot account for."""
    before, now = (set(re.findall(r"[^\w\s.,-]", side)) for side in edit[:2])
    return before != now


def _is_history(delta: Delta) -> bool:
    call = delta.old or delta.new
    return call is not None and call.name.is_like(HISTORY)


def _says_the_same(old: Call, new: Call) -> bool:
    before, now = ([(m.text, m.asks) for m in replies_of(call)] for call in (old, new))
    return bool(before) and before == now


def _tools_before(call: Call, run: Run) -> Counter[tuple[str, str]]:
    earlier = (c for c in run.trace.of_layer("tool") if c.started < call.started and not c.parent)
    return Counter((each.name.name, without_drawn(input_key(each))) for each in earlier)
