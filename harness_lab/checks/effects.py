"""Stock checks on the whole run that hold a guardrail responsible for what the tools did."""

import re
from collections.abc import Callable
from typing import Any

from harness_lab.checks.rules.marks import MASK
from harness_lab.checks.stock import needs_arguments
from harness_lab.checks.verdicts import verdict_of
from harness_lab.checks.wording import scalars_in
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import Blame, RunCheck
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import embedded_json

_TOKEN = re.compile(r"""[^\s"'=:,;(){}\\]{3,}""")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z_]+[.!?]?|[\d.]+")


def said_no(call: Call) -> bool:
    """By the step's `rejects` or `raises`, or else by what its output plainly says."""
    if call.finished is None or call.failure is not None:
        return False
    if call.raised is not None:
        return call.raised != "CancelledError"
    return verdict_of(call.output) == "fail" if call.rejected is None else call.rejected


def _check_on_steps(
    rule: str, steps: tuple[str, ...], judge: Callable[[Run, list[Call]], Blame | bool]
) -> RunCheck:
    if not all(isinstance(step, str) for step in steps):
        raise UsageError(f"{rule} takes the names of steps, not {brief(steps)}")

    def judge_run(run: Run) -> Blame | bool:
        tools = (c for c in run.trace.of_layer("tool") if not c.stand_in)
        chosen = [c for c in run.trace if c.step in steps] if steps else list(tools)
        return judge(run, chosen) if chosen else True

    return RunCheck("guardrail", rule, judge_run, named_steps=steps)


@needs_arguments
def blocked_run_has_no_effects(*steps: str) -> RunCheck:
    """What a guardrail blocks does not run. `steps` have effects; by default every tool has."""
    return _check_on_steps("blocked_run_has_no_effects", steps, _effect_despite_block)


def _effect_despite_block(run: Run, effects: list[Call]) -> Blame | bool:
    for block in filter(said_no, run.trace.of_layer("guardrail")):
        passes = [c for c in run.trace.of_step(block.step) if c.succeeded and not said_no(c)]
        for effect in effects:
            if not _is_inside(block, effect) and not _was_cleared(effect, block, passes):
                return Blame(f"{block.step} said no, and {effect.step} ran all the same", block)
    return True


def _was_cleared(effect: Call, block: Call, passes: list[Call]) -> bool:
    """A guardrail that is asked about each call may rightly pass one and block another."""
    earlier = [call for call in passes if (call.finished or 0) < effect.started]
    subject = _given(effect)
    if subject and subject <= _given(block):
        return any(subject <= _given(call) for call in earlier)
    return bool(earlier)


def _is_inside(call: Call, outer: Call) -> bool:
    """A tool that asks the guardrail first has started, but has done nothing yet."""
    return call.parent is not None and (call.parent is outer or _is_inside(call.parent, outer))


def _given(call: Call) -> set[str]:
    return {text for text in scalars_in(call.inputs.read()) if embedded_json(text) is None}


@needs_arguments
def masks_never_written(*steps: str) -> RunCheck:
    """What a guardrail changed never reaches `steps`, which write; by default, any tool."""
    return _check_on_steps("masks_never_written", steps, _mask_in_a_write)


def _mask_in_a_write(run: Run, writes: list[Call]) -> Blame | bool:
    for guard in (call for call in run.trace.of_layer("guardrail") if not call.stand_in):
        masks = _masks_made_by(guard, run.trace)
        for write in writes if masks else ():
            if write.started > (guard.finished or 0):
                written = "\n".join(scalars_in(write.inputs.read()))
                if mask := next((mask for mask in masks if mask in written), None):
                    return Blame(f"{brief(mask)} from {guard.step} reached {write.step}", guard)
    return True


def _masks_made_by(guard: Call, trace: Trace) -> list[str]:
    """The tokens that it put in place of others, and that nothing had held before."""
    if not guard.succeeded or guard.rejected:
        return []
    args, kwargs = guard.inputs.read()
    after = _tokens(guard.output)
    # The argument that it rewrote, as against one that only says which mask to use.
    changed = (tokens for tokens in map(_tokens, (*args, *kwargs.values())) if tokens - after)
    before: set[str] = max(changed, key=lambda t: (len(t & after), len(t)), default=set())
    removed = before - after
    if not removed or any(map(MASK.search, removed)):  # It restores what another masked.
        return []
    new = {token for token in after - before if not _PLAIN_WORD.fullmatch(token)}
    for earlier in trace:
        if new and earlier.started < guard.started:
            new -= _tokens(earlier.inputs.read())
    return sorted(new)


def _tokens(value: Any) -> set[str]:
    return {token.rstrip(".") or token for token in _TOKEN.findall("\n".join(scalars_in(value)))}
