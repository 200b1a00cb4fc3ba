"""Does our work in the program's threads, one at a time, so that no failure of it gets out."""

import threading
from collections.abc import Callable
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import describe_error

Work = Callable[[], Any]


class _OfThisThread(threading.local):
    is_busy = False


class Guard:
    """`trouble` is told of each failure."""

    def __init__(self, trouble: Callable[[str], None]) -> None:
        self._trouble = trouble
        self._lock = threading.RLock()
        self._thread = _OfThisThread()
        self._put_off: list[Work] = []
        # For the user's callbacks, which must not run under the lock.
        self.afterwards: list[Work] = []

    @property
    def is_busy(self) -> bool:
        """Whether this thread is in the midst of our work."""
        return self._thread.is_busy

    @is_busy.setter
    def is_busy(self, busy: bool) -> None:
        self._thread.is_busy = busy

    def do(self, work: Work) -> Any:
        """What the work gives, or None if it failed."""
        if self.is_busy:
            # The garbage collector has closed a stream in the midst of other work.
            self._put_off.append(work)
            return None
        self.is_busy = True
        try:
            with self._lock:
                result = self.attempt(work)
                while self._put_off:
                    self.attempt(self._put_off.pop(0))
                afterwards, self.afterwards = self.afterwards, []
        finally:
            self.is_busy = False
        for each in afterwards:
            self.attempt(each)
        return result

    def attempt(self, work: Work) -> Any:
        """As `do`, for a part of some work whose failure should not end the rest."""
        try:
            return work()
        except UsageError as error:
            self._trouble(str(error))
        except Exception as error:
            self._trouble(f"could not follow a call: {describe_error(error)}")
