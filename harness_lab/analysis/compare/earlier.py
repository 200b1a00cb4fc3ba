"""What the differences of a run so far could explain."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness_lab.analysis.compare.changes import Change, Delta, Reason, Standing
from harness_lab.analysis.compare.diffing import CHECKERS
from harness_lab.analysis.compare.harmless import Harmless
from harness_lab.analysis.compare.history import replies_of
from harness_lab.analysis.compare.replies import decision_of, is_free_text, says_the_same
from harness_lab.analysis.compare.sources import Sources, marks_of, words_moved
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import StepKind
from harness_lab.core.records.trace import Call
from harness_lab.core.values.words import words_in

_NOISE = (Reason.VARIES, Reason.MAY_BE_FRESH, Reason.MAY_BE_TIME)
# Nothing later in the run is made of these.
_INERT = (Reason.NOT_SENT, Reason.ENVELOPE)


class Verdict(NamedTuple):
    """With no `reason` and no `cause`, the difference is a cause itself."""

    reason: Reason | None = None
    cause: Change | None = None
    is_testable: bool = False


CAUSE = Verdict()


def following(change: Change, is_testable: bool = False) -> Verdict:
    """The verdict for what follows from this change."""
    if change.reason is None:
        return Verdict(cause=change.cause or change)
    is_reply = change.delta.is_reply and change.reason is not Reason.CALL_ID
    return Verdict(Reason.REPLY if is_reply else change.reason, None, is_testable)


def changes_the_flow(cause: Change) -> bool:
    """Whether other calls may be made after it."""
    delta = cause.delta
    if delta.kind == "calls":
        return delta.call.name.kind is not StepKind.EFFECT
    if delta.kind in ("crash", "case") or delta.is_reply:
        return True
    is_verdict = delta.kind == "output" and cause.layer in CHECKERS and delta.turn is None
    return is_verdict and not delta.call.stand_in


@dataclass(slots=True)
class Earlier:
    """The memory of the third pass, for one run.

    bound: each fresh id of the good run, with the one that stands in its place.
    caused, by_chance: the words that moved, by whether a cause or chance moved them.
    reworded: the first reply that differs by chance. With `diverged`, it also chose otherwise.
    given_other: by the id of a new call, a change in what it was given or in a call inside it.
    said_alike: the words that such a reply has on both sides.
    marks_said: of the replies that differ, how many have each mark, on the good and the new side.
    quoting: the ids of the new calls inside which a reply differs.
    """

    bound: dict[str, str] = field(default_factory=dict)
    causes: list[Change] = field(default_factory=list)
    caused: Sources = field(default_factory=Sources)
    by_chance: Sources = field(default_factory=Sources)
    reworded: Change | None = None
    is_free_text: bool = False
    diverged: Change | None = None
    given_other: dict[int, Change] = field(default_factory=dict)
    said_alike: set[str] = field(default_factory=set)
    marks_said: list[Counter[str]] = field(default_factory=lambda: [Counter(), Counter()])
    quoting: set[int] = field(default_factory=set)

    @classmethod
    def of_all(cls, runs: Sequence["Earlier"]) -> "Earlier":
        """For what a program does outside its runs, which any of them may explain."""
        whole = cls()
        for run in runs:
            whole.bound |= run.bound
            whole.causes += run.causes
            whole.caused.take_over(run.caused)
            whole.by_chance.take_over(run.by_chance)
            whole.reworded = whole.reworded or run.reworded
            whole.diverged = whole.diverged or run.diverged
            whole.is_free_text |= run.is_free_text
            for marks, own in zip(whole.marks_said, run.marks_said, strict=True):
                marks.update(own)
        return whole

    @property
    def other_flow(self) -> Change | None:
        """The latest cause after which other calls may be made."""
        return next(filter(changes_the_flow, reversed(self.causes)), None)

    def is_absorbed(self, cause: Change, delta: Delta, new: Run) -> bool:
        """A change in a request goes no further than the model, unless the reply differs."""
        call = cause.delta.new
        if call is None or (cause.layer not in ("prompt", "context") and cause.delta.turn is None):
            return cause.delta.kind == "sent"
        if self.reworded and self.reworded.cause is cause:
            return False
        if call.stand_in or call.layer == "model":
            return True
        until = delta.new.started if delta.new else float("inf")
        return any(call.started < each.started < until for each in new.trace.of_layer("model"))

    def remember(self, change: Change, harmless: Harmless, new: Run, is_harmless: bool) -> None:
        delta, reason = change.delta, change.reason
        if reason in _INERT:
            return
        if reason in (Reason.VARIES, Reason.MAY_BE_FRESH) and not delta.is_reply:
            harmless.bind(change.edits)
        if change.standing is Standing.CAUSE:
            self.causes.append(change)
        if delta.is_reply and not is_harmless and delta.old is not None:
            self._remember_reply(change, delta.old, harmless, new)
            return
        if reason not in (Reason.UNRECORDED, Reason.RACE) or delta.kind != "calls":
            self._sources_like(change).add(change, words_moved(delta, change.edits))
        if reason is Reason.OTHER_INPUT:
            self.diverged = self.diverged or change
        if not (is_harmless or reason in _NOISE) or reason is Reason.IGNORED:
            is_given = delta.kind in ("input", "sent") or (delta.turn and delta.kind != "output")
            self._mark(change, delta.new if is_given else None, new)

    def _sources_like(self, change: Change) -> Sources:
        return self.caused if change.reason is None else self.by_chance

    def _remember_reply(self, change: Change, old: Call, harmless: Harmless, new: Run) -> None:
        call = change.delta.call
        words = words_in(old.output), words_in(call.output)
        self._sources_like(change).add(change, words)
        self.said_alike |= words[0] & words[1]
        if says_the_same(old, call):
            return
        self.reworded = self.reworded or change
        is_other_choice = harmless.rebound(decision_of(old)) != decision_of(call)
        is_open_to_reading = is_free_text(old) or is_free_text(call)
        self.is_free_text |= is_open_to_reading
        for marks, side in zip(self.marks_said, (old, call), strict=True):
            if is_free_text(side):
                marks.update(marks_of(" ".join(reply.text for reply in replies_of(side))))
        if is_other_choice:
            self.diverged = self.diverged or change
        if is_other_choice or is_open_to_reading or change.reason is None:
            self._mark(change, None, new)
        outer = call.parent
        while outer is not None:
            self.quoting.add(id(outer))
            outer = outer.parent

    def _mark(self, change: Change, given_to: Call | None, new: Run) -> None:
        """The steps around the call may now return something else, and so may one given it."""
        delta = change.delta
        outer = given_to or (delta.new.parent if delta.new else None)
        if delta.new is None and delta.old is not None and (parent := delta.old.parent):
            twins = (c for c in new.trace if (c.step, c.index) == (parent.step, parent.index))
            outer = next(twins, None)
        while outer is not None:
            known = self.given_other.get(id(outer))
            if known is None or (known.reason is not None and change.reason is None):
                self.given_other[id(outer)] = change
            outer = outer.parent
