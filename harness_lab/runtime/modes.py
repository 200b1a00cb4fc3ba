"""What each mode adds to the harness."""

from dataclasses import dataclass
from typing import Literal

from harness_lab.core.errors import unknown_name


@dataclass(frozen=True, slots=True)
class Mode:
    """How much of its checks a harness applies in a run.

    `observes` False leaves only what the harness surfaces by itself.

    `checked_layers` then names layers whose exit checks apply all the same. `explains` False
    spares what only people read: the wording of a verdict or a difference, turns and sources.
    `enforces` False reports a failed check or a timeout and lets the run go on, so that one
    alarm hides no other.
    """

    name: str
    observes: bool = False
    replay: Literal["never", "after_verdict", "when_noticed", "always"] = "never"
    canaries: bool = False
    checked_layers: frozenset[str] = frozenset()
    explains: bool = True
    enforces: bool = True

    @property
    def alertness(self) -> tuple[bool, ...]:
        """Orders modes by how much they do to notice a fault."""
        return self.observes, self.replay == "always", self.replay != "never", self.canaries


BARE = Mode("bare")
MODES = {
    mode.name: mode
    for mode in (
        BARE,
        Mode("contract", observes=True),
        Mode("full", observes=True, replay="when_noticed"),
        Mode("hardened", observes=True, replay="always", canaries=True),
    )
}


def mode_named(mode: str | Mode) -> Mode:
    if isinstance(mode, Mode):
        return mode
    if mode not in MODES:
        raise unknown_name("mode", str(mode), MODES)
    return MODES[mode]
