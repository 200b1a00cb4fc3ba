import sqlite3
from contextlib import closing

import pytest


@pytest.fixture
def restore(root, cli):
    def from_sample(name, then=""):
        with closing(sqlite3.connect("old.db")) as connection:
            connection.executescript((root / "tests" / "samples" / name).read_text() + then)

    return from_sample


def test_a_format_1_workflow_database_still_resumes(cli, restore):
    restore("workflow-1.sql")
    assert cli("tickets", "approve", "T-1", "--db", "old.db").output == "T-1: done\n"
    assert "on-call, technical" in cli("tickets", "list", "--db", "old.db").output


def test_a_format_1_extraction_database_still_rolls_back(cli, restore):
    restore("extraction-1.sql")
    assert "1250.5" in cli("extraction", "list", "--db", "old.db").output
    assert "not above 0" in cli("extraction", "queue", "--db", "old.db").output
    assert "0 done, 0 queued" in cli("extraction", "rollback", "--db", "old.db").output


@pytest.mark.parametrize(
    ("sample", "own", "other"),
    [("workflow-1.sql", "tickets", "extraction"), ("extraction-1.sql", "extraction", "tickets")],
)
def test_a_newer_format_and_another_kind_are_refused(cli, restore, sample, own, other):
    restore(sample, "PRAGMA user_version = 2;")
    for command, message in ((own, "format 2 is newer"), (other, "not a harness-lab")):
        result = cli(command, "queue", "--db", "old.db")
        assert result.exit_code == 2
        assert message in result.output
