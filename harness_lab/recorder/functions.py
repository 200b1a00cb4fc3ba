"""Finds a function by its dotted name, and sends its calls elsewhere.

The function's code is swapped, and not its name. So every reference that the program holds follows:
a `from` import, a table of tools, a bound method, a framework's wrapper.
"""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from .imports import when_imported

Found = Callable[[FunctionType], None]

# The user's functions that the collector no longer lists, since a sweep has frozen them.
frozen: list[FunctionType] = []


_VARARGS, _VARKEYWORDS, _GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x4, 0x8, 0x20, 0x80, 0x200


def every_function() -> list[FunctionType]:
    return [*frozen, *(each for each in gc.get_objects() if type(each) is FunctionType)]


def is_coroutine(code: CodeType) -> bool:
    return bool(code.co_flags & _COROUTINE)


def can_be_rerouted(code: CodeType) -> bool:
    """Whether no framework could tell. A relay cannot be an asynchronous generator."""
    return not code.co_flags & _ASYNC_GENERATOR


def reroute(
    function: FunctionType,
    through: Callable[[FunctionType], Callable[..., Any]],
    *,
    as_written: bool = False,
) -> Callable[[], None]:
    """From now on `function` calls `through(a copy of itself)`. Returns what undoes that.

    With `as_written` its code keeps its parameters, which some frameworks read, and passes on
    the defaults too.
    """
    code, attributes = function.__code__, dict(vars(function))
    copy = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    update_wrapper(copy, function)
    copy.__kwdefaults__, copy.__dict__ = function.__kwdefaults__, dict(attributes)
    signature = _signature_of(code) if as_written else ("*args, **kwargs",) * 2
    function.__code__ = _relay(code, through(copy), *signature)
    # Frameworks make a tool's schema from its signature.
    vars(function)["__wrapped__"] = copy

    def undo() -> None:
        function.__code__, function.__dict__ = code, attributes

    return undo


def _signature_of(code: CodeType) -> tuple[str, str]:
    """Its parameters, and the arguments that pass them on."""
    names = iter(code.co_varnames)
    by_place = [next(names) for _ in range(code.co_argcount)]
    by_name = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if code.co_flags & _VARARGS else []
    others = [f"**{next(names)}"] if code.co_flags & _VARKEYWORDS else []
    passed = [*by_place, *rest, *(f"{name}={name}" for name in by_name), *others]
    if code.co_posonlyargcount:
        by_place.insert(code.co_posonlyargcount, "/")
    if by_name and not rest:
        rest = ["*"]
    return ", ".join([*by_place, *rest, *by_name, *others]), ", ".join(passed)


def _relay(code: CodeType, target: Callable[..., Any], parameters: str, passed: str) -> CodeType:
    """Code of the same kind, and with as many free variables, that only calls `target`."""
    call = f"_target_({passed})"
    keyword = "async def" if is_coroutine(code) else "def"
    if is_coroutine(code):
        call = f"await {call}"
    elif code.co_flags & _GENERATOR:
        call = f"(yield from {call})"
    free = "".join(f"_free{at}_, " for at in range(len(code.co_freevars)))
    source = (
        f"def outer({free}):\n"
        f" {keyword} relay({parameters}):\n"
        f"  _target_ = ...; ({free}) if False else None\n"
        f"  try: return {call}\n"
        # This frame is no part of the user's traceback.
        f"  except BaseException as _error_:\n"
        f"   _error_.__traceback__ = _error_.__traceback__.tb_next; raise"
    )
    relay = _inner(_inner(compile(source, "<harness-lab>", "exec")))
    constants = tuple(target if constant is ... else constant for constant in relay.co_consts)
    names: Any = {
        key: getattr(code, key) for key in ("co_name", "co_qualname") if hasattr(code, key)
    }
    return relay.replace(co_consts=constants, **names)


def _inner(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def splits_of(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read the name as a module and a name in it, the longest module first."""
    parts = name.replace(":", ".").split(".")
    for at in range(len(parts) - 1, 0, -1):
        yield ".".join(parts[:at]), ".".join(parts[at:])


def function_in(module: ModuleType, inner_name: str) -> FunctionType | None:
    """A function or method, also where a decorator has put an object in its place."""
    import inspect

    found: Any = module
    for part in inner_name.split("."):
        if (found := inspect.getattr_static(found, part, None)) is None:
            return None
    if isinstance(found, staticmethod | classmethod) or inspect.ismethod(found):
        found = found.__func__
    if isinstance(found, FunctionType):
        return found
    own = (each for each in every_function() if each.__globals__ is vars(module))
    return next((each for each in own if each.__qualname__ == inner_name), None)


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
        main = sys.modules["__main__"]
        frame: FrameType | None = sys._getframe()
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
