"""Copies a compiled graph with a step in each node."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from langchain.agents.middleware import PIIDetectionError
from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError
from langchain.agents.middleware.tool_call_limit import ToolCallLimitExceededError
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.graph import START
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from harness_lab.adapters.attached.records import record_approval
from harness_lab.adapters.attached.site import Site
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.langgraph import middleware
from harness_lab.adapters.langgraph.calls import GraphPosition
from harness_lab.adapters.langgraph.messages import MESSAGES
from harness_lab.adapters.langgraph.routers import stepped_writers
from harness_lab.adapters.langgraph.updates import State
from harness_lab.chat.messages import field

_LAYER_OF_HOOK = {
    "before_agent": "guardrail",
    "before_model": "context",
    "after_model": "guardrail",
    "after_agent": "guardrail",
    "pre_model_hook": "context",
    "post_model_hook": "guardrail",
}
_REFUSALS = (PIIDetectionError, ModelCallLimitExceededError, ToolCallLimitExceededError)


class SteppedGraph:
    """`graph` is the copy. It keeps the original's config, interrupts and retry policies."""

    def __init__(self, graph: Any, steps: Steps, prefix: str = "", layer: str = "") -> None:
        self._steps, self._prefix, self._layer = steps, prefix, layer
        self._state = State(graph.builder, steps) if hasattr(graph, "builder") else None
        self._is_agent = any(middleware.is_agents_model_node(n.bound) for n in graph.nodes.values())
        self._schemas: dict[str, Any] = {}
        self._speakers: list[_Node] = []
        self.needs_event_loop = False
        if self._state is None:
            steps.skip(f"the tasks of {graph.name}", "only the entrypoint is a node")
        before = set(steps.found)
        nodes = {name: self._copy_of(name, node) for name, node in graph.nodes.items()}
        own_layers = {step.layer for name, step in steps.found.items() if name not in before}
        self._add_models(stand_in="context" not in own_layers)
        nodes = {name: self._routed(name, node) for name, node in nodes.items()}
        # A cached update would skip a fault, and a damaged one would poison the cache.
        self.graph = graph.copy({"nodes": nodes, "cache": None})

    def _routed(self, name: str, node: Any) -> Any:
        return node.copy({"writers": stepped_writers(node, self._steps, self._prefix + name)})

    def _copy_of(self, name: str, node: Any) -> Any:
        if name == START:
            return node
        runnable = node.bound
        function = getattr(runnable, "func", None)
        self.needs_event_loop |= getattr(node, "timeout", None) is not None or (
            function is None and getattr(runnable, "afunc", None) is not None
        )
        if isinstance(runnable, Pregel):
            subgraph = self._subgraph(name, runnable)
            return node.copy({"bound": subgraph, "cache_policy": None, "subgraphs": None})
        if isinstance(runnable, ToolNode):
            bound = self._tool_node(name, runnable)
        elif middleware.is_agents_model_node(runnable):
            bound = self._model_node(runnable)
        else:
            if node.subgraphs:
                self._steps.skip_inner_agent(self._prefix + name)
            bound = self._own_node(name, runnable, function or getattr(runnable, "afunc", None))
        return node.copy({"bound": bound, "cache_policy": None})

    def _layer_of(self, name: str, *other_names: str, default: str) -> str:
        return self._steps.layer_of(self._prefix + name, name, *other_names, default=default)

    def _subgraph(self, name: str, graph: Any) -> Any:
        layer = self._layer_of(name, default=self._layer)
        inner = SteppedGraph(graph, self._steps, f"{self._prefix}{name}/", layer)
        self.needs_event_loop |= inner.needs_event_loop
        if not isinstance(graph.checkpointer, bool):
            inner.graph.checkpointer = None
        return inner.graph

    def _tool_node(self, name: str, node: ToolNode) -> "_Node":
        """The tools are the steps. The node's own error handling stays outside them."""
        place = GraphPosition(
            self._steps, f"{self._prefix}{name}:", self._layer_of(name, default="tool")
        )
        for tool in node.tools_by_name.values():
            place.tool_site(tool)
            schema = tool.tool_call_schema
            self._schemas[tool.name] = schema if isinstance(schema, dict) else _json_schema(schema)
            self.needs_event_loop |= getattr(tool, "func", ...) is None
        for hook in middleware.hooks_in(node._wrap_tool_call or node._awrap_tool_call):
            self._steps.skip(
                f"{middleware.name_of_hook(hook)}.wrap_tool_call",
                "it runs around the tool's step, and has no output of its own",
            )
        self.needs_event_loop |= middleware.needs_event_loop(node._wrap_tool_call)
        return _Node(node, place)

    def _model_node(self, node: Any) -> "_Node":
        self.needs_event_loop |= middleware.needs_event_loop(middleware.model_hooks_of(node))
        stepped = middleware.stepped_model_node(node, self._steps, self._prefix)
        self._speakers.append(_Node(stepped, GraphPosition(self._steps, self._prefix)))
        return self._speakers[-1]

    def _own_node(self, name: str, runnable: Any, function: Any) -> "_Node":
        owner, _, hook = name.rpartition(".")
        is_hook = hook in _LAYER_OF_HOOK and (self._is_agent or not owner)
        default = self._layer or name
        if is_hook:
            default = middleware.layer_of_hook(function, _LAYER_OF_HOOK[hook])
        layer = self._layer_of(name, *([owner] if is_hook and owner else []), default=default)
        judges = self._is_agent and layer == "guardrail"
        site = self._steps.declare(
            "node",
            self._prefix + name,
            layer,
            function,
            contract=self._state and self._state.checks(layer, function, may_be_silent=is_hook),
            raises=GraphBubbleUp,
            is_refusal=lambda update: judges and field(update, "jump_to") == "end",
            refuses=_REFUSALS if judges else (),
            sees=MESSAGES,
            shows=MESSAGES,
        )
        place = GraphPosition(self._steps, f"{self._prefix}{name}:")
        node = _Node(runnable, place, site, self._state and partial(self._state.lens, layer))
        if not is_hook and layer not in ("context", "guardrail", "verify"):
            self._speakers.append(node)
        return node

    def _add_models(self, stand_in: bool) -> None:
        """Nodes often trim the history right where they call the model."""
        stands_in = stand_in and self._state is not None and self._state.has_history
        if stands_in:
            self._steps.note_stand_in()
        for node in self._speakers:
            node.place = replace(node.place, stands_in=stands_in, schemas=self._schemas)
            if self._is_agent:
                node.place.history_site()
                node.place.model_site()


