import os
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness_lab.adapters.containment import contained, way_of_containing

ROOT = Path(__file__).parents[2]
START = """
import os
if folder := os.environ.get("HARNESS_LAB_GUARD"):
    from lent.containing import start
    start(folder)
"""


@dataclass
class Ran:
    status: int
    output: str
    effects: dict
    stopped_at: str | None


class Site:
    """A work tree, a home and a shared folder, with the recorder lent under another name."""

    def __init__(self, top, shared):
        self.top, self.shared = top, shared
        self.work, self.home, self.lent = top / "work", top / "home", top / "lent"
        for folder in (self.work, self.home, self.lent):
            folder.mkdir()
        (self.lent / "lent").symlink_to(ROOT / "harness_lab" / "recorder")
        (self.lent / "sitecustomize.py").write_text(START)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "PYTHONPATH": str(self.lent),
        }

    def start(self, program, output=None, **options):
        if isinstance(program, str):
            (self.work / "app.py").write_text(textwrap.dedent(program))
            program = [sys.executable, "app.py"]
        options |= {"env": self.env, "shared": self.shared, "cwd": self.work}
        return contained(program, stdout=output, stderr=subprocess.STDOUT, **options)

    def run(self, program, **options):
        with tempfile.TemporaryFile("w+") as output:
            with self.start(program, output.fileno(), **options) as box:
                status = box.wait(60)
            output.seek(0)
            return Ran(status, output.read(), box.effects(), box.stopped_at)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.delenv("HARNESS_LAB_ALLOW_EFFECTS", raising=False)
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as shared:
        yield Site(tmp_path, Path(shared))


@pytest.fixture
def viewed(site):
    if way_of_containing() != "namespaces":
        pytest.skip("this system forbids user namespaces")
    return site


@pytest.fixture
def guarded(site, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_NO_NAMESPACES", "1")
    return site
