"""Records the calls of the user's functions: named ones, declared ones, and those that we find."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from types import AsyncGeneratorType, FunctionType, GeneratorType
from typing import Any

from .events import Events
from .functions import is_coroutine, reroute
from .parts import Line
from .places import definition_of, frames_of

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
# Gives the fields that an output adds to its event.
Describe = Callable[[Any], Line]
# Gives the fields for a call's arguments, and what will describe its output.
Opener = Callable[[Args, Kwargs], tuple[Line, Describe]]

_LONGEST_ABOUT = 2000


def _plain(value: Any) -> Any:
    from .plain import to_plain

    return to_plain(value)


def _whole_result(output: Any) -> Line:
    return {"result": {"value": _plain(output)}}


def whole_call(args: Args, kwargs: Kwargs) -> tuple[Line, Describe]:
    given = {**{str(at): value for at, value in enumerate(args)}, **kwargs}
    return {"args": _plain(given)}, _whole_result


def as_offered(
    names: list[str], offered: list[str], args: Args, kwargs: Kwargs
) -> tuple[Line, Describe]:
    """Of a tool's arguments, those that the model fills in. The others are the program's state."""
    given = {**dict(zip(names, args, strict=False)), **kwargs}
    return {"args": _plain({n: given[n] for n in offered if n in given})}, _whole_result


def verdict_only(args: Args, kwargs: Kwargs) -> tuple[Line, Describe]:
    """A framework decides what such a function is given, and reads little but yes or no."""

    def describe(output: Any) -> Line:
        if isinstance(output, tuple):
            output = {str(at): part for at, part in enumerate(output)}
        fields = output if isinstance(output, dict) else getattr(output, "__dict__", {})
        flags = {str(name): part for name, part in fields.items() if type(part) is bool}
        return {"result": {"value": output if type(output) is bool else flags or None}}

    about = next(filter(None, map(_latest_words, reversed([*args, *kwargs.values()]))), "")
    return {"about": about} if 0 < len(about) <= _LONGEST_ABOUT else {}, describe


def _latest_words(given: Any) -> str:
    """Of a text, a list of messages or a state that holds one. They tell whose turn it is."""
    if isinstance(given, dict) and "messages" in given:
        given = given["messages"]
    if isinstance(given, list) and given:
        last = given[-1]
        given = (last if isinstance(last, dict) else getattr(last, "__dict__", {})).get("content")
    return given if type(given) is str else ""


class Steps:
    """With `cross` and `cross_async` it is also the scope of `@hl.layer` steps outside any run."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._followed: set[Any] = set()
        self.undo: list[Callable[[], None]] = []
        # In a sweep, it may give a call another opener and another body.
        self.around: Callable[[Line, Opener, Any, bool], tuple[Opener, Any]] | None = None

    def follow(
        self, function: FunctionType, name: str, layer: str, opener: Opener, found: bool = False
    ) -> None:
        """A function is followed once, and one that is a declared step stays that."""
        code = function.__code__
        if function in self._followed or _is_declared(function):
            return
        head = {"name": name, "layer": layer, "source": definition_of(code)}
        if found:
            head["found"] = True  # type: ignore[assignment]
        cross = self._call_async if is_coroutine(code) else self._call

        def through(body: FunctionType) -> Callable[..., Any]:
            self._followed.add(body)
            return partial(cross, head, opener, body)

        self._followed.add(function)
        self.undo.append(reroute(function, through, as_written=found))

    def cross(self, declared: Any, args: Args, kwargs: Kwargs) -> Any:
        return self._call(*self._of_declared(declared), *args, **kwargs)

    async def cross_async(self, declared: Any, args: Args, kwargs: Kwargs) -> Any:
        return await self._call_async(*self._of_declared(declared), *args, **kwargs)

    def _of_declared(self, declared: Any) -> tuple[Line, Opener, Any]:
        def opener(args: Args, kwargs: Kwargs) -> tuple[Line, Describe]:
            judge = declared.observing(args, kwargs)
            return whole_call(args, kwargs)[0], lambda output: _whole_result(output) | judge(output)

        head = {"name": declared.name, "layer": declared.layer}
        head |= {"source": definition_of(declared.code), "raises": declared.raises}
        self._followed.add(declared.body)
        return head, opener, declared.body

    def _call(self, head: Line, opener: Opener, body: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.around is not None:
            opener, body = self.around(head, opener, body, False)
        if (call := self._begin(head, opener, args, kwargs)) is None:
            return body(*args, **kwargs)
        token = self._events.parent.set(call.id)
        try:
            output = body(*args, **kwargs)
        except BaseException as error:
            call.failed(error)
            _hide_this_frame(error)
            raise
        finally:
            self._events.parent.reset(token)
        return call.returned(output)

    async def _call_async(
        self, head: Line, opener: Opener, body: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        if self.around is not None:
            opener, body = self.around(head, opener, body, True)
        if (call := self._begin(head, opener, args, kwargs)) is None:
            return await body(*args, **kwargs)
        token = self._events.parent.set(call.id)
        try:
            output = await body(*args, **kwargs)
        except BaseException as error:
            call.failed(error)
            _hide_this_frame(error)
            raise
        finally:
            # A coroutine that is closed by the garbage collector is in another context.
            with suppress(ValueError):
                self._events.parent.reset(token)
        return call.returned(output)

    def _begin(self, head: Line, opener: Opener, args: Args, kwargs: Kwargs) -> "_Call | None":
        events = self._events
        if events.is_busy or (opened := events.aside(partial(opener, args, kwargs))) is None:
            return None
        fields, describe = opened
        return _Call(events, {**events.begin("step"), **head, **fields}, describe, (args, kwargs))


def _is_declared(function: FunctionType) -> bool:
    return any(name.startswith("__harness_lab") for name in vars(function))


def _hide_this_frame(error: BaseException) -> None:
    """Some frameworks send a tool's traceback to the model."""
    if error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next


class _Call:
    """One call that has begun. If it returns a generator, this follows that too."""

    def __init__(self, events: Events, event: Line, describe: Describe, given: Any) -> None:
        self._events, self._event, self._describe, self._given = events, event, describe, given
        self._control_flow = event.pop("raises", ())
        self._items: list[Any] = []
        self.id = event["id"]

    def returned(self, output: Any) -> Any:
        if isinstance(output, GeneratorType | AsyncGeneratorType):
            from .streams import followed

            return followed(output, self)
        self._end(output)
        return output

    def _end(self, output: Any, **more: Any) -> None:
        self._event["ended"] = round(time.time(), 6)
        fields = self._events.aside(partial(self._describe, output)) or {}
        self._events.end({**self._event, **fields, **more}, (*self._given, output))

    def failed(self, error: BaseException) -> None:
        fields: Line = {"raised": type(error).__name__}
        if not isinstance(error, Exception):
            fields["cancelled"] = True
        elif not isinstance(error, self._control_flow):
            fields |= self._events.aside(partial(described, error)) or {}
        self._events.end({**self._event, **fields}, (*self._given, None))

    def resume(self, advance: Callable[[Any], Any], sent: Any) -> Any:
        token = self._events.parent.set(self.id)
        try:
            return advance(sent)
        finally:
            self._events.parent.reset(token)

    async def resume_async(self, advance: Callable[[Any], Awaitable[Any]], sent: Any) -> Any:
        token = self._events.parent.set(self.id)
        try:
            return await advance(sent)
        finally:
            with suppress(ValueError):
                self._events.parent.reset(token)

    def yielded(self, item: Any) -> None:
        self._items.append(item)

    def ended(self) -> None:
        self._end(self._items)

    def closed(self) -> None:
        self._describe = _whole_result
        self._end(self._items, raised="GeneratorExit")


def described(error: BaseException) -> Line:
    """An exception that is a failure, with its frames."""
    text = str(error)[:2000]
    return {"raised": type(error).__name__, "text": text, "frames": frames_of(error.__traceback__)}
