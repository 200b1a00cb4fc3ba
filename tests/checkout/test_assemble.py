import json
import re
import shlex
import subprocess
import sys

import pytest

RESULTS = "out/harness/L06/assemble.json"
SHEET = "data/harness-l06-assemble.md"


def test_the_committed_evidence_is_what_the_demo_writes(root, tmp_path):
    script = root / "harness_lab" / "assemble.py"
    subprocess.run(
        [sys.executable, script, "--sweep", "12", "--write-evidence"], cwd=tmp_path, check=True
    )
    for name in (RESULTS, SHEET):
        assert (tmp_path / name).read_bytes() == (root / name).read_bytes()
    results = json.loads((tmp_path / RESULTS).read_text())
    assert [counts["localized"] for counts in results["summary"].values()] == [60, 180, 216, 240]
    assert results["observation_points"]["boundary@verify"] == {"detected": 17, "localized": 7}
    assert (tmp_path / RESULTS).with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert "silently wrong" in (tmp_path / RESULTS).with_suffix(".svg").read_text()


def test_inject_shows_each_modes_report_and_the_boundaries():
    words = [sys.executable, "-m", "harness_lab.assemble", "--inject", "context", "--verbose"]
    output = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert re.search(r"True total: \d", output)
    assert re.search(r"bare +guardrail +traceback +yes +no", output)
    assert re.search(r"contract +context +contract +yes +yes", output)
    assert re.search(r"full +context +contract +yes +yes", output)
    assert "out: None" in output


@pytest.mark.parametrize(
    "words",
    [
        ["sweep", "checkout", "--persistence", "both", "--modes", "bare,full", "--verbose"],
        ["assemble", "--rows", "2", "--modes", "bare"],
    ],
)
def test_every_printed_command_reproduces_its_miss(cli, words):
    misses = re.findall(r"^  (\w+) ?(\w*): .*\n    harness-lab (.*)", cli(*words).output, re.M)
    assert len(misses) >= 15
    for outcome, blamed, command in misses:
        row = rf" {blamed} .* misblamed$" if blamed else rf" {outcome}$"
        assert re.search(row, cli(*shlex.split(command)).output, re.M)
