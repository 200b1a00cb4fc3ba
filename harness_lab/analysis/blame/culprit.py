"""Lines that answer for an incident."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness_lab.analysis.blame.sources import Package

Role = Literal["edit", "helper", "partner"]


@dataclass(frozen=True)
class Culprit:
    """`lines` are the first and the last, in the new code. Each line of `diff` begins with - or +.

    A package whose old version cannot be had is a suspect as a whole, with no `lines`.

    confirmed: a replay without these lines lacked the incident.
    role: an `edit` was undone. A `helper` is new code that such an edit uses. A `partner` is a
        second edit, without which the first does no harm.
    uses: in a package, the new helpers that it uses and that are not listed themselves.
    """

    file: str
    lines: tuple[int, int] | None
    function: str | None
    package: Package | None
    confirmed: bool
    role: Role
    diff: tuple[str, ...]
    path: Path
    uses: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "lines": self.lines and list(self.lines),
            "function": self.function,
            "package": self.package and vars(self.package),
            "confirmed": self.confirmed,
            "role": self.role,
            "diff": list(self.diff),
            "uses": list(self.uses),
        }
