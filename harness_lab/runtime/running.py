"""`hl.run` and `hl.arun`: run a harness once and diagnose it."""

import contextvars
import sys
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from inspect import isawaitable
from typing import Any, TypeVar

from harness_lab.checks.checkset import CheckSet
from harness_lab.records.run import Run
from harness_lab.runtime.examine import examine
from harness_lab.runtime.modes import Mode, mode_named
from harness_lab.runtime.recorder import OutOfSteps, Recorder
from harness_lab.runtime.scope import BodyHook, current_scope
from harness_lab.runtime.threads import follow_threads

T = TypeVar("T")
Entry = Callable[[Any], Any]


def run(entry: Entry, case: Any, /, *, mode: str = "contract", checks: Any = None) -> Run:
    """Runs `entry(case)`, sync or async. A failure of the harness is returned, not raised."""
    return execute(entry, case, mode_named(mode), CheckSet.of(checks))


async def arun(entry: Entry, case: Any, /, *, mode: str = "contract", checks: Any = None) -> Run:
    """As `run`, on the caller's event loop."""
    recorder = Recorder(mode_named(mode), CheckSet.of(checks), None)
    return await _finish(_start(entry, case, recorder), recorder)


def execute(
    entry: Entry,
    case: Any,
    mode: Mode,
    checks: CheckSet,
    hook: BodyHook | None = None,
    step_budget: int = sys.maxsize,
) -> Run:
    """A run that passes its `step_budget` ends with the error `OutOfSteps`, and no findings."""
    recorder = Recorder(mode, checks, hook, step_budget)
    result = _start(entry, case, recorder)
    if hasattr(result.output, "__await__"):
        return block_on(_finish(result, recorder))
    if _close(result, recorder):
        # Nothing in this coroutine suspends, so a sync harness needs no event loop.
        try:
            examine(result, recorder, _wait_on_new_loop).send(None)
        except StopIteration as done:
            result.findings = done.value
        else:
            raise RuntimeError("the diagnosis of a sync run tried to suspend")
    return result


def release(run: Run) -> None:
    """Empties a run that nobody will read. Its cycles would keep the garbage collector busy."""
    for call in run.trace:
        call.error = None  # type: ignore[attr-defined]
    run.trace.clear()
    run.error = None


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine to its end, also where an event loop is running, as in a notebook."""
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        loop_is_running = False
    else:
        loop_is_running = True
    if not loop_is_running:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.copy_context().run, asyncio.run, work).result()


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
    if _close(result, recorder):
        result.findings = await examine(result, recorder, _wait_here)
    return result


def _close(result: Run, recorder: Recorder) -> bool:
    """False for a run that is not to be diagnosed."""
    recorder.open = False
    if recorder.misuse is not None:
        raise recorder.misuse
    if recorder.overran:
        result.output, result.error = None, OutOfSteps()
    return not recorder.overran


async def _wait_here(work: Awaitable[T]) -> T:
    return await work


async def _wait_on_new_loop(work: Awaitable[T]) -> T:
    return block_on(_wait_here(work))
