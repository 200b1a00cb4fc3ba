"""Fetches an earlier version of a package from the user's own index, into a cache."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from harness_lab.analysis.blame.reach import Python
from harness_lab.analysis.blame.sources import Package, Unavailable
from harness_lab.core.values.describe import shorten
from harness_lab.recorder.secrets.redacting import without_secrets

_PLAIN_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+!-]*")
_SECONDS = 300
# A constraint that pins the new version would refuse the old one.
_UNCONSTRAINED = {"PIP_CONSTRAINT": os.devnull, "UV_CONSTRAINT": os.devnull}


def old_version_of(package: Package, python: Python, installer: str) -> Path:
    """The folder that holds it. Only a wheel will do, since building one runs its code."""
    if not (_PLAIN_WORD.fullmatch(package.name) and _PLAIN_WORD.fullmatch(package.old)):
        raise Unavailable("the recording gives it no plain name and version")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "harness-lab")
    folder = cache / "packages" / python.tag / f"{package.name}-{package.old}"
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fetching-", dir=folder.parent) as scratch:
            target = Path(scratch, "package")
            options = ["--no-deps", "--only-binary", ":all:", "--target", str(target)]
            _run([*_installing(python, installer), *options, f"{package.name}=={package.old}"])
            # Another replay may have been quicker.
            with suppress(OSError):
                target.rename(folder)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(str(error)) from None
    return folder


def _installing(python: Python, installer: str) -> list[str]:
    """The tool that installed the new version is the one that knows the user's index."""
    if installer == "uv" and shutil.which("uv"):
        return ["uv", "pip", "install", "--quiet", "--python", python.executable]
    is_its_own = any(Path(folder, "pip").is_dir() for folder in python.path)
    pip = [python.executable if is_its_own else sys.executable, "-m", "pip"]
    whose = [] if is_its_own else ["--python", python.executable]
    return [*pip, *whose, "install", "--quiet", "--no-input", "--no-user", "--no-compile"]


def _run(command: list[str]) -> None:
    done = subprocess.run(
        command,
        env=os.environ | _UNCONSTRAINED,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_SECONDS,
        check=False,
    )
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise Unavailable(shorten(without_secrets(said), 240))
