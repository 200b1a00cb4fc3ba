"""The bench of an attached agent."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, Protocol

from harness_lab.adapters.attached.ongoing import Ongoing, during
from harness_lab.adapters.attached.steps import Steps
from harness_lab.bench import Bench
from harness_lab.errors import UsageError, unknown_name
from harness_lab.runtime.event_loop import loop_is_running, run_to_end
from harness_lab.values.snapshot import copy_of

Driver = Callable[..., Any]
Options = dict[str, Any]

# A run may change these, so each gets its own copy, as it does of the case.
_COPIED_OPTIONS = ("deps", "context", "message_history", "usage")


class Adapter(Protocol):
    """One agent in one framework.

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
        *,
        answer: Callable[[Any], Any] | None,
        notes: Collection[str] = (),
        **for_bench: Any,
    ) -> None:
        drive = run if callable(run) else _driver_named(run, adapter, options)

        def entry(case: Any) -> Any:
            given, own_options = adapter.split(case)
            fresh = {k: copy_of(v) if k in _COPIED_OPTIONS else v for k, v in options.items()}
            agent, keywords = adapter.ready({**fresh, **own_options})
            this_run = Ongoing()
            with during(this_run):
                try:
                    output = drive(agent, given, **keywords)
                except adapter.blocks as block:
                    return block
            if not inspect.isawaitable(output):
                return output
            work = _outcome_of(output, this_run, adapter.blocks)
            return work if loop_is_running() else run_to_end(work, keep_tasks=False)

        def steady_answer(output: Any) -> Any:
            if isinstance(output, adapter.blocks):
                return {"blocked": type(output).__name__}
            with during(Ongoing()):
                return adapter.steady((answer or adapter.final)(output))

        self.steps = steps
        notes = [*notes, *steps.notes, *([steps.gaps_note] if steps.gaps else [])]
        super().__init__(entry, answer=steady_answer, notes=notes, **for_bench)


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


async def _outcome_of(
    output: Awaitable[Any], run: Ongoing, blocks: tuple[type[Exception], ...]
) -> Any:
    with during(run):
        try:
            return await output
        except blocks as block:
            return block
