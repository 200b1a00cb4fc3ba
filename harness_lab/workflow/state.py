"""A state of a workflow, and the handler that does its work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from harness_lab.workflow.conditions import Context
from harness_lab.workflow.tools import Toolbox

Handler = Callable[[Context, Toolbox], Mapping[str, Any] | None]


@dataclass(frozen=True, slots=True)
class State:
    """One state of a workflow.

    handler: `f(context, tools)` changes the context, or returns the fields to change.
    kind: a `review` state waits for a person's decision; a `final` one ends the job.
    tools: the only tools that may be called in this state.
    retries: further attempts after the first fails.
    stable: a rollback may stop here. The start and review states are always stable.
    """

    name: str
    handler: Handler | None = None
    _: KW_ONLY
    kind: Literal["work", "review", "final"] = "work"
    tools: Sequence[str] = ()
    retries: int = 0
    stable: bool = False
