"""`hl.run` and `hl.arun`: run a harness once and diagnose it."""

import sys
import warnings
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import wraps
from inspect import isawaitable, iscoroutinefunction
from types import GeneratorType
from typing import Any, TypeVar

from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run
from harness_lab.recorder.streams import STREAM_TYPES, collected
from harness_lab.runtime.examine import examine
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import Mode, mode_named
from harness_lab.runtime.recorder import OutOfSteps, Recorder, recorder_of
from harness_lab.runtime.scope import BodyHook, current_scope
from harness_lab.runtime.streamed_run import EntryStream
from harness_lab.runtime.threads import follow_threads

T = TypeVar("T")
Entry = Callable[[Any], Any]


# The entries that benches hand out, which bring their bench's checks along.
_OWN_CHECKS = "__harness_lab_checks__"


def run(
    entry: Entry, case: Any, /, *, mode: str = "contract", checks: Any = None, enforce: bool = True
) -> Run:
    """Runs `entry(case)`, sync or async. A failure of the harness is returned, not raised.

    With `enforce=False`, a failed check or a timeout is a finding and the harness goes on.
    """
    recorder = Recorder(_mode(mode, enforce), _checks_for(entry, checks), None)
    result = _start(entry, case, recorder)
    if hasattr(result.output, "__await__"):
        block_on(_finish_unless_stream(result, recorder))
    elif type(result.output) not in STREAM_TYPES:
        _diagnose_and_warn(result, recorder)
    return _streamed(result, recorder, block_on) if recorder.open else result


async def arun(
    entry: Entry, case: Any, /, *, mode: str = "contract", checks: Any = None, enforce: bool = True
) -> Run:
    """As `run`, on the caller's event loop."""
    recorder = Recorder(_mode(mode, enforce), _checks_for(entry, checks), None)
    result = _start(entry, case, recorder)
    await _finish_unless_stream(result, recorder)
    return _streamed(result, recorder, None) if recorder.open else result


def _mode(name: str, enforce: bool) -> Mode:
    return mode_named(name) if enforce else replace(mode_named(name), enforces=False)


def with_own_checks(entry: Entry, checks: CheckSet) -> Entry:
    """An entry whose checks `run` applies. In a run that lacks them, it warns."""
    if not (checks.edits or checks.run_checks):
        return entry

    def warn_if_unchecked() -> None:
        recorder = recorder_of(current_scope.get())
        if recorder is not None and not recorder.checks.includes(checks):
            advice = "pass bench.entry itself to hl.run, or give the checks again with checks="
            warnings.warn(f"this run does not apply the bench's checks; {advice}", stacklevel=3)

    def call(case: Any) -> Any:
        warn_if_unchecked()
        return entry(case)

    async def call_async(case: Any) -> Any:
        warn_if_unchecked()
        return await entry(case)

    checked = wraps(entry, updated=())(call_async if iscoroutinefunction(entry) else call)
    setattr(checked, _OWN_CHECKS, checks)
    return checked


def _checks_for(entry: Entry, checks: Any) -> CheckSet:
    own, given = getattr(entry, _OWN_CHECKS, None), CheckSet.of(checks)
    if own is None or given.includes(own):
        return given
    return own if checks is None else CheckSet.of([own, given])


def _streamed(result: Run, recorder: Recorder, wait: Callable[[Any], Any] | None) -> Run:
    return EntryStream(result, recorder, _diagnose_and_warn, _diagnose_here_and_warn, wait).run


async def _finish_unless_stream(result: Run, recorder: Recorder) -> None:
    if isawaitable(result.output):
        await _await_output(result, recorder)
    if type(result.output) not in STREAM_TYPES:
        await _diagnose_here_and_warn(result, recorder)


def _diagnose_and_warn(result: Run, recorder: Recorder) -> None:
    _diagnose(result, recorder)
    recorder.checks.warn_if_idle(result, declared_layers)


