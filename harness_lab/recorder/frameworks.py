"""What agent frameworks declare: the role of a user's function, and the name of an agent.

Nothing here imports a framework. A row that does not fit the installed version finds nothing.
"""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakSet

from .imports import when_imported

# The method of a framework's class after which it holds the user's function.
_SET = "__setattr__"
_VALIDATED = "model_post_init"
_SUBCLASSED = "__init_subclass__"


class _Role(NamedTuple):
    """The module, the class, and its attributes that hold the user's functions."""

    module: str
    holder: str
    attributes: tuple[str, ...]
    layer: str
    once: str = _SET


_GUARDRAIL = ("guardrail_function",)
_RUN_FILTERS = ("call_model_input_filter", "handoff_input_filter", "handoff_history_mapper")
_ROLES = (
    _Role("agents", "InputGuardrail", _GUARDRAIL, "guardrail"),
    _Role("agents", "OutputGuardrail", _GUARDRAIL, "guardrail"),
    _Role("agents", "ToolInputGuardrail", _GUARDRAIL, "guardrail"),
    _Role("agents", "ToolOutputGuardrail", _GUARDRAIL, "guardrail"),
    _Role("agents", "Handoff", ("input_filter",), "context"),
    _Role("agents", "RunConfig", (*_RUN_FILTERS, "session_input_callback"), "context"),
    _Role("pydantic_ai._output", "OutputValidator", ("function",), "guardrail"),
    _Role("pydantic_ai.agent", "Agent", ("history_processors",), "context"),
    _Role("pydantic_ai.capabilities", "ProcessHistory", ("processor",), "context"),
    _Role(
        "pydantic_ai.capabilities",
        "AbstractCapability",
        ("process_history",),
        "context",
        _SUBCLASSED,
    ),
    _Role("langchain.agents.middleware.pii", "PIIMiddleware", ("detector",), "guardrail"),
    _Role("smolagents.agents", "MultiStepAgent", ("final_answer_checks",), "verify"),
    _Role("crewai.task", "Task", ("guardrail", "guardrails"), "guardrail", _VALIDATED),
    _Role("crewai.agent", "Agent", ("guardrail",), "guardrail", _VALIDATED),
    _Role(
        "agno.guardrails.base", "BaseGuardrail", ("check", "async_check"), "guardrail", _SUBCLASSED
    ),
    _Role(
        "google.adk.plugins.context_filter_plugin",
        "ContextFilterPlugin",
        ("_custom_filter",),
        "context",
    ),
    _Role(
        "haystack.hooks.compaction.hooks",
        "CompactionHook",
        ("compactor.compact", "compactor.compact_async"),
        "context",
    ),
    _Role("llama_index.core.memory.types", "BaseMemory", ("get", "aget"), "context", _SUBCLASSED),
    _Role(
        "autogen_core.model_context",
        "ChatCompletionContext",
        ("get_messages",),
        "context",
        _SUBCLASSED,
    ),
)
_NOT_THE_USERS = {
    *(role.module.partition(".")[0] for role in _ROLES),
    *("autogen_ext", "langchain_core"),
    *sys.stdlib_module_names,
}
_DEEPEST_WRAPPING = 10


def follow_frameworks(found: Callable[[FunctionType, str], None]) -> None:
    """Calls `found(function, layer)` once for each function that a framework is given in a role."""
    seen: WeakSet[FunctionType] = WeakSet()

    def look_at(role: _Role, holder: Any) -> None:
        for attribute in role.attributes:
            with suppress(Exception):
                held = attrgetter(attribute)(holder)
                for given in held if isinstance(held, list | tuple) else [held]:
                    if (function := _users_function(given)) is not None and function not in seen:
                        seen.add(function)
                        found(function, role.layer)

    followed: list[tuple[_Role, type]] = []

    def follow(role: _Role, module: ModuleType) -> None:
        with suppress(Exception):
            holder = vars(module)[role.holder]
            _call_after(holder, role, partial(look_at, role))
            followed.append((role, holder))

    for role in _ROLES:
        when_imported(role.module, partial(follow, role))
    # Where a framework was imported before this call, it may hold functions already.
    with suppress(Exception):
        for role, holder in _existing(followed):
            look_at(role, holder)


