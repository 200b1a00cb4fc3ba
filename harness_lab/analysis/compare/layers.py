"""Names the layer that answers for a difference, and the others that the evidence allows."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from harness_lab.analysis.compare.changes import Delta
from harness_lab.analysis.compare.diffing import CHECKERS
from harness_lab.analysis.compare.edits import Edit
from harness_lab.analysis.compare.evidence import GoodRuns
from harness_lab.analysis.compare.held import has_input, input_of
from harness_lab.analysis.compare.history import STARTED_OVER, replies_of
from harness_lab.chat.history import chat_in
from harness_lab.chat.logged import writes_a_call
from harness_lab.chat.message import Message
from harness_lab.chat.model import CALLS
from harness_lab.chat.tasks import LoggedCase
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import CUT_OFF, INSTRUCTIONS, OUTPUT, StepKind
from harness_lab.core.records.trace import Call
from harness_lab.core.values.words import words_in


class Blame(NamedTuple):
    layer: str | None
    suspects: tuple[str, ...] = ()


def _blame(layer: str | None, *suspects: str | None) -> Blame:
    return Blame(layer, tuple(dict.fromkeys(each for each in suspects if each and each != layer)))


def role_of(call: Call) -> str | None:
    """The layer that a call serves, where it is made in a step or beside the conversation."""
    outer = call.parent
    while outer is not None and outer.layer == "model":
        outer = outer.parent
    return (call.recorded and call.recorded.role) or (outer and outer.layer) or None


class Layers:
    """For the differences between these two runs."""

    def __init__(self, good: Run, new: Run, all_good: GoodRuns) -> None:
        self._good, self._new, self._all_good = good, new, all_good

    def blame(self, delta: Delta, edits: tuple[Edit, ...]) -> Blame:
        if delta.old is None and delta.new is None:
            return Blame(None)
        call = delta.call
        if call.name.kind is StepKind.PROGRAM:
            # The replies are the same, so it is the code that reads or checks them.
            return _blame("model", "verify", "guardrail") if call.name == OUTPUT else Blame(None)
        if delta.kind == "calls":
            return self._of_a_call(delta)
        if delta.manner == STARTED_OVER:
            return _blame("model", "context")
        if delta.kind == "sent":
            key = next(iter(delta.shape), None)
            is_turn = any(isinstance(part, int) for part in delta.shape[1:2]) and key != "tools"
            return _blame(
                "model" if key == "model" else role_of(call) or ("context" if is_turn else "prompt")
            )
        if delta.turn is not None or (delta.kind != "crash" and _is_of_a_request(delta)):
            return self._of_a_request(delta)
        if delta.kind == "input":
            return self._of_an_input(delta)
        return self._of_an_output(delta, edits)

    def _of_an_output(self, delta: Delta, edits: tuple[Edit, ...]) -> Blame:
        call = delta.call
        if call.name.is_like(CUT_OFF):
            return _blame("context", "prompt")
        if call.name.is_like(INSTRUCTIONS) and delta.old is not None:
            if not delta.difference.right:
                return _blame("prompt", "context")
            if self._is_of_inserted_lines(delta, delta.old, edits):
                return _blame("context", "prompt", "tool")
        if call.layer == "tool" and call.stand_in and not self._has_code_of(call, self._new):
            return _blame("tool", "context")
        return _blame(call.layer, role_of(call) if call.stand_in else None)

    def _is_of_inserted_lines(self, delta: Delta, old: Call, edits: tuple[Edit, ...]) -> bool:
        """Lines that differ from run to run are not the prompt's own, but put into it."""
        if (usual := self._all_good.usual_words(old)) is None or not edits:
            return False
        lines = str(delta.difference.left).splitlines() or [""]
        touched = [lines[min(edit.line, len(lines) - 1)] for edit in edits if edit.old.strip()]
        words = words_in([touched, [edit.old for edit in edits]])
        added = words_in([edit.new for edit in edits if not edit.old.strip()])
        if not words:
            return (
                len(added) > 3
                and added <= self._all_good.words
                and len(added & usual) * 2 < len(added)
            )
        return len(words & usual) * 2 < len(words)

    def _of_a_request(self, delta: Delta) -> Blame:
        """A step of the user's answers for its output. Any other place is known by the part."""
        call, turn = delta.call, delta.turn
        side = delta.after_step if delta.kind == "history" else delta.kind
        if side == "output" and has_input(call) and not call.stand_in:
            return _blame(call.layer)
        if turn is None and delta.shape[:1] == ("instructions",):
            owner = call.parent.layer if call.parent and call.parent.layer != "model" else None
            return _blame(owner or "prompt", None if delta.difference.right else "context")
        if role := role_of(call):
            return _blame(role, "prompt", "context")
        if turn is None:
            return _blame("context")
        if turn.role == "system":
            return _blame("prompt", "context")
        if delta.manner == "unanswered" and self._has_unparsed_call(call):
            return _blame("model", "context")
        if turn.role == "assistant" and turn.is_new and CALLS in delta.shape:
            return _blame("model", "context")
        if (
            turn.role == "user"
            and delta.kind != "history"
            and delta.manner not in ("lost", "gained")
        ):
            return self._of_the_users_turn(delta)
        return _blame("context")

    def _of_the_users_turn(self, delta: Delta) -> Blame:
        turn, call = delta.turn, delta.call
        replies = [c for c in self._new.trace if c.layer == "model" and c.started < call.started]
        if turn is None or not turn.is_new:
            return _blame("context")
        said = [reply.text for each in replies[-1:] for reply in replies_of(each)]
        if any(map(writes_a_call, said)):
            return _blame("tool", "context")
        if not replies:
            return _blame("prompt", "context", "guardrail")
        return _blame("context", "prompt", "tool", "verify")

    def _has_unparsed_call(self, request: Call) -> bool:
        earlier = (c for c in self._new.trace if c.layer == "model" and c.started < request.started)
        calls = (call for each in earlier for reply in replies_of(each) for call in reply.calls)
        return any(call.parsed() is None for call in calls)

    def _of_an_input(self, delta: Delta) -> Blame:
        """What a call is given is the work of the code before it."""
        call = delta.call
        if call.parent is not None:
            return _blame(call.parent.layer)
        if call.layer == "tool" and call.stand_in:
            # The history repeats the call otherwise than the model made it.
            return _blame("model", "context")
        if call.layer == "tool":
            return _blame("tool", "model" if call.name.kind is not StepKind.HTTP else "context")
        if call.layer not in ("model", "prompt") or delta.old is None:
            return _blame(call.layer)
        return _blame(self._maker_of(delta, delta.old))

    def _maker_of(self, delta: Delta, old: Call) -> str:
        """What a model is given is the prompt, unless a step of another layer made that part."""
        before, now = (words_in(side) for side in delta.difference[1:])
        moved = (before ^ now) or before
        makers = Counter(at for word in moved for at in self._makers.get(word, ()))
        for at in sorted(makers, reverse=True):
            earlier = self._good.trace[at]
            if (
                makers[at] * 2 > len(moved & before)
                and (earlier.finished or old.started) < old.started
            ):
                return "prompt" if earlier.layer == "prompt" else "context"
        return "prompt"

    @cached_property
    def _makers(self) -> dict[str, list[int]]:
        """For each word, the positions of the good calls that returned it."""
        makers = defaultdict(list)
        for at, call in enumerate(self._good.trace):
            for word in words_in(call.output):
                makers[word].append(at)
        return makers

    def _of_a_call(self, delta: Delta) -> Blame:
        """The same reply with another action is the doing of the code that reads replies."""
        call = delta.call
        if call.layer in CHECKERS or call.name.kind in (StepKind.EFFECT, StepKind.HTTP):
            return _blame(
                call.parent.layer if call.parent and call.layer not in CHECKERS else call.layer
            )
        if role := role_of(call):
            return _blame(role if call.layer == "model" else call.layer, role)
        if call.layer not in ("tool", "model"):
            return _blame(call.layer)
        if delta.manner != "twice" and (checker := self._checker_that_decided(delta)):
            return _blame(checker, "model")
        if call.layer == "tool" and delta.new is None and delta.old is not None:
            return self._of_a_lost_tool(delta.old)
        if delta.new is None and self._new.error is not None and _opens_a_turn(call):
            # The program had the last reply, and crashed on its way to the next request.
            return _blame("context", "prompt", "model")
        if call.layer == "tool" and not call.stand_in:
            return _blame("model", "tool") if self._is_told_of(call) else _blame("tool", "model")
        return _blame("model", "tool" if call.layer == "tool" else "context", "verify")

    def _checker_that_decided(self, delta: Delta) -> str | None:
        """One that was the last word in one of the runs, while the other run went on after it."""
        is_longer_now = delta.manner in ("appeared", "awaited")
        shorter = self._good if is_longer_now else self._new
        ended = [
            call for call in shorter.trace if call.finished is not None and call.parent is None
        ]
        for call in sorted(ended, key=lambda each: each.finished or 0, reverse=True):
            role = call.layer if call.layer in CHECKERS and not call.stand_in else role_of(call)
            if role in CHECKERS:
                return role if is_longer_now or shorter.error is None else None
            is_done = not (call.recorded and call.recorded.is_abandoned)
            if (
                call.layer in ("tool", "model")
                and is_done
                and not self._overlaps_a_checker(call, shorter)
            ):
                return None
        return None

    @staticmethod
    def _overlaps_a_checker(call: Call, run: Run) -> bool:
        """A guardrail may run beside the model, and say no while the reply is on its way."""
        if (
            call.recorded is None
            or call.layer != "model"
            or not any(r.calls for r in replies_of(call))
        ):
            return False
        beside = (each.recorded for each in run.trace if each.layer in CHECKERS and each.recorded)
        return any(call.recorded.began < each.ended <= call.recorded.ended for each in beside)

    def _of_a_lost_tool(self, old: Call) -> Blame:
        is_code = not old.stand_in
        functions = self._new.trace.of_step(f"{old.step}@code")
        if not is_code and any(each.raised for each in functions):
            # It raised before too, and the model was told so.
            return _blame("tool", "context")
        if not is_code and self._has_code_of(old, self._good):
            # Its function ran, and the result did not reach the model.
            return _blame("context", "tool", "model")
        if old.recorded is None and isinstance(self._new.case, LoggedCase):
            # A log shows only that the result is not in the history.
            return _blame("context", "tool", "model")
        if is_code and self._is_told_of(old, more=False):
            return _blame("tool", "guardrail", "model")
        if is_code and old.recorded is None:
            return _blame("tool", "model")
        if not is_code and self._new.error is not None:
            return _blame("tool", "model", "context")
        return _blame("model", "tool", "guardrail")

    def _is_told_of(self, call: Call, more: bool = True) -> bool:
        """Whether the model is sent more results of this tool than it was, or else as many."""
        step = call.step.removesuffix("@code")
        before, now = (
            sum(each.step == step and each.stand_in for each in run.trace)
            for run in (self._good, self._new)
        )
        return now > before if more else now >= before > 0

    @staticmethod
    def _has_code_of(call: Call, run: Run) -> bool:
        return any(each.step == f"{call.step}@code" for each in run.trace)


def _opens_a_turn(call: Call) -> bool:
    """Whether it is a request with the user's next words, after a reply."""
    messages = [Message.of(each) for each in chat_in(input_of(call)) or ()]
    is_later = any(message.role == "assistant" for message in messages)
    return is_later and messages[-1].is_user_turn


def _is_of_a_request(delta: Delta) -> bool:
    call = delta.call
    value = call.output if delta.kind == "output" else call.inputs.read()[0][:1]
    value = value if delta.kind == "output" else next(iter(value), None)
    return not delta.is_reply and chat_in(value) is not None
