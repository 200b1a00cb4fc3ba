import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def diagnose(cli):
    """Runs the command, and gives its exit code, its text and the diagnoses in its JSON."""

    def run(*words):
        result = cli("diagnose", *words, "--json", "diagnoses.json")
        assert result.exit_code != 2, result.output
        document = json.loads(Path("diagnoses.json").read_text())
        assert document["format"] == 1
        found = document["diagnoses"]
        return SimpleNamespace(code=result.exit_code, text=result.output, all=found, first=found[0])

    return run


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("harness_lab.diagnose.sources.time.sleep", lambda seconds: None)


@pytest.fixture(autouse=True)
def _restore_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
