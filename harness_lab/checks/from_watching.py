"""Lets rules that were learned from watched runs judge an attached function or the proxy."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from harness_lab.chat.conversations import SIDE_PREFIX
from harness_lab.chat.wire.normal_calls import HISTORY, WATCHED_AS, as_watched
from harness_lab.records.check import Blame, Check, RunCheck
from harness_lab.records.run import Run
from harness_lab.records.step import Step
from harness_lab.records.trace import Call, Trace

_RUNS_AT_ONCE = 8


class _Mirror:
    """A growing trace, with each call from the wire in the form that the rules know."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.calls = Trace()
        self.twins: dict[Call, Call | None] = {}
        self._waiting: list[int] = []

    def caught_up(self, ending: Call | None = None) -> "_Mirror":
        for at in range(len(self.calls), len(self._trace)):
            self.calls.append(self._trace[at])
            if self._trace[at].step in WATCHED_AS:
                self._waiting.append(at)
        for at in list(self._waiting):
            call = self._trace[at]
            if call not in self.twins and (call is ending or call.finished is not None):
                self.twins[call] = as_watched(call)
            if twin := self.twins.get(call):
                twin.finished, twin.failure = call.finished, call.failure
                self.calls[at] = twin
            if call.finished is not None:
                self._waiting.remove(at)
        return self


class WatchedRules:
    """`with_rules` gives a step the rules of its name, and `names` are the steps that have some."""

    def __init__(self, with_rules: Callable[[Step], Step], names: Collection[str]) -> None:
        self._with_rules, self._names = with_rules, names
        self._sides = sorted({side[0] for name in names if (side := SIDE_PREFIX.match(name))})
        self._checks: dict[str, tuple[Check, ...]] = {}
        self._mirrors: dict[int, _Mirror] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return WatchedRules, (self._with_rules, self._names)

    def edit(self, step: Step) -> Step:
        """The step, with its own rules and those of the watched step that it stands for."""
        name = WATCHED_AS.get(step.name, step.name)
        if name not in self._names or step.rejects is not None:
            return self._with_rules(step)
        if (checks := self._checks.get(name)) is None:
            checks = self._checks[name] = self._checks_of(step.layer, name)
        own = step if name == step.name and not step.raises else self._with_rules(step)
        kept = step.checks if name == step.name else own.checks
        return replace(own, checks=kept + checks)

    def _checks_of(self, layer: str, name: str) -> tuple[Check, ...]:
        """Made once, since the steps of a request are new on every call."""
        names = (side + name for side in ("", *self._sides) if side + name in self._names)
        main, *sides = (self._with_rules(Step(layer, n, bool, False)).checks for n in names)
        return tuple(replace(c, objection=partial(self._objection, c, sides)) for c in main)

    def on_whole_runs(self, check: RunCheck) -> RunCheck:
        """The check, reading a run from the wire as if it had been watched."""
        return check if self._sides else replace(check, judge=partial(self._judge, check))

    def _objection(
        self, check: Check, sides: list[tuple[Check, ...]], output: Any, call: Call, trace: Trace
    ) -> str | None:
        # A mirror holds its trace, so no other trace can have its id.
        if (mirror := self._mirrors.get(id(trace))) is None and _is_from_the_wire(trace):
            if len(self._mirrors) >= _RUNS_AT_ONCE:
                self._mirrors = {}
            mirror = self._mirrors[id(trace)] = _Mirror(trace)
        if mirror is None:
            return check.objection(output, call, trace)
        if (seen := mirror.caught_up(call).twins.get(call, call)) is None:
            return None
        given = output if seen is call else seen.result.read(), seen, mirror.calls
        reason = check.objection(*given)
        # On the wire a side call has the steps of the main one, so any one's rules may fit.
        if reason and any(not any(each.failure(*given) for each in side) for side in sides):
            return None
        return reason

    def _judge(self, check: RunCheck, run: Run) -> Any:
        if not _is_from_the_wire(run.trace):
            return check.judge(run)
        mirror = _Mirror(run.trace).caught_up()
        calls = {twin: call for call, twin in mirror.twins.items()}

        def placed(said: Any) -> Any:
            is_blame = isinstance(said, Blame)
            return said._replace(call=calls.get(said.call, said.call)) if is_blame else said

        answer = check.judge(replace(run, trace=mirror.calls))
        return list(map(placed, answer)) if isinstance(answer, list) else placed(answer)


def _is_from_the_wire(trace: Trace) -> bool:
    """Its first request tells. The parts before that request's history are alike in both."""
    steps = (call.step for call in trace)
    return next((s for s in steps if s in WATCHED_AS or s == HISTORY), None) in WATCHED_AS
