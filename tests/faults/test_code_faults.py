"""Code faults: what is mutated, who runs it, and how it is scored and shown."""

import asyncio
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.core.errors import UsageError
from harness_lab.sweep.faults.code import mutation as limits
from harness_lab.sweep.faults.code.kinds import KINDS

APP = """\
import harness_lab as hl

def kept(rows, most):
    return [row for row in rows if row > 0][:most]

@hl.layer("context", contract=lambda rows: len(rows) == 2)
def trim(rows):
    if len(rows) > 1000:
        return rows[:7]
    return kept(rows, 2)

@hl.layer("prompt")
def render(rows):
    lines = ["Rows", f"{rows[0]} and {rows[1] - rows[0]}"]
    lines.append("End")
    return lines

bench = hl.Bench(lambda rows: render(trim(rows)), cases=[[0, 5, 7, 9]])
"""
SWEEP = "sweep", "app.py:bench", "--modes", "contract", "--json", "r.json"


@pytest.fixture
def app(cli):
    Path("app.py").write_text(APP)
    return Path("app.py")


def edit(app, text):
    """As between two commands, the next of which imports it anew."""
    app.write_text(text)
    for name, module in list(sys.modules.items()):
        if getattr(module, "__file__", None) == str(app.resolve()):
            del sys.modules[name]


def swept(cli, *words):
    done = cli(*SWEEP, *words)
    assert done.exit_code == 0, done.output
    return done, json.loads(Path("r.json").read_text())


def code_trials(entry, case, mode="contract", faults="code", **bench):
    return hl.Bench(entry, cases=[case], **bench).sweep(faults=faults, modes=mode).trials


def test_every_kind_is_tried_on_reached_lines_of_steps_and_their_helpers(cli, app):
    trials = swept(cli, "--faults", "code")[1]["trials"]
    assert {t["operator"] for t in trials} == set(KINDS)
    assert {t["fault"] for t in trials} == {"code"}
    lines = {(t["step"], int(t["mutant"].split(":")[1])) for t in trials}
    assert lines == {("trim", 4), ("trim", 8), ("trim", 10), ("render", 14), ("render", 15)}
    assert app.read_text() == APP
    assert swept(cli, "--faults", "code")[1]["trials"] == trials


def test_the_rate_is_apart_and_all_leaves_code_out(cli, app):
    _, alone = swept(cli, "--faults", "all")
    done, both = swept(cli, "--faults", "all,code", "--html", "r.html", "--markdown", "r.md")
    assert "summary_code" not in alone
    assert both["summary"] == alone["summary"]
    code = both["summary_code"]["contract"]
    assert 0 < code["localized_without_crash"] < code["scored_without_crash"] < code["scored"]
    assert code["unscored"] > 0
    screen = " ".join(done.stdout.split())
    assert f"of {code['scored']} bugs planted in your source" in screen
    calm = f"{code['localized_without_crash']} of the {code['scored_without_crash']}"
    assert f"{calm} that cause no crash" in screen
    assert "rows[" in screen
    for text in (Path("r.md").read_text(), Path("r.html").read_text()):
        assert f"{code['localized']}/{code['scored']}" in text
        assert "that crash nothing" in text
        assert "rows[" in text
    assert hl.Results.load("r.json").summary_of("code") == both["summary_code"]


def test_a_miss_shows_its_diff_and_a_command_that_repeats_it(cli, app):
    lines = swept(cli, "--faults", "code.drop_statement", "-v")[0].stdout.splitlines()
    at = lines.index('    - lines.append("End")')
    assert lines[at + 1] == "    + pass"
    again = cli(*shlex.split(lines[at + 2])[1:]).stdout
    assert "+ pass" in again
    assert "silent_wrong" in again


def test_moving_code_passes_the_gate_and_losing_a_check_fails_it(cli, app):
    check = "check", "app.py:bench", "--faults", "code", "--modes", "contract", "--baseline", "b"
    assert cli(*check, "--update").exit_code == 0
    edit(app, "\n\n# moved\n" + APP)
    assert cli(*check).exit_code == 0
    edit(app, APP.replace(", contract=lambda rows: len(rows) == 2", ""))
    assert cli(*check).exit_code == 1


def test_changed_keeps_to_lines_that_differ_from_a_revision(cli, app):
    def git(*words):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
        subprocess.run(["git", *identity, *words], check=True, capture_output=True)

    def lines():
        trials = swept(cli, "--faults", "code", "--changed", "HEAD")[1]["trials"]
        return {int(trial["mutant"].split(":")[1]) for trial in trials}

    git("init")
    git("commit", "--allow-empty", "-m", "empty")
    assert lines() == {4, 8, 10, 14, 15}
    git("add", "app.py")
    git("commit", "-m", "app")
    edit(app, APP.replace('"End"', '"The end"'))
    assert lines() == {15}
    for revision in ("--all", "nowhere"):
        refused = cli(*SWEEP, "--faults", "code", f"--changed={revision}")
        assert refused.exit_code == 2
        assert "no git revision" in refused.output
    assert "add --faults code" in cli(*SWEEP, "--changed", "HEAD").output


def doubled(number):
    return number * 2


