import subprocess

import pytest
from replay.conftest import anywhere, project, world  # noqa: F401


def git(*words):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *who, *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(project, monkeypatch):  # noqa: F811
    """The help desk, committed on main and recorded."""
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    project.write(".gitignore", "found.json\nsummary.md\npage.html\ntickets.txt\n")
    git("init", "-q", "-b", "main")
    git("add", "-A")
    git("commit", "-qm", "Open the desk")
    project.record()
    return project
