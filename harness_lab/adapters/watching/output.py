"""Keeps what a command prints, and passes it on as it comes."""

import os
import select
import subprocess
import threading
from contextlib import suppress

LARGEST_OUTPUT = 16 << 20


class CopiedOutput:
    """`descriptor` is for the command. Where ours is a terminal, the command's is one too."""

    def __init__(self, *, passes_on: bool) -> None:
        self._passes_on = passes_on
        self._reader, self.descriptor = _terminal() if passes_on and os.isatty(1) else os.pipe()
        self._stop, self._stopper = os.pipe()
        self._pieces: list[bytes] = []
        self._size = 0
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def lines(self) -> list[str]:
        """Once the command has ended."""
        os.close(self.descriptor)
        os.close(self._stopper)
        self._thread.join()
        os.close(self._stop)
        lines = b"".join(self._pieces).decode(errors="backslashreplace").split("\n")
        if self._size > LARGEST_OUTPUT:
            lines.append(f"<unknown rest_of_{self._size}_bytes>")
        return lines[:-1] if lines[-1] == "" else lines

    def _copy(self) -> None:
        # If our reader has left, the command must meet a broken pipe as it would without us.
        with suppress(OSError):
            while self._reader in select.select([self._reader, self._stop], [], [])[0]:
                if not (data := os.read(self._reader, 1 << 16)):
                    break
                if self._size <= LARGEST_OUTPUT:
                    self._pieces.append(data)
                self._size += len(data)
                while data and self._passes_on:
                    data = data[os.write(1, data) :]
            else:
                if self._passes_on:
                    # Something that the command left running may go on printing.
                    subprocess.Popen(["cat"], stdin=self._reader)
        os.close(self._reader)


def _terminal() -> tuple[int, int]:
    import termios

    reader, writer = os.openpty()
    settings = termios.tcgetattr(1)
    # Ours turns the line ends, so this one must not.
    settings[1] &= ~termios.OPOST
    termios.tcsetattr(writer, termios.TCSANOW, settings)
    termios.tcsetwinsize(writer, termios.tcgetwinsize(1))
    return reader, writer
