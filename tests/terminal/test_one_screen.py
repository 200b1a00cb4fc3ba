"""Whatever the size of its input, an answer fits on one screen and hides nothing that counts."""

import itertools
import json
import re
import shlex
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.adapters.watching.launch import Watched
from harness_lab.chat.recording.events import Recording
from harness_lab.cli.report.screen import MOST_LINES, WIDTH, names_line, screen
from harness_lab.cli.report.sweep_text import sweep_screen
from harness_lab.cli.report.watch_text import watch_parts
from harness_lab.core.records.trace import Trace
from harness_lab.sweep.engine.results import CaseRecord, FalseAlarm, Results, Trial

MODES = ["bare", "contract", "full", "hardened"]
KEY = "sk-proj-" + "A1b2" * 12


def assert_fits(lines):
    assert len(lines) <= MOST_LINES
    assert [line for line in lines if len(line) > WIDTH and "harness-lab " not in line] == []


@pytest.mark.parametrize(
    ("before", "variable", "line"),
    [
        (None, "LAX", "sweep sprawl.py:one --modes contract"),
        (None, "BUG", "sweep sprawl.py:many --modes contract --faults raise"),
        ("check sprawl.py:one --modes contract --baseline b --update", "LAX", None),
        (None, "BUG", "diagnose sprawl.py:many"),
        ("record sprawl.py:some --repeats 1 -o good", "BUG", "compare good sprawl.py:some"),
        (None, "LAX", "inject sprawl.py:one --step tool --fault drop_key"),
        (None, "LAX", "hunt sprawl.py:one --trials 2"),
        (None, "BUG", "steps sprawl.py:many"),
        (None, "LAX", "faults sprawl.py:one"),
        (None, "LAX", "learn sprawl.py:few -o checks.json"),
    ],
    ids=lambda value: value.split()[0] if value else "",
)
def test_a_large_input_gets_one_screen(cli, monkeypatch, before, variable, line):
    if before:
        assert cli(*before.split()).exit_code == 0
        Path("sprawl.py").rename("changed.py")
        line = (line or before.removesuffix(" --update")).replace("sprawl", "changed")
    monkeypatch.setenv(variable, "1")
    done = cli(*line.split())
    assert done.exit_code != 2, done.output
    assert_fits(done.output.splitlines())
    assert re.search(r"\d+ (more )?\w+, which --verbose shows", done.stdout)
    assert "Next: " in done.stdout


def trial(mode, outcome, step="fetch", **more):
    blamed = "tool" if outcome == "localized" else None
    usual = Trial(mode, 0, 0, "tool", step, None, None, "missing", "empty", "persistent", outcome,
                  blamed, None)  # fmt: skip
    return usual._replace(**more)


def test_every_count_stays_when_all_else_must_go():
    code = {"fault": "code", "mutant": "a.py:1", "diff": "- a\n" * 99, "crashes": False}
    once = {"call": 0, "persistence": "transient"}
    sections = [{}, once, {"stand_in": True}, {"stand_in": True, **once}, code]
    trials = [
        trial(mode, "localized" if step < rank else "silent_wrong", f"step{step}", **section)
        for (rank, mode), section, step in itertools.product(enumerate(MODES), sections, range(50))
    ]
    cases = [
        CaseRecord(0, case, (FalseAlarm("bare", "tool", f"step{case}", "contract", "no " * 999),))
        for case in range(50)
    ]
    notes = ["word " * 999] * 50
    results = Results({"modes": MODES}, trials, cases, notes=notes, extras={"left_out": {}})
    lines = sweep_screen(results, ["Read " + "log " * 40])
    assert_fits(lines)
    text = " ".join(" ".join(lines).split())
    assert text.count("noticed 2 of 50") == 3
    assert text.count("Not counted above: 50 faults") == 2
    assert all(words in text for words in ("50 of 50 cases", "a sample", "Read ", "No room for"))
    assert lines[-1].startswith("  harness-lab diagnose")


def test_the_steps_of_the_verdict_are_the_last_to_go():
    once = {"call": 0, "persistence": "transient"}
    sections = {"own": {}, "once": once, "other": {"stand_in": True}}
    sections["last"] = {"stand_in": True, **once}
    trials = [trial("full", "silent_wrong", name * 20, **more) for name, more in sections.items()]
    results = Results({"modes": ["full"]}, trials, [CaseRecord(0, 0)], notes=["word " * 99] * 4)
    text = "\n".join(sweep_screen(results))
    assert "Worst steps (full mode)" in text and "No room for" in text


def test_one_mode_is_shown_and_harm_orders_the_steps():
    outcomes = [("loud", "misblamed")] * 5 + [("quiet", "silent_wrong")]
    trials = [trial(mode, outcome, step) for mode in MODES for step, outcome in outcomes]
    text = "\n".join(sweep_screen(Results({"modes": MODES}, trials, [CaseRecord(0, 0)])))
    assert text.startswith("Your harness noticed 5 of 6 faults, and named the broken layer for 0.")
    assert "--verbose shows the other modes (bare, contract, hardened)" in text
    assert text.index("quiet") < text.index("loud")
    assert "--step quiet" in text
    assert "harness-lab advise" in text.splitlines()[-1]


def test_stand_in_steps_are_shown_by_plain_names_where_there_are_no_others():
    trials = [trial("full", "unnoticed", "Bookings:tool:pay", stand_in=True)]
    text = "\n".join(sweep_screen(Results({"modes": ["full"]}, trials, [CaseRecord(0, 0)])))
    assert "  Bookings, tool pay: of 1 fault, 1 went unnoticed" in text


