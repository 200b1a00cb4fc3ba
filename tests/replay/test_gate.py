"""`harness-lab replay` as a gate: what passes, what fails, and how a change is taken in."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from harness_lab.analysis.replay.file_names import take_names_from
from harness_lab.chat.recording.events import Process, Recording

SAMPLES = Path(__file__).parents[1] / "samples"
PROMPT_EDIT = "Keep each reply short.", "Keep each reply under fifty words."
LOST_FIELD = '"code": code, "queue": queue', '"code": code'


def test_unchanged_code_passes_with_no_key_and_each_bug_is_seen(desk, monkeypatch):
    monkeypatch.delenv("DESK_API_KEY")
    assert [row["reason"] for row in desk.replay(exits=3).found["not_judged"]] == [
        "nothing_expected"
    ]
    desk.replay("--update")
    expected = (desk.folder / "agent.expected.jsonl").read_bytes()
    desk.replay("--update")
    assert (desk.folder / "agent.expected.jsonl").read_bytes() == expected
    for old, new, what in [
        (*LOST_FIELD, "lacks $.queue"),
        ('"urgent": False', '"urgent": True', "the request of POST localhost"),
        ("{code} {topic}", "{code}", "tickets.txt"),
        ('["queue"]', '["line"]', "KeyError"),
    ]:
        desk.edit(old, new)
        first = desk.replay(exits=1).found["incidents"][0]
        assert first["layer"] == "tool"
        assert what in first["what"]
        shutil.copy(Path(__file__).with_name("desk.py"), desk.folder)
    assert desk.is_untouched


def test_a_prompt_edit_is_accepted_by_the_summarys_command_and_the_bug_beside_it_stays(desk):
    desk.replay("--update")
    desk.edit(*PROMPT_EDIT)
    desk.edit(*LOST_FIELD)
    assert desk.replay("--markdown", "summary.md", exits=1).layers == ["prompt", "tool"]
    summary = (desk.folder / "summary.md").read_text()
    assert "**conversation:** My ink has dried up" in summary
    assert "Keep each reply <del>short</del><ins>under fifty words</ins>." in summary
    assert "**Unverified:**" in summary
    accepting = re.findall(r"^    harness-lab (.*)", summary, re.MULTILINE)[0]
    assert desk.cli(*shlex.split(accepting)).exit_code == 1
    assert desk.replay("--markdown", "summary.md", exits=1).layers == ["tool"]
    desk.edit('{"code": code}', '{"code": code, "queue": queue}')
    desk.replay()
    desk.edit("fifty", "five")
    assert desk.replay(exits=1).layers == ["prompt"]


def test_a_run_that_crashes_is_never_taken_as_expected(desk):
    desk.edit('["queue"]', '["line"]')
    assert "crashed with KeyError" in desk.replay("--update", exits=2).output
    desk.edit('["line"]', '["queue"]; sys.exit(4)')
    assert "exits with 4" in desk.replay("--update", exits=2).output
    assert not (desk.folder / "agent.expected.jsonl").exists()


def test_a_recorded_crash_is_no_good_run_though_it_happens_again(project):
    project.write("desk.py", (project.folder / "desk.py").read_text() + "\nraise KeyError(1)\n")
    project.cli("watch", "-o", "agent.jsonl", "--", *project.command)
    reasons = [row["reason"] for row in project.replay(exits=3).found["not_judged"]]
    assert "recorded_crash" in reasons


def test_a_call_that_was_never_recorded_does_not_pass_even_if_the_program_hides_it(desk):
    hidden = "    try:\n        post('/v1/embeddings', {'input': 'a'})\n    except OSError: pass\n"
    desk.edit("    messages = [", f"{hidden}    messages = [")
    desk.replay("--update")
    (row,) = desk.replay(exits=3).found["not_judged"]
    assert "nothing like POST localhost/v1/embeddings was recorded" in row["why"]


def test_the_stored_sample_passes_on_another_day_in_another_folder_and_on_another_port(project):
    shutil.copy(SAMPLES / "replayed-2.jsonl", "agent.jsonl")
    shutil.copy(SAMPLES / "replayed-2.expected.jsonl", "agent.expected.jsonl")
    project.edit(*PROMPT_EDIT)
    reasons = {row["reason"] for row in project.replay().found["explained"]}
    assert {"accepted", "varies"} <= reasons
    project.edit('time.strftime("%Y-%m-%d")', '"2001-02-03"')
    assert project.replay(exits=1).layers == ["prompt"]


@pytest.mark.parametrize("text", ["", "{}\n", '{"format": 2, "kind": "recording"}\n'])
def test_an_expected_file_that_says_nothing_is_refused(anywhere, text):
    shutil.copy(SAMPLES / "replayed-2.jsonl", "agent.jsonl")
    anywhere.write("agent.expected.jsonl", text)
    assert "not a file that `replay --update` wrote" in anywhere.replay(exits=2).output


def test_without_namespaces_the_first_effect_stops_it_and_a_pure_program_is_judged(
    anywhere, monkeypatch
):
    anywhere.record()
    monkeypatch.setenv("HARNESS_LAB_NO_NAMESPACES", "1")
    stopped = anywhere.replay(exits=2).output
    assert "tickets.txt" in stopped
    assert "--allow-effects" in stopped
    anywhere.edit('open("tickets.txt", "a")', 'open(os.devnull, "a")')
    anywhere.replay()
    anywhere.edit(*LOST_FIELD)
    assert anywhere.replay(exits=1).layers == ["tool"]
    assert anywhere.is_untouched


def test_an_ordinary_user_gets_the_same_verdict_and_changes_nothing(project):
    # Root's files stay readable, and its privileges are gone.
    as_a_user = ["unshare", "--map-user=4242", "--map-group=4242"] if os.getuid() == 0 else []
    shutil.copy(SAMPLES / "replayed-2.jsonl", "agent.jsonl")
    project.edit(*LOST_FIELD)
    replay = [sys.executable, "-m", "harness_lab", "replay", "agent.jsonl", "--", *project.command]
    done = subprocess.run([*as_a_user, *replay], capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "lacks $.queue" in done.stdout
    assert project.is_untouched


def test_a_file_with_a_fresh_name_is_known_again_and_still_compared(project):
    project.edit('open("tickets.txt", "a")', 'open(f"ticket-{uuid.uuid4()}.txt", "w")')
    project.record()
    project.replay("--update")
    project.replay()
    project.edit("{code} {topic}", "{code} {topic[:-1]}")
    assert "what goes to ticket-" in project.replay(exits=1).found["incidents"][0]["what"]


@pytest.mark.parametrize(("day", "is_known"), [("2025-03-09", True), ("2025-03-01", False)])
def test_a_file_that_is_named_after_the_day_is_known_on_another(day, is_known):
    def replay_on(began, name):
        process = Process(process="1", started=datetime.fromisoformat(began).timestamp())
        return Recording(processes={"1": process}, effects={name: {"lines": ["a"]}})

    good = replay_on("2025-03-02T12:00Z", "chat_2025-03-02.txt")
    new = replay_on("2025-03-09T12:00Z", f"chat_{day}.txt")
    take_names_from(good, new, ())
    assert (new.effects == good.effects) is is_known
