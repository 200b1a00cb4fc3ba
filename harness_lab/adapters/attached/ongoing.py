"""What the steps of one attached run share."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


class CallIds:
    """Models make up new tool call ids on every run. Steps see ids that repeat from run to run."""

    def __init__(self) -> None:
        self._shown: dict[str, str] = {}
        self._real: dict[str, str] = {}
        self._lock = threading.Lock()

    def shown(self, real: Any, about: object = "") -> Any:
        """Made from what the call says, since parallel branches reach this in any order."""
        if not isinstance(real, str) or not real:
            return real
        with self._lock:
            if real not in self._shown:
                checksum = zlib.crc32(ascii(about).encode())
                # Letters only, or the operators that change numbers would spend themselves on ids.
                name = "call_" + "".join(chr(97 + checksum // 26**at % 26) for at in range(6))
                while name in self._real:
                    name += "x"
                self._shown[real], self._real[name] = name, real
            return self._shown[real]

    def real(self, shown: Any) -> Any:
        return self._real.get(shown, shown) if isinstance(shown, str) else shown


@dataclass(frozen=True, slots=True)
class Ongoing:
    """`place` is where in the agent the run now is, for an adapter that needs to know."""

    ids: CallIds = field(default_factory=CallIds)
    place: Any = None


ongoing: ContextVar[Ongoing | None] = ContextVar("harness_lab_attached", default=None)


def current() -> Ongoing:
    return ongoing.get() or Ongoing()


@contextmanager
def during(run: Ongoing) -> Iterator[None]:
    token = ongoing.set(run)
    try:
        yield
    finally:
        ongoing.reset(token)
