"""A pass says that all that was asked for was checked, and held."""

import itertools
import random
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.sweep.gate.asking import second_sweep
from harness_lab.sweep.gate.baseline import Baseline
from harness_lab.sweep.gate.verdict import judge


def shop(cases=range(1, 41), blind=(), alarm=(), skipped=(), answer=str, judged=None, **more):
    """`price` has a check that fails to look in the `blind` cases. `judged` adds a second step."""

    def is_priced(output, n):
        return n not in alarm and (output is not None or n in blind)

    price = hl.layer("tool", step="price", relation=is_priced)(lambda n: n)
    review = hl.layer("verify", step="review", contract=lambda ok: ok is not None or judged())(
        lambda n: True
    )

    def entry(n):
        if judged:
            review(n)
        return answer(n if n in skipped else price(n))

    return hl.Bench(entry, cases=list(cases), faults=["no_output"], **more)


def swept(bench, **options):
    return bench.sweep(modes="contract", **options)


def gated(old, new, *, noisy=False, **options):
    before = Baseline.of(swept(old), noisy=noisy)
    return judge(before, swept(new, **options), sweep_again=lambda: swept(new, **options))


def code_of(comparison):
    return 1 if comparison.regressions else 3 if comparison.doubts else 0


def coin(share):
    chance = random.Random(1)
    return lambda: chance.random() < share


counter = itertools.count(1000)
FRESH = {
    "field": lambda n: {"price": n, "id": uuid.UUID(int=next(counter))},
    "text": lambda n: f"ticket T-{next(counter)} costs {n}",
    "list": lambda n: [next(counter) / 7, n],
    "nothing steady": lambda _: next(counter),
}


@pytest.mark.parametrize("answer", FRESH.values(), ids=FRESH)
@pytest.mark.parametrize("cases", [range(1, 4), range(1, 41)])
def test_a_fresh_value_in_the_answer_leaves_the_gate_exact(answer, cases):
    good = shop(cases, answer=answer)
    assert code_of(gated(good, good)) == 0
    assert code_of(gated(good, shop(cases, blind=[2], answer=answer))) == 1


def test_a_baseline_that_was_taken_for_noisy_is_exact_where_two_sweeps_agree():
    assert code_of(gated(shop(), shop(blind=[2]), noisy=True)) == 1


def test_a_wrong_word_beside_a_fresh_value_is_silently_wrong():
    def bench(word):
        return shop([1], [1], answer=lambda n: f"T-{next(counter)}: {'paid' if n else word}")

    assert code_of(gated(bench("paid"), bench("paid"))) == 0
    assert "silent_wrong 0/1 -> 1/1" in str(gated(bench("paid"), bench("refused")).regressions)


@pytest.mark.parametrize(
    "written",
    [
        lambda at: int(at.timestamp()),
        lambda at: at.replace(microsecond=0),
        lambda at: f"done at {at:%H:%M:%S}",
        lambda at: at.astimezone().strftime("%Y-%m-%d %H:%M:%S"),
    ],
)
@pytest.mark.parametrize(("age", "outcome"), [(2, "unnoticed"), (7200, "error")])
def test_a_clock_that_ticks_after_the_clean_runs_changes_no_outcome(written, age, outcome):
    """A value that only looks like a time, and changes after a trial, is state that leaks."""
    moment = [datetime.fromtimestamp(time.time() - age, UTC)]
    later = moment[0] + timedelta(seconds=1)

    def answer(n):
        if n is None:
            moment[0] = later
        return {"status": "done", "at": written(moment[0])}

    assert [trial.outcome for trial in swept(shop([1], [1], answer=answer)).trials] == [outcome]


def test_noise_in_one_cell_does_not_excuse_a_drop_that_comes_again_in_another():
    noisy = coin(0.3)
    assert code_of(gated(shop(judged=noisy), shop(judged=noisy))) == 0
    found = gated(shop(judged=noisy), shop(blind=[3, 5, 8], judged=noisy))
    assert [key.step for key in found.regressions] == ["price"]


def test_outcomes_that_vary_need_enough_cases_even_where_they_got_better():
    found = gated(shop(range(1, 9), judged=lambda: True), shop(range(1, 9), judged=coin(0.5)))
    assert (code_of(found), bool(found.improvements)) == (3, True)


def test_a_rare_step_of_a_noisy_harness_does_not_vanish_unnoticed():
    price, note = (hl.layer("tool", step=name, contract=int)(int) for name in ("price", "note"))
    often = coin(0.9)

    def bench(rare):
        def entry(n):
            return (price(n) if n < rare else often() and note(n), "done")[1]

        return hl.Bench(entry, cases=range(40), faults=["no_output"])

    old, new = bench(6), bench(0)
    assert code_of(gated(old, old)) == 0
    assert "(contract, price) is worse" in str(gated(old, new).doubts)


