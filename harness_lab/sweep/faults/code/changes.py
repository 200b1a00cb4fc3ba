"""The lines of source files that differ from a git revision."""

import subprocess
from collections.abc import Mapping
from difflib import SequenceMatcher
from importlib.util import decode_source
from pathlib import Path

from harness_lab.core.errors import UsageError


def changed_lines(texts: Mapping[str, str], revision: str) -> dict[str, set[int]]:
    """By file, from 1. A file that the revision lacks is all new, also an untracked one.

    A file outside the repositories that know the revision has none.
    """
    paths = {file: Path(file).resolve() for file in texts}
    commits = {folder: _commit(folder, revision) for folder in {p.parent for p in paths.values()}}
    if commits and not any(commits.values()):
        raise UsageError(f"{revision!r} is no git revision of the steps' code in {min(commits)}")
    changed: dict[str, set[int]] = {file: set() for file in texts}
    for file, path in paths.items():
        if commit := commits[path.parent]:
            before = _git(path.parent, "cat-file", "blob", f"{commit}:./{path.name}")
            old, new = decode_source(before).split("\n"), texts[file].split("\n")
            for change, _, _, start, end in SequenceMatcher(None, old, new, False).get_opcodes():
                changed[file].update(range(start + 1, end + 1) if change != "equal" else ())
    return changed


def _commit(folder: Path, revision: str) -> str:
    if "\0" in revision:
        return ""
    words = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    return _git(folder, *words).decode().strip()


def _git(folder: Path, *words: str) -> bytes:
    """Nothing, where git fails."""
    try:
        done = subprocess.run(["git", *words], cwd=folder, capture_output=True, check=False)
    except OSError as error:
        raise UsageError(f"finding the changed lines needs git: {error}") from None
    return done.stdout if done.returncode == 0 else b""
