"""From a conversation in production to a test."""

import subprocess
import sys

import pytest

SERVICE = """
import desk, harness_lab as hl
with hl.watch("live.jsonl", all_http=True):
    for question in [*desk.QUESTIONS, "My card is in account QX-55102, and the ink is blue"]:
        desk.answer(question)
"""
TEST = """
import pytest, desk

@pytest.fixture
def marker_file():
    open("from_a_fixture.txt", "w").close()

@pytest.mark.harness_lab_replay("torn.jsonl")
def test_torn_paper(harness_lab_turns, marker_file):
    assert harness_lab_turns == ["The paper arrived torn"]
    assert "Your ticket is T-" in desk.answer(harness_lab_turns[0])
"""


@pytest.fixture
def served(anywhere):
    anywhere.write("service.py", SERVICE)
    subprocess.run([sys.executable, "service.py"], check=True)
    anywhere.forget_the_world()
    return anywhere


def test_a_case_is_known_by_its_number_or_words_and_written_alone(served, cli):
    for name in ("2", "55102", "BLUE ink"):
        done = cli("replay", "live.jsonl", "--case", name, "-o", "c.jsonl", "--redact", r"QX-\d+")
        assert "case 2 (My card is in account" in done.output
    written = (served.folder / "c.jsonl").read_text()
    assert "the ink is blue" in written
    assert not any(text in written for text in ("dried up", "torn", "QX-55102", "sk-desk"))
    for name, complaint in [("ink", "fits 2 conversations"), ("glue", "no conversation fits")]:
        done = cli("replay", "live.jsonl", "--case", name, "-o", "c.jsonl")
        assert done.exit_code == 2
        assert complaint in done.output
    assert cli("replay", "live.jsonl", "--case", "1", "-o", "live.jsonl").exit_code == 2


def test_only_the_case_is_judged_where_the_command_has_others(desk):
    desk.edit('"queue": queue', '"queue": None if "paper" in topic else queue')
    desk.replay("--case", "dried")
    assert desk.replay("--case", "paper", exits=1).layers == ["tool"]
    desk.command = [*desk.command, "My ink has dried up"]
    desk.replay("--case", "dried")
    desk.replay("--case", "paper", exits=1)


def test_a_marked_test_replays_its_case_with_no_effects(project, served, cli):
    def run(*flags):
        pytest_run = [sys.executable, "-m", "pytest", "-q", "--strict-markers", *flags]
        return subprocess.run(pytest_run, capture_output=True, text=True).stdout

    cli("replay", "live.jsonl", "--case", "torn", "-o", "torn.jsonl")
    project.write("pytest.ini", "[pytest]\naddopts = -p harness_lab.pytest_plugin\n")
    project.write("test_desk.py", TEST)
    project.edit("Keep each reply short.", "Be brief.")
    failed = run()
    assert "prompt: the text of the instructions is shorter" in failed
    assert "1 failed" in failed
    assert "1 passed" in run("--harness-lab-update")
    assert "1 passed" in run()
    project.edit("is T-", "is X-", "test_desk.py")
    assert "The test itself failed" in run("--harness-lab-update")
    assert project.is_untouched
    assert not (project.folder / "from_a_fixture.txt").exists()
