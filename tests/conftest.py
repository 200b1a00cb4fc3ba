import os
from pathlib import Path

import pytest
from click.testing import CliRunner, Result
from hypothesis import settings

from harness_lab.cli.main import main

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
os.environ["LANGSMITH_TRACING"] = "false"

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def conversations():
    """The folder of real conversation logs, which is not part of the repository."""
    default = ROOT.parent / "shared" / "data" / "conversations"
    folder = Path(os.environ.get("HARNESS_LAB_CONVERSATIONS", default))
    if not folder.is_dir():
        pytest.skip("no real conversations; set HARNESS_LAB_CONVERSATIONS to their folder")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `harness-lab` in this process, in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HARNESS_LAB_REDACT", "")

    # click 8.1 keeps standard error apart only when asked, and then leaves it out of `output`.
    if apart := {"mix_stderr": False} if hasattr(CliRunner(), "mix_stderr") else {}:
        monkeypatch.setattr(Result, "output", property(lambda done: done.stdout + done.stderr))

    def invoke(*words):
        return CliRunner(**apart).invoke(
            main, [str(word) for word in words], catch_exceptions=False
        )

    return invoke


@pytest.fixture(autouse=True)
def _forget_added_operators():
    from harness_lab.sweep.faults import catalogue

    before = dict(catalogue._added)
    yield
    catalogue._added.clear()
    catalogue._added.update(before)


@pytest.fixture(autouse=True)
def _forget_withheld_secrets(monkeypatch):
    from harness_lab.recorder.secrets import redacting as secrets

    monkeypatch.setattr(secrets, "_withheld", secrets.Pieces())


def pytest_sessionfinish(session):
    """In CI every extra and the real conversations are there, so a skip hides something."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("HARNESS_LAB_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