@pytest.mark.parametrize(
    ("step", "title"),
    [
        ("side1:request:history", "Topic check, the history sent to the model"),
        ("side1:verdict", "Topic check, verdict (tool)"),
        ("tool:pay", "Bookings, tool pay"),
        ("side2:model:reply", "the model's reply in a side call (side2)"),
    ],
)
def test_a_step_goes_by_its_agents_name(step, title):
    extras = {"agents": {"side1": "Topic check", "tool:pay": "Bookings"}}
    results = Results({"modes": ["full"]}, [trial("full", "unnoticed", step)], extras=extras)
    assert f"  {title}: of 1 fault, 1 went unnoticed" in sweep_screen(results)


def test_a_recording_ranks_its_requests_with_its_functions_and_counts_them_apart():
    sent = trial("contract", "reached_model", "request:history", stand_in=True)
    trials = [trial("contract", "silent_wrong", "tool:pay"), sent, sent]
    options, source = {"modes": ["contract"], "recorded": True}, {"command": ["python", "a.py"]}
    text = "\n".join(sweep_screen(Results(options, trials, [CaseRecord(0, 0)], source=source)))
    assert "noticed 0 of 1 faults," in text
    assert "noticed 0 of 2 faults in what was sent to the model" in text
    assert text.index("  tool pay: ") < text.index("  the history sent to the model: ")
    assert text.endswith("-o advice.json -- python a.py")


class Finished(Exception):
    pass


def test_the_advice_for_a_run_that_finishes_by_raising_ends_the_false_alarm():
    double = hl.layer("tool", step="double")(lambda n: 2 * n)

    @hl.layer("tool", step="submit")
    def submit(answer):
        raise Finished(answer)

    bench = hl.Bench(lambda n: submit(double(n)), cases=[1], faults=["raise"])
    text = " ".join(" ".join(sweep_screen(bench.sweep(modes="contract"))).split())
    assert "raises=" in text
    assert "checks={'submit': {'raises': TheException}}" in text
    summary = bench.with_checks({"submit": {"raises": Finished}}).sweep(modes="contract").summary
    assert (summary["contract"]["false_alarms"], summary["contract"]["localized"]) == (0, 2)


def test_a_sample_without_code_faults_does_not_blame_the_code():
    left_out = {"cells": [["fetch", "code.constant", "persistent"]], "cases_not_planned": 0}
    options = {"modes": ["full"], "faults": ["all", "code"]}
    results = Results(options, [trial("full", "localized")], extras={"left_out": left_out})
    assert "Note: No code fault was tried: the sample drew none." in sweep_screen(results)


@pytest.mark.parametrize(
    ("by_facts", "outcome", "said"),
    [(False, "unnoticed", "not measurable"), (True, "silent_wrong", "At least 1")],
)
def test_an_answer_that_varies_gives_no_exact_count(by_facts, outcome, said):
    case = CaseRecord(0, 0, answer_varies=True, judged_by_facts=by_facts)
    lines = sweep_screen(Results({"modes": ["full"]}, [trial("full", outcome)], [case]))
    assert said in lines[1]


def test_watching_counts_the_faults_and_troubles_that_it_leaves_out():
    many = [f"{number} " + "word " * 99 for number in range(99)]
    faults = tuple(hl.Finding(True, "tool", "look", message=text) for text in many)
    runs = [hl.Run(None, "contract", Trace(), findings=faults)]
    watched = Watched(0, Recording(), is_stored=True, ran_python=True, found=[], troubles=many)
    lines = screen(watch_parts(watched, runs, "out.jsonl", []))
    assert_fits(lines)
    assert sum("which --verbose shows" in line for line in lines) == 2


def test_verbose_shows_what_was_left_out(cli, monkeypatch):
    monkeypatch.setenv("BUG", "1")
    for command in ("diagnose", "steps"):
        shown = cli(command, "sprawl.py:many", "--verbose").stdout
        assert all(f"step_{number}_" in shown for number in range(45))
        assert "Remark 49" in shown and "--verbose shows" not in shown


def test_a_list_of_names_says_how_many_it_leaves_out():
    line = names_line("Steps", [f"name{number}" for number in range(500)])
    text = " ".join(" ".join(screen([line])).split())
    assert text.count("name") + int(re.search(r"and (\d+) more", text)[1]) == 500


def test_wrapping_cuts_no_secret_in_two():
    assert "A1b2" not in "".join(screen(["x" * (WIDTH - 20) + "=" + KEY]))


def test_a_command_that_would_not_work_when_pasted_is_not_printed(cli, monkeypatch):
    monkeypatch.setenv("BUG", "1")
    shown = cli("diagnose", "till.py", "--redact", "hush-[0-9]+|hush").stdout
    assert shown.splitlines()[-1].endswith("run this command with --html diagnosis.html.")


def test_the_next_command_keeps_the_reader_of_a_log(cli):
    Path("reader.py").write_text(
        "import harness_lab as hl\n"
        "@hl.log_reader\n"
        "def said(entry):\n"
        "    return [entry['said']] if 'said' in entry else None\n"
    )
    chat = [{"role": "user", "content": "Pay 12"}, {"role": "assistant", "content": "Paid 12"}]
    Path("my log.jsonl").write_text(json.dumps({"said": chat}) + "\n")
    done = cli("sweep", "my log.jsonl", "--reader", "reader.py", "--faults", "change_number")
    assert cli(*shlex.split(done.stdout.splitlines()[-1])[1:]).exit_code == 0
