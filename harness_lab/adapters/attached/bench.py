"""The bench of an attached agent."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

from harness_lab.adapters.attached.named import attach_to_run
from harness_lab.adapters.attached.ongoing import Ongoing, during
from harness_lab.adapters.attached.steps import Steps
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.values.describe import brief
from harness_lab.core.values.snapshot import copy_of
from harness_lab.recorder.streams import STREAM_TYPES, collected
from harness_lab.runtime.event_loop import loop_is_running, run_to_end
from harness_lab.sweep.bench import Bench

Driver = Callable[..., Any]
Options = dict[str, Any]
_Calls = Generator[Awaitable[Any], Any, Any]


class Turn(NamedTuple):
    """One run call of the framework."""

    agent: Any
    given: Any
    options: Options


class Outputs(list[Any]):
    """The output of a case that is a list of user turns: what each turn's run call returned."""


class Adapter(Protocol):
    """One agent in one framework, or a function.

    drivers: `f(agent, input, **options)` by the name that `run` gives, the default first.
    keywords: the options that the framework's run call takes.
    blocks: the exceptions by which the framework ends a run that a guardrail has refused.
    """

    drivers: Mapping[str, Driver]
    keywords: Collection[str]
    blocks: tuple[type[Exception], ...]

    def split(self, case: Any) -> tuple[Any, Options]:
        """The input in a case, and the options that the case brings."""

    def ready(self, options: Options) -> tuple[Any, Options]:
        """The instrumented agent and the options for one run."""

    def takes_turns(self) -> bool | None:
        """Whether a list of strings is a conversation, and not one input. None if either may be."""

    def next_turn(self, text: str, last: Turn, output: Any) -> Turn:
        """The run call that goes on from the last one and its output."""

    def final(self, output: Any) -> Any:
        """The default answer."""

    def steady(self, answer: Any) -> Any:
        """The answer without the ids and timestamps that differ on every run."""


class AttachedBench(Bench):
    def __init__(
        self,
        adapter: Adapter,
        steps: Steps,
        run: str | Driver | None,
        options: Options,
        running: Callable[[], AbstractContextManager[None]],
        *,
        cases: Iterable[Any] | Callable[[int], Any],
        lists: str | None,
        copied: Collection[str],
        answer: Callable[[Any], Any] | None,
        notes: Collection[str] = (),
        **for_bench: Any,
    ) -> None:
        """`copied` names the options of which each run gets its own copy, as of the case."""
        drive = run if callable(run) else _driver_named(run, adapter, options)

        self._adapter = adapter
        if lists is not None:
            self._takes_turns: bool | None = lists == "turns"
        else:
            # A function that drives the agent is given the case whole, and may hold turns itself.
            self._takes_turns = not callable(run) and adapter.takes_turns()

        @contextmanager
        def in_the_run(this_run: Ongoing) -> Iterator[None]:
            with during(this_run), running():
                yield

        def entry(case: Any) -> Any:
            attach_to_run(steps)
            first, *later = case if (is_chat := self._is_chat(case)) else [case]
            given, own_options = adapter.split(first)
            fresh = {k: copy_of(v) if k in copied else v for k, v in options.items()}
            agent, keywords = adapter.ready({**fresh, **own_options})
            calls = _calls(adapter, drive, Turn(agent, given, keywords), later if is_chat else None)
            return _outcome(calls, partial(in_the_run, Ongoing()))

        def steady_answer(output: Any) -> Any:
            if isinstance(output, Outputs):
                return [steady_answer(each) for each in output]
            if isinstance(output, adapter.blocks):
                return {"blocked": type(output).__name__}
            with during(Ongoing()):
                return adapter.steady((answer or adapter.final)(output))

        self.steps, self._makes_costly_steps = steps, steps.costly
        notes = [*notes, *steps.notes, *([steps.gaps_note] if steps.gaps else [])]
        super().__init__(entry, cases=cases, answer=steady_answer, notes=notes, **for_bench)
        if self._takes_turns is None and not callable(self.cases):
            # A case that is a plain string shows that the function takes one.
            self._takes_turns = any(isinstance(case, str) for case in self.cases) or None
        self.cases = self._unambiguous(self.cases)

    def with_cases(self, cases: Iterable[Any] | Callable[[int], Any]) -> Bench:
        bench = super().with_cases(cases)
        bench.cases = self._unambiguous(bench.cases)
        return bench

    def _unambiguous(self, cases: Any) -> Any:
        """Refuses a case before it is run, where the error would pass for the harness's."""

        def checked(case: Any) -> Any:
            self._adapter.split(case[0] if self._is_chat(case) else case)
            return case

        if callable(cases):
            return lambda seed: checked(cases(seed))
        for case in cases:
            checked(case)
        return cases

    def _is_chat(self, case: Any) -> bool:
        if not _is_turns(case):
            return False
        if self._takes_turns is None:
            raise UsageError(
                f"cannot tell whether the case {brief(case)} is one input or a conversation; give "
                'hl.attach lists="whole" or lists="turns", or annotate the function\'s parameter'
            )
        return self._takes_turns


def _driver_named(name: str | None, adapter: Adapter, options: Options) -> Driver:
    for keyword in options:
        if keyword not in adapter.keywords:
            raise unknown_name("keyword", keyword, adapter.keywords)
    if name is None:
        return next(iter(adapter.drivers.values()))
    if not isinstance(name, str):
        raise UsageError(f"run takes one of {', '.join(adapter.drivers)}, or a function")
    if name not in adapter.drivers:
        raise unknown_name("way to run", name, adapter.drivers)
    return adapter.drivers[name]


def keywords_of(function: Callable[..., Any], *, after: int) -> list[str]:
    parameters = list(inspect.signature(function).parameters.values())[after:]
    return [p.name for p in parameters if p.kind is not p.VAR_KEYWORD]


def split_keywords(case: Any, main: str) -> tuple[Any, Options]:
    """A dict holds keywords of the run call, among them `main`, the input."""
    if not isinstance(case, dict):
        return case, {}
    return case.get(main), {key: value for key, value in case.items() if key != main}


def _is_turns(case: Any) -> bool:
    return type(case) is list and bool(case) and all(isinstance(turn, str) for turn in case)


def _calls(adapter: Adapter, drive: Driver, turn: Turn, later: list[str] | None) -> _Calls:
    """Makes the run calls of one case, sync or async alike: it yields what must be awaited."""
    outputs = Outputs()
    try:
        for text in [None, *(later or ())]:
            if text is not None:
                turn = adapter.next_turn(text, turn, outputs[-1])
            output = drive(turn.agent, turn.given, **turn.options)
            if inspect.isawaitable(output):
                output = yield output
            # A reply must be read to its end before the user can answer it.
            if later is not None and type(output) in STREAM_TYPES:
                output = list(output) if inspect.isgenerator(output) else (yield collected(output))
            outputs.append(output)
    except adapter.blocks as block:
        outputs.append(block)
    return outputs[0] if later is None else outputs


def _outcome(calls: _Calls, in_the_run: Callable[[], AbstractContextManager[None]]) -> Any:
    async def the_rest(pending: Awaitable[Any]) -> Any:
        with in_the_run():
            while True:
                try:
                    resume = partial(calls.send, await pending)
                except Exception as error:
                    resume = partial(calls.throw, error)
                try:
                    pending = resume()
                except StopIteration as end:
                    return end.value

    with in_the_run():
        try:
            work = the_rest(next(calls))
        except StopIteration as end:
            return end.value
    return work if loop_is_running() else run_to_end(work, keep_tasks=False)
