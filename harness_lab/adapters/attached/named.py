"""Makes steps of the functions that `layers` gives by their dotted names."""

import inspect
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from harness_lab.adapters.attached.steps import Steps
from harness_lab.core.errors import UsageError
from harness_lab.core.records.step_name import StepName
from harness_lab.recorder.functions import reroute
from harness_lab.runtime.layer import layer as declare
from harness_lab.runtime.layer import step_behind
from harness_lab.runtime.named_steps import function_named
from harness_lab.runtime.recorder import recorder_of
from harness_lab.runtime.scope import current_scope


def attach_to_run(steps: Steps) -> None:
    """It is kept on the run, since that is all that a thread inherits."""
    if (recorder := recorder_of(current_scope.get())) is not None:
        recorder.attached = steps


def attached_steps() -> Steps | None:
    """Those of the attached run that this code is in, if any."""
    scope = current_scope.get()
    return getattr(getattr(scope, "recorder", scope), "attached", None)


def make_named_steps(steps: Steps, *, costly: bool, must_exist: bool) -> None:
    """A framework's own steps have dots in their names too, and may be found only later."""
    for name, layer in steps.unknown_layer_keys().items():
        if "." not in name or StepName.of(name).kind is not None:
            continue
        try:
            function = function_named(_in_the_script(name))
        except UsageError:
            if must_exist:
                raise
            continue
        if (own := step_behind(function)) is not None:
            raise UsageError(f"{name} is the step {own.name!r} already; leave it out of layers")
        make = declare(layer, step=name, costly=costly and layer == "model")
        steps.add_named(function, make(_plain_copy(function)))


def _in_the_script(name: str) -> str:
    """A script that names its own functions by its file must not be imported a second time."""
    module, _, inner_name = name.partition(".")
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if Path(frame.f_code.co_filename).stem == module and frame.f_code.co_name == "<module>":
            running_as = frame.f_globals["__name__"]
            return f"{running_as}.{inner_name}" if running_as.endswith("main__") else name
    return name


@cache
def _plain_copy(function: FunctionType) -> FunctionType:
    """Reroutes the function, once for all benches. Outside their runs it does as before."""
    copies: list[FunctionType] = []

    def through(plain: FunctionType) -> Callable[..., Any]:
        copies.append(plain)

        def call(*args: Any, **kwargs: Any) -> Any:
            steps = attached_steps()
            return (plain if steps is None else steps.named.get(function, plain))(*args, **kwargs)

        return call

    reroute(function, through)
    return copies[0]
