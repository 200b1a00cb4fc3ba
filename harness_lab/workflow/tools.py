"""The only way from a state to a tool."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from harness_lab.runtime.layer import layer, step_behind
from harness_lab.workflow.parts import (
    CHECKER,
    Tool,
    Verdict,
    compiled,
    reasons_in,
    says_no,
    verdict_on,
)
from harness_lab.workflow.store import Job, Store


class ToolRefused(Exception):
    """The tool is not bound to this state, or the arguments do not fit its schema."""


class GuardedTools:
    """A workflow's tools as steps, and the guardrail in front of them."""

    def __init__(self, tools: Iterable[Tool], tools_by_state: Mapping[str, Iterable[str]]) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self.bound = {state: tuple(names) for state, names in tools_by_state.items()}
        self.steps = {name: _as_step(tool) for name, tool in self.tools.items()}
        self._schemas = {name: compiled(tool.parameters) for name, tool in self.tools.items()}
        unbound: list[tuple[Any, ...]] = [
            (state, tool, {})
            for state, allowed in self.bound.items()
            for tool in self.tools
            if tool not in allowed
        ]
        canaries = [*unbound[:1], (next(iter(self.bound)), "", {})]
        self.check = layer("guardrail", step="check_call", canaries=canaries, **CHECKER)(
            self._check
        )

    def _check(self, state: str, tool: str, arguments: dict[str, Any]) -> Verdict:
        if tool not in self.bound[state]:
            return verdict_on([f"tool {tool!r} is not bound to state {state!r}"])
        problem = self._schemas[tool].objection(arguments)
        return verdict_on([problem and f"arguments of {tool!r} {problem}"])


def _as_step(tool: Tool) -> Callable[..., Any]:
    if step_behind(tool.function) is not None:
        return tool.function
    schema = compiled(tool.returns or {})

    def returns(result: Any) -> bool | str:
        return schema.objection(result) or True

    return layer("tool", step=tool.name, contract=returns if tool.returns else None)(tool.function)


class Toolbox:
    """What a handler gets: the tools of the job's present state."""

    def __init__(self, gate: GuardedTools, store: Store, job: Job) -> None:
        self._guarded_tools = gate
        self._store = store
        self._job = job

    @property
    def available(self) -> list[Tool]:
        """The tools that may be called in this state."""
        return [
            self._guarded_tools.tools[name] for name in self._guarded_tools.bound[self._job.state]
        ]

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """Calls a tool and logs the call. Raises `ToolRefused` if the guardrail objects."""
        verdict = self._guarded_tools.check(self._job.state, tool, arguments)
        if says_no(verdict):
            raise ToolRefused(reasons_in(verdict))
        # Written down first, so that a call which a crash interrupts can still be undone.
        written = json.dumps(arguments, ensure_ascii=False)
        self._job.checkpoints[-1].calls.append({"tool": tool, "arguments": json.loads(written)})
        self._store.save(self._job, "call", f"{tool} {written}")
        return self._guarded_tools.steps[tool](**arguments)

    def note(self, text: str) -> None:
        """Adds a line to the job's log."""
        self._store.save(self._job, "note", text)

    def undo(self) -> list[str]:
        """Reverses this state's calls, last first. Returns the tools that have no `undo`."""
        calls, lasting = self._job.checkpoints[-1].calls, []
        while calls:
            name, arguments = calls[-1]["tool"], calls[-1]["arguments"]
            undo = (
                self._guarded_tools.tools[name].undo if name in self._guarded_tools.tools else None
            )
            if undo is None:
                lasting.append(name)
            else:
                undo(**arguments)
            calls.pop()
            detail = f"{name} {json.dumps(arguments, ensure_ascii=False)}"
            self._store.save(self._job, "undone" if undo else "not undone", detail)
        return lasting
