"""Finds a function by its dotted name, so that it can be made a step with no edit to its file."""

import importlib
import sys
from types import FunctionType

from harness_lab.core.errors import UsageError
from harness_lab.recorder.functions import function_in, splits_of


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
