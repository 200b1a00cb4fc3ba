"""`replay --blame` from end to end."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from blame.conftest import git

from harness_lab.adapters.containment import NO_NAMESPACES_VARIABLE

UNUSED = "def close_ticket(code):\n    return post('/closed', {'code': code})\n\n\ndef answer("


def places(incident):
    return [(each["file"], each["lines"], each["confirmed"]) for each in incident["culprits"]]


def state_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    outputs = ("found.json", "summary.md", "page.html")
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in files if p.name not in outputs}


def test_two_bugs_are_named_in_every_report_and_nothing_is_touched(repository, monkeypatch):
    repository.edit("Keep each reply short.", "Keep each reply <b>long</b>, 100%.")
    git("commit", "-qam", "Say more")
    repository.edit('"urgent": False', '"urgent": True')
    repository.edit("def answer(", UNUSED)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    before = state_of(repository.folder)

    reports = "--markdown", "summary.md", "--html", "page.html"
    done = repository.replay("--blame", "--workers", "2", *reports, exits=1)

    assert [places(each) for each in done.found["incidents"]] == [
        [("desk.py", [11, 11], True)],
        [("desk.py", [27, 27], True)],
    ]
    assert done.found["unreached"] == {"desk.py": [[34, 34]]}
    assert state_of(repository.folder) == before
    assert repository.is_untouched
    assert "guilty  desk.py:27, in open_ticket" in done.stdout
    assert "file=desk.py,line=11,endLine=11::prompt: " in done.stdout
    assert "%0A+Keep each reply <b>long</b>, 100%25." in done.stdout
    assert "```diff\n- Keep each reply short.\n+ Keep each" in Path("summary.md").read_text()
    assert "<ins>+ Keep each reply &lt;b&gt;long" in Path("page.html").read_text()


def test_a_pass_says_which_changed_lines_it_did_not_reach(repository):
    repository.replay("--update")
    repository.edit(
        '    return {"code"', '    if not queue:\n        queue = "x"\n    return {"code"'
    )

    done = repository.replay()

    assert "No replayed run reached these changed lines: desk.py:31." in done.stdout


@pytest.mark.parametrize("flags", [(), ("--blame",)])
def test_with_no_experiment_a_line_is_only_a_suspect(repository, monkeypatch, flags):
    repository.edit("stationery", "bicycle")
    if flags:
        monkeypatch.setenv(NO_NAMESPACES_VARIABLE, "1")
        flags = (*flags, "--allow-effects")

    done = repository.replay(*flags, exits=1)

    assert places(done.found["incidents"][0]) == [("desk.py", [10, 10], False)]
    assert ("user namespaces" in done.stdout) == bool(flags)


def test_compare_names_a_suspect_that_holds_the_words_which_moved(repository):
    Path("agent.jsonl").rename("good.jsonl")
    repository.edit("stationery", "bicycle")
    repository.edit("def answer(", UNUSED)
    repository.record()

    done = repository.cli("compare", "good.jsonl", "agent.jsonl")

    assert re.findall("suspect (.*)", done.stdout) == ["desk.py:10"]


def test_a_base_that_git_lacks_is_refused_or_gets_its_remedy(repository, monkeypatch):
    assert "git has no revision 'mian'" in repository.replay("--base", "mian", exits=2).output

    repository.edit("stationery", "bicycle")
    git("add", "-A")
    git("commit", "-qm", "Sell bicycles")
    git("clone", "-q", "--depth", "1", f"file://{repository.folder}", "clone")
    monkeypatch.chdir("clone")
    repository.folder /= "clone"

    assert "git fetch --unshallow" in repository.replay("--blame", exits=1).found["notes"][-1]


WORDING = """
def tidy(text):
    return text.strip({stripped!r})


def instructions():
    lines = ["You help customers.", "Never promise a refund.", "Be brief."]
    return tidy(" ".join(lines[:{kept}]))
"""


def wheel_of(folder, version, **values):
    info = f"desk_wording-{version}.dist-info"
    files = {
        "desk_wording/__init__.py": WORDING.format(**values),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: desk-wording\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(path := folder / f"desk_wording-{version}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


def test_a_bug_is_followed_into_an_upgraded_package(project, tmp_path_factory, monkeypatch):
    index, site, cache = (tmp_path_factory.mktemp(name) for name in ("index", "site", "cache"))
    settings = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": index, "XDG_CACHE_HOME": cache}
    for name, value in {**settings, "PYTHONPATH": site / "now"}.items():
        monkeypatch.setenv(name, str(value))
    zipfile.ZipFile(wheel_of(site, "1.0", stripped=" ", kept=3)).extractall(site / "now")
    project.edit("import uuid\n", "import uuid\nimport desk_wording\n")
    project.edit("INSTRUCTIONS.format(", "desk_wording.instructions().format(")
    project.record()
    (site / "now").rename(site / "before")
    zipfile.ZipFile(wheel_of(site, "1.1", stripped=" \n", kept=1)).extractall(site / "now")
    subprocess.run([sys.executable, "-m", "compileall", "-q", site / "now"], check=True)
    package, before = {"name": "desk-wording", "old": "1.0", "new": "1.1"}, state_of(site)

    lacking = project.replay("--blame", exits=1)
    wheel_of(index, "1.0", stripped=" ", kept=3)
    done = project.replay("--blame", exits=1)

    assert "desk-wording 1.0 cannot be had" in lacking.stdout
    assert places(lacking.found["incidents"][0]) == [("desk_wording", None, False)]
    (culprit,) = done.found["incidents"][0]["culprits"]
    assert (culprit["function"], culprit["package"]) == ("instructions", package)
    assert places(done.found["incidents"][0]) == [("desk_wording/__init__.py", [8, 8], True)]
    assert state_of(site) == before
