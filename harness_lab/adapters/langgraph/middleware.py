"""The model node of a LangChain agent, whose middleware lives in its closure."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from langchain.agents import factory
from langchain.agents.middleware import AgentMiddleware, dynamic_prompt
from langchain_core.messages import SystemMessage
from langgraph.errors import GraphBubbleUp

from harness_lab.adapters.attached.site import Site
from harness_lab.adapters.attached.steps import Steps, enclosed, enclosing
from harness_lab.adapters.attached.views import Lens, altered
from harness_lab.adapters.langgraph.messages import restore, show
from harness_lab.checks.suites.messages import history_checks, is_text

Hook = Callable[[Any, Any], Any]

# LangChain's own middleware, by its module. Any other has the layer of the place where it runs.
_STOCK = "langchain.agents.middleware."
_LAYER_OF_STOCK = {"pii": "guardrail", "model_call_limit": "guardrail", "todo": "prompt"}
# These choose a model or tools, or try again; they leave the messages alone.
_STEERING_STOCK = frozenset(
    (
        *("model_retry", "model_fallback", "model_router", "model_refusal"),
        *("tool_selection", "tool_search", "provider_tool_search"),
    )
)


def layer_of_hook(method: Any, of_its_place: str) -> str:
    """A hook that declares that it may end the run is a guardrail, wherever it runs."""
    for module in _stock_modules_of(method):
        if module in _LAYER_OF_STOCK:
            return _LAYER_OF_STOCK[module]
    return "guardrail" if "end" in getattr(method, "__can_jump_to__", ()) else of_its_place


def _stock_modules_of(method: Any) -> list[str]:
    modules = (kind.__module__ for kind in type(getattr(method, "__self__", None)).__mro__)
    return [module.removeprefix(_STOCK) for module in modules if module.startswith(_STOCK)]


def _is_dynamic_prompt(method: Any) -> bool:
    code = getattr(method, "__code__", None)
    is_langchains = code is not None and code.co_filename == dynamic_prompt.__code__.co_filename
    return is_langchains and method.__code__.co_qualname.startswith("dynamic_prompt.")


def is_agents_model_node(runnable: Any) -> bool:
    return getattr(getattr(runnable, "func", None), "__module__", None) == factory.__name__


def hooks_in(chain: Any) -> list[Any]:
    """The hooks that a composed handler calls, outermost first."""
    if chain is None:
        return []
    if hasattr(chain, "__wrapped__"):
        return [chain]
    parts = enclosed(chain)
    inner = [parts[name] for name in ("single_handler", "outer", "inner") if name in parts]
    return [hook for part in inner for hook in hooks_in(part)] if inner else [chain]


def name_of_hook(hook: Any) -> str:
    owner = getattr(_method_behind(hook), "__self__", None)
    return str(getattr(owner, "name", None) or getattr(hook, "__name__", type(hook).__name__))


def _method_behind(hook: Any) -> Any:
    return getattr(hook, "__wrapped__", hook)


def model_hooks_of(node: Any) -> Any:
    return enclosed(node.func)["wrap_model_call_handler"]


def needs_event_loop(chain: Any) -> bool:
    """A middleware that wrote only the async hook leaves the base class's in the sync chain."""
    unwritten = (AgentMiddleware.wrap_model_call, AgentMiddleware.wrap_tool_call)
    return any(getattr(_method_behind(h), "__func__", None) in unwritten for h in hooks_in(chain))


def stepped_model_node(node: Any, steps: Steps, prefix: str) -> Any:
    def chained(function: Any, name: str, compose: Any, is_async: bool) -> Any:
        inside = enclosed(function)
        hooks = [_stepped(hook, steps, prefix, is_async) for hook in hooks_in(inside[name])]
        if inside["system_message"] is not None:
            site = steps.declare("prompt", f"{prefix}system_prompt", contract=is_text, shows=_TEXT)
            hooks.insert(0, partial(_with_system_prompt, site))
        return enclosing(function, **{name: compose(hooks)})

    return altered(
        node,
        func=chained(
            node.func, "wrap_model_call_handler", factory._chain_model_call_handlers, False
        ),
        afunc=chained(
            node.afunc, "awrap_model_call_handler", factory._chain_async_model_call_handlers, True
        ),
    )


