"""Where a bench came from, so that a worker can load it again."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness_lab.sweep.engine.definition import BenchDefinition


class BenchLocation(NamedTuple):
    """Where a bench came from, so that a worker can load it again.

    `file` is where this process found `target`, and `checks` are the files added since.

    A log may be in several files.

    Whoever found the bench also supplies `reload`, so a sweep need not know the kinds of target.
    It goes to a worker by name, and returns the bench with the digest of the files found there.
    """

    target: str
    file: str | tuple[str, ...] | None
    reload: Callable[["BenchLocation"], tuple[BenchDefinition, str | None]]
    checks: tuple[str, ...] = ()

    def digest(self) -> str:
        """Tells whether two processes, or two days, see the same files."""
        digest = hashlib.sha256()
        files = self.file if isinstance(self.file, tuple) else [self.file or ""]
        for name in filter(os.path.isfile, [*files, *self.checks]):
            with Path(name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()
