import json
import runpy
from pathlib import Path

import harness_lab as hl
from harness_lab.analysis.targets import load_bench
from harness_lab.demos.checkout.assembly import checkout_bench
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.bench import clean_runs


def advice_on(cli, target, *flags):
    result = cli("advise", target, "--json", "advice.json", *flags)
    assert result.exit_code == 0, result.output
    return result.stdout, json.loads(Path("advice.json").read_text())


def test_it_restores_the_checkout_bench_with_code_that_runs(cli, root):
    target = root / "experiments" / "checkout_unchecked.py"
    printed, advice = advice_on(cli, target, "-o", "advised.json", "--verbose")
    assert "the layer is named for 95 of 100 faults. It was 25." in printed
    assert all(item["after"] > item["before"] for item in advice["advice"])
    assert advice["advice"][-1]["after"] == advice["after"]["localized"]
    assert min(advice["proof_cases"]) >= 7 + advice["learned_from"]
    assert [(gap["step"], gap["remedy"]) for gap in advice["gaps"]] == [("verify", "canary")]

    Path("pasted.py").write_text(printed.split("== Code to paste ==")[1].split("== Advice")[0])
    for checks in (runpy.run_path("pasted.py")["checks"], "advised.json"):
        bench = checkout_bench(contracts=()).with_checks(checks)
        summary = bench.sweep(seed=500, seeds=3, modes="contract").summary["contract"]
        assert (summary["localized"], summary["scored"], summary["false_alarms"]) == (57, 60, 0)


def test_code_too_long_to_paste_is_left_to_the_files(cli, root, monkeypatch):
    monkeypatch.setattr("harness_lab.cli.report.advice_text._MOST_CODE_SHOWN", 5)
    target = root / "experiments" / "checkout_unchecked.py"
    printed, advice = advice_on(cli, target, "--seeds", 10, "--proof-cases", 1, "--verbose")
    assert "too many to paste" in printed and "hl.checks.learned" not in printed
    assert "hl.checks.learned" in advice["code"]


def test_it_gives_the_single_observation_points(cli):
    _, advice = advice_on(cli, "checkout", "--seeds", 10, "--proof-cases", 1)
    assert advice["observation_points"]["boundary@verify"] == {"detected": 17, "localized": 7}
    assert advice["idle_checks"] == []


def is_list(output):
    return isinstance(output, list)


def is_not_none(output):
    return output is not None


def is_short(output):
    return len(output) < 1000


@hl.layer("tool", contract=[is_not_none, is_list, is_short])
def spell(number):
    return [f"{{'); print('{number}"] if number < 1000 else [number]


@hl.layer("guardrail", rejects=lambda ok: ok is False)
def is_even(number):
    return number % 2 == 0


overlapping = hl.Bench(
    spell, cases=range(20), faults=["raise", "no_output", "print_as_text", "mask_string"]
)
surprising = hl.Bench(
    spell, cases=[*range(19), 1000], faults=[hl.Fault("spell", "retype", path="$[0]")]
)
lenient = hl.Bench(is_even, cases=range(20), faults=["always_pass"])
tiny = hl.Bench(spell, cases=range(3), faults=["no_output", "retype"])


def test_checks_that_add_nothing_are_listed_and_the_one_that_is_needed_is_not(cli):
    _, advice = advice_on(cli, f"{__name__}:overlapping")
    assert [check["rule"] for check in advice["idle_checks"]] == ["is_not_none", "is_short"]


def test_no_check_is_called_idle_while_a_class_of_fault_is_untried(cli):
    printed, advice = advice_on(cli, f"{__name__}:overlapping", "--faults", "crash,missing")
    assert (advice["idle_checks"], advice["untried_classes"]) == ([], ["malformed", "corrupt"])
    assert "No check is called idle" in printed


def test_trials_in_stand_in_steps_are_counted_apart(cli):
    def conversation(n):
        call = {"id": "c1", "function": {"name": "find", "arguments": json.dumps({"order": n})}}
        return [
            {"role": "user", "content": f"Where is order {n}?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": json.dumps({"shelf": n})},
            {"role": "assistant", "content": f"On shelf {n}."},
        ]

    log, faults = "log.jsonl", ("--faults", "no_output,empty")
    Path(log).write_text("\n".join(json.dumps({"messages": conversation(n)}) for n in range(12)))
    printed, advice = advice_on(cli, log, "--proof-cases", 1, *faults)
    swept = load_bench(log).sweep(modes="contract", faults=faults[1])
    swept.trials = [trial for trial in swept.trials if trial.case in advice["proof_cases"]]
    for key, section in (("before", "persistent"), ("before_stand_in", "stand_in")):
        summary = swept.summary_of(section)["contract"]
        assert advice[key] == {name: summary[name] for name in advice[key]}
        assert advice[key]["scored"] == advice[key.replace("before", "after")]["scored"] > 0
    assert "in values seen outside your code" in printed


