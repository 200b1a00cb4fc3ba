"""Calls the user's own function with a case."""

import inspect
import re
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

from harness_lab.adapters.attached.bench import Options, Turn
from harness_lab.adapters.attached.flow import each, each_async
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.function.model_calls import follow_model_calls
from harness_lab.runtime.streams import STREAM_TYPES
from harness_lab.values.snapshot import copy_of

_TAKES_TEXT = re.compile(r"(Optional\[)?str\b(?!.*\b(list|List|Sequence)\b)")
_NAMES_A_WHOLE = re.compile(r"(.*[^su]s|.*_list|case|conversation|dialogue|history|script)$")


class Adapter:
    blocks: tuple[type[Exception], ...] = ()

    def __init__(self, function: Any, steps: Steps, options: Options) -> None:
        follow_model_calls(steps)
        self._function = function
        self._signature = _signature_of(function)
        parameters = list(self._signature.parameters.values())
        inputs = [p for p in parameters if p.name not in options and p.kind is not p.VAR_KEYWORD]
        self._input = inputs[0] if inputs else None
        self._comes_first = any(
            p is self._input and p.kind < p.KEYWORD_ONLY for p in parameters[:1]
        )
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.keywords = list(options) if takes_any else [p.name for p in parameters]
        self.drivers = dict.fromkeys(("sync", "async", "stream"), self._call)
        self._streams = False

    def split(self, case: Any) -> tuple[Any, Options]:
        """The case is the first argument, unless it is a dict that names the parameters."""
        if not isinstance(case, dict) or not case or self._input is None:
            return case, {}
        if self._input.name in case and set(case) <= set(self._signature.parameters):
            rest = {name: value for name, value in case.items() if name != self._input.name}
            return case[self._input.name], rest
        return case, {}

    def ready(self, options: Options) -> tuple[Any, Options]:
        """A list or a dict may be the memory of a conversation, so each run has its own."""
        own = {k: copy_of(v) for k, v in options.items() if type(v) in (list, dict, set)}
        return self._function, {**options, **own}

    def takes_turns(self) -> bool:
        """Not if the function asks for the whole list, by its annotation or else by a name."""
        if (parameter := self._input) is None:
            return False
        if (declared := parameter.annotation) in (parameter.empty, Any, "Any"):
            is_variadic = parameter.kind is parameter.VAR_POSITIONAL
            return is_variadic or not _NAMES_A_WHOLE.match(parameter.name)
        text = declared if isinstance(declared, str) else inspect.formatannotation(declared)
        return bool(_TAKES_TEXT.match(text))

    def next_turn(self, text: str, last: Turn, output: Any) -> Turn:
        return last._replace(given=text)

    def _call(self, function: Any, given: Any, /, **options: Any) -> Any:
        if (parameter := self._input) is None:
            output = function(**options)
        elif self._comes_first:
            output = function(given, **options)
        else:
            output = function(**{parameter.name: given}, **options)
        return self._awaited(output) if inspect.isawaitable(output) else self._readable(output)

    async def _awaited(self, output: Awaitable[Any]) -> Any:
        return self._readable(await output)

    def _readable(self, output: Any) -> Any:
        """A run follows only generators, and a client's stream is another kind of iterator."""
        if not isinstance(output, Iterator | AsyncIterator):
            return output
        self._streams = True
        if type(output) in STREAM_TYPES:
            return output
        return each(output) if isinstance(output, Iterator) else each_async(output)

    def final(self, output: Any) -> Any:
        """Where a stream of text is cut is no part of the answer."""
        if self._streams and isinstance(output, list) and all(isinstance(i, str) for i in output):
            return "".join(output)
        return output

    def steady(self, answer: Any) -> Any:
        return answer


def _signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:
        return inspect.signature(lambda *case, **options: None)
