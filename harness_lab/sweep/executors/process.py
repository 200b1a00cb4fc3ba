"""A worker process as the sweep sees it: three pipes and a lifeline."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

from harness_lab.sweep.executors import protocol
from harness_lab.sweep.executors.supervisor import GRACE_SECONDS

_PIPE_BYTES = 1 << 16
# The worker is imported after the fork, so that its supervisor stays small.
_BOOT = """
import sys
sys.path[:] = sys.argv[4:]
descriptors = list(map(int, sys.argv[1:4]))
del sys.argv[1:]
from harness_lab.sweep.executors.supervisor import fork_worker
fork_worker()
from harness_lab.sweep.executors.worker import serve
serve(*descriptors)
"""


class WorkerProcess:
    def __init__(self) -> None:
        their_orders, orders = os.pipe()
        self.messages, their_messages = os.pipe()
        their_permits, self._permits = os.pipe()
        theirs = their_orders, their_messages, their_permits
        # In a session of its own, so that Ctrl-C reaches the sweep alone.
        self._supervisor = subprocess.Popen(
            [sys.executable, "-c", _BOOT, *map(str, theirs), *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=theirs,
            start_new_session=True,
        )
        for descriptor in theirs:
            os.close(descriptor)
        os.set_blocking(self.messages, False)
        self._orders = os.fdopen(orders, "wb")
        self._reader = protocol.MessageReader()
        self.connected = True

    def order(self, order: object) -> None:
        # A worker that has died is found out by reading.
        with suppress(BrokenPipeError):
            pickle.dump(order, self._orders, 5)
            self._orders.flush()

    def answer(self, permitted: bool) -> None:
        with suppress(BrokenPipeError):
            os.write(self._permits, protocol.YES if permitted else protocol.NO)

    def read(self) -> Iterator[protocol.Message]:
        """What has come so far. Raises EOFError when the worker has gone."""
        try:
            chunk = os.read(self.messages, _PIPE_BYTES)
        except BlockingIOError:
            return iter(())
        if not chunk:
            raise EOFError
        return self._reader.messages_in(chunk)

    def disconnect(self) -> None:
        """An idle worker then leaves by itself."""
        if self.connected:
            self.connected = False
            os.close(self.messages)
            os.close(self._permits)
            with suppress(BrokenPipeError):
                self._orders.close()

    def end(self, *, patiently: bool = False) -> None:
        self.disconnect()
        if patiently:
            with suppress(subprocess.TimeoutExpired):
                self._supervisor.wait(GRACE_SECONDS)
        if self._supervisor.stdin is not None:
            self._supervisor.stdin.close()

    @property
    def is_gone(self) -> bool:
        return self._supervisor.poll() is not None

    def wait(self) -> str:
        """How it ended. The supervisor passes a signal on as a shell does."""
        code = self._supervisor.wait()
        killers = {128 + number: number.name for number in signal.Signals}
        return killers.get(code, f"exit code {code}")
