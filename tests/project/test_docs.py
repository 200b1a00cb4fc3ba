"""Runs the examples in the README and the docs, and follows their links.

The blocks of one page run in order, in an empty folder. A comment on the line before a block
changes that: `no-run` skips it, `file: NAME` saves it, `from: FOLDER` runs the page in a copy of
that folder, and `exit: N` runs a shell block whose last command must end with that code. Shell
blocks without a comment are not run. `prints` marks what the last one printed, where `...` stands
for lines that are left out.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from project import reference_pages

import harness_lab as hl

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
INDEX = DOCS / "README.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*?) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)
INTERFACE = Path(__file__).with_name("public_interface.txt").read_text(encoding="utf-8")
OPERATORS = re.findall(r"^operator (.+)", INTERFACE, re.M)
PRELUDE = """
import pathlib as _pathlib, subprocess as _subprocess

def _save(name, text):
    _pathlib.Path(name).write_text(text, encoding="utf-8")

def _shell(script, expected):
    global _printed
    done = _subprocess.run(["bash", "-ec", script], stdout=_subprocess.PIPE, text=True)
    print(_printed := done.stdout)
    assert done.returncode == expected, f"exit code {done.returncode} from: {script}"

def _prints(text):
    for part in text.split("...\\n"):
        assert part in _printed, f"not printed: {part}"

"""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return page.read_text(encoding="utf-8")


def runnable(page):
    return [
        (comment, code)
        for comment, language, code in BLOCK.findall(text_of(page))
        if comment.startswith(("file: ", "from: ", "exit: ", "prints"))
        or (language == "python" and comment != "no-run")
    ]


def links_in(page):
    """The file and the anchor of each link within the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text_of(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors_in(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=":")
    program = []
    for comment, code in runnable(page):
        kind, _, argument = comment.partition(": ")
        if kind == "from":
            shutil.copytree(ROOT / argument, tmp_path, dirs_exist_ok=True)
        elif kind == "file":
            program.append(f"_save({argument!r}, {code!r})")
        elif kind == "exit":
            program.append(f"_shell({code!r}, {argument})")
        elif kind == "prints":
            program.append(f"_prints({code!r})")
        else:
            program.append(code)
    (tmp_path / "page_examples.py").write_text(PRELUDE + "\n".join(program), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "page_examples.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr


def test_the_readme_shows_only_output_that_the_tutorial_checks():
    blocks = [code for _, kind, code in BLOCK.findall(text_of(PAGES[0])) if kind == "console"]
    shown = {line for line in "".join(blocks).splitlines() if not line.startswith("$ ")}
    assert shown
    assert shown - set(text_of(DOCS / "tutorial.md").splitlines()) == set()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    broken = [
        f"{name_of(target)}#{anchor}"
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    listed = {INDEX, *(target for target, _ in links_in(INDEX))}
    assert [name_of(page) for page in PAGES[1:] if page not in listed] == []


@pytest.mark.parametrize(
    ("page", "names"), [("checks.md", hl.checks.__all__), ("operators.md", OPERATORS)]
)
def test_the_reference_leaves_nothing_out(page, names):
    words = re.findall(r"`([\w.]+)", text_of(DOCS / "reference" / page))
    assert names
    assert set(names) - set(words) == set()


@pytest.mark.parametrize("page", reference_pages.PAGES)
def test_the_made_pages_are_current(page):
    saved = text_of(DOCS / "reference" / page)
    assert saved == reference_pages.text_of(page), "run tests/project/reference_pages.py"
