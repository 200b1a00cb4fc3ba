"""Runs the examples in the README and the docs.

The blocks of one page run in order, in an empty folder. A comment on the line before a block
changes that: `no-run` skips it, `file: NAME` saves it, and `exit: N` runs a shell block whose last
command must end with that code. Shell blocks without a comment are not run.
"""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*?) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)


def runnable(page):
    return [
        (comment, language, code)
        for comment, language, code in BLOCK.findall(page.read_text(encoding="utf-8"))
        if comment.startswith(("file: ", "exit: "))
        or (language == "python" and comment != "no-run")
    ]


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=":")
    program = []
    for comment, _, code in runnable(page):
        kind, _, argument = comment.partition(": ")
        if kind == "file":
            program.append(f"_save({argument!r}, {code!r})")
        elif kind == "exit":
            program.append(f"_shell({code!r}, {argument})")
        else:
            program.append(code)
    (tmp_path / "page_examples.py").write_text(PRELUDE + "\n".join(program), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "page_examples.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr


PRELUDE = """
import pathlib as _pathlib, subprocess as _subprocess

def _save(name, text):
    _pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
    _pathlib.Path(name).write_text(text, encoding="utf-8")

def _shell(script, expected):
    code = _subprocess.run(["bash", "-ec", script]).returncode
    assert code == expected, f"exit code {code} from: {script}"

"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
