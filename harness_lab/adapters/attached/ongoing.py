"""What the steps of one attached run share."""

import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

# A reply that is reused has such ids already. It keeps them, as the live one did.
_SHOWN = re.compile(r"call_[a-z]{6}x*")


def _name_for(about: object) -> str:
    """Letters only, or the operators that change numbers would spend themselves on ids."""
    checksum = zlib.crc32(ascii(about).encode())
    return "call_" + "".join(chr(97 + checksum // 26**at % 26) for at in range(6))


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
                name = real if _SHOWN.fullmatch(real) else _name_for(about)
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
