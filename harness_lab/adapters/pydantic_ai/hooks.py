"""Makes steps of the capabilities that rewrite or judge what the model is about to be sent."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.agent import _AUTO_INJECT_CAPABILITY_TYPES
from pydantic_ai.capabilities import AbstractCapability, Hooks, ProcessHistory, process_history
from pydantic_ai.capabilities.hooks import _call_func

from harness_lab.adapters.attached.site import Site
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import Lens, altered
from harness_lab.adapters.pydantic_ai.calls import CONTROL_FLOW
from harness_lab.adapters.pydantic_ai.messages import HISTORY, restore_history, show_history
from harness_lab.checks.suites.messages import STAND_IN_CHECKS, history_checks
from harness_lab.core.records.check import name_of

_STEPPED_HOOKS = ("process_history", "before_model_request")
_HOOK_PREFIXES = ("before_", "after_", "wrap_", "on_", "prepare_", "compact_history")
_NO_OUTPUT = "only hooks that see the history before a model request become steps"


def stepped_capability(steps: Steps, capability: Any) -> Any:
    if isinstance(capability, ProcessHistory):
        processor = capability.processor
        site = _site(steps, name_of(processor), processor)
        if not hasattr(capability, "process_history"):
            return altered(capability, processor=_stepped_processor(site, processor))
        process = partial(_through, site, capability.process_history)
        return altered(capability, process_history=process)
    if isinstance(capability, Hooks):
        return _stepped_hooks(steps, capability)
    if type(capability).__module__.startswith("pydantic_ai."):
        if type(capability) not in _AUTO_INJECT_CAPABILITY_TYPES and _overridden(capability):
            steps.skip(f"capability {name_of(capability)}", "its hooks are the framework's code")
        return capability
    return _stepped_subclass(steps, capability)


def _stepped_processor(site: Site, processor: Any) -> Any:
    """For the older versions, which have no `process_history` hook."""
    run = partial(vars(process_history)["_run_history_processor"], processor)

    async def stepped(ctx: RunContext[Any], messages: Any) -> Any:
        return await _through(site, run, ctx, messages)

    return stepped


def stand_in(steps: Steps) -> Any:
    steps.note_stand_in()
    site = steps.declare(
        "context", "history", contract=STAND_IN_CHECKS, stand_in=True, sees=HISTORY, shows=HISTORY
    )

    async def history(messages: Any) -> Any:
        return await site.call_async(list, messages)

    return ProcessHistory(history)


def _site(steps: Steps, name: str, function: Any) -> Site:
    layer = steps.layer_of(name, default="context")
    return steps.declare(
        "hook",
        name,
        layer,
        function,
        contract=history_checks(layer),
        raises=CONTROL_FLOW,
        sees=HISTORY,
        shows=HISTORY,
    )


def _stepped_hook(steps: Steps, hook: str, name: str, function: Any, call: Any) -> Any:
    through = _through if hook == "process_history" else _through_request
    return partial(through, _site(steps, name, function), call)


async def _through(site: Site, process: Callable[..., Any], ctx: Any, messages: Any) -> Any:
    return await site.call_async(partial(process, ctx), messages)


async def _through_request(
    site: Site, hook: Callable[..., Any], ctx: Any, request_context: Any
) -> Any:
    def restore(view: Any, native: Any) -> Any:
        if not isinstance(view, list):
            return view
        return altered(native or request_context, messages=restore_history(view))

    lens = Lens(lambda request: show_history(getattr(request, "messages", request)), restore)
    return await replace(site, sees=lens, shows=lens).call_async(
        partial(hook, ctx), request_context
    )


def _stepped_hooks(steps: Steps, hooks: Any) -> Any:
    registry = {}
    for hook, entries in hooks._registry.items():
        registry[hook] = [copy.copy(entry) for entry in entries]
        for entry in registry[hook]:
            name = name_of(entry.func)
            if hook in _STEPPED_HOOKS:
                call = partial(_call_func, entry.func)
                entry.func = _stepped_hook(steps, hook, name, entry.func, call)
            else:
                steps.skip(f"{hook} hook {name}", _NO_OUTPUT)
    return altered(hooks, _registry=registry)


def _overridden(capability: Any) -> list[str]:
    return [
        hook
        for hook, default in vars(AbstractCapability).items()
        if hook.startswith((*_HOOK_PREFIXES, *_STEPPED_HOOKS))
        and getattr(type(capability), hook) is not default
    ]


def _stepped_subclass(steps: Steps, capability: Any) -> Any:
    name, methods = type(capability).__name__, {}
    for hook in _overridden(capability):
        if hook in _STEPPED_HOOKS:
            method = getattr(capability, hook)
            methods[hook] = _stepped_hook(steps, hook, f"{name}.{hook}", method, method)
        else:
            steps.skip(f"{name}.{hook}", _NO_OUTPUT)
    if not methods:
        return capability

    async def for_run(ctx: Any) -> Any:
        fresh = await capability.for_run(ctx)
        return stepped if fresh is capability else _stepped_subclass(steps, fresh)

    stepped = altered(capability, for_run=for_run, **methods)
    return stepped
