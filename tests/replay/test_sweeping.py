"""`sweep`, `check` and `inject` on a recording and its command."""

import json
import subprocess
import sys

import pytest

import harness_lab as hl
from harness_lab.analysis.replay.sweeping import recorded_bench
from harness_lab.sweep.gate.baseline import Baseline

TOOL = "tool:open_ticket"
# Its conversations share a database, a pool of threads, an open file and a seeded generator.
SHARING = """
    import asyncio, random, sqlite3
    import desk

    random.seed(7)
    db, journal = sqlite3.connect("shared.db", check_same_thread=False), open("journal.txt", "w")
    db.execute("create table if not exists answers (draw, length)")

    async def main():
        for number, question in enumerate([*desk.QUESTIONS, "The pen leaks"]):
            await asyncio.to_thread(int)
            answer = desk.answer(question)
            assert db.execute("select count(*) from answers").fetchone() == (number,)
            with db:
                db.execute("insert into answers values (?, ?)", (random.random(), len(answer)))
            journal.write(answer + "\\n")

    asyncio.run(main())
"""


def bench_of(project, checks=None):
    bench = hl.load_bench("agent.jsonl", command=project.command)
    return bench if checks is None else bench.with_checks(checks)


def outcome(bench, step, fault, **aim):
    return bench.inject(step, fault, case=aim.pop("case", 0), **aim).trial.outcome


def test_every_class_goes_into_every_layer_and_nothing_outside_changes(desk):
    done = desk.cli("sweep", "agent.jsonl", "--json", "r.json", "--", *desk.command)
    assert done.exit_code == 0, done.output
    results = hl.Results.load("r.json")
    tried = {(t.layer, t.fault) for t in results.trials if t.outcome != "no_effect"}
    layers, classes = "prompt tool context model", "crash missing malformed corrupt"
    assert tried == {(layer, fault) for layer in layers.split() for fault in classes.split()}
    assert not {t.outcome for t in results.trials} & {"error", "not_reached", "hung"}
    assert results.modes == ["bare", "contract"]
    assert results.summary["contract"]["reached_model"] > 0
    assert results.live_calls["made"] == 0
    assert desk.is_untouched
    assert f"-- {sys.executable} desk.py" in done.output


def test_a_fault_reaches_the_programs_own_code(desk):
    desk.edit(
        'result = json.dumps(open_ticket(**json.loads(call["function"]["arguments"])))',
        "ticket = open_ticket(**json.loads(call['function']['arguments']))\n"
        "            assert ticket['queue'] == 'front'\n"
        "            result = json.dumps(ticket)",
    )
    bench = bench_of(desk)
    assert outcome(bench, TOOL, "empty", path="$.queue", case=1) == "unattributed"
    assert outcome(bench, TOOL, "cut_text", path="$.code", case=1) != "unattributed"
    assert outcome(bench, TOOL, "raise", mode="bare") == "localized"
    assert outcome(bench, "model:reply", "html_with_200", mode="bare") == "unattributed"
    # The second ticket is an effect, and the claim is printed.
    assert outcome(bench, TOOL, "double_effect") == "silent_wrong"
    assert outcome(bench, "model:reply", "claim_success") == "silent_wrong"


def test_a_request_that_the_recording_cannot_answer_is_no_alarm(project):
    project.write(
        "app.py",
        """
        import desk

        NEW = {"role": "user", "content": "Who else can help?"}

        def queue_of(answer):
            return "front"

        if queue_of(desk.answer("My ink has dried up")) != "front":
            desk.post("/v1/chat/completions", {"model": "m", "messages": [NEW]})
        """,
    )
    project.record("app.py")
    with open("agent.jsonl") as file:
        first, *rest = file
    program = json.loads(first) | {"steps": {"app.queue_of": "verify"}}
    project.write("agent.jsonl", "".join([json.dumps(program) + "\n", *rest]))
    assert outcome(bench_of(project), "app.queue_of", "cut_text") == "reached_model"


def test_a_crash_that_comes_with_no_fault_too_is_no_alarm_for_an_earlier_case(desk):
    desk.edit("        print(answer(question))", "        print(answer(question))\n    1 / 0")
    results = bench_of(desk).sweep(layers="tool", faults="drop_key", modes="bare")
    assert [(t.case, t.outcome) for t in results.trials] == [(0, "reached_model")]
    assert results.cases[1].false_alarms


def test_a_failing_test_counts_as_noticing(project):
    project.write(
        "test_desk.py",
        """
        import desk

        def test_careless():
            desk.answer("The paper arrived torn")

        def test_names_the_ticket():
            assert "Your ticket is T-" in desk.answer("My ink has dried up")

        def test_always_fails():
            assert not desk.answer("The pen leaks")
        """,
    )
    watch = ["-m", "harness_lab", "watch", "-o", "agent.jsonl", "--"]
    project.command = [sys.executable, "-m", "pytest", "-q"]
    subprocess.run([sys.executable, *watch, *project.command], capture_output=True)
    project.forget_the_world()
    results = bench_of(project).sweep(faults="claim_success", modes="bare")
    assert [(t.case, t.outcome) for t in results.trials] == [
        (0, "silent_wrong"),
        (1, "unattributed"),
    ]
    assert [bool(case.false_alarms) for case in results.cases] == [False, False, True]


