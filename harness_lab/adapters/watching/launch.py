"""Runs a command for `harness-lab watch`, and leaves its recording in the file."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from harness_lab.adapters.proxy.command.proxied import forwarded
from harness_lab.adapters.watching.command import RecordedCommand
from harness_lab.adapters.watching.output import CopiedOutput
from harness_lab.chat.recording.events import Recording
from harness_lab.chat.recording.reading import read_recordings
from harness_lab.chat.recording.runs import grouped
from harness_lab.chat.recording.writing import ending_lines, tidy_lines
from harness_lab.core.errors import UsageError
from harness_lab.core.files.watched_file import WatchedFile
from harness_lab.core.files.writing import explaining_failure, is_added_to, is_descriptor, private
from harness_lab.recorder.tape import cleaned, encoded

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


class Watched(NamedTuple):
    """`status` is negative where a signal ended the command. `found` has the named steps."""

    status: int
    recording: Recording
    is_stored: bool
    ran_python: bool
    found: list[str]
    troubles: list[str]


def run_watched(
    command: Sequence[str],
    output: str | None,
    steps: Mapping[str, str],
    sample: float = 1.0,
    *,
    through_proxy: bool = False,
) -> Watched:
    """The command has our standard input and error, and gets the signals that we are sent."""
    with tempfile.TemporaryDirectory(prefix="harness-lab-") as name, ExitStack() as stack:
        is_direct = output is not None and not (is_added_to(output) or is_descriptor(output))
        path = os.path.abspath(output) if output and is_direct else os.path.join(name, "recording")
        run = RecordedCommand(command, path, Path(name), steps, through_proxy=through_proxy)
        plain = run.environment(sample)
        with forwarded(run, plain) if through_proxy else nullcontext(plain) as environment:
            file = stack.enter_context(closing(WatchedFile(path)))
            os.close(private(path, os.O_CREAT))
            status, printed = _run(command, environment)
        found = read_recordings(path, lambda *_: None)
        recording = run.completed(found, status, printed)
        troubles = run.troubles
        is_stored = False
        try:
            is_stored = _store(file, run, recording)
            if output and not is_direct:
                with explaining_failure(output), open(output, "ab") as stream:
                    stream.write(Path(path).read_bytes())
        except UsageError as error:
            troubles.append(f"the recording is incomplete: {error}")
        ran_python, is_stored = bool(run.noted("python")), is_stored and output is not None
        return Watched(status, recording, is_stored, ran_python, run.noted("found"), troubles)


def _run(command: Sequence[str], environment: dict[str, str]) -> tuple[int, list[str]]:
    copied = CopiedOutput(passes_on=True)
    try:
        process = subprocess.Popen(
            command, env=environment, stdout=copied.descriptor, close_fds=False
        )
    except OSError as error:
        copied.lines()
        raise UsageError(f"cannot run {command[0]!r}: {error.strerror}") from None
    with _passing_signals_to(process):
        return process.wait(), copied.lines()


def _store(file: WatchedFile, run: RecordedCommand, recording: Recording) -> bool:
    """A command that did nothing of note, as after a typo, leaves earlier runs as they are."""
    id = run.program.program
    is_worth_keeping = bool(grouped(recording).runs) or not file.held_earlier_runs

    def is_only_ours(added: bytes) -> bool:
        processes = (line for line in added.splitlines() if b'"event":"process"' in line[:80])
        return all(f'"program":"{id}"'.encode() in line for line in processes)

    tidy = encoded(tidy_lines(recording, run.notes)) if is_worth_keeping else b""
    if not file.replace_added(tidy, is_only_ours) and is_worth_keeping:
        ending = [{**line, "program": id} for line in (*run.notes, *ending_lines(recording))]
        file.append(encoded(cleaned([*([] if recording.events else [run.opening]), *ending])))
    if is_worth_keeping:
        file.drop_earlier_runs()
    return is_worth_keeping


@contextmanager
def _passing_signals_to(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    def pass_on(number: int, _frame: Any) -> None:
        if signal.Signals(number).name not in ("SIGINT", "SIGQUIT") or not _has_the_keyboard():
            process.send_signal(number)

    before = {}
    # Only the main thread may set a handler.
    with suppress(ValueError):
        for number in filter(None, (getattr(signal, name, None) for name in _PASSED_ON)):
            before[number] = signal.signal(number, pass_on)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_the_keyboard() -> bool:
    """A terminal sends Ctrl-C to the command as well, which must not get it twice."""
    for descriptor in (0, 1, 2):
        with suppress(OSError, AttributeError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
