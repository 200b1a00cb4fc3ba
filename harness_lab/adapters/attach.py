"""`hl.attach`: a bench for an agent that lives in a framework."""

import re
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module, metadata
from typing import Any, NamedTuple

from harness_lab.adapters.attached.bench import Adapter, AttachedBench
from harness_lab.adapters.attached.steps import Steps
from harness_lab.bench import Bench, clean_runs
from harness_lab.checks.suites.behaviour import behaviour_checks
from harness_lab.errors import UsageError, missing_extra
from harness_lab.runtime.modes import BARE
from harness_lab.values.describe import brief

_BENCH_KEYWORDS = ("faults", "setup", "teardown", "max_steps", "strategy", "seed", "notes")


class Framework(NamedTuple):
    """`tested` gives each distribution's first tested version, and the first one past them."""

    title: str
    extra: str
    base_class: tuple[str, str]
    tested: dict[str, tuple[str, str]]


FRAMEWORKS = (
    Framework(
        "a compiled LangGraph graph or LangChain agent",
        "langgraph",
        ("langgraph", "Pregel"),
        {"langgraph": ("1.3", "1.4"), "langchain": ("1.7", "2")},
    ),
    Framework(
        "a pydantic-ai agent",
        "pydantic-ai",
        ("pydantic_ai", "Agent"),
        {"pydantic-ai-slim": ("2.82", "3")},
    ),
    Framework(
        "an OpenAI Agents agent",
        "openai-agents",
        ("agents", "Agent"),
        {"openai-agents": ("0.28", "0.29")},
    ),
)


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
    if (framework := _framework_of(agent)) is None:
        raise _not_an_agent(agent)
    _require_tested_versions(framework)
    package = import_module(f"{__package__}.{framework.extra.replace('-', '_')}")
    for_bench = {name: options.pop(name) for name in _BENCH_KEYWORDS if name in options}
    left_out = {without} if isinstance(without, str) else set(without)
    checks = [checks, behaviour_checks(left_out)]
    steps = Steps(layers, left_out, costly, lambda value: _framework_of(value) is not None)
    adapter: Adapter = package.Adapter(agent, steps, options)
    bench = AttachedBench(
        adapter, steps, run, options, cases=cases, answer=answer, checks=checks, **for_bench
    )
    steps.refuse_unknown_layer_keys(clean_runs(bench, BARE))
    return bench


def _classes_of(value: Any) -> set[tuple[str, str]]:
    """By name, so that no framework is imported to ask."""
    return {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(value).__mro__}


def _framework_of(value: Any) -> Framework | None:
    classes = _classes_of(value)
    return next((each for each in FRAMEWORKS if each.base_class in classes), None)


def _not_an_agent(value: Any) -> UsageError:
    if ("langgraph", "StateGraph") in _classes_of(value):
        return UsageError("hl.attach takes a compiled graph; call .compile() on this one first")
    kinds = ", ".join(framework.title for framework in FRAMEWORKS)
    return UsageError(
        f"hl.attach takes one of: {kinds}; not {brief(value)}. For other code use hl.Bench"
    )


def _require_tested_versions(framework: Framework) -> None:
    """The adapters reach past the public interfaces, which offer no way to alter an output."""
    for distribution, (first, past) in framework.tested.items():
        try:
            version = metadata.version(distribution)
        except metadata.PackageNotFoundError:
            raise missing_extra(framework.extra, f"attaching {framework.title}") from None
        if not _numbers(first) <= _numbers(version) < _numbers(past):
            raise UsageError(
                f"{distribution} {version} is outside the range that hl.attach is tested with: "
                f'pip install "{distribution}>={first},<{past}"'
            )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
