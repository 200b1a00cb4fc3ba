"""The stock check that a model does not go on making calls that tell it nothing new."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from harness_lab.chat.messages import calls_in, is_user_turn, results_in
from harness_lab.checks.rules.requests import (
    answers_the_user,
    arguments_of,
    askers_in,
    fingerprint,
    is_main_model_call,
    messages_sent,
    same_request,
)
from harness_lab.checks.stock import needs_arguments
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import Blame, RunCheck
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import tool_step
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import brief, shorten

# By the calls in a cycle, the rounds that make it a loop. Healthy logs show two at most.
_ROUNDS = {1: 5, 2: 4, 3: 3, 4: 3}
_FEWEST_ROUNDS = min(_ROUNDS.values())


class _Use(NamedTuple):
    """One call of a tool. `turn` differs between two calls if the user spoke between them."""

    tool: str
    arguments: str
    turn: int
    result: str


class Loop(NamedTuple):
    """`ended` says that the same call then gave another result, as it does in polling."""

    cycle: Sequence[_Use]
    rounds: int
    ended: bool
    first_asker: Call
    last_asker: Call

    @property
    def tools(self) -> set[str]:
        return {use.tool for use in self.cycle}


@needs_arguments
def no_loop(*polled: str) -> RunCheck:
    """No call, or short cycle of calls, keeps giving the same results within one user turn.

    `polled` names the steps that may. Blames the model, or context if it was never shown a result.
    """
    if not all(isinstance(step, str) for step in polled):
        raise UsageError(f"no_loop takes the names of steps, not {brief(polled)}")
    return RunCheck(None, "no_loop", lambda run: _judge(run, polled), named_steps=polled)


def _judge(run: Run, polled: Collection[str]) -> Blame | bool:
    loops = (loop for loop in loops_in(run.trace) if loop.tools.isdisjoint(polled))
    loop = min(loops, key=lambda loop: loop.ended, default=None)
    if loop is None:
        return True
    calls = ", then ".join(f"{use.tool} {shorten(use.arguments, 60)}" for use in loop.cycle)
    reason = f"{calls} gave the same result {loop.rounds} times in a row"
    culprit, last = loop.first_asker, loop.last_asker
    if last is not culprit and same_request(culprit, last) and messages_sent(last):
        reason += ", and the model was never shown it"
        culprit = history_step_before(last, run.trace) or culprit
    suspects = ("tool",) if culprit.layer == "model" else ()
    objection = Objection(
        reason + ", and then another" * loop.ended,
        actual=calls,
        suspects=suspects,
        severity="unusual" if loop.ended else "fault",
    )
    return Blame(objection, culprit)


def history_step_before(request: Call, trace: Sequence[Call]) -> Call | None:
    """The context step that last handled what the model call was sent."""
    earlier = (call for call in reversed(trace) if call.started < request.started)
    return next((call for call in earlier if call.layer == "context"), None)


def loops_in(trace: Sequence[Call]) -> Iterator[Loop]:
    """Only what a model asked for over several replies: plain code may repeat as it likes."""
    replies = [call for call in trace if is_main_model_call(call)]
    # A proxy on its own sees one request, with the earlier calls in it.
    asked = list(_uses_in_request(replies[0]) if len(replies) == 1 else _uses_in_trace(trace))
    uses = [use for use, _ in asked]
    for period, rounds in _ROUNDS.items():
        start = 0
        for at in range(period, len(uses) + 1):
            if at < len(uses) and uses[at] == uses[at - period]:
                continue
            cycle, first, last = uses[start : start + period], asked[start][1], asked[at - 1][1]
            is_over = len(replies) == 1 and at < len(uses)
            is_batch = len(replies) > 1 and first is last
            if at - start >= period * rounds and len(set(cycle)) == period and not is_over:
                ended = at < len(uses) and uses[at][:-1] == uses[at - period][:-1]
                if not is_batch:
                    yield Loop(cycle, (at - start) // period, ended, first, last)
            start = at - period + 1


def _uses_in_trace(trace: Sequence[Call]) -> Iterator[tuple[_Use, Call]]:
    askers = {call: asker for call, asker in askers_in(trace).items() if asker and call.finished}
    if max(Counter(call.step for call in askers).values(), default=0) < _FEWEST_ROUNDS:
        return
    # What a tool does inside is part of its call.
    made = {c: (c.step, arguments_of(c)) for c in askers if c.parent not in askers}
    counts = Counter(made.values())
    turn, previous = 0, None
    for call, question in made.items():
        asker = askers[call]
        result = ""
        # Requests are long, so they are read only around calls that come often enough.
        if counts[question] >= _FEWEST_ROUNDS:
            turn += answers_the_user(asker) and not same_request(previous, asker)
            result = call.failure.message if call.failure else fingerprint(call.output)
        previous = asker
        yield _Use(*question, turn, result), asker


def _uses_in_request(request: Call) -> Iterator[tuple[_Use, Call]]:
    turn = 0
    waiting: list[Any] = []
    for message in messages_sent(request):
        turn += is_user_turn(message)
        waiting += calls_in(message)
        for result in results_in(message):
            if call := next((call for call in waiting if call.id == result.call_id), None):
                waiting.remove(call)
                question = tool_step(str(call.name)), fingerprint(call.arguments)
                yield _Use(*question, turn, fingerprint(result.content)), request
