"""What each command prints. `pytest tests/terminal --harness-lab-update` rewrites the snapshots."""

import os
import shlex
from pathlib import Path

import pytest

SNAPSHOTS = Path(__file__).with_name("snapshots")
SESSIONS = {
    "help": ["--help"],
    "sweep": ["sweep checkout"],
    "sweep_verbose": ["sweep till.py --modes contract --verbose"],
    "sweep_with_false_alarms": ["BUG=1 sweep till.py --seeds 2"],
    "check": [
        "check till.py --baseline b.json --update",
        "check till.py --baseline b.json --faults no_output --json r.json",
        "report r.json --baseline b.json",
    ],
    "inject": ["inject checkout --step prompt --fault change_number"],
    "diagnose": ["diagnose till.py --seeds 3", "BUG=1 diagnose till.py --seeds 60"],
    "compare": ["record till.py --seeds 4 -o good.jsonl", "BUG=1 compare good.jsonl till.py"],
    "steps": ["steps till.py"],
    "faults": ["faults till.py"],
    "learn": ["learn till.py --seeds 10 -o checks.json"],
    "advise": ["advise till.py --seeds 10 --proof-cases 1"],
}


@pytest.mark.parametrize("name", SESSIONS)
def test_the_output_is_as_stored_and_its_last_command_works(cli, name, request, monkeypatch):
    transcript = ""
    for line in SESSIONS[name]:
        monkeypatch.setenv("BUG", "1" * line.startswith("BUG=1"))
        words = shlex.split(line.removeprefix("BUG=1"))
        done = cli(*words)
        transcript += f"$ {line}\n{done.output}[exit {done.exit_code}]\n\n"
    transcript = transcript.replace(os.getcwd() + os.sep, "")
    stored = SNAPSHOTS / f"{name}.txt"
    if request.config.getoption("--harness-lab-update"):
        stored.write_text(transcript, encoding="utf-8")
    assert transcript == stored.read_text(encoding="utf-8")

    if "Next:" in done.stdout:
        program, *words = shlex.split(done.stdout.splitlines()[-1])
        assert (program, cli(*words).exit_code in (0, 1)) == ("harness-lab", True)
