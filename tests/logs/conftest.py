import json
from pathlib import Path

import pytest


@pytest.fixture
def diagnosed(cli):
    """The diagnoses of a log with these lines, or of the file or folder with this name."""

    def diagnoses(*lines):
        path = lines[0] if isinstance(lines[0], Path) else Path("log.jsonl")
        if path is not lines[0]:
            path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        done = cli("diagnose", path, "--json", "out.json")
        assert done.exit_code != 2, done.output
        return json.loads(Path("out.json").read_text())["diagnoses"]

    return diagnoses


@pytest.fixture
def verdict(diagnosed):
    def status_and_layer(*lines):
        (found,) = diagnosed(*lines)
        return found["status"], found["layer"]

    return status_and_layer
