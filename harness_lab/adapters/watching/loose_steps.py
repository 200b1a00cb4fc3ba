"""The calls of the user's own steps, until it is clear which run they belong to.

A prompt builder or a trimmer runs before the request that shows whose conversation it serves.
"""

import json
import re
import sys
import threading
from collections import deque
from collections.abc import Hashable
from typing import Any, NamedTuple

from harness_lab.adapters.watching.run import WatchedRun, WatchingRecorder
from harness_lab.chat.messages import RawMessage
from harness_lab.core.values.plain import to_outline

_MOST_LOOSE = 256
_WORD = re.compile(r"\w+")


def place_here() -> Hashable:
    """The thread and the task that this code runs in."""
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    return threading.get_ident(), id(asyncio.current_task(loop)) if asyncio and loop else None


class _Loose(NamedTuple):
    recorder: WatchingRecorder
    place: Hashable
    # The run that its thread or task worked on last, which gets it if no request claims it.
    after: WatchedRun | None


class LooseSteps:
    """Each outermost call has a recorder of its own, which a run adopts."""

    def __init__(self) -> None:
        self._waiting: deque[_Loose] = deque(maxlen=_MOST_LOOSE)

    def add(self, recorder: WatchingRecorder, after: WatchedRun | None) -> None:
        self._waiting.append(_Loose(recorder, place_here(), after))

    def claim_for(self, run: WatchedRun, messages: list[RawMessage], instructions: str) -> None:
        """Gives the run the calls that led to its new request."""
        if not self._waiting:
            return
        here = place_here()
        own = [loose for loose in self._waiting if loose.place == here]
        # What judged or used the last run's answer is that run's.
        for at in reversed(range(len(own))):
            before = own[at].after
            if before is not None and before is not run and _follows(own[at], before):
                self._give(own[: at + 1], before)
                own = own[at + 1 :]
                break
        self._give(own, run)
        # Frameworks run a tool or a hook in another thread or task than the model call.
        sent = _words([instructions, messages]) if self._waiting else set()
        names = {call.step for loose in own for call in loose.recorder.trace[:1]}
        for loose in list(self._waiting):
            call = next(iter(loose.recorder.trace), None)
            if call is None or call.finished is None or call.step in names:
                continue
            made = _words(call.inputs.restore() if call.layer == "tool" else call.output)
            if loose.after in (None, run) and made and made <= sent:
                self._give([loose], run)
                names |= set() if call.layer == "tool" else {call.step}

    def leave_to(self, run: WatchedRun) -> None:
        """As the run ends, it gets the calls that came after its last request."""
        self._give([loose for loose in self._waiting if loose.after is run], run)

    def _give(self, chosen: list[_Loose], run: WatchedRun) -> None:
        for loose in chosen:
            self._waiting.remove(loose)
            if loose.recorder.run is None:
                run.adopt(loose.recorder)


def _follows(loose: _Loose, run: WatchedRun) -> bool:
    call = next(iter(loose.recorder.trace), None)
    if call is None or run.latest is None or call.layer in ("prompt", "context", "model"):
        return False
    said = _words((run.latest.reply or {}).get("content"))
    return call.layer == "verify" or bool(said and said <= _words(call.inputs.restore()))


def _words(value: Any) -> set[str]:
    """Those of its texts and numbers. Keys differ from one dialect to the next."""
    found: set[str] = set()
    pending = [to_outline(value)]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            pending += [part["content"]] if "content" in part else part.values()
        elif isinstance(part, list):
            pending += part
        elif part is not None and not str(part).startswith("<"):
            found.update(_WORD.findall(part if isinstance(part, str) else json.dumps(part)))
    return found
