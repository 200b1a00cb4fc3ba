"""What a sweep is asked to cover."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harness_lab.errors import UsageError, unknown_name
from harness_lab.faults.catalogue import operators_for
from harness_lab.runtime.modes import MODES, Mode, mode_named

PERSISTENCES = ("persistent", "transient", "both")

Names = str | Iterable[str] | None


@dataclass(frozen=True, slots=True)
class Coverage:
    """An empty `layers` or `faults` means no restriction."""

    modes: tuple[Mode, ...]
    seed: int = 0
    seeds: int = 1
    layers: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    persistence: str = "persistent"

    def __post_init__(self) -> None:
        if not isinstance(self.seeds, int) or self.seeds < 1:
            raise UsageError(f"seeds is how many seeds to run, 1 or more, not {self.seeds!r}")
        if self.persistence not in PERSISTENCES:
            raise unknown_name("persistence", self.persistence, PERSISTENCES)
        for name in self.faults:
            operators_for(name)

    def to_dict(self) -> dict[str, Any]:
        return {
            "modes": [mode.name for mode in self.modes],
            "seed": self.seed,
            "seeds": self.seeds,
            "layers": list(self.layers),
            "faults": list(self.faults),
            "persistence": self.persistence,
        }


def names_in(given: Names) -> tuple[str, ...]:
    """Takes a list or comma-separated text."""
    parts = given.split(",") if isinstance(given, str) else given or ()
    return tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))


def modes_in(given: str | Iterable[str | Mode] | None) -> tuple[Mode, ...]:
    chosen = names_in(given) if isinstance(given, str) else tuple(given or ())
    return tuple(dict.fromkeys(map(mode_named, chosen or MODES)))
