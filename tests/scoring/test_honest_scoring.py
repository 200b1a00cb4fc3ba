"""One test or more for each rule of honest scoring."""

import contextlib
import dataclasses
import itertools

import pytest

import harness_lab as hl
from harness_lab.runtime.modes import Mode
from harness_lab.sweep.engine.calibration import CALIBRATION_RUNS

MODES = ["bare", "contract", "full", "hardened"]


def pipeline(bug=lambda rows: rows, **checks):
    @hl.layer("context", **checks)
    def parse(prices):
        return bug([{"price": price} for price in prices])

    @hl.layer("guardrail")
    def add_up(rows):
        return sum(row["price"] for row in rows)

    @hl.layer("verify", rejects=lambda passed: not passed)
    def verify(prices, total):
        return total == sum(prices)

    def entry(prices):
        total = add_up(parse(prices))
        verify(prices, total)
        return total

    return entry


def crash(rows):
    raise RuntimeError("written in the code")


BUGS = {
    "crash": (crash, {"fault": "raise"}),
    "missing": (lambda rows: None, {"fault": "no_output"}),
    "malformed": (
        lambda rows: [{"price": str(rows[0]["price"])}, *rows[1:]],
        {"fault": "retype", "path": "$[0].price"},
    ),
    "corrupt": (
        lambda rows: [{"price": rows[0]["price"] * 2}, *rows[1:]],
        {"fault": "change_number", "path": "$[0].price", "magnitude": 1.0},
    ),
}
CHECKS = {"contract": list[dict[str, int]], "reference": lambda ps: [{"price": p} for p in ps]}


def outcomes(results):
    return [trial.outcome for trial in results.trials]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fault_class", BUGS)
def test_an_injected_fault_gets_the_diagnosis_of_the_same_bug_in_code(fault_class, mode):
    bug, aim = BUGS[fault_class]
    written = hl.run(pipeline(bug, **CHECKS), [10, 20], mode=mode)
    injected = hl.Bench(pipeline(**CHECKS), cases=[[10, 20]]).inject("parse", mode=mode, **aim).run
    assert written.diagnosis.detected
    assert dataclasses.replace(written.diagnosis, message="") == dataclasses.replace(
        injected.diagnosis, message=""
    )
    # The localizer is blind: the traces, and the exceptions in them, are alike too.
    assert [(c.step, c.output, c.raised) for c in written.trace] == [
        (c.step, c.output, c.raised) for c in injected.trace
    ]


def test_replay_without_a_reference_finds_transient_faults_only_and_they_are_not_pooled():
    bench = hl.Bench(pipeline(pure=True), cases=[[10, 20]], faults=[("parse", "change_number")])
    results = bench.sweep(modes="full", persistence="both")
    assert [(t.persistence, t.call, t.outcome, t.channel) for t in results.trials] == [
        ("persistent", None, "unattributed", "verdict"),
        ("transient", 0, "localized", "replay"),
    ]
    assert (results.summary["full"]["scored"], results.summary["full"]["localized"]) == (1, 0)
    assert results.summary_transient["full"]["localized"] == 1
    assert (
        hl.run(pipeline(BUGS["corrupt"][0], pure=True), [10], mode="full").diagnosis.layer is None
    )


def test_a_transient_fault_hits_one_call_and_a_persistent_one_all():
    step = hl.layer("tool", step="count")(lambda n: n)
    bench = hl.Bench(lambda ns: [step(n) for n in ns], cases=[[1, 2, 3]])
    assert bench.inject("count", "no_output", call=1).run.output == [1, None, 3]
    assert bench.inject("count", "no_output").run.output == [None, None, None]


@pytest.mark.parametrize("mode", MODES)
def test_the_clean_run_scores_a_trial_but_never_diagnoses_it(mode):
    bench = hl.Bench(hl.layer("tool", step="price", pure=True)(lambda n: n), cases=[100])
    attempt = bench.inject("price", "change_number", mode=mode)
    assert (attempt.trial.outcome, attempt.run.diagnosis.detected) == ("silent_wrong", False)


def test_a_false_alarm_takes_its_case_out_of_that_mode_only():
    entry = pipeline(contract=lambda rows: len(rows) < 3)
    bench = hl.Bench(entry, cases=[[1], [1, 2, 3]], faults=[("parse", "raise")])
    results = bench.sweep(modes="bare,contract")
    assert [(t.mode, t.case) for t in results.trials] == [("bare", 0), ("contract", 0), ("bare", 1)]
    assert [(s["false_alarms"], s["clean_runs"]) for s in results.summary.values()] == [
        (0, 2),
        (1, 2),
    ]


def test_with_no_clean_case_there_is_no_score():
    results = hl.Bench(pipeline(crash), cases=[[1]]).sweep()
    assert results.unscored_modes == MODES
    assert all(counts["scored"] == 0 for counts in results.summary.values())


label = hl.layer("prompt", step="label")(lambda n: {"n": n})
refuse = hl.layer("guardrail", step="refuse", rejects=lambda ok: not ok)(lambda case: False)


def refusing_by_return(n):
    labelled = label(n)
    return "sent" if refuse(labelled) else "refused"


def refusing_by_exception(n):
    if not refuse(label(n)):
        raise PermissionError


@pytest.mark.parametrize("entry", [refusing_by_return, refusing_by_exception])
def test_a_rightful_no_is_neither_a_false_alarm_nor_a_detection(entry):
    faults = [("label", "change_number"), ("label", "raise")]
    results = hl.Bench(entry, cases=[1], faults=faults).sweep()
    assert outcomes(results) == ["unnoticed", "localized"] * 4
    assert all(counts["false_alarms"] == 0 for counts in results.summary.values())


