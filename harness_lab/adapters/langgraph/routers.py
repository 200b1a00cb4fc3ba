"""Makes a step of the user's function on each conditional edge."""

from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphBubbleUp
from langgraph.graph._branch import BranchSpec

from harness_lab.adapters.attached.site import Site
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import altered
from harness_lab.adapters.langgraph.messages import MESSAGES


def stepped_writers(node: Any, steps: Steps, name: str) -> list[Any]:
    """The writers of the node `name`. Its conditional edges are among them."""
    return [_stepped(writer, steps, name) for writer in node.writers]


def _stepped(writer: Any, steps: Steps, name: str) -> Any:
    branch = getattr(getattr(writer, "func", None), "__self__", None)
    if not isinstance(branch, BranchSpec):
        return writer
    function = getattr(branch.path, "func", None) or getattr(branch.path, "afunc", None)
    if (getattr(function, "__module__", None) or "").startswith(("langchain.", "langgraph.")):
        return writer
    site = steps.declare(
        "router",
        f"{name}@route",
        None,
        function,
        raises=GraphBubbleUp,
        origin="derived",
        sees=MESSAGES,
        shows=MESSAGES,
    )
    own = branch._replace(path=_Router(branch.path, site))
    return altered(writer, func=own._route, afunc=own._aroute)


class _Router(Runnable[Any, Any]):
    def __init__(self, path: Any, site: Site) -> None:
        self._path, self._site = path, site

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return self._site.call(partial(self._path.invoke, config=config), input)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return await self._site.call_async(partial(self._path.ainvoke, config=config), input)
