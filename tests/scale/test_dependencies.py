"""A cached reply and a journal are used only while all that they rest on is unchanged."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import harness_lab as hl

RULE = {"rule": "shape", "schema": {"type": "array"}}
CHECKS = json.dumps({"format": 2, "steps": {"ask": {"rules": [RULE]}}})
FILES = {
    "desk.py": """
import time, uuid
import harness_lab as hl
import client
STARTED = time.time(), uuid.uuid4()

@hl.layer("model", costly=True)
def ask(question):
    return client.complete(question)

bench = hl.Bench(lambda question: ask(question), cases=["ink", "pen"])
""",
    "client.py": """
import os
from pathlib import Path
try:
    import local_settings
except ImportError:
    pass
GREETING, REGION = Path("greeting.txt").read_text(), os.getenv("DESK_REGION")

def complete(question):
    import wording
    count = Path("count")
    count.write_text(count.read_text() + "." if count.exists() else ".")
    notes = sorted(note.name for note in Path("notes").iterdir())
    return [GREETING, wording.END, Path("rules.txt").read_text(), os.getenv("DESK_TONE"), notes]
""",
    "wording.py": "END = '!'\n",
    "greeting.txt": "Hello",
    "rules.txt": "Be brief",
    "notes/a": "",
    "checks.json": CHECKS,
    "site-packages/sdk-1.0.dist-info/METADATA": "",
}
# Each with what a refused journal names, and the file or variable that it sets.
CHANGES = {
    "file client.py": ("client.py", FILES["client.py"] + "LIMIT = 3\n"),
    "file wording.py": ("wording.py", "END = '...'\n"),
    "file greeting.txt": ("greeting.txt", "Hi"),
    "file rules.txt": ("rules.txt", "Be long"),
    "folder notes": ("notes/b", ""),
    "module local_settings": ("local_settings.py", ""),
    "checks file": ("checks.json", CHECKS + "\n"),
    "packages installed": ("site-packages/sdk-2.0.dist-info/METADATA", ""),
    "variable DESK_REGION": ("$DESK_REGION", "eu"),
    "variable DESK_TONE": ("$DESK_TONE", "dry"),
}
SWEEP = ["sweep", "desk.py", "--checks=checks.json", "--modes=bare", "--faults=no_output"]


@pytest.fixture
def put(tmp_path, monkeypatch):
    def put(name, text):
        if name.startswith("$"):
            monkeypatch.setenv(name[1:], text)
        else:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HARNESS_LAB_ALLOW_EFFECTS", "1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=os.pathsep)
    for name, text in FILES.items():
        put(name, text)
    Path("count").write_text(".")
    return put


def sweep(*flags):
    """In a new process, as a user's is. Also gives the number of live calls."""
    before = len(Path("count").read_text())
    command = [sys.executable, "-m", "harness_lab", *SWEEP, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done, len(Path("count").read_text()) - before


def test_each_change_misses_the_cache_and_nothing_else_does(put):
    _, paid = sweep("--cache=cache", "--json=r.json")
    assert paid > 0
    put("$DESK_UNREAD", "1")
    put("unread.py", "")
    assert sweep("--cache=cache", "--json=r.json")[1] == 0

    for change, (name, text) in CHANGES.items():
        put(name, text)
        assert sweep("--cache=cache")[1] == paid, change
    assert sweep("--cache=cache")[1] == 0
    modes = {(f.is_dir(), f.stat().st_mode & 0o777) for f in Path().glob("cache/**/*")}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_a_journal_is_refused_after_each_change_and_kept(put, monkeypatch):
    assert sweep("--json=r.json", "--max-live-calls=7")[0].returncode == 3
    journal = Path("r.json.journal").read_bytes()

    for change, (name, text) in CHANGES.items():
        put(name, text)
        refused, _ = sweep("--json=r.json", "--resume")
        assert refused.returncode == 2
        assert change in refused.stderr
        assert Path("r.json.journal").read_bytes() == journal
        if name in FILES:
            put(name, FILES[name])
        elif name.startswith("$"):
            monkeypatch.delenv(name[1:])
        else:
            Path(name).unlink()
            if name.endswith("METADATA"):
                Path(name).parent.rmdir()
    assert sweep("--json=r.json", "--resume")[0].returncode == 0


def test_a_journal_that_names_no_code_is_refused_and_kept(put):
    sweep("--json=r.json", "--max-live-calls=7")
    lines = map(json.loads, Path("r.json.journal").read_text().splitlines())
    old = "".join(json.dumps({k: v for k, v in e.items() if k != "rests_on"}) + "\n" for e in lines)
    Path("r.json.journal").write_text(old)

    assert "from an earlier release" in sweep("--json=r.json", "--resume")[0].stderr
    assert Path("r.json.journal").read_text() == old


def test_a_file_that_an_earlier_sweep_read_once_still_counts(tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("Be brief")
    read_once = functools.cache(lambda: prompt.read_text())
    ask = hl.layer("model", step="reads_once", costly=True)(lambda text: read_once() + text)
    bench = hl.Bench(ask, cases=["ink"], faults=["no_output"])
    bench.sweep(cache=tmp_path / "first")
    paid = bench.sweep(cache=tmp_path / "second").live_calls["made"]

    prompt.write_text("Be long")
    assert bench.sweep(cache=tmp_path / "second").live_calls["made"] == paid > 0


class Client:
    retries = 2

    def __init__(self):
        self.options, self.calls = {"stop": ["."]}, 0

    def complete(self, question):
        self.calls += 1
        return f"{question} {self.options} {self.retries}"


@pytest.mark.parametrize(
    "change",
    [
        lambda client, _: client.options.update(top_k=3),
        lambda client, _: client.options["stop"].append("!"),
        lambda _, monkeypatch: monkeypatch.setattr(Client, "retries", 3),
    ],
)
def test_a_script_sees_settings_that_were_changed_in_memory(change, tmp_path, monkeypatch):
    client = Client()
    ask = hl.layer("model", step="in_memory", costly=True)(lambda text: client.complete(text))
    bench = hl.Bench(ask, cases=["ink"], faults=["no_output"])
    kept = {"cache": tmp_path / "cache", "journal": tmp_path / "journal"}

    first = bench.sweep(**kept)
    paid = client.calls
    assert bench.sweep(**kept, resume=True).trials == first.trials
    bench.sweep(**kept)
    assert client.calls == paid

    change(client, monkeypatch)
    with pytest.raises(hl.UsageError, match=r"changed since \(setting"):
        bench.sweep(**kept, resume=True)
    bench.sweep(**kept)
    assert client.calls == 2 * paid


def test_what_only_a_worker_reads_counts_too(put):
    flags = "--workers=1", "--cache=cache", "--json=r.json"
    assert sweep(*flags, "--max-live-calls=7")[0].returncode == 3

    put("wording.py", "END = '...'\n")
    assert "file wording.py" in sweep(*flags, "--resume")[0].stderr
    put("wording.py", FILES["wording.py"])
    assert sweep(*flags, "--resume")[0].returncode == 0
    assert sweep("--cache=cache")[1] == 0
    put("greeting.txt", "Hi")
    assert sweep(*flags)[1] > 0
