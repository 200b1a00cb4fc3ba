"""Makes steps of the chat models and tools that a graph's nodes call.

A node reaches them through its own variables, so no copy of the graph can. The two base classes are
wrapped once instead; outside a node of an attached run the wrappers change nothing.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache, partial, wraps
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException
from langchain_core.tools.base import (
    FILTERED_ARGS,
    _get_runnable_config_param,
    _is_injected_arg_type,
    get_all_basemodel_annotations,
)
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore

from harness_lab.adapters.attached.flow import each_async, flowing, flowing_async
from harness_lab.adapters.attached.ongoing import current, during, ongoing
from harness_lab.adapters.attached.records import context_recorded
from harness_lab.adapters.attached.site import Site
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import Lens, altered
from harness_lab.adapters.langgraph.messages import CHAT_RESULT, CHUNKS, MESSAGES, restore
from harness_lab.adapters.langgraph.request import ModelInput, parts_of, with_parts
from harness_lab.chat.messages import read_tool
from harness_lab.checks.suites.messages import STAND_IN_CHECKS
from harness_lab.checks.suites.model import REPLY_SHAPE, reply_checks
from harness_lab.core.records.check import Check
from harness_lab.core.values.parts import fields_of


@dataclass(frozen=True, slots=True)
class GraphPosition:
    """The node or tool that is running. `prefix` begins the names of its model's steps."""

    steps: Steps
    prefix: str
    tool_layer: str = "tool"
    stands_in: bool = False
    # The arguments of the graph's tools, for a model that does not say which it was bound to.
    schemas: dict[str, Any] = field(default_factory=dict)

    def entered(self) -> AbstractContextManager[None]:
        return during(replace(current(), place=self))

    def history_site(self) -> Site:
        if not self.stands_in:
            return Site(None)
        return self.steps.declare(
            "context",
            f"{self.prefix}history",
            contract=STAND_IN_CHECKS,
            stand_in=True,
            sees=MESSAGES,
            shows=MESSAGES,
        )

    def model_site(self, offered: Any = None, shows: Lens = CHAT_RESULT) -> Site:
        bound = _schemas_in(offered)
        checks = reply_checks(bound or self.schemas, all_known=bool(bound))
        name = f"{self.prefix}model"
        return self.steps.declare(
            "model", name, contract=REPLY_SHAPE, tolerated=checks, sees=MESSAGES, shows=shows
        )

    def tool_site(self, tool: BaseTool) -> Site:
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        handled = (ToolException,) if tool.handle_tool_error else ()
        return self.steps.declare(
            "tool",
            tool.name,
            self.tool_layer,
            function,
            contract=self._return_type(tool.name, function),
            raises=(GraphBubbleUp, *handled),
            shows=MESSAGES,
        )

    def _return_type(self, name: str, function: Any) -> Check | None:
        if (declared := self.steps.return_type(name, function)) is None:
            return None

        def objection(output: Any, *call_and_trace: Any) -> str | None:
            return declared.objection(restore(output), *call_and_trace)

        return Check(declared.channel, declared.rule, objection)


def _schemas_in(offered: Any) -> dict[str, Any]:
    """Nothing, unless every bound tool is in OpenAI's or Anthropic's form."""
    listed = offered if isinstance(offered, list) else []
    tools = [tool for entry in listed if isinstance(entry, dict) and (tool := read_tool(entry))]
    if len(tools) < len(listed):
        return {}
    # A strict schema requires even the arguments that the tool has defaults for.
    return {tool.name: None if tool.strict else tool.schema for tool in tools}


@cache
def follow_models_and_tools() -> None:
    for method in ("_generate_with_cache", "_agenerate_with_cache", "stream", "astream"):
        _run_on_a_copy(BaseChatModel, method, _stepped_model)
    for method in ("run", "arun"):
        _run_on_a_copy(BaseTool, method, _stepped_tool)


def _run_on_a_copy(base: type, method: str, stepped: Callable[[Any, GraphPosition], Any]) -> None:
    original = getattr(base, method)

    @wraps(original)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = ongoing.get()
        if (
            run is not None
            and isinstance(run.place, GraphPosition)
            and "_is_stepped" not in vars(self)
        ):
            self = altered(self, _is_stepped=True, **stepped(self, run.place))
        return original(self, *args, **kwargs)

    setattr(base, method, wrapper)


