"""Starts and stops the recording of this process."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from types import FunctionType
from typing import Any

from . import calls
from .clients import hook_clients
from .effects import GUARD_VARIABLE
from .events import Events
from .exchanges import Exchanges
from .functions import when_defined
from .imports import when_imported
from .steps import Steps, verdict_only, whole_call

SETTINGS_VARIABLE = "HARNESS_LAB_WATCH"


class Recording:
    """`named` gives the layer of each function to record. `found` is told when one is defined."""

    def __init__(
        self,
        events: Events,
        named: Mapping[str, str],
        *,
        sample: float = 1.0,
        all_http: bool = False,
        found: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.events, self.steps = events, Steps(events)
        self.exchanges = Exchanges(events, all_http=all_http)
        self._is_open, self._found = True, found
        if sample < 1:
            from .sampling import Sample

            chosen = Sample(sample)
            self.exchanges.inspectors.append(chosen.keeps_request)
            events.kept_of = chosen.kept_of
        hook_clients()
        self._join(calls.observers, self.exchanges.observe)
        # The program may have a harness-lab of its own, or none.
        when_imported("harness_lab.runtime.scope", lambda m: self._join(m.outside_runs, self.steps))
        for name, layer in named.items():
            when_defined(name, partial(self._follow_named, name, layer))

    def _join(self, others: list[Any], own: Any) -> None:
        if self._is_open:
            others.append(own)
            self.steps.undo.append(partial(others.remove, own))

    def _follow_named(self, name: str, layer: str, function: FunctionType) -> None:
        if self._is_open:
            self.events.aside(partial(self.steps.follow, function, name, layer, whole_call))
            self._found(name)

    def follow_what_can_be_found(self) -> None:
        """Tools, and the functions that the program hands to a framework in a declared role."""
        from .frameworks import follow_frameworks
        from .tools import Tools

        def follow(function: FunctionType, layer: str) -> None:
            name = function.__name__
            self.events.aside(partial(self.steps.follow, function, name, layer, verdict_only, True))

        self.exchanges.inspectors.append(Tools(self.steps).look_at)
        follow_frameworks(follow)

    def close(self) -> None:
        self._is_open = False
        while self.steps.undo:
            self.steps.undo.pop()()


def start_in_command(settings: dict[str, Any]) -> None:
    """For each Python process of a command that is watched or replayed."""
    from .program import follow_program

    def leave_note(kind: str, text: str) -> None:
        """The note is in the file's name, since that may still be written on a full disk."""
        name = f"{kind} {text}".replace("/", "\u2215").encode(errors="replace")[:240]
        path = os.path.join(settings["notes"], name.decode(errors="ignore"))
        try:
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError:
            os.write(2, f"harness-lab: {text}\n".encode(errors="replace"))

    def trouble(text: str) -> None:
        from .secrets.redacting import without_secrets

        leave_note("trouble", without_secrets(text))

    if folder := os.environ.get(GUARD_VARIABLE):
        from .containing import start

        start(folder)
    leave_note("python", "ran")
    if settings["path"] is None:
        return
    events = Events(settings["path"], trouble, settings["program"])
    if wanted := os.environ.get("HARNESS_LAB_REACH"):
        from .reaching import note_what_runs

        note_what_runs(events, wanted)
    options = {"sample": settings["sample"], "found": partial(leave_note, "found")}
    recording = Recording(events, settings["program"]["steps"], all_http=True, **options)
    recording.follow_what_can_be_found()
    if folder := settings.get("trials"):
        from .trials import Trials

        trials = Trials(events, recording.exchanges, recording.steps, folder)
        if trials.plan.get("switches"):
            from .switching import Switches

            Switches(trials, events.parent.get)
    follow_program(events)
    if address := settings.get("replayer"):
        from .replaying import Replayed

        calls.interceptors.append(partial(Replayed, address, recording.exchanges))
