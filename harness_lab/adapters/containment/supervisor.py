"""The process that starts a contained command, and ends all of it when our socket closes.

It is run as a script, on the standard library alone, and talks in lines of JSON.
"""

import ctypes
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

_PR_SET_CHILD_SUBREAPER = 36


def _say(control: socket.socket, message: dict[str, Any], descriptors: Sequence[int] = ()) -> None:
    socket.send_fds(control, [json.dumps(message).encode() + b"\n"], descriptors)


def _enter_namespaces(control: socket.socket, job: dict[str, Any]) -> None:
    """Returns in the first process of the new namespaces, whose end is the end of all others."""
    sys.path.append(os.path.dirname(__file__))
    kernel = __import__("kernel")
    kernel.unshare()
    _say(control, {"unshared": True})
    if not control.recv(1):
        os._exit(1)
    if first := os.fork():
        os.waitpid(first, 0)
        os._exit(0)
    descriptors = kernel.enter_view(job["view"])
    kernel.raise_loopback()
    if job["listen"] is not None:
        descriptors.append(socket.create_server(("127.0.0.1", job["listen"]), backlog=512).detach())
    _say(control, {"entered": True}, descriptors)
    for descriptor in descriptors:
        os.close(descriptor)


def _start(job: dict[str, Any]) -> int:
    complaints, complain = os.pipe()
    if command := os.fork():
        os.close(complain)
        if complaint := os.read(complaints, 4096):
            raise OSError(complaint.decode())
        return command
    try:
        os.setsid()
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.chdir(job["cwd"])
        os.execvpe(job["command"][0], job["command"], job["env"])
    except OSError as error:
        os.write(complain, (error.strerror or str(error)).encode())
    finally:
        os._exit(127)


def _kill_group(command: int) -> None:
    with suppress(OSError):
        os.killpg(command, signal.SIGKILL)


def _kill_when_closed(control: socket.socket, command: int) -> None:
    with suppress(OSError):
        control.recv(1)
    _kill_group(command)


def _kill_orphans() -> None:
    """Linux hands us the processes that left the command's group, as their parents die."""
    with suppress(OSError):
        while True:
            with open(f"/proc/self/task/{os.getpid()}/children") as children:
                for child in children.read().split():
                    os.kill(int(child), signal.SIGKILL)
            os.wait()


def main(control: socket.socket) -> NoReturn:
    control.set_inheritable(False)
    with control.makefile("rb") as lines:
        job = json.loads(lines.readline())
    try:
        if job["view"] is not None:
            _enter_namespaces(control, job)
        elif sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        command = _start(job)
    except OSError as error:
        _say(control, {"error": str(error)})
        os._exit(1)
    threading.Thread(target=_kill_when_closed, args=(control, command), daemon=True).start()
    with suppress(OSError):
        _say(control, {"started": True})
    while (ended := os.wait())[0] != command:
        pass
    if job["view"] is None:
        _kill_group(command)
        _kill_orphans()
    with suppress(OSError):
        _say(control, {"status": os.waitstatus_to_exitcode(ended[1])})
    os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