def _stepped_model(model: BaseChatModel, place: GraphPosition) -> dict[str, Any]:
    """The steps call the model itself, not its copy, so its own state moves on as ever."""

    def prepared(method: str, messages: Any, a: Any, k: Any) -> tuple[Any, Any, Any]:
        """The parts come before the history, which holds the instructions too."""
        asked = ModelInput(model, messages, k)
        if changed := place.steps.cross_request(parts := parts_of(asked), place.prefix):
            asked = with_parts(asked, changed)

        def ask(given: Any) -> Any:
            return getattr(asked.model, method)(given, *a, **asked.keywords)

        return ask, asked.messages, (asked.model, parts, changed)

    def whole(method: str, shows: Lens, gather: Any, messages: Any, /, *a: Any, **k: Any) -> Any:
        ask, messages, request = prepared(method, messages, a, k)
        sent = place.history_site().call(list, messages)
        with GraphPosition(place.steps, f"{place.prefix}model:").entered():
            site = place.model_site(k.get("tools"), shows).asking(*request)
            return site.call(lambda given: gather(ask(given)), sent)

    async def whole_async(
        method: str, shows: Lens, gather: Any, messages: Any, /, *a: Any, **k: Any
    ) -> Any:
        ask, messages, request = prepared(method, messages, a, k)
        sent = await place.history_site().call_async(list, messages)
        with GraphPosition(place.steps, f"{place.prefix}model:").entered():
            site = place.model_site(k.get("tools"), shows).asking(*request)
            return await site.call_async(lambda given: gather(ask(given)), sent)

    def generate(*args: Any, **kwargs: Any) -> Any:
        return whole("_generate", CHAT_RESULT, _as_it_is, *args, **kwargs)

    async def agenerate(*args: Any, **kwargs: Any) -> Any:
        return await whole_async("_agenerate", CHAT_RESULT, _as_it_is, *args, **kwargs)

    def stream(*args: Any, **kwargs: Any) -> Iterator[Any]:
        yield from whole("_stream", CHUNKS, flowing, *args, **kwargs)

    async def astream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        reply = await whole_async("_astream", CHUNKS, flowing_async, *args, **kwargs)
        async for chunk in each_async(reply):
            yield chunk

    return {
        "_generate": wraps(model._generate)(generate),
        "_agenerate": wraps(model._agenerate)(agenerate),
        "_stream": stream,
        "_astream": astream,
        # A cached reply would skip a fault, and a damaged one would poison the cache.
        "cache": False,
        # That protocol may go round all four methods.
        "_should_use_protocol_streaming": lambda **_: False,
    }


def _as_it_is(value: Any) -> Any:
    return value


def _stepped_tool(tool: BaseTool, place: GraphPosition) -> dict[str, Any]:
    site = place.tool_site(tool)
    inside = GraphPosition(place.steps, f"{tool.name}:")

    def split(method: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The step sees the model's arguments, not the state and runtime that are injected."""
        own = tool._filter_injected_args(kwargs)
        own.pop(_get_runnable_config_param(tool._run) or "", None)
        return partial(method, **{k: v for k, v in kwargs.items() if k not in own}), own

    def recorded(work: Any) -> AbstractContextManager[None]:
        return context_recorded(place.steps, tool.name, partial(_injected, tool, work.keywords))

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        work, own = split(tool._run, kwargs)
        with inside.entered(), recorded(work):
            return site.call(work, *args, **own)

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        work, own = split(tool._arun, kwargs)
        with inside.entered(), recorded(work):
            return await site.call_async(work, *args, **own)

    return {"_run": run, "_arun": arun}


def _injected(tool: BaseTool, arguments: dict[str, Any]) -> dict[str, Any]:
    """What a tool is given beside the model's arguments. Messages have steps of their own."""
    given: dict[str, Any] = {}
    plumbing = _plumbing_of(tool) if arguments else ()
    for name, value in arguments.items():
        if isinstance(value, ToolRuntime):
            given |= {"state": value.state, "context": value.context, "store": value.store}
        elif name not in plumbing and not _are_messages(value):
            given[name] = value
    return {name: _held_by(value) for name, value in given.items() if value is not None}


def _plumbing_of(tool: BaseTool) -> set[str | None]:
    """The parameters by which LangChain passes its config, its callbacks and the call's id."""
    schema = tool.args_schema
    declared = get_all_basemodel_annotations(schema) if isinstance(schema, type) else {}
    call_ids = (
        n for n, kind in declared.items() if _is_injected_arg_type(kind, InjectedToolCallId)
    )
    return {*FILTERED_ARGS, _get_runnable_config_param(tool._run), *call_ids}


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, BaseMessage) for each in value)


def _held_by(value: Any) -> Any:
    """Only a store in memory is read: to list another would be a query of our own."""
    if isinstance(value, InMemoryStore):
        return {
            "/".join(namespace): {key: item.value for key, item in list(items.items())}
            for namespace, items in list(value._data.items())
            if items
        }
    if (fields := fields_of(value)) is not None and "messages" in fields:
        return {key: part for key, part in fields.items() if key != "messages"}
    return value