async def _diagnose_here_and_warn(result: Run, recorder: Recorder) -> None:
    await _diagnose_here(result, recorder)
    recorder.checks.warn_if_idle(result, declared_layers)


def execute(
    entry: Entry,
    case: Any,
    mode: Mode,
    checks: CheckSet,
    hook: BodyHook | None = None,
    step_budget: int = sys.maxsize,
    other_modes: tuple[Mode, ...] = (),
) -> Run:
    """A run that passes its `step_budget` ends with the error `OutOfSteps`, and no findings.

    The output of an entry that is a generator is the list of its items.
    """
    recorder = Recorder(mode, checks, hook, step_budget)
    recorder.other_modes = other_modes
    result = _start(entry, case, recorder)
    output = result.output
    if type(output) is GeneratorType:
        result = _start(lambda _: list(output), case, recorder)
    elif hasattr(output, "__await__") or type(output) in STREAM_TYPES:
        return block_on(_finish(result, recorder))
    _diagnose(result, recorder)
    return result


def _diagnose(result: Run, recorder: Recorder) -> None:
    if _close(result, recorder):
        result.findings = findings_of(result, recorder)


def findings_of(result: Run, recorder: Recorder) -> tuple[Finding, ...]:
    """Examines a run that has ended. Nothing here suspends, so it needs no event loop."""
    try:
        examine(result, recorder, _wait_on_shared_loop).send(None)
    except StopIteration as done:
        findings: tuple[Finding, ...] = done.value
        return findings
    raise RuntimeError("the diagnosis of a sync run tried to suspend")


def release(run: Run) -> None:
    """Empties a run that nobody will read. Its cycles would keep the garbage collector busy."""
    for call in run.trace:
        call.error = call.handling = call.recorder.last_error = None  # type: ignore[attr-defined]
    run.trace.clear()
    run.error = None


def block_on(work: Coroutine[Any, Any, T], *, keep_tasks: bool = False) -> T:
    """Runs a coroutine to its end, on the event loop that all runs share."""
    # A sync harness never pays for importing asyncio.
    from harness_lab.runtime.event_loop import run_to_end

    return run_to_end(work, keep_tasks)


def _start(entry: Entry, case: Any, recorder: Recorder) -> Run:
    follow_threads()
    result = Run(case, recorder.mode.name, recorder.trace)
    token = current_scope.set(recorder)
    try:
        result.output = entry(case)
    except Exception as error:
        result.error = error
    except (OutOfSteps, BaseExceptionGroup):
        if not recorder.overran:
            raise
    finally:
        current_scope.reset(token)
    return result


async def _finish(result: Run, recorder: Recorder) -> Run:
    if isawaitable(result.output):
        await _await_output(result, recorder)
    if type(result.output) in STREAM_TYPES:
        result.output = collected(result.output)
        await _await_output(result, recorder)
    await _diagnose_here(result, recorder)
    return result


async def _await_output(result: Run, recorder: Recorder) -> None:
    pending, result.output = result.output, None
    token = current_scope.set(recorder)
    try:
        result.output = await pending
    except Exception as error:
        result.error = error
    except (OutOfSteps, BaseExceptionGroup):
        if not recorder.overran:
            raise
    finally:
        current_scope.reset(token)


async def _diagnose_here(result: Run, recorder: Recorder) -> None:
    if _close(result, recorder):
        result.findings = await examine(result, recorder, _wait_here)


def _close(result: Run, recorder: Recorder) -> bool:
    """False for a run that is not to be diagnosed."""
    for stream in recorder.streams:
        stream.closed()
    recorder.open = False
    if recorder.misuse is not None:
        raise recorder.misuse
    if recorder.overran:
        result.output, result.error = None, OutOfSteps()
    return not recorder.overran


async def _wait_here(work: Awaitable[T]) -> T:
    return await work


async def _wait_on_shared_loop(work: Awaitable[T]) -> T:
    return block_on(_wait_here(work))
