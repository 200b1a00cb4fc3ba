"""Puts code with switches into the running program for one run, and takes it out again."""

import gc
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Protocol

from harness_lab.recorder.effects.stack import is_users
from harness_lab.sweep.faults.code.source import Mutant, Source, source_of

# Functions belong to the whole process, so threads that sweep take turns.
_ONE_AT_A_TIME = threading.RLock()


class Listener(Protocol):
    def turn(self, file: str, place: int) -> bool:
        """Whether this place slips now."""

    def tick(self) -> None:
        """A loop goes round. It may raise, to end the run."""


class _Switches:
    """What switched code calls. A closure that outlives its run finds them all off."""

    listener: Listener | None = None

    def turn(self, file: str, place: int) -> bool:
        listener = self.listener
        return listener is not None and listener.turn(file, place)

    def tick(self) -> bool:
        if (listener := self.listener) is not None:
            listener.tick()
        return True


_SWITCHES = _Switches()

# The functions that exist now, for each of the user's files.
Program = Mapping[Source, list[FunctionType]]


def users_program() -> Program:
    """Found on the heap, which also has closures, methods and what frameworks have wrapped."""
    by_file: dict[str, list[FunctionType]] = defaultdict(list)
    for each in gc.get_objects():
        if type(each) is FunctionType:
            by_file[each.__code__.co_filename].append(each)
    sources = (source_of(file) for file in sorted(by_file) if is_users(file))
    return {source: by_file[source.file] for source in sources if source is not None}


@contextmanager
def probing(program: Program, listener: Listener) -> Iterator[None]:
    """Tells the listener of every place that is reached."""
    with _swapped(program, {source: _probed(source) for source in program}, listener):
        yield


@contextmanager
def mutating(program: Program, mutant: Mutant, listener: Listener) -> Iterator[None]:
    """Asks the listener, each time that the mutant's place is reached, whether it slips."""
    code = {each: _switched(each, mutant if each.file == mutant.file else None) for each in program}
    with _swapped(program, code, listener):
        yield


@lru_cache(maxsize=4096)
def _probed(source: Source) -> dict[CodeType, CodeType]:
    return source.probed(_SWITCHES)


@lru_cache(maxsize=1024)
def _switched(source: Source, mutant: Mutant | None) -> dict[CodeType, CodeType]:
    return source.switched(_SWITCHES, mutant)


@contextmanager
def _swapped(
    program: Program, code: Mapping[Source, Mapping[CodeType, CodeType]], listener: Listener
) -> Iterator[None]:
    """A function whose file has changed since it was imported equals no code, and is left."""
    with _ONE_AT_A_TIME:
        swaps = [
            (function, function.__code__, new)
            for source, functions in program.items()
            for function in functions
            if (new := code[source].get(function.__code__)) is not None
        ]
        outer, _SWITCHES.listener = _SWITCHES.listener, listener
        try:
            for function, _, new in swaps:
                function.__code__ = new
            yield
        finally:
            _SWITCHES.listener = outer
            for function, old, new in swaps:
                if function.__code__ is new:
                    function.__code__ = old