def test_a_drop_is_not_put_down_to_noise_that_nothing_measured():
    good, bad = (shop(blind=blind, answer=FRESH["text"]) for blind in ([], [2]))
    assert code_of(judge(Baseline.of(swept(good)), swept(bad))) == 3


@pytest.mark.parametrize("outcome", ["hung", "misblamed"])
def test_every_count_is_tested_under_noise(outcome):
    results = swept(shop())

    def ending(outcome):
        return replace(results, trials=[t._replace(outcome=outcome) for t in results.trials])

    was = "unnoticed" if outcome == "hung" else "unattributed"
    assert code_of(judge(Baseline.of(ending(was)), ending(outcome), noisy=True)) == 1


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ({"blind": [1]}, {"blind": [2]}, 1),
        ({"blind": [1]}, {"blind": [1, 2], "cases": range(1, 9)}, 1),
        ({"alarm": [1]}, {"alarm": [2]}, 1),
        ({"alarm": [1]}, {"alarm": [1, 2], "cases": range(1, 9)}, 1),
        ({"skipped": [1]}, {"skipped": [2]}, 1),
        ({}, {"skipped": [2], "cases": range(1, 9)}, 1),
        ({"blind": [1]}, {"blind": [2], "cases": [3, 1, 2]}, 3),
        ({"blind": [1]}, {"blind": [1], "cases": [3, 1, 2]}, 0),
        ({"blind": [1]}, {"blind": [1], "cases": range(9)}, 0),
        ({"alarm": [1]}, {"alarm": [1], "cases": range(1, 9)}, 0),
        ({"blind": [1]}, {}, 0),
    ],
)
def test_no_case_makes_up_for_another(old, new, code):
    three = {"cases": [1, 2, 3]}
    assert code_of(gated(shop(**three | old), shop(**three | new))) == code


def test_a_sample_is_held_against_its_own_cases_in_a_whole_baseline():
    drawn = [trial.case + 1 for trial in swept(shop(), max_trials=4).trials]
    others = [n for n in range(1, 41) if n not in drawn]
    old = shop(blind=[drawn[0], *others])
    assert code_of(gated(old, old, max_trials=4)) == 0
    assert code_of(gated(old, shop(blind=[*drawn[:2], *others]), max_trials=4)) == 1


@pytest.mark.parametrize(("blind", "code"), [((), 0), ([2], 1)])
def test_other_seeds_are_judged_where_the_baseline_had_one_outcome(blind, code):
    assert code_of(gated(shop(), shop(blind=blind), seed=5, seeds=2)) == code


@pytest.fixture
def check(cli):
    return lambda target, *more: cli("check", target, "--baseline", "b.json", *more)


def test_a_sample_is_checked_only_when_it_is_asked_for(check, harness):
    target, sample = harness(cases=9), ("--max-trials", 8)
    check(target, "--update", *sample)
    plain = check(target)
    assert plain.exit_code == 3
    assert "--max-trials 8" in plain.output
    assert check(target, *sample).exit_code == 0
    assert check(target, "--max-trials", 24).exit_code == 3
    assert check(target, "--update").exit_code == 0
    assert check(target).exit_code == 0


@pytest.mark.parametrize("narrow", [("--modes", "contract"), ("--layers", "tool")])
def test_what_a_narrow_baseline_never_saw_does_not_pass(check, harness, narrow):
    check(harness(), "--update", *narrow)
    assert check(harness(), *narrow).exit_code == 0
    result = check(harness())
    assert result.exit_code == 3
    assert "the baseline lacks" in result.output


def test_a_cap_that_ended_the_baselines_trials_is_not_inherited(check):
    Path("paid.py").write_text(
        "import harness_lab as hl\n"
        "find = hl.layer('tool', step='find')(lambda n: n)\n"
        "ask = hl.layer('model', step='ask', costly=True)(lambda n: 'ok')\n"
        "bench = hl.Bench(lambda n: ask(find(n)), cases=[1], faults=['no_output'])\n"
    )
    check("paid.py", "--update", "--max-trial-calls", 0)
    assert check("paid.py").exit_code == 3
    assert check("paid.py", "--max-trial-calls", 0).exit_code == 0


def test_a_dry_run_is_no_check(check, harness):
    check(harness(), "--update")
    assert check(harness(), "--dry-run").exit_code == 2


@pytest.mark.parametrize("where", ["body", "double"])
def test_a_harness_that_exits_with_0_does_not_pass(check, harness, where):
    check(harness(), "--update")
    assert check(harness(**{where: "sys.exit(0)"})).exit_code != 0


def test_both_sweeps_share_one_cap_on_live_calls():
    ask = hl.layer("model", step="ask", costly=True)(lambda n: n)
    results = swept(hl.Bench(ask, cases=[1], faults=["no_output"]))
    made = results.live_calls["made"]
    assert second_sweep({"max_live_calls": 3 * made}, results)["max_live_calls"] == 2 * made
    assert second_sweep({"max_live_calls": 2 * made - 1}, results) is None
