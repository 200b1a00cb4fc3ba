"""Makes a step of a function that is given by its dotted name, with no edit to its file."""

import importlib
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.recorder.functions import function_in, reroute, splits_of
from harness_lab.runtime.layer import layer as declare
from harness_lab.runtime.layer import step_behind

_made: set[FunctionType] = set()


def function_named(name: str) -> FunctionType:
    """The function or method, such as `app.memory.trim`. Its module is imported if need be."""
    for module_name, inner_name in splits_of(name):
        try:
            module = sys.modules.get(module_name) or importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
        else:
            if (function := function_in(module, inner_name)) is not None:
                return function
    raise UsageError(f"cannot find a Python function {name!r}; name it as in app.memory.trim")


def make_step(function: FunctionType, name: str, layer: str, **keywords: Any) -> Callable[[], None]:
    """Every call of `function` now crosses the step `name`. Returns what undoes that.

    `keywords` are those of `hl.layer`. A function that is a step already stays as it is.
    """
    if step_behind(function) is not None or function in _made:
        return lambda: None
    restore = reroute(function, declare(layer, step=name, **keywords))
    _made.add(function)

    def undo() -> None:
        _made.discard(function)
        restore()

    return undo
