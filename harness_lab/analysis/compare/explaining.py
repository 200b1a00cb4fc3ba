"""The third pass: gives each difference of a run its verdict.

Three questions are asked in turn. Is it harmless by itself? Is it made of something that differed
earlier? Could something earlier have led to it? What is left is a cause.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harness_lab.analysis.compare.alignment import input_key
from harness_lab.analysis.compare.carrying import Carrying
from harness_lab.analysis.compare.cases import is_closed
from harness_lab.analysis.compare.changes import Change, Delta, Reason, Standing
from harness_lab.analysis.compare.diffing import CHECKERS
from harness_lab.analysis.compare.earlier import (
    CAUSE,
    Earlier,
    Verdict,
    changes_the_flow,
    following,
)
from harness_lab.analysis.compare.edits import Edit, without_drawn
from harness_lab.analysis.compare.evidence import Evidence, passes_on_reply
from harness_lab.analysis.compare.harmless import Harmless
from harness_lab.analysis.compare.held import has_input
from harness_lab.analysis.compare.history import replies_of
from harness_lab.analysis.compare.layers import Blame, Layers, role_of
from harness_lab.analysis.compare.races import is_of_a_race
from harness_lab.analysis.compare.replies import says_the_same
from harness_lab.chat.history import chat_in
from harness_lab.chat.logged import writes_a_call
from harness_lab.chat.message import Message
from harness_lab.chat.tasks import opening_of
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import HISTORY, OUTPUT, StepKind
from harness_lab.core.records.trace import Call
from harness_lab.core.values.words import words_in

_OF_STRUCTURE = ("lost", "gained", "emptied", "filled", "retyped")
_OF_VERDICTS = ("true", "false", "emptied", "filled")
_MIGHT_VARY = (Reason.MAY_BE_FRESH, Reason.MAY_BE_TIME, Reason.MAY_VARY)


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


class _Walk:
    def __init__(
        self, good: Run, new: Run, evidence: Evidence, earlier: Earlier, are_repeats: bool
    ) -> None:
        self._good, self._new, self._evidence = good, new, evidence
        self.earlier, self._are_repeats = earlier, are_repeats
        self._harmless = Harmless(good, new, evidence, earlier.bound)
        self._layers = Layers(good, new, evidence.good)
        self._carrying = Carrying(good, new, earlier)

    def change_for(self, delta: Delta) -> Change:
        reason, edits = self._harmless.reason_for(delta)
        verdict = Verdict(reason) if reason else self._measured(delta, edits)
        is_harmless = reason is not None and reason is not Reason.ACCEPTED
        call = delta.new or delta.old
        own = Blame(call.layer if call else None)
        blame = own if is_harmless else self._layers.blame(delta, edits)
        change = Change(delta, *blame, verdict.reason, verdict.cause, edits, verdict.is_testable)
        self.earlier.remember(change, self._harmless, self._new, is_harmless)
        return change

    def _measured(self, delta: Delta, edits: tuple[Edit, ...]) -> Verdict:
        """What differs between two runs of the same code is no cause."""
        verdict = self._verdict_on(delta, edits)
        if self._are_repeats and (verdict == CAUSE or verdict.reason in _MIGHT_VARY):
            return Verdict(Reason.VARIES)
        among_new = self._evidence.among_new
        if verdict == CAUSE and all(among_new.covers(delta, edit) for edit in edits or [None]):
            return Verdict(Reason.MAY_VARY)
        return verdict

    def _verdict_on(self, delta: Delta, edits: tuple[Edit, ...]) -> Verdict:
        if delta.is_reply:
            return self._of_a_reply(delta)
        if delta.kind == "calls":
            return self._of_a_call(delta)
        if delta.kind == "history":
            return self._of_an_oddity(delta)
        if self._is_undelivered(delta):
            return CAUSE
        stands_alone = self._stands_alone(delta)
        if carried := self._carrying.verdict_on(delta, edits, stands_alone):
            return carried
        may_vary = self._harmless.doubt_about(delta, edits)
        if stands_alone:
            return self._of_an_output(delta) or Verdict(may_vary)
        if not (may_vary or self.earlier.causes) and self._is_the_programs_own(delta, edits):
            return CAUSE
        return self._led_to(delta, may_vary) or Verdict(may_vary)

    def _is_the_programs_own(self, delta: Delta, edits: tuple[Edit, ...]) -> bool:
        """No other reply excuses another ending, or output in words that no model said."""
        call, measured = delta.old or delta.new, self._evidence.among_good
        if call is None or call.name.kind is not StepKind.PROGRAM:
            return False
        varies = any(place.step == call.step for place in measured.places)
        is_steady = measured.pairs > 0 and not varies
        return call.name != OUTPUT or self._carrying.prints_words_of_its_own(
            delta, edits, is_steady
        )

    # What nothing that it was given can explain.

    def _stands_alone(self, delta: Delta) -> bool:
        """Whether it is what a step gave for the same input, or a part of a request."""
        call = delta.new
        if call is None or call.name.kind is StepKind.PROGRAM or delta.kind == "answer":
            return False
        if delta.shape[:1] == ("instructions",) and delta.turn is None:
            return True
        if delta.kind not in ("output", "crash") or id(call) in self.earlier.given_other:
            return False
        return has_input(call) or call.layer == "prompt"

    def _of_an_output(self, delta: Delta) -> Verdict | None:
        call, old, earlier = delta.call, delta.old, self.earlier
        if call.layer == "tool" and old is not None and delta.shape[:1] != ("instructions",):
            return self._of_a_tool(old, call)
        if has_input(call) and delta.shape[:1] != ("instructions",):
            return None
        made_it = (c for c in earlier.causes if changes_the_flow(c) or _is_own_prompt(c, call))
        if cause := next(made_it, None):
            return following(cause)
        if earlier.diverged is None or old is None:
            return None
        good = self._evidence.good
        if has_input(call) or delta.shape[:1] == ("instructions",):
            is_known = without_drawn(str(delta.difference.right)) in good.instructions
        else:
            is_known = good.has_returned(call, old.step)
        return following(earlier.diverged) if is_known else Verdict(Reason.OTHER_STATE, None, True)

    def _of_a_tool(self, old: Call, call: Call) -> Verdict | None:
        """A tool with a state may answer otherwise after other calls."""
        earlier, good = self.earlier, self._evidence.good
        # With no function on record, the result is whatever the program sent in its place.
        if call.stand_in and (cause := earlier.other_flow) and cause.layer in CHECKERS:
            return following(cause)
        before, now = _tools_before(old, self._good), _tools_before(call, self._new)
        if before == now:
            return None
        moved = (c for c in earlier.causes if changes_the_flow(c) or c.delta.kind == "input")
        if cause := next(moved, None):
            return following(cause)
        is_read_from_text = not self._answers_a_call(call, self._new)
        source = earlier.diverged or (earlier.reworded if is_read_from_text else None)
        if source is None:
            return None
        if good.has_returned(call, old.step) or good.has_a_state(old.step):
            return following(source)
        return Verdict(Reason.OTHER_STATE, None, True)

    # What something earlier could have led to.

    def _led_to(self, delta: Delta, may_vary: Reason | None) -> Verdict | None:
        earlier = self.earlier
        given = self.earlier.given_other.get(id(delta.new)) if delta.kind != "input" else None
        if given is not None and given.reason in (None, Reason.ACCEPTED):
            return following(given) if given.reason is None else None
        if self._was_asked_alike(delta) and earlier.other_flow is None:
            return None
        if cause := self._cause_that_reaches(delta):
            return following(cause)
        if delta.turn is not None and delta.turn.role == "user" and len(delta.shape) > 1:
            return self._of_the_users_words(delta, may_vary)
        if given is not None and given.standing is Standing.NOT_JUDGED:
            return following(given)
        if given is not None and self._breaks_a_habit(delta, given):
            return None
        is_verdict = delta.kind == "output" and delta.call.layer in CHECKERS
        if given is not None and is_verdict and delta.manner in _OF_VERDICTS:
            # Chance turns a verdict as often one way as the other, so it can always be tested.
            return Verdict(Reason.MAY_VARY, None, True)
        return self._by_chance(delta)

    def _by_chance(self, delta: Delta) -> Verdict | None:
        earlier = self.earlier
        if (source := earlier.diverged or earlier.reworded) is None:
            return None
        call = delta.old or delta.new
        if call is not None and call.name.kind is StepKind.PROGRAM:
            return Verdict(Reason.MAY_VARY, None, True)
        if earlier.diverged:
            # A model leaves an argument out as often as it adds one.
            is_of_an_argument = delta.kind == "input" and delta.manner in ("lost", "gained")
            return following(earlier.diverged, is_of_an_argument and delta.turn is None)
        if not earlier.is_free_text:
            return None
        # Other words explain only what was given them, or what they are seen to change.
        measured, place = self._evidence.among_good, (delta.step, delta.kind, delta.shape)
        is_seen = any(each[1:4] == place for each in measured.counts) or not measured.pairs
        if is_seen or self._are_repeats or id(delta.new) in self.earlier.given_other:
            return following(source, is_testable=True)
        return Verdict(Reason.MAY_VARY, None, True)

    def _cause_that_reaches(self, delta: Delta) -> Change | None:
        call = delta.old or delta.new
        is_outside = call is not None and (call.name.kind is StepKind.EFFECT or call.name == OUTPUT)
        for cause in reversed(self.earlier.causes):
            if changes_the_flow(cause):
                return cause
            is_a_request = delta.turn is not None or delta.kind == "sent" or _is_history(delta)
            if is_a_request and (cause.delta.turn or _is_history(cause.delta)):
                return cause
            if not (is_outside or self.earlier.is_absorbed(cause, delta, self._new)):
                return cause
        return None

    def _of_the_users_words(self, delta: Delta, may_vary: Reason | None) -> Verdict | None:
        """A person may say anything. A harness that rewrites their words may not."""
        turn, earlier = delta.turn, self.earlier
        if turn is None or words_in(turn.text) <= self._said_by_the_user(delta):
            return None
        if not turn.is_new:
            return self._by_chance(delta)
        is_a_result = turn.before is not None and writes_a_call(Message.of(turn.before).text)
        if earlier.diverged or (earlier.reworded and earlier.is_free_text):
            return self._by_chance(delta)
        # Two conversations of one program may open alike, and go on otherwise.
        is_scripted = is_closed(self._new) and (self._evidence.is_held or not self._are_repeats)
        if is_scripted or is_a_result or writes_a_call(turn.text) or may_vary:
            return None
        return Verdict(Reason.OTHER_INPUT, None, True)

    def _said_by_the_user(self, delta: Delta) -> frozenset[str]:
        """In both runs. A side call is about what the main conversation has."""
        if role_of(delta.call):
            main = (c for c in self._new.trace if c.name.is_like(HISTORY) and not role_of(c))
            messages = (Message.of(each) for call in main for each in chat_in(call.output) or ())
            return words_in([message.text for message in messages if message.role == "user"])
        is_scripted = is_closed(self._good) and not self._are_repeats
        return words_in(opening_of(self._good)) if is_scripted else frozenset()

    def _breaks_a_habit(self, delta: Delta, given: Change) -> bool:
        """A step that is given other values of the same shape should do what it always did."""
        call, good = delta.call, self._evidence.good
        is_of_a_maker = call.layer in ("prompt", "context") and delta.turn is None
        if not is_of_a_maker or given.delta.manner in _OF_STRUCTURE:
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

    def _of_a_call(self, delta: Delta) -> Verdict:
        call, earlier = delta.call, self.earlier
        if not self._evidence.is_paced and is_of_a_race(delta, self._good, self._new):
            return Verdict(Reason.RACE)
        given = self.earlier.given_other.get(id(call.parent))
        if given and given.reason is None and given.delta.new is call.parent:
            return following(given)
        flow = earlier.other_flow
        if flow is None and (self._was_asked_alike(delta) or self._is_skipped(delta)):
            return CAUSE
        if cause := flow or self._cause_that_reaches(delta):
            return following(cause)
        is_a_turn = call.layer == "model" and role_of(call) is None
        if is_a_turn and not is_closed(self._new) and not earlier.diverged:
            # In a log, a conversation goes on because its user did.
            source = earlier.reworded
            return following(source) if source else Verdict(Reason.OTHER_INPUT, None, True)
        is_a_checkers = call.layer == "model" and role_of(call) in CHECKERS
        if is_a_checkers and earlier.reworded and not earlier.diverged:
            return Verdict(Reason.MAY_VARY, None, True)
        return self._by_chance(delta) or CAUSE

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

    def _of_an_oddity(self, delta: Delta) -> Verdict:
        earlier, good = self.earlier, self._evidence.good
        for cause in reversed(earlier.causes):
            is_of_history = cause.delta.kind == "history" or cause.layer == "context"
            if is_of_history or changes_the_flow(cause) or delta.manner == "undelivered":
                return following(cause)
        given = self.earlier.given_other.get(id(delta.new))
        if given and given.reason is None and delta.after_step == "output":
            return following(given)
        if (source := earlier.diverged or earlier.reworded) is None:
            return CAUSE
        if (delta.call.step, delta.after_step, delta.manner, delta.shape[0]) in good.marks:
            return following(source, is_testable=earlier.diverged is None)
        if delta.manner == "dropped" and not good.has_room_for(delta.size):
            return following(source, is_testable=True)
        return CAUSE

    def _of_a_reply(self, delta: Delta) -> Verdict:
        earlier, measured = self.earlier, self._evidence.among_good
        is_the_same_said = delta.old is not None and says_the_same(delta.old, delta.call)
        if is_the_same_said and not self._are_repeats:
            doubt = self._harmless.doubt_about(delta, self._harmless.reason_for(delta)[1])
            if doubt or measured.model_varies:
                return Verdict(Reason.VARIES if measured.model_varies else doubt)
        if measured.model_varies or self._are_repeats:
            return Verdict(Reason.VARIES, None, True)
        if earlier.causes:
            return following(earlier.causes[-1])
        if earlier.reworded:
            return following(earlier.reworded, is_testable=True)
        if given := self.earlier.given_other.get(id(delta.new)) or earlier.diverged:
            return following(given)
        if self._evidence.among_new.model_varies:
            return Verdict(Reason.VARIES, None, True)
        is_measured = delta.step in measured.steps or delta.step in self._evidence.among_new.steps
        if is_measured or self._evidence.is_held:
            return CAUSE
        return Verdict(Reason.OTHER_REPLY, None, True)


def _is_own_prompt(cause: Change, call: Call) -> bool:
    """Whether a step of the user's has made what this part of a request shows."""
    maker = cause.delta.new
    if maker is None or maker.step == call.step or (maker.stand_in and call.stand_in):
        return False
    return cause.layer in ("prompt", "context")


def _is_history(delta: Delta) -> bool:
    call = delta.old or delta.new
    return call is not None and call.name.is_like(HISTORY)


def _tools_before(call: Call, run: Run) -> Counter[tuple[str, str]]:
    earlier = (c for c in run.trace.of_layer("tool") if c.started < call.started and not c.parent)
    return Counter((each.name.name, without_drawn(input_key(each))) for each in earlier)