def _call_after(holder: Any, role: _Role, look_at: Callable[[Any], None]) -> None:
    own = vars(holder).get(role.once)
    own = getattr(own, "__func__", own)
    watched = {attribute.partition(".")[0] for attribute in role.attributes}

    def method(self: Any, /, *args: Any, **kwargs: Any) -> None:
        if own is None:
            getattr(super(holder, self), role.once)(*args, **kwargs)
        else:
            own(self, *args, **kwargs)
        if role.once != _SET or args[0] in watched:
            look_at(self)

    setattr(holder, role.once, classmethod(method) if role.once == _SUBCLASSED else method)


def _existing(followed: list[tuple[_Role, type]]) -> Iterator[tuple[_Role, Any]]:
    roles_of_instances: dict[int, _Role] = {}
    for role, holder in followed:
        for kind in _with_subclasses(holder):
            if role.once == _SUBCLASSED:
                yield role, kind
            else:
                roles_of_instances[id(kind)] = role
    for each in gc.get_objects() if roles_of_instances else ():
        if id(type(each)) in roles_of_instances:
            yield roles_of_instances[id(type(each))], each


def _with_subclasses(kind: type) -> Iterator[type]:
    yield kind
    subclasses: list[type] = type.__subclasses__(kind)
    for subclass in subclasses:
        yield from _with_subclasses(subclass)


def _users_function(given: Any) -> FunctionType | None:
    """The outermost function behind a callable that is not a framework's. A step is none."""
    for _ in range(_DEEPEST_WRAPPING):
        if not callable(given):
            break
        if isinstance(given, FunctionType):
            package = str(given.__globals__.get("__name__")).partition(".")[0]
            if package == "harness_lab":
                break
            if package not in _NOT_THE_USERS:
                return given
            given = getattr(given, "__wrapped__", None)
        elif isinstance(given, MethodType):
            given = given.__func__
        elif isinstance(given, partial):
            given = given.func
        else:
            given = getattr(given, "__wrapped__", type(given).__call__)
    return None


# By a module and a function of it that may be on the stack: where its variables hold the name.
# The first place that has one counts. With no place, what runs inside is a tool and not the agent.
_ASKERS: dict[tuple[str, str], tuple[str, ...]] = {
    (module, function): places
    for module, functions, places in (
        ("pydantic_ai.agent.abstract", ("run", "run_stream"), ("self.name",)),
        ("smolagents.agents", ("_run_stream", "_run"), ("self.name",)),
        ("smolagents.tools", ("__call__",), ()),
        # A role may be a template, which is filled from each run's inputs.
        (
            "crewai.utilities.agent_utils",
            ("get_llm_response", "aget_llm_response"),
            ("from_agent._original_role", "from_agent.role"),
        ),
        ("crewai.agent", ("execute_task",), ("self._original_role", "self.role")),
        ("crewai.tools.structured_tool", ("invoke", "ainvoke"), ()),
        ("agno.agent.agent", ("_run", "_arun", "_run_stream", "_arun_stream"), ("self.name",)),
        ("agno.agent._run", ("_run", "_arun", "_run_stream", "_arun_stream"), ("agent.name",)),
        ("agno.team.team", ("_run", "_arun", "_run_stream", "_arun_stream"), ("self.name",)),
        ("agno.team._run", ("_run", "_arun", "_run_stream", "_arun_stream"), ("team.name",)),
        ("agno.tools.function", ("execute", "aexecute"), ()),
        (
            "google.adk.flows.llm_flows.base_llm_flow",
            ("_call_llm_async",),
            ("invocation_context.agent.name",),
        ),
        ("llama_index.core.agent.workflow.function_agent", ("take_step",), ("self.name",)),
        ("llama_index.core.agent.workflow.react_agent", ("take_step",), ("self.name",)),
        ("llama_index.core.agent.workflow.codeact_agent", ("take_step",), ("self.name",)),
        (
            "autogen_agentchat.agents._assistant_agent",
            ("_call_llm", "_reflect_on_tool_use_flow"),
            ("agent_name",),
        ),
    )
    for function in functions
}
_ASKING_FUNCTIONS = frozenset(function for _, function in _ASKERS)


