"""The open runs of a watched program: which one a new conversation joins, and when one ends."""

import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from itertools import islice

from harness_lab.adapters.watching.run import MOST_CALLS, WatchedRun
from harness_lab.chat.conversations import TELLING, Conversation, Purpose, Turns
from harness_lab.chat.messages import message_text

MOST_OPEN_RUNS = 500
IDLE_SECONDS = 1800
# A call that quotes nothing of a run is its side call only this soon after it.
_SIDE_CALL_SECONDS = 60
_RECENT_RUNS = 64


class OpenRuns:
    """Oldest first. Nothing says that a conversation is over, so limits end them."""

    def __init__(self, most_bytes: int) -> None:
        self._runs: dict[WatchedRun, None] = {}
        self._most_bytes = most_bytes
        self._bytes = 0
        self._in_context: ContextVar[WatchedRun | None] = ContextVar("watched_run", default=None)
        # For frameworks that make each model call in a copy of the context.
        self._in_thread = threading.local()

    def __iter__(self) -> Iterator[WatchedRun]:
        return iter(list(self._runs))

    @property
    def here(self) -> WatchedRun | None:
        """The run that this context last worked on."""
        run = self._in_context.get()
        return run if run is not None and run.is_open else None

    @property
    def near(self) -> WatchedRun | None:
        """That, or else the one that this thread last worked on, perhaps in another task."""
        run: WatchedRun | None = self.here or getattr(self._in_thread, "run", None)
        return run if run is not None and run.is_open else None

    def touch(self, run: WatchedRun, more_bytes: int) -> None:
        self._runs.pop(run, None)
        self._runs[run] = None
        run.touched = time.monotonic()
        run.size += more_bytes
        self._bytes += more_bytes
        self._in_context.set(run)
        self._in_thread.run = run

    def remove(self, run: WatchedRun) -> None:
        del self._runs[run]
        self._bytes -= run.size

    def is_full(self, run: WatchedRun) -> bool:
        calls = len(run.recorder.trace) if run.recorder else 0
        return calls >= MOST_CALLS or run.size > self._most_bytes

    def close_surplus(self, close: Callable[[WatchedRun], None]) -> None:
        """A run that waits for a reply stays, unless it has been idle too long."""
        now = time.monotonic()
        while self._runs and now - (oldest := next(iter(self._runs))).touched > IDLE_SECONDS:
            close(oldest)
        while len(self._runs) > MOST_OPEN_RUNS or self._bytes > self._most_bytes:
            at_rest = (run for run in self._runs if not run.waiting_for_replies)
            if len(self._runs) > MOST_OPEN_RUNS:
                chosen = next(at_rest, None)
            else:
                chosen = max(at_rest, key=lambda run: run.size * (now - run.touched), default=None)
            if chosen is None:
                return
            close(chosen)

    def stuck(self, turns: Turns, purpose: Purpose) -> Conversation | None:
        """The conversation here, if it waits for results and is sent its last request again."""
        latest = self.here.latest if self.here else None
        if latest is None or not latest.awaits_results or not purpose.is_like(latest.purpose):
            return None
        return latest if turns.keys == latest.turns.keys else None

    def grown_into(self, turns: Turns, purpose: Purpose) -> Conversation | None:
        """The conversation near here whose last prompt and reply the request has as one text.

        ReAct, as first written, sends one message and adds each reply and result to its end.
        """
        run = self.near
        for conversation in reversed(run.conversations[-4:] if run else []):
            before = conversation.turns
            if turns.said and before.said and turns.keys[:-1] == before.keys[:-1]:
                old, new = (message_text(each.said[-1]).strip() for each in (before, turns))
                reply = message_text(conversation.reply).strip()
                if old and reply and new.startswith(old) and reply in new[len(old) :]:
                    return conversation if purpose.is_like(conversation.purpose) else None
        return None

    def served_by(self, turns: Turns, purpose: Purpose, instructions: str) -> WatchedRun | None:
        """The run in which a new conversation is a side call: a judge, a router, a tool's model."""
        text = "\n".join([instructions, *map(message_text, turns.said)])
        return self._served_here(text, purpose) or self._handed_over(text, purpose)

    def _served_here(self, text: str, purpose: Purpose) -> WatchedRun | None:
        run = self.near
        if run is None or run.latest is None:
            return None
        is_in_a_tool = any(c.awaits_results for c in run.conversations[-4:])
        if purpose.is_like(run.purposes[0]) and not (is_in_a_tool and len(run.purposes) > 1):
            return None
        if run is self.here and is_in_a_tool and not purpose.is_like(run.purposes[0]):
            return run if time.monotonic() - run.touched < _SIDE_CALL_SECONDS else None
        return run if run.is_quoted_in(text) else None

    def _handed_over(self, text: str, purpose: Purpose) -> WatchedRun | None:
        """A crew may give each agent a thread. Only a reply that one run alone got says whose."""
        found = []
        for run in islice(reversed(self._runs), _RECENT_RUNS):
            # Most new conversations are of the same agent, and need no search of their text.
            if run.latest is None or any(map(purpose.is_like, run.purposes)):
                continue
            reply = message_text(run.latest.reply).strip()
            if len(reply) >= TELLING and reply in text:
                found.append(run)
        return found[0] if len(found) == 1 else None
