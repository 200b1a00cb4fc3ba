"""Calls the user's own function with a case."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

from harness_lab.adapters.attached.bench import Options, Turn
from harness_lab.adapters.attached.flow import each, each_async
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.function.model_calls import follow_model_calls
from harness_lab.adapters.function.parameters import Parameters
from harness_lab.core.values.snapshot import copy_of
from harness_lab.recorder.streams import STREAM_TYPES


class Adapter:
    blocks: tuple[type[Exception], ...] = ()

    def __init__(self, function: Any, steps: Steps, options: Options, dicts: str | None) -> None:
        follow_model_calls(steps)
        self._function = function
        self._dicts = dicts
        self._parameters = Parameters(function, options)
        self.keywords = list(options) if self._parameters.takes_any else self._parameters.names
        self.drivers = dict.fromkeys(("sync", "async", "stream"), self._call)
        self._streams = False

    def split(self, case: Any) -> tuple[Any, Options]:
        """The case is the first argument, unless it is a dict of keywords."""
        if not isinstance(case, dict) or self._dicts == "whole":
            return case, {}
        if self._dicts == "keywords" or (case and self._parameters.are_keywords(case)):
            return self._parameters.as_keywords(case)
        return case, {}

    def ready(self, options: Options) -> tuple[Any, Options]:
        """A list or a dict may be the memory of a conversation, so each run has its own."""
        own = {k: copy_of(v) for k, v in options.items() if type(v) in (list, dict, set)}
        return self._function, {**options, **own}

    def takes_turns(self) -> bool | None:
        return self._parameters.input is not None and self._parameters.takes_only_text()

    def next_turn(self, text: str, last: Turn, output: Any) -> Turn:
        return last._replace(given=text)

    def _call(self, function: Any, given: Any, /, **options: Any) -> Any:
        args, keywords = self._parameters.arguments(given, options)
        output = function(*args, **keywords)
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
