"""Walks through a new run beside a good one, and says of each difference what could explain it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from harness_lab.chat.messages import instructions_in, message_text
from harness_lab.chat.tasks import LoggedCase
from harness_lab.compare.alignment import Event, aligned, input_key
from harness_lab.compare.changes import (
    Change,
    Footing,
    Kind,
    Signature,
    general,
    manner_of,
    text_key,
    words_in,
    words_moved,
)
from harness_lab.compare.habits import Habits, answer_of, passes_on_reply
from harness_lab.compare.held import has_input, input_of
from harness_lab.compare.history import chat_in, marks_in, replies_of, turn_of
from harness_lab.compare.parts import changed_parts, is_clock, looks_generated
from harness_lab.records.run import AnsweredRun, Run
from harness_lab.records.trace import Call
from harness_lab.values.compare import ABSENT, Difference

_MOST_PER_CALL = 12
_OF_STRUCTURE = ("lost", "gained", "emptied", "filled", "retyped")
_FEWEST_WORDS_OF_PROSE = 3


def changes_between(good: Run, new: Run, habits: Habits, *, repeats: bool = False) -> list[Change]:
    """In the order of the new run. With `repeats`, both are healthy and nothing is a cause."""
    return _Pair(good, new, habits, repeats).changes()


class _Pair:
    def __init__(self, good: Run, new: Run, habits: Habits, repeats: bool) -> None:
        self.good, self.new, self.habits, self.repeats = good, new, habits, repeats
        self.logged = isinstance(new.case, LoggedCase) or isinstance(good.case, LoggedCase)
        self.found: list[Change] = []
        # The layers in which a cause was found so far, and whether one is hidden from the model.
        self.causes: set[str | None] = set()
        self.request_changed = False
        # Something varied by itself; the model or the user then also chose something else.
        self.varied = self.diverged = False
        # The tools have been called otherwise, so one with a state may answer otherwise.
        self.other_effects = False
        self.harmless_words: set[str] = set()
        self.changed_words: set[str] = set()
        self.given_other: dict[int, list[Difference]] = {}
        self.marked: set[tuple[str, str]] = set()
        self.compared: set[tuple[int, int]] = set()
        self.asked_alike: set[str] = set()
        self.last_step: str | None = None
        self.last_good_end = -1
        self.replayed = False

    def changes(self) -> list[Change]:
        events = aligned(self.good.trace, self.new.trace)
        surplus = [e.new for e in events if e.good is None and e.new and self._is_repeat(e.new)]
        for event in events:
            _, side, old, call = event
            if old is None or call is None:
                self._unpaired(event)
            elif side == "input":
                self._order(old, call)
                self._input(old, call)
            else:
                self._output(old, call)
                self.last_step = call.step
                if call.raised and old.raised and surplus and surplus[0].started > call.started:
                    self._replayed(call, surplus.pop(0))
        self._ending()
        return self.found

    @property
    def _footing(self) -> Footing | None:
        """For a difference that anything earlier could explain. None where chance does."""
        if self.causes:
            return "follows"
        return None if self.diverged else "loose" if self.varied else "firm"

    def _add(self, signature: Signature, footing: Footing | None, *where: Any) -> None:
        if footing is None:
            return
        between = self.last_step if signature.kind in ("input", "answer") else None
        difference, call, old = (*where, None, None, None)[:3]
        self.found.append(Change(signature, footing, difference, call, old, between))
        if footing != "firm":
            return
        is_reply = signature.layer == "model" and signature.kind == "output"
        if self.repeats:
            self.habits.note_varying(signature)
        if is_reply or self.habits.varies(signature):
            self.varied = True
        else:
            self.causes.add(signature.layer)

    def _parts(self, old: Any, new: Any, step: str | None, kind: Kind) -> list[Difference]:
        """The differences, but for ids, times and orders that differ by themselves."""
        parts = []
        for part in changed_parts(old, new, self.habits.ignored):
            if self.harmless_words and frozenset() < words_moved(part) <= self.harmless_words:
                continue
            signature = Signature(None, step, kind, general(part.path), manner_of(part))
            varies = self.repeats or self.habits.varies(signature)
            may_vary = varies or not self.habits.repeated
            if is_clock(part) or (may_vary and looks_generated(part, self._given_words)):
                self.harmless_words |= words_moved(part)
            elif not (varies and signature.manner == "reordered" and "tool_calls" not in part.path):
                parts.append(part)
                continue
            if self.repeats:
                self.habits.note_varying(signature)
        return parts

    @cached_property
    def _given_words(self) -> frozenset[str]:
        case = self.good.case
        said = (
            [m for m in case if m.get("role") == "user"] if isinstance(case, LoggedCase) else case
        )
        return words_in(said)

    def _is_carried(self, part: Difference) -> bool:
        """Whether it is made of what differed earlier."""
        moved = words_moved(part) - self.harmless_words
        if ABSENT in part[1:] or not moved:
            return bool(self.causes or self.varied) and moved <= self.changed_words
        return moved <= self.changed_words

    def _report(
        self,
        parts: Sequence[Difference],
        place: tuple[str | None, str | None, Kind],
        footing: Footing | None,
        *calls: Call,
    ) -> None:
        carried = self._footing if self.causes else None
        footings = [carried if self._is_carried(part) else footing for part in parts]
        for part, own in list(zip(parts, footings, strict=True))[:_MOST_PER_CALL]:
            self._add(Signature(*place, general(part.path), manner_of(part)), own, part, *calls)
        for part in parts:
            self.changed_words |= words_in([part.left, part.right, *part.path[-1:]])

    def _input(self, old: Call, call: Call) -> None:
        before, now = input_of(old), input_of(call)
        if call.layer == "tool" and input_key(old) == input_key(call):
            return
        if chat_in(before) and chat_in(now):
            self._request(old, call, "input")
            return
        parts = self._parts(before, now, call.step, "input")
        if not parts:
            return
        self.given_other[id(call)] = parts
        footing = self._footing
        if call.layer == "tool":
            self.other_effects = True
            if call.step.removeprefix("tool:") in self.asked_alike and not self.logged:
                # The model asked for the same, whatever else it said.
                footing, self.changed_words = "firm", set()
        if call.parent is not None:
            place = call.parent.layer, call.step
        else:
            place = self._layer_of_input(old, parts[0]), call.step
        self._report(parts, (*place, "input"), footing, call, old)
        self._inside_differs(call)

    def _layer_of_input(self, old: Call, part: Difference) -> str:
        """What a model is given is the prompt, unless a step of another layer made that part."""
        if old.layer not in ("model", "prompt"):
            return old.layer
        moved = words_moved(part) or words_in(part.left)
        for earlier in reversed(self.good.trace):
            if (earlier.finished or old.started) < old.started:
                shared = moved & words_in(earlier.output)
                if len(shared) * 2 > len(moved & words_in(part.left)):
                    return "prompt" if earlier.layer == "prompt" else "context"
        return "prompt"

    def _inside_differs(self, call: Call) -> None:
        outer = call.parent
        while outer is not None:
            self.given_other.setdefault(id(outer), [])
            outer = outer.parent

    def _output(self, old: Call, call: Call) -> None:
        footing = self._footing_of_output(call)
        place = call.layer, call.step
        crashed = [c.failure is not None and c.failure.channel in _CRASHES for c in (old, call)]
        if (old.raised is None) != (call.raised is None) and (any(crashed) or not call.failure):
            sides = [_ending_of(old), _ending_of(call)]
            manner = "raises" if call.raised else "returns"
            self._add(
                Signature(*place, "crash", (), manner), footing, Difference((), *sides), call, old
            )
            self.changed_words |= words_in(sides)
        elif call.layer != "model" and chat_in(old.output) and chat_in(call.output):
            if not self._request(old, call, "output"):
                return
        elif parts := self._parts(old.output, call.output, call.step, "output"):
            if footing != "firm" and self._breaks_habit(call):
                footing, self.changed_words = "firm", set()
            if call.layer == "model":
                self._reply(old, call, parts, footing)
            else:
                self._report(parts, (*place, "output"), footing, call, old)
                self.request_changed |= not has_input(call) and bool(self.causes)
        else:
            if call.layer == "model":
                self._note_asked(old, call)
            return
        self._inside_differs(call)

    def _footing_of_output(self, call: Call) -> Footing | None:
        if id(call) in self.given_other:
            return self._footing
        if call.layer == "model":
            is_explained = self.request_changed or not has_input(call)
            return self._footing if is_explained else "firm"
        if call.layer == "tool" and self.other_effects:
            return "follows" if "tool" in self.causes else "loose"
        if has_input(call) or not self.diverged:
            return "firm"
        is_new = call.layer == "prompt" and not self.habits.has_returned(call)
        return "firm" if is_new and not self.causes else self._footing

    def _breaks_habit(self, call: Call) -> bool:
        """A step that is given other values of the same shape should do what it always did."""
        given = self.given_other.get(id(call))
        if call.layer not in ("prompt", "context") or not given or call.layer in self.causes:
            return False
        if any(manner_of(part) in _OF_STRUCTURE for part in given):
            return False
        return self.habits.breaks_length(call) or self.habits.breaks_template(call)

    def _reply(
        self, old: Call, call: Call, parts: list[Difference], footing: Footing | None
    ) -> None:
        self._note_asked(old, call)
        for part in parts[:_MOST_PER_CALL]:
            signature = Signature("model", call.step, "output", general(part.path), manner_of(part))
            self._add(signature, footing or "loose", part, call, old)
        self.varied = True
        self.diverged |= _decision_of(old) != _decision_of(call)
        self.changed_words |= words_in([side for part in parts for side in part[1:]])

    def _note_asked(self, old: Call, call: Call) -> None:
        before, now = ([c for turn in replies_of(side) for c in turn.calls] for side in (old, call))
        unlike = {name for name, _ in set(before) ^ set(now)}
        self.asked_alike = {name for name, _ in now} - unlike if not self.diverged else set()

    @cached_property
    def _marks(self) -> Any:
        return marks_in(self.new.trace)

    @cached_property
    def _good_marks(self) -> Any:
        return marks_in(self.good.trace)

    def _request(self, old: Call, call: Call, side: Kind) -> bool:
        """Compares two lists of messages, and says whether they differ."""
        before, now = (input_of(c) if side == "input" else c.output for c in (old, call))
        if before == now:
            return False
        # A step of the user's answers for its output. Any other place is known by the part.
        owner = call.layer if side == "output" and has_input(call) and not call.stand_in else None
        if side == "input" and call.parent is not None and call.parent.layer != "model":
            owner = call.parent.layer
        footing = self._footing_of_output(call) if side == "output" else self._footing
        if side == "output" and not has_input(call):
            footing = self._footing
        is_marked = self._new_marks(old, call, side, owner)
        if (id(before), id(now)) in self.compared:
            differs = bool(self.found)
        else:
            self.compared.add((id(before), id(now)))
            differs = self._instructions(old, call, side, owner, before, now)
            if not (is_marked or self.diverged or self.causes - {"prompt"}):
                differs |= self._turns(old, call, side, owner, footing)
            else:
                differs = True
        if differs and side == "input":
            self.given_other[id(call)] = []
            self._inside_differs(call)
        return differs

    def _new_marks(self, old: Call, call: Call, side: Kind, owner: str | None) -> bool:
        is_marked = False
        for mark in self._marks.get((id(call), side), ()):
            if (mark.manner, mark.role) in self.marked:
                continue
            own = {(m.manner, m.role) for m in self._good_marks.get((id(old), side), ())}
            if (mark.manner, mark.role) in own:
                continue
            footing = self._footing
            if footing != "firm" and (call.step, side, *mark[:2]) not in self.habits.marks:
                is_sure = mark.manner != "dropped" or self.habits.has_room_for(mark)
                if is_marked or not (
                    self.causes & {"context", owner or "context"} or self.replayed
                ):
                    footing = "firm" if is_sure or is_marked else footing or "loose"
            elif footing != "firm" and is_marked:
                continue
            self.marked.add((mark.manner, mark.role))
            layer = owner or ("prompt" if mark.role == "system" else "context")
            signature = Signature(layer, call.step, "history", (mark.role,), mark.manner)
            self._add(signature, footing, mark.difference, call, old)
            is_marked |= footing == "firm"
        return is_marked

    def _instructions(
        self, old: Call, call: Call, side: Kind, owner: str | None, before: Any, now: Any
    ) -> bool:
        texts = ["\n".join(instructions_in(value)) for value in (before, now)]
        if texts[0] == texts[1] or "instructions" in self.habits.ignored:
            return False
        found = self._parts(texts[0], texts[1], call.step, side)
        parts = [part._replace(path=("instructions",)) for part in found]
        footing: Footing | None = "firm"
        if "prompt" in self.causes or (
            self.diverged and texts[1] and self.habits.instructions.issuperset(instructions_in(now))
        ):
            footing = self._footing
        self._report(parts, (owner or "prompt", call.step, side), footing, call, old)
        return bool(parts)

    def _turns(
        self, old: Call, call: Call, side: Kind, owner: str | None, footing: Footing | None
    ) -> bool:
        values = [input_of(c) if side == "input" else c.output for c in (old, call)]
        chats = [chat_in(value) or () for value in values]
        before, now = ([m for m in chat if turn_of(m).role != "system"] for chat in chats)
        place = owner or "context", call.step, side
        if isinstance(values[0], dict) and isinstance(values[1], dict):
            rest = [
                {k: v for k, v in value.items() if v is not chat and k not in _INSTRUCTIONS}
                for value, chat in zip(values, chats, strict=True)
            ]
            beside = self._parts(rest[0], rest[1], call.step, side)
            self._report(beside, place, footing, call, old)
        else:
            beside = []
        if len(before) != len(now):
            whole = Difference((), *([message_text(m) for m in chat] for chat in (before, now)))
            part = next(iter(changed_parts(whole.left, whole.right, frozenset())), whole)
            self._add(Signature(*place, (), manner_of(whole)), footing, part, call, old)
            return True
        differs = bool(beside)
        for at, (one, other) in enumerate(zip(before, now, strict=True), len(chats[1]) - len(now)):
            if one == other:
                continue
            parts = [
                p._replace(path=(at, *p.path)) for p in self._parts(one, other, call.step, side)
            ]
            differs |= bool(parts)
            if (id(one), id(other)) in self.compared or not parts:
                continue
            self.compared.add((id(one), id(other)))
            own = footing
            if turn_of(one).role == "user" and self.logged:
                own = "loose" if _is_made_from(message_text(one), message_text(other)) else None
                self.varied, self.diverged = True, True
            elif turn_of(one).role == "user" and words_in(message_text(one)) <= self._given_words:
                own = "follows" if "prompt" in self.causes else "firm"
            self._report(parts, place, own, call, old)
        return differs

    def _order(self, old: Call, call: Call) -> None:
        """A checker that used to finish before another step began, and now comes after it."""
        is_late = old.finished is not None and old.finished < self.last_good_end
        if call.layer == "tool":
            self.other_effects |= is_late
        elif is_late and call.layer in ("guardrail", "verify"):
            is_alone = self.last_step != call.step and call.parent is None
            if is_alone and not self.other_effects and not self.logged:
                sides = (f"{word} {self.last_step}" for word in ("before", "after"))
                signature = Signature(call.layer, call.step, "calls", (), "late")
                self._add(signature, self._footing, Difference((), *sides), call, old)
        if call.layer in ("tool", "model") and call.parent is None:
            self.last_good_end = max(self.last_good_end, old.started)

    def _is_repeat(self, call: Call) -> bool:
        if call.layer != "tool":
            return False
        key = input_key(call)
        earlier = (c for c in self.new.trace if c.step == call.step and c.started < call.started)
        return any(c.raised is None and input_key(c) == key for c in earlier)

    def _replayed(self, failed: Call, repeat: Call) -> None:
        """After a failure the run began again, and did once more what it had done."""
        if failed.layer != "tool" and not self.causes and not self.replayed:
            self.replayed = True
            difference = Difference((), "once", f"again after {failed.step} raised {failed.raised}")
            signature = Signature("tool", repeat.step, "calls", (), "twice")
            self._add(signature, "firm", difference, repeat)

    def _unpaired(self, event: Event) -> None:
        own, old, call = event.call, event.good, event.new
        if own.step in self.habits.unrecorded or (self.logged and own.stand_in):
            if own.layer == "tool":
                self.other_effects = True
            return
        manner = "vanished" if call is None else "twice" if self._is_repeat(call) else "appeared"
        footing = self._footing
        if own.layer == "tool":
            self.other_effects = True
            name = own.step.removeprefix("tool:")
            if name in self.asked_alike and not self.logged and self.new.error is None:
                footing = "follows" if self.causes & {"tool", "guardrail"} else "firm"
        elif call is None and self._is_skipped(own) and own.layer not in self.causes:
            footing = "firm"
        if self.logged:
            # A log has a call because the model or the user went on, which is no fault.
            footing, self.diverged = footing if self.causes else None, True
        layer = own.parent.layer if own.parent and own.layer == "model" else own.layer
        sides = (input_of(side) if side else ABSENT for side in (old, call))
        self._add(
            Signature(layer, own.step, "calls", (), manner),
            footing,
            Difference((), *sides),
            call,
            old,
        )
        self.changed_words |= words_in(own.output)
        if call is not None:
            self._inside_differs(call)
        elif own.parent is not None:
            for outer in self.new.trace.of_step(own.parent.step):
                if outer.index == own.parent.index:
                    self.given_other.setdefault(id(outer), [])

    def _is_skipped(self, old: Call) -> bool:
        """A checker that never runs now, though the tool that it stood before still does."""
        if old.layer not in ("guardrail", "verify") or self.new.trace.of_step(old.step):
            return False
        guarded = next((c for c in self.good.trace if c.started > (old.finished or 0)), None)
        is_tool = guarded is not None and guarded.layer == "tool"
        return is_tool and bool(guarded and self.new.trace.of_step(guarded.step))

    def _ending(self) -> None:
        good, new = self.good, self.new
        if self.logged:
            return
        if good.error is not None or new.error is not None:
            if good.error is None:
                crash = Difference((), answer_of(good), str(new.error))
                is_sure = not self.causes and not any(c.raised for c in new.trace[-1:])
                footing = "firm" if is_sure and not self.diverged else self._footing
                self._add(Signature(None, None, "crash", (), "raises"), footing, crash)
            return
        if isinstance(good, AnsweredRun) != isinstance(new, AnsweredRun):
            return  # An older trace has no answer.
        sides = answer_of(good), answer_of(new)
        parts = self._parts(*sides, None, "answer")
        is_unclear = parts and self._footing not in ("firm", "follows")
        if is_unclear and not passes_on_reply(new) and self.habits.answers_with_last_reply:
            signature = Signature(None, None, "answer", (), "undelivered")
            self._add(signature, "firm", Difference((), *sides))
        else:
            self._report(parts, (None, None, "answer"), self._footing)


_CRASHES = ("traceback", "timeout")
_INSTRUCTIONS = ("system", "instructions", "system_instructions")


def _ending_of(call: Call) -> Any:
    if call.raised is None:
        return call.output
    return call.failure.message if call.failure else f"raised {call.raised}"


def _decision_of(call: Call) -> str:
    """What a reply makes the harness do: its tool calls, or else all of it but the prose."""
    if replies := replies_of(call):
        return text_key([turn.calls for turn in replies])
    return text_key(_without_prose(call.output))


def _without_prose(value: Any, is_whole: bool = True) -> Any:
    if isinstance(value, dict):
        return {key: _without_prose(part, False) for key, part in value.items()}
    if isinstance(value, list):
        return [_without_prose(part, False) for part in value]
    is_prose = isinstance(value, str) and (is_whole or len(value.split()) >= _FEWEST_WORDS_OF_PROSE)
    return None if is_prose else value


def _is_made_from(old: str, new: str) -> bool:
    return not new or (len(old) != len(new) and (old in new or old.startswith(new[:-3] or new)))