def _json_schema(model: Any) -> Any:
    try:
        return model.model_json_schema()
    except Exception:
        return None


class _Node(Runnable[Any, Any]):
    def __init__(
        self, runnable: Any, place: GraphPosition, site: Site | None = None, lens_for: Any = None
    ) -> None:
        self.name = runnable.get_name()
        self.place = place
        self._runnable, self._site, self._lens_for = runnable, site or Site(None), lens_for

    def _site_for(self, state: Any) -> Site:
        return replace(self._site, shows=self._lens_for(state)) if self._lens_for else self._site

    @contextmanager
    def _recording_interrupts(self) -> Iterator[None]:
        try:
            yield
        except GraphInterrupt as pause:
            asker = self.place.prefix.rstrip(":/") or "model"
            for interrupt in pause.args[0]:
                record_approval(self.place.steps, asker, interrupt.value)
            raise

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        def work(state: Any) -> Any:
            with _configured(config):
                return self._runnable.invoke(state, config, **kwargs)

        with self.place.entered(), self._recording_interrupts():
            return self._site_for(input).call(work, input)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        async def work(state: Any) -> Any:
            with _configured(config):
                return await self._runnable.ainvoke(state, config, **kwargs)

        with self.place.entered(), self._recording_interrupts():
            return await self._site_for(input).call_async(work, input)


@contextmanager
def _configured(config: RunnableConfig | None) -> Iterator[None]:
    """Replay comes after the run, where `get_runtime` and its kin would find no config."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
