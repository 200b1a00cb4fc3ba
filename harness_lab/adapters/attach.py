"""`hl.attach`: a bench for an agent in a framework, or for any callable."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from harness_lab.adapters.attached.bench import Adapter, AttachedBench
from harness_lab.adapters.attached.frameworks import (
    FRAMEWORKS,
    FUNCTION,
    Framework,
    Untested,
    classes_of,
    framework_of,
)
from harness_lab.adapters.attached.named import make_named_steps
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.function.parameters import Parameters
from harness_lab.checks.suites.behaviour import behaviour_checks
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import brief
from harness_lab.runtime.modes import BARE
from harness_lab.sweep.bench import Bench, clean_runs

_BENCH_KEYWORDS = (
    "faults",
    "setup",
    "teardown",
    "max_steps",
    "strategy",
    "seed",
    "notes",
    "allow_effects",
)
# The keywords of the frameworks' run calls whose values a run may change.
_CHANGED_BY_A_RUN = ("deps", "context", "message_history", "usage")


def attach(
    agent: Any,
    *,
    cases: Iterable[Any] | Callable[[int], Any],
    layers: Mapping[str, str] | None = None,
    checks: Any = None,
    answer: Callable[[Any], Any] | None = None,
    run: str | Callable[..., Any] | None = None,
    costly: bool | None = None,
    without: Iterable[str] = (),
    lists: str | None = None,
    dicts: str | None = None,
    **options: Any,
) -> Bench:
    """A bench for any callable, or for a LangGraph, LangChain, pydantic-ai or OpenAI Agents agent.

    An agent is copied, with steps in it. A callable is called with each case, and the model calls
    that it sends over HTTP are steps.

    cases: each is the user's message as a string, a list of strings for the turns of a
        conversation, the agent's own input, or a dict of keywords for its run call.
    layers: maps a step to its layer: a step that was found, or a function by its dotted name, such
        as "app.memory.trim", which makes it a step in this bench's runs.
    answer: picks what must be right from what one run call returns.
    run: "sync", "async" or "stream", or `f(agent, input, **options)` to drive it yourself.
    costly: whether model steps are costly. By default only calls seen over HTTP are.
    without: names of steps or rules whose automatic checks are left out.
    lists: whether a case that is a list of strings is "turns", or is passed "whole". Needed for a
        callable unless its parameter is annotated, or another case is a plain string.
    dicts: whether a case that is a dict holds a callable's "keywords", or is passed "whole". Needed
        where both would fit.
    options: `hl.Bench`'s other keywords, and keywords for the callable or the framework's run call,
        such as `deps`, `context`, `config` or `run_config`.
    """
    framework = framework_of(agent) or _as_function(agent)
    is_function = framework is FUNCTION
    _refuse_unknown_choice("lists", lists, "turns")
    _refuse_unknown_choice("dicts", dicts, "keywords")
    if dicts is not None and not is_function:
        raise UsageError("dicts= is for a callable; a framework's run call says what a dict means")
    untested = Untested(framework)
    for_bench = {name: options.pop(name) for name in _BENCH_KEYWORDS if name in options}
    if is_function:
        _refuse_shared_keywords(agent, options, for_bench)
    left_out = {without} if isinstance(without, str) else set(without)
    for_bench |= {"cases": cases, "checks": [checks, behaviour_checks(left_out)], "answer": answer}
    for_bench |= {"lists": lists, "copied": () if is_function else _CHANGED_BY_A_RUN}
    are_costly = is_function if costly is None else costly
    steps = Steps(layers, left_out, are_costly, lambda value: framework_of(value) is not None)
    with untested.attaching():
        own = {"dicts": dicts} if is_function else {}
        adapter: Adapter = import_module(framework.package).Adapter(agent, steps, options, **own)
    make_named_steps(steps, costly=bool(costly), must_exist=is_function)
    bench = AttachedBench(adapter, steps, run, options, untested.running, **for_bench)
    if is_function:
        _refuse_bare_names(steps)
    steps.refuse_unknown_layer_keys(clean_runs(bench, BARE))
    return bench


def _as_function(value: Any) -> Framework:
    if ("langgraph", "StateGraph") in classes_of(value):
        raise UsageError("hl.attach takes a compiled graph; call .compile() on this one first")
    if not callable(value):
        kinds = ", ".join(framework.title for framework in (FUNCTION, *FRAMEWORKS))
        raise UsageError(
            f"hl.attach takes one of: {kinds}; not {brief(value)}. "
            "Give it the function or method that runs this"
        )
    return FUNCTION


def _refuse_unknown_choice(keyword: str, given: str | None, other: str) -> None:
    if given not in (None, "whole", other):
        raise UsageError(f'{keyword} is "{other}" or "whole", not {brief(given)}')


def _refuse_shared_keywords(
    function: Any, options: dict[str, Any], for_bench: Iterable[str]
) -> None:
    parameters = Parameters(function, options)
    bound = function.keywords if isinstance(function, partial) else {}
    for name in for_bench:
        is_input = parameters.input is not None and parameters.input.name == name
        if name in parameters.names and name not in bound and not is_input:
            raise UsageError(
                f"{name}= could be meant for the bench or for the function, which has such a "
                f"parameter; give the function its own with functools.partial(f, {name}=...)"
            )


def _refuse_bare_names(steps: Steps) -> None:
    for name in steps.unknown_layer_keys():
        if ":" not in name:
            raise UsageError(
                f"unknown step {name!r}; name a function with its module, as in 'app.{name}'"
            )