def test_a_healthy_retry_is_neither_a_false_alarm_nor_a_detection():
    @hl.layer("tool")
    def flaky(attempt):
        return 100 // attempt

    def entry(_):
        for attempt in range(3):
            with contextlib.suppress(Exception):
                return flaky(attempt)
        raise TimeoutError

    faults = [("flaky", "change_number"), ("flaky", "raise")]
    results = hl.Bench(entry, cases=[0], faults=faults).sweep(modes="contract,hardened")
    assert outcomes(results) == ["silent_wrong", "localized"] * 2
    assert results.summary["hardened"]["false_alarms"] == 0


def test_a_second_no_beyond_the_rightful_one_is_a_detection():
    allow = hl.layer("guardrail", step="allow", rejects=lambda ok: not ok)(lambda n: n == 1)
    bench = hl.Bench(lambda _: [allow(0), allow(label(1)["n"])], cases=[0])
    assert bench.inject("label", "change_number").trial.outcome == "unattributed"


def test_noise_is_measured_and_not_blamed():
    ticks = itertools.count()
    step = hl.layer("model", step="sample")(lambda _: next(ticks) % 2)
    results = hl.Bench(step, cases=[0], faults=["change_number"]).sweep(modes="contract")
    assert outcomes(results) == ["unnoticed"]
    assert (results.cases[0].answer_varies, results.cases[0].varying_steps) == (True, ("sample",))


def test_faults_that_never_fire_or_change_nothing_are_not_scored():
    hl.layer("tool", step="never_called")(str)
    nothing = hl.layer("tool", step="nothing")(lambda _: None)
    faults = [("nothing", "no_output"), ("never_called", "raise")]
    results = hl.Bench(nothing, cases=[0], faults=faults).sweep(modes="contract")
    assert outcomes(results) == ["no_effect", "not_reached"]
    assert (results.summary["contract"]["scored"], results.summary["contract"]["unscored"]) == (
        0,
        2,
    )


def test_a_checker_forced_to_pass_is_scored_whenever_it_ran():
    bench = hl.Bench(pipeline(), cases=[[1]])
    assert bench.inject("verify", "always_pass").trial.outcome == "unnoticed"


def test_an_answer_that_cannot_be_read_is_wrong():
    bench = hl.Bench(label, cases=[1], answer=lambda output: output["n"])
    assert bench.inject("label", "no_output").trial.outcome == "silent_wrong"


def test_an_operator_that_breaks_is_not_the_harness_noticing():
    @hl.operator("corrupt")
    def faulty(part):
        raise KeyError

    assert hl.Bench(label, cases=[1]).inject("label", "faulty").trial.outcome == "error"


def test_two_steps_may_not_share_a_name():
    other = hl.layer("tool", step="label")(lambda n: n)
    with pytest.raises(hl.UsageError, match="two steps are named 'label'"):
        hl.Bench(lambda n: other(label(n)), cases=[1]).sweep()


def test_a_misspelt_step_in_checks_is_refused():
    with pytest.raises(hl.UsageError, match="did you mean 'add_up'"):
        hl.Bench(pipeline(), cases=[[1]], checks={"addup": {"contract": int}}).sweep()


def test_an_async_harness_is_swept():
    @hl.layer("model", contract=int)
    async def ask(n):
        return n

    results = hl.Bench(ask, cases=[1], faults=["raise", "no_output"]).sweep(modes="bare,contract")
    assert outcomes(results) == ["localized", "silent_wrong", "localized", "localized"]


def test_a_checker_that_says_no_by_raising_is_also_made_to_fail_open():
    @hl.layer("guardrail", raises=PermissionError, canaries=[(999,)])
    def limit(amount):
        if amount > 100:
            raise PermissionError

    results = hl.Bench(limit, cases=[500], faults=["missing"]).sweep(modes="contract,hardened")
    assert [(t.operator, t.outcome, t.channel) for t in results.trials] == [
        ("skipped", "silent_wrong", None),
        ("skipped", "localized", "canary"),
    ]


def test_a_chance_retry_before_the_fault_is_no_detection():
    timed_out = False

    @hl.layer("model")
    def ask(n):
        nonlocal timed_out
        if not timed_out and next(runs) == CALIBRATION_RUNS + 1:
            timed_out = True
            raise TimeoutError
        return n

    def entry(n):
        try:
            return ask(n)
        except TimeoutError:
            return ask(n)

    runs = itertools.count()
    attempt = hl.Bench(entry, cases=[50]).inject("ask", "change_number")
    assert attempt.run.diagnosis.recovered
    assert attempt.trial.outcome == "silent_wrong"


def test_an_answer_that_is_a_stream_is_refused_since_any_two_would_be_equal():
    count = hl.layer("tool", step="count")(lambda n: n)

    def entry(n):
        return map(abs, [count(n)])

    with pytest.raises(hl.UsageError, match="collect it"):
        hl.Bench(entry, cases=[50]).sweep()
    collected = hl.Bench(lambda n: list(entry(n)), cases=[50])
    assert collected.inject("count", "change_number").trial.outcome == "silent_wrong"


def test_a_harness_that_changes_a_damaged_value_does_not_affect_the_next_mode():
    seen = []
    rows = hl.layer("tool", step="rows")(lambda _: [[10], [20]])

    def entry(case):
        taken = rows(case)
        seen.append([row[0] for row in taken])
        for row in taken:
            row.clear()

    hl.Bench(entry, cases=[0], faults=["change_number"]).sweep(
        modes=[Mode(name, checked_layers=frozenset(name)) for name in "abcd"]
    )
    damaged = [numbers for numbers in seen if numbers != [10, 20]]
    assert damaged == [damaged[0]] * 4