def test_forks_end_as_new_processes_do(project):
    project.write("app.py", SHARING)
    project.record("app.py")
    for name in ("shared.db", "journal.txt"):
        (project.folder / name).unlink()

    def sweep(bench):
        results = bench.sweep(faults="claim_success,double_effect,empty", layers="tool,model")
        assert not any(case.leak or case.false_alarms for case in results.cases)
        return results.trials

    forked = recorded_bench("agent.jsonl", project.command)
    assert sweep(forked) == sweep(recorded_bench("agent.jsonl", project.command, forks=False))
    program = hl.sweep.bench.harness_of(forked).program
    assert program.is_parked_for(program.cases[-1])
    assert program.script.starts[program.cases[-1]] > 0
    assert not (project.folder / "shared.db").exists()


def test_the_gate_fails_when_the_checks_are_taken_out(desk):
    def check(*flags):
        flags += ("--baseline", "b.json", "--faults", "drop_key", "--layers", "tool", "--no-noisy")
        return desk.cli("check", "agent.jsonl", *flags, "--", *desk.command)

    rules = {
        "rules": [{"rule": "shape", "schema": {"contentSchema": {"required": ["code", "queue"]}}}]
    }
    desk.write("c.json", json.dumps({"format": 3, "steps": {TOOL: rules}}))
    assert check("--checks", "c.json", "--update").exit_code == 0
    assert check("--checks", "c.json").exit_code == 0
    done = check()
    assert done.exit_code == 1
    assert "reached" in done.output


def test_code_faults_keep_to_the_changed_lines(desk):
    for words in (
        "init -q",
        "add desk.py",
        "-c user.name=t -c user.email=t@t.invalid commit -qm a",
    ):
        subprocess.run(["git", *words.split()], check=True)
    desk.edit(
        '    return {"code": code, "queue": queue}', '    return {"code": code, "queue": queue} '
    )
    desk.edit('if not reply.get("tool_calls"):', 'if not reply.get("tool_calls") :')
    source = (desk.folder / "desk.py").read_text()
    trials = bench_of(desk).sweep(faults="code", changed="HEAD", modes="contract").trials
    assert [(t.step, t.operator, t.outcome) for t in trials] == [
        (TOOL, "code.drop_item", "reached_model"),
        ("program", "code.negate_condition", "silent_wrong"),
    ]
    assert (desk.folder / "desk.py").read_text() == source


def test_a_journal_does_not_outlast_an_edit_of_the_script(desk):
    script = "hl.load_bench('agent.jsonl', command=sys.argv[1:]).sweep"
    script += "(faults='double_effect', journal='j', resume=True)"
    sweep = [sys.executable, "-c", f"import sys, harness_lab as hl; {script}", *desk.command]
    subprocess.run(sweep, check=True)
    desk.edit("Keep each reply short.", "Keep it short.")
    assert "desk.py" in subprocess.run(sweep, capture_output=True, text=True).stderr


def test_workers_and_the_journal_take_a_recording(desk):
    flags = ["--faults", "raise", "--layers", "tool", "--workers", "2", "--json", "r.json"]
    done = desk.cli("sweep", "agent.jsonl", *flags, "--resume", "--", *desk.command)
    assert done.exit_code == 0, done.output
    assert hl.Results.load("r.json").summary["contract"]["localized"] == 2


def test_without_namespaces_the_first_effect_ends_the_sweep(anywhere, monkeypatch):
    anywhere.record()
    monkeypatch.setenv("HARNESS_LAB_NO_NAMESPACES", "1")
    done = anywhere.cli("sweep", "agent.jsonl", "--", *anywhere.command)
    assert done.exit_code == 2
    assert "tickets.txt" in done.stderr
    assert anywhere.is_untouched


@pytest.mark.parametrize(
    ("words", "code", "complaint"),
    [
        (["sweep", "checkout", "--", "python"], 2, "goes with one recording"),
        (["learn", "agent.jsonl", "-o", "c.json", "--", "python"], 2, "runs no command"),
        (["sweep", "agent.jsonl", "--", sys.executable, "typo.py"], 3, "asked no model"),
    ],
)
def test_a_wrong_command_line_is_named(desk, words, code, complaint):
    done = desk.cli(*words)
    assert done.exit_code == code
    assert complaint in done.stderr


def test_a_stored_baseline_of_a_recording_opens(root):
    cells = Baseline.load(root / "tests/samples/baseline-3.json").cells
    assert sum(cell.total.reached_model for cell in cells.values()) > 0