def _with_system_prompt(site: Site, request: Any, handler: Any) -> Any:
    return handler(request.override(system_message=site.call(lambda: request.system_message)))


def _stepped(hook: Any, steps: Steps, prefix: str, is_async: bool) -> Hook:
    name, method = name_of_hook(hook), _method_behind(hook)
    if _is_dynamic_prompt(method):
        return _stepped_prompt(method, steps, prefix + name, steps.layer_of(name, default="prompt"))
    steers = not _STEERING_STOCK.isdisjoint(_stock_modules_of(method))
    default = "" if steers else layer_of_hook(method, "context")
    if not (layer := steps.layer_of(name, default=default)):
        steps.skip(f"middleware {name}", "it steers the model call; name it in layers to add it")
        return hook  # type: ignore[no-any-return]
    site = steps.declare(
        "hook",
        f"{prefix}{name}.wrap_model_call",
        layer,
        contract=history_checks(layer),
        raises=GraphBubbleUp,
        sees=_REQUEST,
    )
    return partial(_around_async if is_async else _around, site, hook)


def _stepped_prompt(method: Any, steps: Steps, name: str, layer: str) -> Hook:
    build = enclosed(method.__func__)["func"]
    site = steps.declare("prompt", name, layer, build, contract=is_text, shows=_TEXT_AS_GIVEN)
    call = site.call_async if inspect.iscoroutinefunction(build) else site.call
    stepped = enclosing(method.__func__, func=lambda request: call(lambda: build(request)))
    return partial(stepped, method.__self__)


def _around(site: Site, hook: Hook, request: Any, handler: Any) -> Any:
    """The step's output is the request that the hook passes on, or its failure to."""
    passed_on = []

    def pass_on(changed: Any) -> Any:
        passed_on.append(changed)
        return handler(_crossed(site, request, changed))

    try:
        return hook(request, pass_on)
    except Exception as error:
        if not passed_on:
            site.call(partial(_raise, error), request)
        raise


async def _around_async(site: Site, hook: Hook, request: Any, handler: Any) -> Any:
    passed_on = []

    async def pass_on(changed: Any) -> Any:
        passed_on.append(changed)
        return await handler(_crossed(site, request, changed))

    try:
        return await hook(request, pass_on)
    except Exception as error:
        if not passed_on:
            site.call(partial(_raise, error), request)
        raise


def _crossed(site: Site, request: Any, changed: Any) -> Any:
    # A fault that takes the place of the body leaves the lens no request to put messages into.
    shows = Lens(_show_request, lambda view, _: _restore_request(view, changed))
    return replace(site, shows=shows).call(lambda _: changed, request)


def _raise(error: Exception, _request: Any) -> NoReturn:
    raise error


def _show_request(request: Any) -> Any:
    messages = getattr(request, "messages", request)
    if isinstance(messages, list) and getattr(request, "system_message", None) is not None:
        messages = [request.system_message, *messages]
    return show(messages)


def _restore_request(view: Any, request: Any) -> Any:
    messages, system = restore(view), request.system_message
    if isinstance(messages, list):
        leads = system is not None and messages and isinstance(messages[0], SystemMessage)
        system, messages = (messages[0], messages[1:]) if leads else (None, messages)
    return request.override(system_message=system, messages=messages)


def _show_text(prompt: Any) -> Any:
    return str(prompt.text) if isinstance(prompt, SystemMessage) else prompt


def _as_system_message(text: Any, _native: Any) -> Any:
    return None if text is None else SystemMessage.model_construct(content=text)


_REQUEST = Lens(_show_request, _restore_request)
_TEXT = Lens(_show_text, _as_system_message)
_TEXT_AS_GIVEN = Lens(_show_text, lambda text, _: text)
