"""Reaches the user's code where a framework keeps it only in a closure."""

import inspect
from types import CellType, FunctionType
from typing import Any


def enclosed(function: Any) -> dict[str, Any]:
    if not isinstance(function, FunctionType):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != CellType()}


def values_named_by(function: Any) -> list[Any]:
    """The globals and enclosed values that a function's code mentions."""
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not isinstance(function, FunctionType):
        return []
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    return [*named, *enclosed(function).values()]


def enclosing(function: Any, **values: Any) -> Any:
    """A copy of `function` that sees other values under these names."""
    cells = zip(function.__code__.co_freevars, function.__closure__, strict=True)
    closure = tuple(CellType(values[name]) if name in values else cell for name, cell in cells)
    duplicate = FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, closure
    )
    duplicate.__kwdefaults__ = function.__kwdefaults__
    duplicate.__annotations__ = function.__annotations__
    vars(duplicate).update(vars(function))
    return duplicate
