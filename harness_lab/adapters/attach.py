"""`hl.attach`: a bench for an agent that lives in a framework."""

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any

from harness_lab.adapters.attached.bench import Adapter, AttachedBench, Options
from harness_lab.adapters.attached.frameworks import (
    FRAMEWORKS,
    Framework,
    Untested,
    classes_of,
    framework_of,
)
from harness_lab.adapters.attached.steps import Steps
from harness_lab.bench import Bench, clean_runs
from harness_lab.checks.suites.behaviour import behaviour_checks
from harness_lab.errors import UsageError
from harness_lab.runtime.modes import BARE
from harness_lab.values.describe import brief

_BENCH_KEYWORDS = ("faults", "setup", "teardown", "max_steps", "strategy", "seed", "notes")


def attach(
    agent: Any,
    *,
    cases: Iterable[Any] | Callable[[int], Any],
    layers: Mapping[str, str] | None = None,
    checks: Any = None,
    answer: Callable[[Any], Any] | None = None,
    run: str | Callable[..., Any] | None = None,
    costly: bool = False,
    without: Iterable[str] = (),
    **options: Any,
) -> Bench:
    """A bench for a LangGraph, LangChain, pydantic-ai or OpenAI Agents agent. It runs a copy.

    cases: each is the user's message as a string, the framework's own input, or a dict of keywords
        for the framework's run call.
    layers: maps the name of a step that was found to its layer.
    answer: picks what must be right from what the framework's run call returns.
    run: "sync", "async" or "stream", or `f(agent, input, **options)` to drive the copy yourself.
    costly: marks every model step as costly.
    without: names of steps or rules whose automatic checks are left out.
    options: `hl.Bench`'s other keywords, and keywords for the framework's run call, such as
        `deps`, `context`, `config` or `run_config`.
    """
    if (framework := framework_of(agent)) is None:
        raise _not_an_agent(agent)
    untested = Untested(framework)
    for_bench = {name: options.pop(name) for name in _BENCH_KEYWORDS if name in options}
    left_out = {without} if isinstance(without, str) else set(without)
    checks = [checks, behaviour_checks(left_out)]
    steps = Steps(layers, left_out, costly, lambda value: framework_of(value) is not None)
    with untested.attaching():
        adapter = _adapter_for(framework, agent, steps, options)
    for_bench |= {"cases": cases, "checks": checks}
    bench = AttachedBench(
        adapter, steps, run, options, untested.running, answer=answer, **for_bench
    )
    steps.refuse_unknown_layer_keys(clean_runs(bench, BARE))
    return bench


def _adapter_for(framework: Framework, agent: Any, steps: Steps, options: Options) -> Adapter:
    adapter: Adapter = import_module(framework.package).Adapter(agent, steps, options)
    return adapter


def _not_an_agent(value: Any) -> UsageError:
    if ("langgraph", "StateGraph") in classes_of(value):
        return UsageError("hl.attach takes a compiled graph; call .compile() on this one first")
    kinds = ", ".join(framework.title for framework in FRAMEWORKS)
    return UsageError(
        f"hl.attach takes one of: {kinds}; not {brief(value)}. For other code use hl.Bench"
    )
