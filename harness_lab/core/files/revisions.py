"""Reads earlier revisions from git, and finds the lines in which two texts differ."""

import subprocess
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from harness_lab.core.errors import UsageError


def git(folder: Path, *words: str, given: bytes = b"") -> bytes:
    """Its output. Nothing, where git fails."""
    try:
        done = subprocess.run(
            ["git", *words], cwd=folder, input=given, capture_output=True, check=False
        )
    except OSError as error:
        raise UsageError(f"finding the changed lines needs git: {error}") from None
    return done.stdout if done.returncode == 0 else b""


def commit_of(folder: Path, revision: str) -> str:
    """Empty if the repository lacks it."""
    if "\0" in revision:
        return ""
    words = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    return git(folder, *words).decode().strip()


def hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[range, range]]:
    """The positions that went, each with those that came in their place."""
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(range(a, b), range(c, d)) for change, a, b, c, d in opcodes if change != "equal"]