def test_references_contracts_and_other_steps_get_a_shared_helper_as_written():
    seen = set()

    def checked(number):
        seen.add(doubled(4))
        return doubled(number)

    first = hl.layer("tool", step="a", reference=checked, contract=checked)(lambda n: doubled(n))
    second = hl.layer("prompt", step="b")(lambda n: checked(n))
    code = doubled.__code__
    bench = hl.Bench(lambda n: second(first(n)), cases=[3])
    (trial,) = bench.sweep(faults="code", layers="tool", modes="hardened").trials
    assert (trial.outcome, trial.channel, seen) == ("localized", "replay", {8})
    assert doubled.__code__ is code


def test_another_run_of_the_same_step_gets_the_code_as_written():
    step = hl.layer("tool", step="shared")(lambda n: doubled(n))
    seen = set()

    def entry(number):
        output = step(number)
        seen.add(hl.run(step, 4).output)
        return output

    assert [trial.outcome for trial in code_trials(entry, 3)] == ["silent_wrong"]
    assert seen == {8}


def in_a_thread(number):
    with ThreadPoolExecutor() as pool:
        return pool.submit(doubled, number).result()


async def awaited(number):
    await asyncio.sleep(0)
    return await asyncio.to_thread(doubled, number)


def streamed(number):
    yield doubled(number)


class Shop:
    def price(self, number):
        return doubled(number)


@pytest.mark.parametrize("body", [in_a_thread, awaited, streamed, Shop().price])
def test_running_a_pure_step_again_repeats_its_slip(body):
    step = hl.layer("tool", step="again", pure=True)(body)
    trials = code_trials(step, 3, "hardened", "code.shift_number")
    assert [t.outcome for t in trials if "* 2" in t.diff] == ["silent_wrong"]


def test_closures_made_in_the_run_and_lambdas_on_one_line_are_mutated():
    low, high = (lambda n: n + 10), (lambda n: n + 20)

    def entry(number):
        @hl.layer("tool")
        def inner():
            return [low(number), high(number), number + 30]

        return inner()

    trials = code_trials(entry, 1, faults="code.shift_number")
    assert [trial.outcome for trial in trials] == ["silent_wrong"] * 3
    assert entry(1) == [11, 21, 31]


def test_a_canary_sees_the_slip_of_a_checker():
    @hl.layer("guardrail", rejects=lambda ok: not ok, canaries=[(500,)])
    def allowed(amount):
        return not amount // 100

    (trial,) = code_trials(allowed, 5, "hardened", "code.negate_condition")
    assert (trial.outcome, trial.channel) == ("localized", "canary")


def test_a_costly_step_is_mutated_and_not_answered_from_the_clean_run():
    step = hl.layer("model", step="dear", costly=True)(lambda n: doubled(n))
    assert [trial.outcome for trial in code_trials(step, 3)] == ["silent_wrong"]


def test_a_function_attached_by_its_dotted_name_is_mutated(cli):
    Path("plain_app.py").write_text("def cut(rows):\n    return rows[1:]\n")
    Path("app.py").write_text(
        "import harness_lab as hl, plain_app\n"
        "bench = hl.attach(lambda rows: plain_app.cut(rows), cases=[[1, 2, 3]],"
        " layers={'plain_app.cut': 'context'})\n"
    )
    (trial,) = swept(cli, "--faults", "code")[1]["trials"]
    assert (trial["step"], trial["outcome"]) == ("plain_app.cut", "silent_wrong")


@pytest.mark.parametrize("name", ["langgraph", "pydantic_ai", "openai_agents"])
def test_the_users_code_in_an_attached_agent_is_mutated_and_not_the_frameworks(cli, name):
    example = Path(__file__).parents[2] / "examples" / f"{name}_agent.py"
    words = "--faults", "code.drop_item", "--json", "r.json"
    assert cli("sweep", f"{example}:bench", "--modes", "contract", *words).exit_code == 0
    trials = json.loads(Path("r.json").read_text())["trials"]
    assert {trial["mutant"].split(":")[0] for trial in trials} == {example.name}


LOOP = """\
import harness_lab as hl

@hl.layer("context")
def count(left):
    text = "x"
    while left:
        try:
            text += text
            left -= 1
        except BaseException:
            pass
    return text

@hl.layer("tool")
def spin(left):
    while left:
        left -= 1

bench = hl.Bench(lambda n: (count(n), spin(n)), cases=[3])
"""


@pytest.mark.parametrize("where", [(), ("--workers", "1")])
def test_an_endless_loop_is_hung_and_the_sweep_goes_on(cli, where):
    Path("app.py").write_text(LOOP)
    trials = swept(cli, "--faults", "code.drop_statement", "--layers", "tool", *where)[1]["trials"]
    assert [trial["outcome"] for trial in trials] == ["hung"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells the memory in use")
def test_a_loop_that_fills_memory_is_ended(cli, monkeypatch):
    monkeypatch.setattr(limits, "_SPARE_BYTES", 20 << 20)
    Path("app.py").write_text(LOOP)
    trials = swept(cli, "--faults", "code.drop_statement", "--layers", "context")[1]["trials"]
    assert [trial["outcome"] for trial in trials] == ["silent_wrong", "hung"]


def test_a_code_fault_cannot_be_aimed_at_a_part_of_the_output():
    with pytest.raises(UsageError, match="no call, path or magnitude"):
        hl.Fault("trim", "code", path="$.a")
