"""Tells a difference that is harmless whatever came before it, and by what evidence."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from harness_lab.analysis.compare.changes import Delta, Reason
from harness_lab.analysis.compare.edits import Edit, edits_between, may_be_fresh, without_drawn
from harness_lab.analysis.compare.evidence import Evidence
from harness_lab.analysis.compare.held import input_of
from harness_lab.analysis.compare.history import replies_of
from harness_lab.analysis.compare.run_facts import is_fact_of_the_run, may_be_a_duration, moments_in
from harness_lab.chat.history import chat_in
from harness_lab.chat.tasks import opening_of
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import StepKind
from harness_lab.core.values.compare import ABSENT
from harness_lab.core.values.plain import is_unknown, text_key
from harness_lab.core.values.words import TOKEN, words_in
from harness_lab.recorder.secrets.names import REDACTED
from harness_lab.recorder.secrets.redacting import without_secrets

# A text that changed in one of these ways is another thing, and no edit of the old one.
_OF_THE_WHOLE = ("emptied", "filled", "unparsed", "parsed")


def edits_of(delta: Delta, good: Run, new: Run) -> tuple[Edit, ...]:
    """Empty where the difference can only be taken as a whole."""
    if delta.kind in ("calls", "history", "crash", "case") or delta.manner in _OF_THE_WHOLE:
        return ()
    return tuple(edits_between(*delta.difference[1:], (good.facts, new.facts)))


def fingerprints_of(delta: Delta, edits: Sequence[Edit]) -> list[str]:
    """By these, an accepted change is known again on another day and with other ids."""
    _, old, new = delta.difference
    wholes = [[None if side is ABSENT else side for side in (old, new)]]
    if delta.kind in ("calls", "history"):
        wholes = [[delta.manner, wholes[0] if delta.manner in ("appeared", "twice") else None]]
    keys: list[Any] = [[_without_fresh(edit.old), _without_fresh(edit.new)] for edit in edits]
    place = repr((delta.step, delta.kind, delta.shape))
    texts = (f"{place}{key}" for key in keys or [without_drawn(text_key(wholes))])
    return [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10] for text in texts]


def _without_fresh(text: str) -> str:
    """One token that took the place of another is what was accepted, so it stays."""
    return text if TOKEN.fullmatch(text) and len(text) < 16 else without_drawn(text)


class Harmless:
    """For two runs. `bound` has each fresh id of the good run, with the new run's in its place."""

    def __init__(self, good: Run, new: Run, evidence: Evidence, bound: dict[str, str]) -> None:
        self._good, self._new, self._evidence, self._bound = good, new, evidence, bound
        self._taken = set(bound.values())

    def reason_for(self, delta: Delta) -> tuple[Reason | None, tuple[Edit, ...]]:
        """With no reason, the edits are those that have none."""
        evidence, edits = self._evidence, edits_of(delta, self._good, self._new)
        _, old, new = delta.difference
        if reason := self._of_the_whole(delta):
            return reason, edits
        if self._bound and not all(edit.is_swap for edit in edits):
            # An id beside a real edit would otherwise be taken as a part of it.
            facts = self._good.facts, self._new.facts
            edits = tuple(edits_between(self.rebound(old), new, facts)) or edits
        if not edits:
            if evidence.among_good.covers(delta):
                return Reason.VARIES, ()
            is_accepted = evidence.accepted and fingerprints_of(delta, ())[0] in evidence.accepted
            return Reason.ACCEPTED if is_accepted else None, ()
        by_reason: dict[Reason | None, list[Edit]] = defaultdict(list)
        for edit in edits:
            by_reason[self._of_an_edit(delta, edit)].append(edit)
        if None in by_reason:
            self.bind(by_reason[Reason.VARIES])
            return None, tuple(by_reason[None])
        reason = next(each for each in Reason if each in by_reason)
        return reason, tuple(by_reason[reason])

    def _of_the_whole(self, delta: Delta) -> Reason | None:
        _, old, new = delta.difference
        call = delta.old or delta.new
        if self._evidence.ignores(delta):
            return Reason.IGNORED
        if delta.kind in ("returned", "envelope"):
            return Reason.NOT_SENT if delta.kind == "returned" else Reason.ENVELOPE
        if delta.kind == "calls" and call is not None:
            return self._of_a_lone_call(delta) if None in (delta.old, delta.new) else None
        if not (isinstance(old, str) and isinstance(new, str)):
            return Reason.SECRET if REDACTED in (old, new) and ABSENT not in (old, new) else None
        if self._bound.get(old) == new:
            return Reason.CALL_ID if old in self._call_ids[0] else Reason.VARIES
        if delta.is_reply and old in self._call_ids[0] and new in self._call_ids[1]:
            self._bound[old] = new
            return Reason.CALL_ID
        # A log is read as it stands, while a stored trace was redacted.
        if REDACTED in old or REDACTED in new:
            is_all_secret = old and new and REDACTED in (old, new)
            is_same = is_all_secret or without_secrets(old) == without_secrets(new)
            return Reason.SECRET if is_same else None
        return None

    def _of_a_lone_call(self, delta: Delta) -> Reason | None:
        call = delta.call
        if call.step in self._evidence.unrecorded:
            return Reason.UNRECORDED
        if call.name.kind is StepKind.PROGRAM and delta.new and call.output == "passed":
            return Reason.NEW_TEST
        if (recorded := call.recorded) is None:
            return None
        if recorded.is_own and call.raised:
            return Reason.RACE  # The program waits for its own server to be up.
        if recorded.is_found and recorded.is_sent:
            # Its function has another name or home now, and the model is sent as many results.
            tool = call.step.removesuffix("@code")
            counts = {len(run.trace.of_step(tool)) for run in (self._good, self._new)}
            others = self._evidence.good.calls if delta.new else self._evidence.new_steps
            if len(counts) == 1 and call.step not in others and self._sent_alike(tool):
                return Reason.UNRECORDED
        if recorded.is_found and call.layer == "context":
            return Reason.UNRECORDED  # The requests show all that it does.
        return None

    def _sent_alike(self, tool: str) -> bool:
        sent = (
            {without_drawn(text_key(c.output)) for c in run.trace.of_step(tool)}
            for run in (self._good, self._new)
        )
        return not self._evidence.is_held or next(sent) == next(sent)

    def _of_an_edit(self, delta: Delta, edit: Edit) -> Reason | None:
        evidence = self._evidence
        if self._bound.get(edit.old) == edit.new:
            return Reason.CALL_ID if edit.old in self._call_ids[0] else Reason.VARIES
        if REDACTED in (edit.old, edit.new) and edit.old and edit.new:
            return Reason.SECRET
        if is_fact_of_the_run(edit, (self._good.facts, self._new.facts)):
            return Reason.FACT
        if evidence.accepted and fingerprints_of(delta, [edit])[0] in evidence.accepted:
            return Reason.ACCEPTED
        if delta.is_reply and delta.old and replies_of(delta.old):
            return None
        if evidence.among_good.covers(delta, edit) and self._may_vary_so(delta, edit):
            return Reason.VARIES
        is_seen_to_vary = evidence.among_new.covers(delta, edit)
        if is_seen_to_vary and self._doubt_about(delta, edit, is_measured=False):
            return Reason.VARIES
        return None

    def _may_vary_so(self, delta: Delta, edit: Edit) -> bool:
        """Two ids that become one are a difference, and so is a number out of all proportion."""
        if may_be_fresh(edit):
            return edit.old not in self._bound and edit.new not in self._taken
        is_far = self._evidence.among_good.is_far_beyond(delta, edit)
        return not is_far or self._is_duration(delta, edit)

    def doubt_about(self, delta: Delta, edits: Sequence[Edit]) -> Reason | None:
        """Why another run could show that all these edits are harmless."""
        _, old, new = delta.difference
        if not edits and (is_unknown(old) or is_unknown(new)) and ABSENT not in (old, new):
            return Reason.UNREADABLE
        sides = self._evidence.among_good, self._evidence.among_new
        is_measured = any(delta.step in side.steps for side in sides)
        doubts = [self._doubt_about(delta, edit, is_measured) for edit in edits]
        return None if None in doubts else next(iter(doubts), None)

    def _doubt_about(self, delta: Delta, edit: Edit, is_measured: bool) -> Reason | None:
        if moments_in(edit) is not None:
            has_facts = self._good.facts is not None and self._new.facts is not None
            return None if has_facts or is_measured else Reason.MAY_BE_TIME
        # A duration may come out the same a few times in a row.
        is_settled = is_measured and delta.step in self._evidence.among_new.steps
        if not is_settled and self._is_duration(delta, edit):
            return Reason.MAY_VARY
        return Reason.MAY_BE_FRESH if not is_measured and self._is_fresh(delta, edit) else None

    def _is_duration(self, delta: Delta, edit: Edit) -> bool:
        if delta.old is None or delta.new is None:
            return False
        calls = (delta.old, self._good.trace), (delta.new, self._new.trace)
        return may_be_a_duration(edit, calls)

    def _is_fresh(self, delta: Delta, edit: Edit) -> bool:
        """An id that the run was given is not made up, and nor is one that a good run has."""
        if not may_be_fresh(edit) or edit.old in self._bound or edit.new in self._taken:
            return False
        if words_in(edit.new) <= self._evidence.good.words:
            return False
        seen_at = max(self._first_seen.get(word, float("inf")) for word in words_in(edit.old))
        until = delta.old.started if delta.old else float("inf")
        is_opening = delta.turn is not None and delta.turn.role == "user"
        is_first_given = seen_at == until and delta.kind == "input"
        return is_opening or is_first_given or seen_at > until or seen_at == float("inf")

    @cached_property
    def _first_seen(self) -> dict[str, float]:
        """When each word first crossed a step of the good run. Its case comes before all."""
        seen: dict[str, float] = dict.fromkeys(words_in(opening_of(self._good)), -1)
        moments: list[tuple[float, Any]] = [
            (call.started, input_of(call)) for call in self._good.trace
        ]
        shown = (c for c in self._good.trace if not (c.recorded and c.recorded.is_sent))
        moments += [(call.finished or call.started, call.output) for call in shown]
        for moment, value in sorted(moments, key=lambda pair: pair[0]):
            chat = chat_in(value)
            for word in words_in(chat[-4:] if chat else value):
                seen.setdefault(word, moment)
        return seen

    @cached_property
    def _call_ids(self) -> list[set[str]]:
        """Those that each run's model gave its calls."""
        return [
            {
                id
                for call in run.trace.of_layer("model")
                for reply in replies_of(call)
                for id in reply.ids
            }
            for run in (self._good, self._new)
        ]

    def bind(self, edits: Iterable[Edit]) -> None:
        for edit in filter(may_be_fresh, edits):
            self._bound.setdefault(edit.old, edit.new)
            self._taken.add(edit.new)

    def rebound(self, text: str) -> str:
        """A text of the good run, with the new run's ids."""
        return TOKEN.sub(lambda token: self._bound.get(token[0], token[0]), text)
