"""The parent of a worker. It ends the worker, and all that the worker started.

A worker cannot be trusted with that: it may be stuck in C, or dead. The supervisor's standard
input is a lifeline. When the sweep closes it, or is itself killed, the worker goes.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from contextlib import suppress

GRACE_SECONDS = 1.0
_PR_SET_CHILD_SUBREAPER = 36


def fork_worker() -> None:
    """Returns only in the new worker. The calling process supervises it, and exits with it."""
    if sys.platform == "linux":
        # Orphans come to this process, even those that left the worker's process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    worker = os.fork()
    if worker == 0:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return
    threading.Thread(target=_end_with_the_lifeline, args=[worker], daemon=True).start()
    ended, status = os.wait()
    while ended != worker:
        ended, status = os.wait()
    _end_descendants(worker)
    code = os.waitstatus_to_exitcode(status)
    os._exit(code if code >= 0 else 128 - code)


def _end_with_the_lifeline(worker: int) -> None:
    os.read(0, 1)
    with suppress(ProcessLookupError):
        # An interrupt first, so that the bench's tear-down gets its turn.
        os.kill(worker, signal.SIGINT)
        time.sleep(GRACE_SECONDS)
        os.kill(worker, signal.SIGKILL)


def _end_descendants(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                _kill_children()
                os.wait()


def _kill_children() -> None:
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
