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
    modules = [dict(vars(m)) for m in list(sys.modules.values()) if isinstance(m, ModuleType)]
    for names in sorted(modules, key=lambda names: names.get("__name__") == "__main__"):
        key = next((key for key, value in names.items() if value is bench), None)
        if key is not None and os.path.isfile(file := names.get("__file__") or ""):
            in_package = names.get("__package__") and names["__name__"] != "__main__"
            return Source(f"{names['__name__'] if in_package else file}:{key}", file)
    return None
