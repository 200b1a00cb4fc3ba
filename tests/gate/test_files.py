import os
import resource
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.core.errors import UsageError
from harness_lab.core.files.journal import JournalFile
from harness_lab.core.files.writing import write_json


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def record(path, document):
    hl.record(hl.run(hl.layer("tool", step="echo")(lambda case: case), document), path)


def add_to_journal(path, document):
    with closing(JournalFile(path, afresh=False)) as journal:
        journal.append([{"format": 1, "plan": document}])


@pytest.mark.parametrize("write", [record, write_json, add_to_journal])
def test_a_full_disk_is_an_error_and_leaves_the_file_as_it_was(write, tmp_path):
    write(file := tmp_path / "file", {"text": "short"})
    before = file.read_bytes()
    with pytest.raises(UsageError, match="cannot write"), disk_full_at(len(before) + 50):
        write(file, {"text": "long " * 2000})
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (before, [file])


def test_a_line_is_not_glued_to_one_without_an_end(tmp_path):
    (file := tmp_path / "file").write_text(torn := '{"format":1,"kind":"trace","mo')
    record(file, 1)
    assert file.read_text().startswith(torn + "\n{")


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_permissions(mode, tmp_path):
    (file := tmp_path / "r.json").touch()
    file.chmod(mode)
    write_json(file, {})
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {mode}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("sweep T --csv file/x", "cannot write"),
        ("sweep T --junit .", "cannot write"),
        ("sweep T --html new/", "cannot write"),
        ("check T --update --baseline file/x", "cannot write"),
        ("record T -o file/x", "cannot write"),
        ("learn T -o file/x", "cannot write"),
        ("advise T -o file/x", "cannot write"),
        ("hunt T --json file/x", "cannot write"),
        ("diagnose T --html file/x", "cannot write"),
        ("sweep T --json x --csv ./new/../x", "cannot share"),
        ("sweep T --json file --csv link", "cannot share"),
        ("sweep T --json x --csv x/y", "cannot share"),
        ("sweep T --json x --csv x.journal", "cannot share"),
        ("check T --update --baseline x --json x", "cannot share"),
        ("hunt T -o x --json x", "cannot share"),
        ("steps T --checks file --json link", "would overwrite"),
        ("steps unloadable:bench --json unloadable.py", "would overwrite"),
        ("tickets list --db file --json file", "would overwrite"),
        ("proxy --replay file --json file", "would overwrite"),
    ],
)
def test_paths_are_checked_before_the_harness_is_loaded(cli, command, complaint):
    Path("unloadable.py").write_text("raise RuntimeError")
    Path("file").touch()
    os.link("file", "link")
    result = cli(*command.replace(" T ", " unloadable.py:bench ").split())
    assert (result.exit_code, complaint in result.stderr) == (2, True)
    assert sorted(os.listdir()) == ["file", "link", "unloadable.py"]


@pytest.mark.parametrize("more", [[], ["--resume"]])
def test_a_journal_has_one_owner(cli, harness, more):
    with closing(JournalFile(Path("r.json.journal"), afresh=True)) as journal:
        journal.append([{"format": 1, "plan": {}}])
        result = cli("sweep", harness(), "--json", "r.json", *more)
        assert (result.exit_code, "another sweep" in result.stderr) == (2, True)
        assert Path("r.json.journal").read_text() == '{"format": 1, "plan": {}}\n'
    assert cli("sweep", harness(), "--json", "r.json").exit_code == 0
