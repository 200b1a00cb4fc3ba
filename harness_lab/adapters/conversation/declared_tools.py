"""Holds each conversation's tool calls to the tools that it declares itself."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from harness_lab.chat.messages import RawMessage, calls_in
from harness_lab.chat.tasks import LoggedCase
from harness_lab.chat.tools import names_every_tool
from harness_lab.checks.replies import arguments_fit, schemas_by_name
from harness_lab.checks.stock import StockCheck, on_output, reason_in, reported_as
from harness_lab.core.errors import UsageError

Entry = Callable[[list[RawMessage]], Any]

# Not read from the trace: a fault in the request's tools would then be blamed on the model.
_conversation: ContextVar[LoggedCase | None] = ContextVar("conversation", default=None)


def knowing_its_tools(loop: Entry, usual: LoggedCase | None) -> Entry:
    """The loop, with `CALLS_FIT` told of each case. `usual` stands in for a plain list."""

    def reenact(recording: list[RawMessage]) -> Any:
        token = _conversation.set(recording if isinstance(recording, LoggedCase) else usual)
        try:
            return loop(recording)
        finally:
            _conversation.reset(token)

    return reenact


@reported_as("arguments_fit")
@on_output
def _calls_fit(reply: Any) -> str | None:
    case = _conversation.get()
    if case is None or not case.tools or not calls_in(reply) or not names_every_tool(case.tools):
        return None
    check = _check_for(json.dumps(case.tools, default=str), frozenset(case.tools_that_vary()))
    return None if check is None else reason_in(check(reply))


@lru_cache(maxsize=64)
def _check_for(tools: str, varying: frozenset[str]) -> StockCheck | None:
    try:
        return arguments_fit(schemas_by_name(json.loads(tools)) | dict.fromkeys(varying, True))
    except UsageError:
        return None  # The log's own schemas are extra evidence; it can be re-enacted without them.


CALLS_FIT = {"model": {"contract": _calls_fit}}
