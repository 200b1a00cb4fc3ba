"""What a recording knows of a run and of a call, beyond their values."""

import os
import platform
import tempfile
import time
from typing import Any, NamedTuple


class RunFacts(NamedTuple):
    """When and where a run took place. Times are seconds since 1970."""

    began: float
    ended: float
    utc_offset: int = 0
    folder: str | None = None
    temp: str | None = None
    host: str | None = None

    @classmethod
    def since(cls, began: float) -> "RunFacts":
        """Of this process, up to now."""
        offset, temp = time.localtime().tm_gmtoff, tempfile.gettempdir()
        return cls(began, time.time(), offset, os.getcwd(), temp, platform.node())


class Recorded(NamedTuple):
    """Of one call.

    agent: the framework's name for the agent that made it, or else how its instructions begin.
    role: for a call beside the main conversation, the layer that it serves.
    served: in a replay, the recorded exchange that answered it.
    request: the body as it was sent, and `reply` the same for the reply.
    is_abandoned: the program gave it up before it ended.
    is_found: nobody named this function, so another recording may not have found it.
    is_sent: the model was sent this function's result, which is a call of its own.
    is_own: it went to a server of the program's own.
    doubt: why a replay could not tell how to answer it.
    """

    began: float
    ended: float
    agent: str | None = None
    role: str | None = None
    served: str | None = None
    request: Any = None
    reply: Any = None
    is_abandoned: bool = False
    is_found: bool = False
    is_sent: bool = False
    is_own: bool = False
    doubt: str | None = None
