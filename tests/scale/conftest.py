import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest


@pytest.fixture(autouse=True)
def _harnesses_leave_marks_in_files(monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_ALLOW_EFFECTS", "1")


@pytest.fixture
def unruly(cli):
    """The TARGET of a bench in unruly.py."""
    return lambda name: f"{Path(__file__).with_name('unruly.py')}:{name}"


@pytest.fixture
def marks():
    """The lines that the harness left in a file."""
    return lambda name: Path(name).read_text().splitlines() if Path(name).exists() else []


@pytest.fixture(scope="session")
def until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)

    return wait


@pytest.fixture
def survivors(marks):
    return lambda: [pid for pid in map(int, marks("pids")) if psutil.pid_exists(pid)]


@pytest.fixture
def launch(cli):
    """Starts `harness-lab` as a process of its own."""
    started = []

    def start(*words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        command = [sys.executable, "-c", _WITH_CTRL_C, *map(str, words)]
        started.append(subprocess.Popen(command, env=os.environ, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


# A shell's background jobs, as CI's may be, are born deaf to SIGINT.
_WITH_CTRL_C = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from harness_lab.cli.main import main
main()
"""
