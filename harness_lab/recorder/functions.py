"""Finds a function by its dotted name, and sends its calls elsewhere.

The function's code is swapped, and not its name. So every reference that the program holds follows:
a `from` import, a table of tools, a bound method, a framework's wrapper.
"""

import gc
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from .imports import when_imported

Found = Callable[[FunctionType], None]


def reroute(
    function: FunctionType, through: Callable[[FunctionType], Callable[..., Any]]
) -> Callable[[], None]:
    """From now on `function` calls `through(a copy of itself)`. Returns what undoes that."""
    code, attributes = function.__code__, dict(vars(function))
    copy = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    update_wrapper(copy, function)
    copy.__kwdefaults__, copy.__dict__ = function.__kwdefaults__, dict(attributes)
    function.__code__ = _relay(code, through(copy))
    # Frameworks make a tool's schema from its signature.
    vars(function)["__wrapped__"] = copy

    def undo() -> None:
        function.__code__, function.__dict__ = code, attributes

    return undo


def _relay(code: CodeType, target: Callable[..., Any]) -> CodeType:
    """Code of the same kind, and with as many free variables, that only calls `target`."""
    call = "target(*args, **kwargs)"
    keyword = "async def" if code.co_flags & inspect.CO_COROUTINE else "def"
    if code.co_flags & inspect.CO_COROUTINE:
        call = f"await {call}"
    elif code.co_flags & inspect.CO_GENERATOR:
        call = f"(yield from {call})"
    free = "".join(f"free{at}, " for at in range(len(code.co_freevars)))
    body = f"target = ...; ({free}) if False else None; return {call}"
    source = f"def outer({free}):\n {keyword} relay(*args, **kwargs): {body}"
    relay = _inner(_inner(compile(source, "<harness-lab>", "exec")))
    constants = tuple(target if constant is ... else constant for constant in relay.co_consts)
    return relay.replace(co_consts=constants, co_name=code.co_name, co_qualname=code.co_qualname)


def _inner(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def splits_of(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read the name as a module and a name in it, the longest module first."""
    parts = name.replace(":", ".").split(".")
    for at in range(len(parts) - 1, 0, -1):
        yield ".".join(parts[:at]), ".".join(parts[at:])


def function_in(module: ModuleType, inner_name: str) -> FunctionType | None:
    """A function or method, also where a decorator has put an object in its place."""
    found: Any = module
    for part in inner_name.split("."):
        if (found := inspect.getattr_static(found, part, None)) is None:
            return None
    if isinstance(found, staticmethod | classmethod) or inspect.ismethod(found):
        found = found.__func__
    if isinstance(found, FunctionType):
        return found
    functions = (each for each in gc.get_objects() if type(each) is FunctionType)
    own = (each for each in functions if each.__globals__ is vars(module))
    return next((each for each in own if each.__code__.co_qualname == inner_name), None)


def when_defined(name: str, found: Found) -> None:
    """Calls `found` once the program has the function. It imports nothing."""
    waiting = [found]

    def look_in(module: ModuleType, inner_name: str) -> bool:
        if waiting and (function := function_in(module, inner_name)) is not None:
            waiting.pop()(function)
        return not waiting

    for module_name, inner_name in splits_of(name):
        if module_name != "__main__":
            when_imported(module_name, partial(look_in, inner_name=inner_name))

    def look_in_script(module: ModuleType, names: tuple[str, ...]) -> bool:
        inner = [i for m, i in splits_of(name) if m in _names_of_script(module)]
        inner = [i for i in inner if i.partition(".")[0] in names]
        return not inner or any(look_in(module, each) for each in inner)

    if waiting:
        _SCRIPT.follow(look_in_script)


def _names_of_script(module: ModuleType) -> tuple[str, ...]:
    file = os.path.splitext(getattr(module, "__file__", None) or "")[0]
    from_here = os.path.relpath(file or ".").replace(os.sep, ".")
    return "__main__", getattr(module.__spec__, "name", ""), os.path.basename(file), from_here


class _Script:
    """The script is never imported, and it calls its functions before its last line.

    So its top level is traced line by line, until it has defined those that are wanted.
    """

    def __init__(self) -> None:
        # Each says whether it has no more to wait for.
        self._lookers: list[Callable[[ModuleType, tuple[str, ...]], bool]] = []

    def follow(self, look: Callable[[ModuleType, tuple[str, ...]], bool]) -> None:
        main, frame = sys.modules["__main__"], inspect.currentframe()
        while frame is not None and not self._is_script(frame):
            frame = frame.f_back
        has_begun = frame is not None or hasattr(main, "__file__")
        if has_begun and look(main, frame.f_code.co_names if frame else tuple(vars(main))):
            return
        # A debugger or a coverage tool keeps its place.
        if sys.gettrace() in (None, self._trace) and (frame is not None or not has_begun):
            self._lookers.append(look)
            sys.settrace(self._trace)
            if frame is not None:
                frame.f_trace = self._trace

    @staticmethod
    def _is_script(frame: FrameType) -> bool:
        return frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"

    def _trace(self, frame: FrameType, event: str, _: Any) -> Any:
        if not self._is_script(frame):
            return None
        main, names = sys.modules["__main__"], frame.f_code.co_names
        self._lookers = [look for look in self._lookers if not look(main, names)]
        if self._lookers and event != "return":
            return self._trace
        sys.settrace(None)
        return None


_SCRIPT = _Script()
