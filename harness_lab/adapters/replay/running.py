"""One replay of a command: contained, with no key, and recorded anew."""

import os
import select
import signal
import stat
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from harness_lab.adapters.containment import contained
from harness_lab.adapters.proxy.command.proxied import ProxiedReplay
from harness_lab.adapters.replay.live import Live
from harness_lab.adapters.replay.matching import FindIds, Match, Matcher
from harness_lab.adapters.replay.server import Replayer
from harness_lab.adapters.watching.command import RecordedCommand
from harness_lab.adapters.watching.output import CopiedOutput
from harness_lab.chat.recording.events import Recording, TestOutcome
from harness_lab.chat.recording.reading import read_recordings
from harness_lab.core.errors import UsageError
from harness_lab.recorder.tape import cleaned

# An SDK that is given none refuses to start.
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY")
_KEYS_OF_AWS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
# `git status` writes it or not by the times of files, and it holds those times.
_GIT_INDEX = ".git/index"
_DUMMY = "dummy"
_LEAST_TIMEOUT = 300.0
_LAST_ERRORS = 4000
NOT_REACHED = (
    "no Python process of the command could be answered: none ran, or it ignores PYTHONPATH. "
    "For another language, record with `watch --proxy`"
)


class Replayed(NamedTuple):
    """`errors` is the end of what the command wrote to standard error."""

    recording: Recording
    errors: str
    timed_out: bool


@dataclass(frozen=True)
class Replay:
    """A command with the recording that answers it. Its events must have their `run`."""

    recording: Recording
    command: Sequence[str]
    find_ids: FindIds
    steps: Mapping[str, str] = field(default_factory=dict)
    allow_effects: bool = False
    timeout: float | None = None
    live: Live | None = None

    def run(
        self,
        paced: Collection[str | None] = (),
        replaced: Mapping[Path, bytes | None] = {},
        variables: Mapping[str, str] = {},
        timeout: float | None = None,
    ) -> Replayed:
        """`paced` is as for `Replayer`, and `replaced` as for `contained`."""
        with tempfile.TemporaryDirectory(prefix="harness-lab-") as name:
            folder = Path(name).resolve()
            path, is_proxied = str(folder / "recording"), self.is_proxied
            run = RecordedCommand(self.command, path, folder, self.steps, through_proxy=is_proxied)
            Path(run.path).touch(0o600)
            matcher = Matcher(self.recording, self.find_ids)
            replayer = Replayer(self.recording, matcher, paced, self.live)
            environment = {**self.defaults(), **run.environment(replayer=str(folder / "replayer"))}
            proxy = ProxiedReplay(run, self.recording, folder / "replayer") if is_proxied else None
            with replayer.serving(folder / "replayer"), tempfile.TemporaryFile() as errors:
                status, output, effects = self._contained(
                    {**environment, **variables}, folder, errors, replaced, proxy, timeout
                )
                errors.seek(max(0, errors.seek(0, os.SEEK_END) - _LAST_ERRORS))
                said = errors.read().decode(errors="replace")
            if not (is_proxied or run.noted("python")):
                raise UsageError(NOT_REACHED)
            found = read_recordings(run.path, lambda *_: None)
            ending = -int(signal.SIGKILL) if status is None else status
            replayed = run.completed(found, ending, cleaned(output))
        _note_matches(replayed, replayer.matches)
        if not any(event.test for event in self.recording.events):
            _free_from_tests(replayed)
        if effects is not None and replayed.end is not None:
            kept = {name: each for name, each in effects.items() if not name.endswith(_GIT_INDEX)}
            replayed.effects, replayed.end.has_effects = cleaned(kept), True
        return Replayed(replayed, said, status is None)

    def _contained(
        self,
        environment: dict[str, str],
        folder: Path,
        errors: IO[bytes],
        replaced: Mapping[Path, bytes | None],
        proxy: ProxiedReplay | None,
        timeout: float | None,
    ) -> tuple[int | None, list[str], dict[str, object] | None]:
        """Its status, which is None if it did not end, its output, and any effects."""
        copied, status, effects = CopiedOutput(passes_on=False), None, None
        try:
            with (
                piped_input() as given,
                contained(
                    self.command,
                    env=proxy.environment(environment) if proxy else environment,
                    shared=folder,
                    stdin=given,
                    stdout=copied.descriptor,
                    stderr=errors.fileno(),
                    allow_effects=self.allow_effects,
                    replaced=replaced,
                    listen=proxy.port if proxy else None,
                ) as box,
                proxy.answering(box) if proxy else nullcontext(),
            ):
                status = box.wait(timeout or self.seconds)
                if box.stopped_at is not None:
                    raise UsageError(box.stopped_at)
                effects = box.effects() if box.how == "namespaces" else None
        except subprocess.TimeoutExpired:
            pass
        finally:
            output = copied.lines()
        return status, output, effects

    @property
    def is_proxied(self) -> bool:
        return self.recording.program is not None and self.recording.program.through_proxy

    @property
    def seconds(self) -> float:
        events = self.recording.events
        took = max((e.ended for e in events), default=0) - min((e.began for e in events), default=0)
        return self.timeout or _LEAST_TIMEOUT + 3 * took

    def defaults(self) -> dict[str, str]:
        """A dummy for each key that is missing, and one order for Python's sets."""
        exchanges = self.recording.exchanges
        keys = [*_KEYS, *(name for each in exchanges for name in each.variables)]
        if any("/model/" in each.url and each.event == "model" for each in exchanges):
            keys += _KEYS_OF_AWS
        return dict.fromkeys(keys, _DUMMY) | {"PYTHONHASHSEED": "0"}


@contextmanager
def piped_input() -> Iterator[int]:
    with tempfile.TemporaryFile() as copy:
        copy.write(_piped_to_us())
        copy.seek(0)
        yield copy.fileno()


@cache
def _piped_to_us() -> bytes:
    """It is kept, since the command may run several times."""
    try:
        kind = os.fstat(0).st_mode
    except OSError:
        return b""
    if stat.S_ISREG(kind) or (stat.S_ISFIFO(kind) and select.select([0], [], [], 0)[0]):
        with open(0, "rb", closefd=False) as given:
            return given.read()
    return b""


def _note_matches(replayed: Recording, matches: list[Match]) -> None:
    """Each request says which recorded one it stands for, and so in which run it is."""
    without_a_twin: set[str | None] = set()
    for event in replayed.exchanges:
        if event.served is None:
            continue
        match, event.served = matches[int(event.served)], None
        event.doubt = None if event.cancelled else match.doubt
        # A borrowed reply has a tool repeat the call of the conversation that lent it.
        is_borrowed = event.event != "model" and event.after in without_a_twin
        if match.recorded is not None and not (match.is_extra or is_borrowed):
            event.served, event.run = match.recorded.id, match.recorded.run
        elif match.is_extra and not match.is_repeated:
            without_a_twin.add(event.id)


def _free_from_tests(replayed: Recording) -> None:
    """A conversation that was recorded outside any test is the same one inside a test."""
    for event in replayed.events:
        if not isinstance(event, TestOutcome):
            event.test = None
