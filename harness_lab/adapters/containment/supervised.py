"""Our end of the talk with `supervisor.py`."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any


class Supervised:
    """A command that ends, with all its processes, when this is closed or our process dies."""

    def __init__(self, stdin: int | None, stdout: int | None, stderr: int | None) -> None:
        self.descriptors: list[int] = []
        self._heard = b""
        self.status: int | None = None
        self._control, theirs = socket.socketpair()
        self._control.settimeout(None)
        script = Path(__file__).with_name("supervisor.py")
        with theirs:
            theirs.settimeout(None)
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", str(script), str(theirs.fileno())],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def prepare(self, job: dict[str, Any]) -> None:
        """With a view, `descriptors` then has its two folders, and the listener if there is one."""
        self._control.sendall(json.dumps(job).encode() + b"\n")
        if job["view"] is not None:
            self._hear()
            _map_users(self._process.pid)
            self._control.sendall(b"\n")
            self._hear()

    def await_start(self) -> None:
        self._hear()

    def wait(self, timeout: float | None) -> int:
        if self.status is None:
            own_status = self._process.wait(timeout)
            try:
                self.status = int(self._hear()["status"])
            except OSError:
                self.status = own_status or 1
        return self.status

    def end(self) -> None:
        if self._process.poll() is None:
            self._control.shutdown(socket.SHUT_WR)
            self._process.wait()

    def close(self) -> None:
        self.end()
        self._control.close()
        for descriptor in self.descriptors:
            os.close(descriptor)

    def _hear(self) -> dict[str, Any]:
        while b"\n" not in self._heard:
            data, descriptors, _, _ = socket.recv_fds(self._control, 4096, 3)
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            self.descriptors += descriptors
            if not data:
                raise OSError("its supervisor ended early")
            self._heard += data
        line, _, self._heard = self._heard.partition(b"\n")
        message: dict[str, Any] = json.loads(line)
        if "error" in message:
            raise OSError(message["error"])
        return message


def _map_users(process: int) -> None:
    """Every id stands for itself. Root may say so of all ids, and another user of their own."""
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
        table = Path(f"/proc/{process}", name)
        try:
            table.write_text("".join(f"{first} {first} {size}\n" for first, _, size in ranges))
        except PermissionError:
            table.with_name("setgroups").write_text("deny")
            table.write_text(f"{own} {own} 1\n")
