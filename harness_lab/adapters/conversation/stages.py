"""Makes steps of the user's functions, which may be async, change their input or be steps."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any

from harness_lab.adapters.conversation.loop import play_recording
from harness_lab.checks.settings import compile_settings
from harness_lab.checks.suites.checkers import is_verdict
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import objection_in
from harness_lab.core.records.step import Body, Step
from harness_lab.core.values.describe import brief
from harness_lab.core.values.snapshot import copy_of
from harness_lab.runtime.layer import boundary, step_behind
from harness_lab.runtime.running import block_on
from harness_lab.sweep.faults.plausible import recorded


def rewriter(name: str, users: Body | None, checks: list[Any]) -> Body:
    """The prompt or context stage. The default passes the messages on."""
    if users is None:
        return _stand_in(name, _unchanged, contract=checks)
    call = _isolated(users, _step_of(name, users).extended(compile_settings({"contract": checks})))
    # A function that keeps a list of its own would otherwise rewrite the earlier requests.
    return lambda messages: copy_of(call(messages))


def checker(
    name: str, users: Body | None, default: Body, canary: Any
) -> Callable[[Any], str | None]:
    """The guardrail or verify stage: gives the reason to refuse, or None."""
    as_predicate = {"contract": is_verdict, "rejects": _says_no}
    if users is None:
        # Only for our own default do we know what it must reject.
        call = _stand_in(name, default, canaries=[(canary,)], **as_predicate)
        return lambda subject: objection_in(call(subject))
    step = _step_of(name, users)
    if step.rejects is None and not step.raises:
        step = step.extended(compile_settings(as_predicate))
    elif step.rejects is None:
        step = replace(step, rejects=lambda answer: answer is not None and _says_no(answer))
    return partial(_refusal, step, _isolated(users, step))


def played(layer: str, name: str, contract: Any) -> Body:
    """A step whose output comes from the recording."""
    settings = compile_settings({"contract": contract})
    return boundary(
        Step(layer, name, recorded(play_recording), False, shares_values=True, **settings)
    )


def _stand_in(name: str, body: Body, **keywords: Any) -> Body:
    """Not `pure`: a re-run would find injected faults in code that can have no real one."""
    settings = compile_settings(keywords)
    return boundary(Step(name, name, body, False, stand_in=True, shares_values=True, **settings))


def _refusal(step: Step, call: Body, subject: Any) -> str | None:
    try:
        answer = call(subject)
    except step.raises as refusal:
        return str(refusal)
    if not step.says_no(answer):
        return None
    return answer if isinstance(answer, str) else f"{step.name} said no"


def _step_of(name: str, users: Body) -> Step:
    """A function that is already a step keeps its name and its own checks."""
    if not callable(users):
        raise UsageError(f"log_bench: {name} must be a function, not {brief(users)}")
    if (declared := step_behind(users)) is not None:
        return replace(declared, layer=name)

    @wraps(users, updated=())
    def body(argument: Any) -> Any:
        return _settled(users(argument))

    return Step(name, name, body, is_async=False)


def _isolated(users: Body, step: Step) -> Body:
    call = boundary(step)
    if inspect.ismethod(users) and step_behind(users) is not None:
        call = partial(call, users.__self__)
    return lambda argument: _settled(call(copy_of(argument)))


def _settled(output: Any) -> Any:
    return block_on(output) if inspect.iscoroutine(output) else output


def _unchanged(messages: list[Any]) -> list[Any]:
    return messages if type(messages) is list else list(messages)


def _says_no(answer: Any) -> bool:
    return objection_in(answer) is not None
