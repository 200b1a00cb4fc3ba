import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from diagnose.chats import openai_chat, save

from harness_lab.cli.main import main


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
    monkeypatch.setattr("harness_lab.analysis.diagnose.sources.time.sleep", lambda seconds: None)


@pytest.fixture(autouse=True)
def _restore_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def written_by(folder, *words):
    path = str(folder / "written.json")
    result = CliRunner().invoke(main, [*map(str, words), "-o", path], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return path


@pytest.fixture(scope="session")
def chat_checks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    return written_by(folder, "learn", save(folder / "healthy.jsonl", *map(openai_chat, range(40))))


@pytest.fixture(scope="session")
def shop_checks(tmp_path_factory):
    return written_by(tmp_path_factory.mktemp("shop"), "learn", "diagnose.shop:bench", "--seeds=30")


@pytest.fixture(scope="session")
def good(tmp_path_factory):
    return written_by(tmp_path_factory.mktemp("good"), "record", "diagnose.shop:bench", "--seeds=3")
