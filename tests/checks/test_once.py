"""A repeat is a fault by what the calls show, and one finding is listed once."""

import itertools

import pytest

import harness_lab as hl
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.rules.kinds.stock import Stock, stock_run_checks
from harness_lab.checks.rules.rule_set import StepRules
from harness_lab.checks.suites.behaviour import behaviour_checks
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.bench import clean_runs

RESULTS = {
    "a receipt": lambda n: {"receipt": f"P4471{n}", "note": "no errors"},
    "a word": lambda n: "done",
    "a flagged failure": lambda n: {"ok": False, "ref": f"E4471{n}"},
}


@pytest.mark.parametrize(
    ("evidence", "result", "starts_over", "expected"),
    [
        ("receipt", "a receipt", True, ["fault"]),
        ("receipt", "a word", False, []),
        ("repeat", "a word", False, ["fault"]),
        ("repeat", "a word", True, ["unusual"]),
        ("repeat", "a flagged failure", False, []),
        (None, "a word", True, ["fault"]),
        (None, "a receipt", True, []),
    ],
)
def test_a_repeat_is_judged_by_its_evidence(tmp_path, evidence, result, starts_over, expected):
    numbers = itertools.count()

    @hl.layer("model")
    def model(task):
        return task

    @hl.layer("tool")
    def charge(card):
        return RESULTS[result](next(numbers))

    def agent(task):
        charge(model(task))
        charge(model(task) if starts_over else task)

    rule = '{"rule": "once"' + (f', "evidence": "{evidence}"}}' if evidence else "}")
    file = tmp_path / "checks.json"
    file.write_text(
        f'{{"format": 3, "steps": {{"charge": {{"layer": "tool", "rules": [{rule}]}}}}}}'
    )
    bench = hl.Bench(agent, cases=["C1"]).with_checks(file)
    (run,) = clean_runs(bench, MODES["contract"], seed=0, seeds=1)
    assert [finding.severity for finding in run.findings] == expected


def test_a_learned_check_on_doubled_turns_gives_way_to_the_automatic_one():
    rules = {"context": StepRules(rules=[Stock(check="turns_stored_once")])}
    (learned,), automatic = stock_run_checks(rules), behaviour_checks()
    for given in ([learned, automatic], [automatic, learned]):
        assert list(CheckSet.of(given).run_checks) == automatic
    without = behaviour_checks(["turns_stored_once"])
    assert learned in CheckSet.of([learned, without]).run_checks
