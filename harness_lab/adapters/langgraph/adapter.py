"""Runs the copy of a graph, each time on a thread and a memory of its own."""

import copy
from typing import Any

from langchain_core.messages import HumanMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Interrupt

from harness_lab.adapters.attached.bench import Options, Turn, keywords_of, split_keywords
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import altered, replaced_within
from harness_lab.adapters.langgraph.calls import follow_models_and_tools
from harness_lab.adapters.langgraph.graph import SteppedGraph
from harness_lab.adapters.langgraph.messages import show

# Asking for "messages" makes the models stream their tokens.
_STREAM_MODES = ["values", "messages"]


class Adapter:
    blocks: tuple[type[Exception], ...] = ()

    def __init__(self, graph: Any, steps: Steps, _options: Options) -> None:
        follow_models_and_tools()
        stepped = SteppedGraph(graph, steps)
        self._graph = stepped.graph
        builder = getattr(graph, "builder", None)
        self._input_keys = list(builder.schemas[builder.input_schema]) if builder else []
        self.keywords = keywords_of(graph.invoke, after=1)
        if stepped.needs_event_loop:
            self.drivers = {"async": _ainvoke, "sync": _invoke, "stream": _astream}
        else:
            self.drivers = {"sync": _invoke, "async": _ainvoke, "stream": _stream}
        if isinstance(graph.checkpointer, BaseCheckpointSaver):
            steps.note("Each run has an empty checkpointer in memory, in place of the graph's own.")
        if graph.store is not None and not isinstance(graph.store, InMemoryStore):
            steps.note("All runs share the graph's store, so what a trial writes there stays.")

    def split(self, case: Any) -> tuple[Any, Options]:
        keys = self._input_keys
        options: Options = {}
        if keys and isinstance(case, dict) and "input" in case and "input" not in keys:
            case, options = split_keywords(case, "input")
        if "messages" in keys and isinstance(case, str | list):
            case = {"messages": [HumanMessage(case)] if isinstance(case, str) else case}
        elif isinstance(case, str) and len(keys) == 1 and keys != ["__root__"]:
            case = {keys[0]: case}
        return case, options

    def ready(self, options: Options) -> tuple[Any, Options]:
        graph = self._graph
        own: Options = {}
        if isinstance(graph.store, InMemoryStore):
            store = own["store"] = copy.copy(graph.store)
            store._data, store._vectors = copy.deepcopy((store._data, store._vectors))
        config = options.get("config") or {}
        if isinstance(graph.checkpointer, BaseCheckpointSaver):
            own["checkpointer"] = InMemorySaver(serde=graph.checkpointer.serde)
            thread = {"thread_id": "harness-lab", **config.get("configurable", {})}
            config = {**config, "configurable": thread}
        return altered(graph, **own), {**options, "config": config}

    def takes_turns(self) -> bool:
        keys = self._input_keys
        return "messages" in keys or (len(keys) == 1 and keys != ["__root__"])

    def next_turn(self, text: str, last: Turn, output: Any) -> Turn:
        """A graph with no checkpointer is given back the state that it ended in."""
        given, _ = self.split(text)
        if not last.agent.checkpointer and "messages" in given and isinstance(output, dict):
            kept = {key: output[key] for key in self._input_keys if key in output}
            given = {**kept, "messages": [*output.get("messages", ()), *given["messages"]]}
        return last._replace(given=given)

    def final(self, output: Any) -> Any:
        return output

    def steady(self, answer: Any) -> Any:
        return show(replaced_within(answer, lambda p: p.value if isinstance(p, Interrupt) else p))


def _invoke(graph: Any, given: Any, **options: Any) -> Any:
    return graph.invoke(given, **options)


async def _ainvoke(graph: Any, given: Any, **options: Any) -> Any:
    return await graph.ainvoke(given, **options)


def _stream(graph: Any, given: Any, **options: Any) -> Any:
    return _last_state(list(graph.stream(given, **_streaming(graph), **options)))


async def _astream(graph: Any, given: Any, **options: Any) -> Any:
    return _last_state([e async for e in graph.astream(given, **_streaming(graph), **options)])


def _streaming(graph: Any) -> Options:
    return {"stream_mode": _STREAM_MODES, "output_keys": graph.output_channels}


def _last_state(events: list[Any]) -> Any:
    return next((state for mode, state in reversed(events) if mode == "values"), None)