def agent_name(frame_or_none: FrameType | None = None) -> str | None:
    """The framework's name for the agent that is asking a model, in this thread and task."""
    on_the_stack = partial(_name_in, _stack(frame_or_none or sys._getframe(1)))
    # A graph comes last, since its node may run an agent of any other framework.
    for read in (on_the_stack, _of_agents_sdk, _of_pydantic_ai, _of_autogen, _of_langgraph):
        try:
            name = read()
        except Exception:
            continue
        if isinstance(name, str) and name.strip():
            return name.strip()
    return None


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        if frame.f_code.co_name in _ASKING_FUNCTIONS:
            yield frame
        frame = frame.f_back


def _name_in(frames: Iterator[FrameType]) -> Any:
    for frame in frames:
        places = _ASKERS.get((frame.f_globals.get("__name__", ""), frame.f_code.co_name))
        if places is not None:
            return next(filter(None, (_read(frame, place) for place in places)), None)
    return None


def _read(frame: FrameType, place: str) -> Any:
    variable, _, attributes = place.partition(".")
    with suppress(AttributeError, KeyError):
        value = frame.f_locals[variable]
        return attrgetter(attributes)(value) if attributes else value
    return None


def _of_agents_sdk() -> Any:
    """The SDK keeps its spans with tracing off too, and each knows the one that it replaced."""
    if (scope := sys.modules.get("agents.tracing.scope")) is None:
        return None
    span = scope.Scope.get_current_span()
    while span is not None and span.span_data.type not in ("function", "guardrail", "handoff"):
        if span.span_data.type == "agent":
            return span.span_data.name
        span = span._prev_span_token.old_value
    return None


def _of_pydantic_ai() -> Any:
    if (module := sys.modules.get("pydantic_ai._run_context")) is None:
        return None
    context = module.get_current_run_context()
    return None if context is None or context.tool_name else context.agent.name


def _of_autogen() -> Any:
    """Its clients send from a task of their own, for which the agent waits."""
    if "autogen_agentchat" not in sys.modules:
        return None
    wake_up, _ = sys.modules["asyncio"].current_task()._callbacks[0]
    return _name_in(reversed([*_suspended_in(wake_up.__self__.get_coro())]))


def _suspended_in(awaited: Any) -> Iterator[FrameType]:
    while awaited is not None:
        if hasattr(awaited, "cr_frame"):
            yield awaited.cr_frame
            awaited = awaited.cr_await
        else:
            # One step of an async generator has no attribute that leads to the generator.
            inner = (each for each in gc.get_referents(awaited) if hasattr(each, "ag_frame"))
            if (generator := next(inner, None)) is None:
                return
            yield generator.ag_frame
            awaited = generator.ag_await


def _of_langgraph() -> Any:
    """`create_agent`'s name, or the node's as `SUBGRAPH/NODE`."""
    module = sys.modules.get("langchain_core.runnables.config")
    if module is None or (config := module.var_child_runnable_config.get()) is None:
        return None
    metadata = config["metadata"]
    # Each part is a node and a fresh task id, or else a counter.
    parts = metadata["langgraph_checkpoint_ns"].split("|")
    nodes = [part.rpartition(":")[0] for part in parts if ":" in part]
    if nodes[-1] == "model":
        # Every `create_agent` has this node, so it names none of them.
        return metadata.get("lc_agent_name") or "/".join(nodes[:-1])
    return "/".join(nodes)
