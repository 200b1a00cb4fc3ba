"""Keeps the replies of costly steps between sweeps: a folder with one JSON file for each."""

import hashlib
import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from harness_lab.chat.messages import field
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.core.errors import UsageError
from harness_lab.core.files.reading import check_version
from harness_lab.core.files.writing import FilePath, explaining_failure, write_cached
from harness_lab.core.migrations import cached_reply
from harness_lab.core.records.step import Step
from harness_lab.core.values.codec import NotPlain, from_data, to_data
from harness_lab.core.values.plain import to_plain
from harness_lab.core.values.replies import Asked, Occurrences, ReplyStore
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.recorder.effects.stack import is_users
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.recorder.secrets.scrubbing import Redacted, json_scrubber
from harness_lab.sweep.engine.reuse.dependencies import Settings, dependencies_of_a_sweep, digest_of
from harness_lab.sweep.engine.reuse.reads import unheard
from harness_lab.sweep.engine.reuse.settings import with_inner

FORMAT = 1
# These refusals are about the request itself, so they would come again.
_LASTING_REFUSALS = (400, 413, 422)
_LOCAL_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+")
_BROKEN = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class ReplyCache(ReplyStore[Snapshot]):
    """Keeps the replies of costly steps in a folder, for later sweeps.

    Each occurrence of a request has its own reply, so a model varies as much as it did live.

    Cases, seeds and trials share no reply. That also keeps workers out of each other's files.
    A reply names a file of what it rests on, and is used only while all of that is unchanged.
    """

    def __init__(self, folder: FilePath) -> None:
        super().__init__()
        self._folder = Path(folder)
        self._dependencies = dependencies_of_a_sweep()
        with explaining_failure(folder):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
        self._settings: dict[str, Settings] = {}
        # By step and file of dependencies: whether they are unchanged.
        self._hold: dict[tuple[str, str], bool] = {}
        self._case = ""
        self._outside_trials = Occurrences()
        # The steps with a reply that was not kept, and why.
        self.not_kept: dict[str, str] = {}

    def start_case(self, seed: int, case: Any) -> None:
        self._case = _digest([seed, case])
        self._outside_trials = Occurrences()

    def asked(self, step: Step, inputs: Any, trial: str | None, seen: Occurrences) -> Asked:
        """The next occurrence of this request. `seen` counts those of the trial."""
        asked = step.sent_with if step.sent_with is not None else list(_written_in(step.body))
        request = _digest([self._dependencies.target, self._case, trial, step.name, asked, inputs])
        if (name := without_secrets(step.name)) not in self._settings:
            # An adapter's body holds the state of one run, and its request says what it sends.
            code = step.code
            is_own = code is not None and is_users(code.co_filename)
            self._settings[name] = Settings(self._dependencies, step.body if is_own else None)
        return (self._outside_trials if trial is None else seen).take(request)

    def _file_of(self, asked: Asked) -> Path:
        request = str(asked.request)
        return self._folder / request[:2] / f"{request[2:40]}-{asked.occurrence + 1}.json"

    def _stored(self, asked: Asked) -> Snapshot | None:
        """None where the reply is not there, is stale or cannot be rebuilt. It is asked again."""
        try:
            document = _document_in(self._file_of(asked))
            is_fresh = self._still_hold(document["step"], document["rests_on"])
            return Snapshot(from_data(cached_reply(document["reply"]))) if is_fresh else None
        except UsageError:
            raise
        except (OSError, *_BROKEN):
            return None

    def _still_hold(self, step: str, name: str) -> bool:
        if (step, name) not in self._hold:
            stored = _document_in(self._file_of_dependencies(name))["dependencies"]
            self._hold[step, name] = not self._dependencies.changed(stored, self._settings[step])
        return self._hold[step, name]

    def _file_of_dependencies(self, name: str) -> Path:
        return self._folder / "dependencies" / name

    def keep(self, asked: Asked, step: str, reply: Any) -> None:
        file = self._file_of(asked)
        if _may_pass(reply):
            return
        try:
            data = to_data(reply)
            from_data(data)
        except _BROKEN as error:
            self.not_kept[step] = str(error) if isinstance(error, NotPlain) else "it is not data"
            return
        texts = reply.completion if isinstance(reply, ModelReply) else None
        # A redacted reply would be another reply.
        if json_scrubber()([data, texts]) != [data, texts]:
            self.not_kept[step] = "it holds a secret, or a number that JSON lacks"
            return
        step = without_secrets(step)
        digests = {**self._dependencies.current(), **self._settings[step].current()}
        name = digest_of(sorted(digests.items()))
        if not self._hold.get((step, name)):
            _store(self._file_of_dependencies(name), {"dependencies": Redacted(digests)})
            self._hold[step, name] = True
        _store(file, {"step": step, "reply": data, "rests_on": name})


def _document_in(file: Path) -> Any:
    with unheard():
        document = json.loads(file.read_bytes())
    version = document["format"]
    if isinstance(version, int) and version > FORMAT:
        check_version(document, file, "cached reply", FORMAT)
    return document


def _store(file: Path, document: dict[str, Any]) -> None:
    with unheard():
        write_cached(file, {"format": FORMAT, **document})


def _may_pass(reply: Any) -> bool:
    """Whether it is an error that need not come again, such as a rate limit or a wrong key."""
    for status in (field(reply, "status"), field(reply, "status_code")):
        if isinstance(status, int) and 400 <= status < 600:
            return status not in _LASTING_REFUSALS
    if isinstance(reply, ModelReply):
        cut = reply.streamed and reply.finish_reason is None
        return cut or reply.message is None or bool(field(reply.completion, "error"))
    return bool(field(reply, "error"))


def _digest(value: Any) -> str:
    text = json.dumps(json_scrubber()(to_plain(value)), sort_keys=True)
    return hashlib.sha256(_LOCAL_PORT.sub("", text).encode()).hexdigest()


def _written_in(body: Any) -> Iterator[Any]:
    """A step's code, with the texts and fractions that it names: a prompt, a model, a setting.

    These are read at each call, since a run may have set them. Whole numbers and containers are
    left out, since they may count its calls.
    """
    function = inspect.unwrap(getattr(body, "__func__", body))
    if not inspect.isfunction(function):
        return
    yield function.__defaults__, function.__kwdefaults__
    named = []
    for code in with_inner(function.__code__):
        constants = [part for part in code.co_consts if not isinstance(part, CodeType)]
        yield code.co_code.hex(), code.co_names, constants
        named += [function.__globals__.get(name) for name in code.co_names]
    for cell in function.__closure__ or ():
        try:
            named.append(cell.cell_contents)
        except ValueError:
            continue
    yield [value for value in named if isinstance(value, str | float)]
