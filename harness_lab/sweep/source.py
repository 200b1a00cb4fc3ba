"""Where a bench came from, so that a worker can load it again."""

import hashlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import NamedTuple


class Source(NamedTuple):
    """How another process loads a bench. `file` is where this process found it."""

    target: str
    file: str | None
    checks: tuple[str, ...] = ()

    def digest(self) -> str:
        """Tells whether two processes, or two days, see the same files."""
        digest = hashlib.sha256()
        for name in filter(os.path.isfile, [self.file or "", *self.checks]):
            with Path(name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def source_in_modules(bench: object) -> Source | None:
    """Looks for a top-level name of the bench. A script comes last: importing it runs it."""
    for name, module in sorted(sys.modules.items(), key=lambda entry: entry[0] == "__main__"):
        names = dict(vars(module)) if isinstance(module, ModuleType) else {}
        file = names.get("__file__")
        for key, value in names.items() if file else ():
            if value is bench:
                in_package = names.get("__package__") and name != "__main__"
                return Source(f"{name if in_package else file}:{key}", file)
    return None
