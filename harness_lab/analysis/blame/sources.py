"""Where a change comes from: the user's repository, or a package in another version."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Package:
    """`new` is None for one that is no longer installed."""

    name: str
    old: str
    new: str | None


@dataclass(frozen=True, eq=False)
class ChangedFile:
    """`name` is relative to the repository or to site-packages. A side that lacks it is None."""

    path: Path
    name: str
    old: bytes | None
    new: bytes | None
    package: Package | None = None


@dataclass(frozen=True, eq=False)
class Source:
    files: tuple[ChangedFile, ...]
    package: Package | None = None

    @property
    def as_it_was(self) -> dict[Path, bytes | None]:
        return {file.path: file.old for file in self.files}


class Unavailable(Exception):
    """The good side of a source cannot be had. The message says why, and what would help."""
