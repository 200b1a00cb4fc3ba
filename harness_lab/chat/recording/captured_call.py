"""An HTTP call as another tool saved it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from harness_lab.recorder.calls import HttpCall, HttpReply


class CapturedCall(NamedTuple):
    """`ending` is an exception where no reply came. `times` are when it began and ended.

    `reply_lacks` says why the file does not give the reply's body, and how to get one that does.
    """

    call: HttpCall
    ending: HttpReply | BaseException
    times: tuple[float, float] | None = None
    reply_lacks: str | None = None


class CaptureFormat(NamedTuple):
    """`entries_in` gives None for a value of another format. `read` gives None for no HTTP."""

    name: str
    lacks: str
    entries_in: Callable[[Any], list[Any] | None]
    read: Callable[[Any], CapturedCall | None]