def test_a_check_that_alarms_on_an_unseen_case_is_not_advised(cli):
    printed, advice = advice_on(cli, f"{__name__}:surprising")
    assert (advice["advice"], len(advice["rejected"])) == ([], 1)
    assert "Not advised, for a false alarm" in printed


def test_recorded_rejections_are_offered_as_canaries(cli):
    _, advice = advice_on(cli, f"{__name__}:lenient")
    (gap,) = advice["gaps"]
    assert gap["localized_when_hardened"] == gap["missed"] > 0
    assert advice["canaries"][0]["entry"]["canaries"][0] == [1]


def test_with_too_few_cases_to_hold_any_back_it_says_so(cli):
    printed, advice = advice_on(cli, f"{__name__}:tiny")
    assert advice["proof_cases"] == []
    assert advice["after"]["localized"] > advice["before"]["localized"]
    assert "learned from 3 runs, and tried on the same" in printed
    assert "They may raise false alarms" in printed


def test_a_budget_that_the_user_sets_is_kept(cli):
    _, advice = advice_on(cli, f"{__name__}:tiny", "--false-alarms", "1%")
    assert advice["advice"] == []


def test_a_sample_is_said_to_be_one_and_calls_no_check_idle(cli):
    printed, advice = advice_on(cli, f"{__name__}:overlapping", "--max-trials", 15)
    assert 0 < advice["before"]["scored"] <= len(advice["proof_cases"])
    assert "This is a sample" in printed
    assert not advice["audited"]


SHOP = """
import datetime, os, platform, uuid
import harness_lab as hl

KERNEL = os.environ.get("K") or platform.release()
TODAY = datetime.date.today() + datetime.timedelta(int(os.environ.get("D", 0)))
BOOT = uuid.uuid4().hex

@hl.layer("prompt", step="brief")
def brief(n):
    return "\\n".join([
        "You answer questions about orders, and look each order up before you answer.",
        "Never promise a refund.",
        f"You run on {KERNEL}.",
        f"Today is {TODAY:%A, %d %B %Y}.",
        f"Session {BOOT}.",
        f"You work in {os.getcwd()}.",
    ])

@hl.layer("tool", step="refund")
def refund(n):
    return {"order": f"A{1000 + n}", "cents": 100 * n + 7}

@hl.layer("model", step="ask", costly=True)
def ask(text):
    with open("calls", "a") as calls:
        calls.write(".")
    return "Done"

def serve(n):
    ask(brief(n))
    return refund(n) if n % 3 == 0 else None

bench = hl.Bench(serve, cases=range(12), allow_effects=True)
"""


def shop(name):
    Path(f"{name}.py").write_text(SHOP)
    return f"{name}.py"


def test_advice_pins_nothing_of_the_machine_the_day_or_the_process(cli, monkeypatch):
    _, advice = advice_on(cli, shop("here"), "--faults", "cut_text", "-o", "checks.json")
    assert "Never promise a refund." in json.dumps(advice["advice"])
    written = Path("checks.json").read_text()
    assert [
        word for word in ("You run on", "Today is", "Session", "You work") if word in written
    ] == []

    monkeypatch.setenv("K", "Darwin 23.1")
    monkeypatch.setenv("D", "45")
    runs = clean_runs(load_bench(shop("elsewhere"), "checks.json"), MODES["contract"])
    assert [run.findings for run in runs] == [()] * 12


def test_a_tool_that_few_cases_call_comes_first_if_it_is_the_worst(cli):
    printed, advice = advice_on(cli, shop("rare"), "--faults", "drop_key,change_number,no_output")
    assert advice["steps"][0]["step"] == advice["advice"][0]["step"] == "refund"
    assert not advice["steps"][0]["held_back"]
    assert "No other case calls it" in printed


def test_advice_costs_fewer_model_calls_than_two_sweeps(cli):
    advice_on(cli, target := shop("dear"), "--faults", "missing")
    advising = len(Path("calls").read_text())
    Path("calls").write_text("")
    assert cli("sweep", target, "--faults", "missing", "--modes", "contract").exit_code == 0
    assert 0 < advising < 2 * len(Path("calls").read_text())


class Finished(Exception):
    pass


@hl.layer("tool")
def submit(answer):
    raise Finished(answer)


finishing = hl.Bench(submit, cases=range(8))


def test_it_names_raises_where_every_clean_run_ends_in_an_exception(cli):
    result = cli("advise", f"{__name__}:finishing")
    assert result.exit_code == 3
    assert "raises=" in result.stderr
