"""An output replaces only an earlier one of its kind, and a new one is private."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.chat.logs.traces import write_traces
from harness_lab.core.files.kinds import Kind, kind_of
from harness_lab.workflow.database import Database, Layout

BENCH = """
import harness_lab as hl
price = hl.layer("tool", step="price")(lambda n: {"item": n, "cents": 100 + n})
bench = hl.Bench(lambda n: price(n)["cents"], cases=range(8))
"""
FEW = "till.py --modes=contract --faults=change_number"
COMMANDS = {
    f"sweep {FEW} --json": Kind.RESULTS,
    f"sweep {FEW} --traces=0 --html": Kind.PAGE,
    f"sweep {FEW} --junit": Kind.JUNIT,
    f"sweep {FEW} --markdown": Kind.SUMMARY,
    f"sweep {FEW} --csv": Kind.TABLE,
    f"check {FEW} --update --baseline": Kind.BASELINE,
    "record till.py -o": Kind.TRACES,
    "learn till.py -o": Kind.CHECKS,
    "diagnose till.py --json": Kind.DIAGNOSES,
    "compare till.py till.py --json": Kind.COMPARISON,
    "compare till.py till.py --markdown": Kind.SUMMARY,
    "compare till.py till.py --junit": Kind.JUNIT,
    "compare till.py till.py --html": Kind.PAGE,
    "steps till.py --json": Kind.STEPS,
    "faults --json": Kind.OPERATORS,
    "advise till.py --faults=change_number --json": Kind.ADVICE,
    "hunt till.py --faults=change_number --json": Kind.HUNT,
    "hunt till.py --faults=change_number -o": Kind.PYTEST_CASE,
}
FOREIGN = [
    b"def main(): ...\n",
    b'{"messages": [{"role": "user", "content": "Hi"}]}\n',
    b'{"format": "esm", "steps": {}}',
    b"# harness-lab notes\n",
    b"<!doctype html><title>Shop</title>",
    b'<?xml version="1.0"?><testsuites><testsuite name="pytest"/></testsuites>',
    b"mode,price\n",
    b"\xff\x00\x01",
    b'{"format": 1, "start": "a", "states": []}',
]
SAMPLES = Path(__file__).parent.parent / "samples"


@pytest.fixture
def till(cli):
    Path("till.py").write_text(BENCH)
    before = os.umask(0o022)
    yield hl.load_bench("till.py")
    os.umask(before)


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize(("command", "kind"), COMMANDS.items())
def test_an_output_replaces_its_own_kind_and_no_other(cli, till, command, kind):
    words, file = [*command.split(), "out"], Path("out")
    ours = (SAMPLES / "recording-1.jsonl").read_bytes()
    for content in [*FOREIGN, ours]:
        file.write_bytes(content)
        refused = cli(*words)
        assert refused.exit_code == 2
        assert "will not write to out" in refused.stderr
        assert (refused.stdout, file.read_bytes()) == ("", content)

    file.unlink()
    assert cli(*words).exit_code != 2
    assert (kind_of(file), mode_of(file)) == (kind, 0o600)
    file.chmod(0o664)
    earlier = file.stat().st_ino
    assert cli(*words).exit_code != 2
    assert file.stat().st_ino != earlier
    assert mode_of(file) == 0o664


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.json*")), ids=lambda path: path.name)
def test_the_files_of_each_release_are_known_also_when_reformatted(sample, tmp_path):
    name = sample.name.partition("-")[0].replace("replayed", "recording").upper()
    kind = Kind.__members__.get(name)
    assert kind_of(sample) is kind
    if sample.suffix == ".json":
        text = json.dumps(json.loads(sample.read_text()), sort_keys=True, indent=8)
        (tmp_path / "sorted").write_text(text, encoding="utf-16")
        assert kind_of(tmp_path / "sorted") is kind


@pytest.mark.parametrize(
    "write",
    [
        lambda bench, path: bench.sweep(faults="raise").save(path),
        lambda bench, path: bench.sweep(faults="raise", journal=path),
        lambda bench, path: bench.sweep(faults="raise", journal=path, resume=True),
        lambda bench, path: hl.record(hl.run(bench.entry, 1), path),
        lambda bench, path: hl.model_proxy("http://127.0.0.1:9", record=path).__enter__(),
    ],
)
def test_the_python_api_keeps_other_files_too(till, write):
    Path("notes").write_text("no line end")
    with pytest.raises(hl.UsageError, match="will not write to notes"):
        write(till, "notes")
    assert Path("notes").read_text() == "no line end"


def test_no_runs_do_not_replace_some(tmp_path):
    file = Path(shutil.copy(SAMPLES / "traces-1.jsonl", tmp_path))
    with pytest.raises(hl.UsageError, match="nothing to write"):
        write_traces(file, [])
    assert file.read_bytes() == (SAMPLES / "traces-1.jsonl").read_bytes()


def test_a_step_summary_is_added_to(cli, till, monkeypatch):
    Path("summary").write_text("Built in 4 s.\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", os.path.abspath("summary"))

    assert cli("sweep", *FEW.split(), "--markdown", "summary").exit_code == 0
    assert Path("summary").read_text().startswith("Built in 4 s.\n## harness-lab")


def test_standard_output_that_the_shell_appends_is_added_to(till):
    Path("log").write_text("Earlier.\n")
    with open("log", "a") as log:
        words = ["steps", "till.py", "--json", "/dev/stdout"]
        subprocess.run([sys.executable, "-m", "harness_lab", *words], stdout=log, check=True)

    assert Path("log").read_text().startswith("Earlier.\n")
    assert '"failed_cases"' in Path("log").read_text()


def test_files_that_grow_are_private(till):
    hl.record(hl.run(till.entry, 1), "traces")
    till.sweep(faults="raise", journal="journal")
    Database("db", Layout("test", 1, 1, ("CREATE TABLE t (a)",)), create=True).close()

    assert [mode_of(name) for name in ("traces", "journal", "db")] == [0o600] * 3
