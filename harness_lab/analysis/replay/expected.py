"""What is expected of a replay: the recording, and the file that `--update` writes beside it."""

import gzip
import hashlib
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.compare.variation import Variation
from harness_lab.chat.recording.events import End, Program, Recording
from harness_lab.chat.recording.reading import read_recordings
from harness_lab.chat.recording.runs import grouped
from harness_lab.chat.recording.writing import tidy_lines
from harness_lab.core.errors import UsageError
from harness_lab.core.files.kinds import Kind, refuse_other_kind
from harness_lab.core.files.writing import FilePath, explaining_failure, swap_in
from harness_lab.recorder.tape import encoded


def recordings_at(path: FilePath) -> list[Recording]:
    """Those that have something to replay."""
    if found := [each for each in read_recordings(path) if each.exchanges]:
        return found
    raise UsageError(
        f"{path}: it holds no HTTP call to replay: the program made none, or these are traces. "
        f"Record with `harness-lab watch -o {path} -- COMMAND`"
    )


def the_one_to_replay(found: list[Recording]) -> Recording:
    """A file may hold several runs of the command, of which one may have been cut short."""
    return next((each for each in found if not each.incomplete), found[0])


def label_runs(recording: Recording) -> None:
    """Each event gets the name of its run, and each exchange stands for itself."""
    asking = [each for each in recording.exchanges if each.event == "model" and not each.own]
    # A tidy file has the names, which spares reading its conversations.
    if not (asking and all(each.run for each in asking)):
        for number, run in enumerate(grouped(recording).runs, 1):
            for event in run.events:
                event.run = str(number)
            run.label = None if run.events[0].test else str(number)
    for exchange in recording.exchanges:
        exchange.served = exchange.id


def save_recording(path: FilePath, recording: Recording) -> None:
    """The file is replaced only once the new one is whole. Another tool's file never is."""
    refuse_other_kind(path, Kind.RECORDING)
    content = encoded(tidy_lines(recording, recording.notes.get("proxy")))
    with explaining_failure(path):
        swap_in(path, [gzip.compress(content) if os.fspath(path).endswith(".gz") else content])


def as_a_command(recording: Recording) -> Recording:
    """One from `hl.watch` or the proxy shows no output, and is taken to have ended well."""
    if recording.program is not None:
        return recording
    began = min(event.began for event in recording.events)
    program = Program(program="", command=[], started=began, steps=recording.named_steps)
    return replace(recording, program=program, end=End(exit=0, is_assumed=True))


def expected_path(recording: FilePath, test: str | None = None) -> Path:
    """Each `test` that replays a recording expects its own."""
    name = os.fspath(recording).removesuffix(".gz").removesuffix(".jsonl")
    own = "" if test is None else "." + re.sub(r"[^\w-]+", "_", test).strip("_")
    return Path(f"{name}{own}.expected.jsonl")


def digest_of(recording: Recording) -> str:
    """Of the replies, so that a file which was saved with other line ends is the same."""
    digest = hashlib.sha256()
    for exchange in recording.exchanges:
        digest.update(exchange.reply_bytes)
    return digest.hexdigest()[:16]


@dataclass
class Expected:
    """`replay` is that of the good code, or None where only changes were accepted.

    `paced` are the runs that need their replies at the recorded pace. `file_names` are patterns
    for the files that get another name on each run.
    """

    digest: str
    replay: Recording | None = None
    paced: list[str | None] = field(default_factory=list)
    variation: Variation = field(default_factory=Variation)
    accepted: list[dict[str, Any]] = field(default_factory=list)
    file_names: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, path: Path) -> "Expected | None":
        if not path.exists():
            return None
        stored = next(iter(read_recordings(path)), Recording())
        try:
            (head,) = stored.notes["expects"]
            expected = cls(head["recording"], stored if stored.end else None, list(head["paced"]))
            expected.variation.add_rows(stored.notes.get("varies", ()))
            expected.file_names = {str(row["name"]) for row in stored.notes.get("renamed", ())}
            expected.accepted = stored.notes.get("accepted", [])
            if not all(row["id"] and row["fingerprints"] for row in expected.accepted):
                raise ValueError("an accepted change is empty")
        except (LookupError, TypeError, ValueError) as error:
            why = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UsageError(f"{path}: not a file that `replay --update` wrote: {why}") from None
        return expected

    @property
    def fingerprints(self) -> dict[str, str]:
        return {each: row["id"] for row in self.accepted for each in row["fingerprints"]}

    def accept(self, incident: Incident) -> None:
        example = incident.examples[0]
        row = {
            "event": "accepted",
            "id": incident.id,
            "layer": incident.layer,
            "what": incident.what,
        }
        row |= {"before": example.before, "after": example.after}
        self.accepted.append({**row, "fingerprints": sorted(incident.fingerprints)})

    def save(self, path: Path) -> None:
        notes = [{"event": "expects", "recording": self.digest, "paced": self.paced}]
        notes += [{"event": "varies", **row} for row in self.variation.rows()]
        notes += [{"event": "renamed", "name": name} for name in sorted(self.file_names)]
        lines = tidy_lines(self.replay or Recording(), [*notes, *self.accepted])
        with explaining_failure(path):
            swap_in(path, [encoded(lines)])
