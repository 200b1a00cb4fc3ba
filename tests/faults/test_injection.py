import asyncio
import json
from collections import UserDict

import pytest
from faults.fault_samples import openai_chat

import harness_lab as hl


@hl.layer("tool", pure=True)
def stock(shelf):
    return {"shelf": shelf, "counts": [10, 20]}


def three_shelves(_case):
    return [stock(1), stock(2), stock(3)]


BENCH = hl.Bench(three_shelves, cases=[0])


def test_only_operators_with_something_to_act_on_are_planned():
    trials = BENCH.sweep(modes="bare").trials
    planned = {trial.operator for trial in trials}
    assert {"raise", "drop_key", "drop_items", "change_number", "stale_output"} <= planned
    assert not planned & {"hang", "mask_string", "drop_head", "always_pass", "http_500"}
    assert not {trial.outcome for trial in trials} & {"no_effect", "not_reached", "error"}


def test_aiming_at_a_call_and_a_path():
    attempt = BENCH.inject("stock", "change_number", call=1, path="$.counts[1]", magnitude=0.5)
    assert [row["counts"] for row in attempt.run.output] == [[10, 20], [10, 30], [10, 20]]
    assert (attempt.trial.call, attempt.trial.persistence) == (1, "transient")


def test_a_path_that_is_not_there_is_not_scored():
    assert BENCH.inject("stock", "change_number", path="$.nope").trial.outcome == "no_effect"


@pytest.mark.parametrize("aim", [{"call": -1}, {"magnitude": float("nan")}, {"path": "$.a[["}])
def test_a_bad_aim_is_refused(aim):
    with pytest.raises(hl.UsageError):
        hl.Fault("stock", "change_number", **aim)


def test_a_persistent_fault_keeps_to_one_field_as_the_output_grows():
    @hl.layer("context")
    def history(turns):
        return openai_chat([1] * turns)

    bench = hl.Bench(lambda _: [history(turns) for turns in range(1, 7)], cases=[0])
    fields = set()
    for seed in range(20):
        hits = bench.inject("history", "mask_string", seed=seed).injection.hits
        assert len(hits) == 6
        (field,) = {(openai_chat([1] * 6)[path[0]]["role"], path[-1]) for _, path in hits}
        fields.add(field)
    assert len(fields) > 4


def test_re_running_a_pure_step_finds_transient_faults_only():
    results = BENCH.sweep(modes="hardened", faults="corrupt", persistence="both", seeds=3)
    assert "stale_output" in {trial.operator for trial in results.trials}
    outcomes = {(trial.persistence, trial.outcome) for trial in results.trials}
    assert outcomes == {("persistent", "silent_wrong"), ("transient", "localized")}


def test_the_input_is_passed_through_as_it_was_on_entry():
    @hl.layer("context")
    def add_in_place(numbers):
        numbers.append(3)
        return numbers

    bench = hl.Bench(add_in_place, cases=[[1, 2]])
    assert bench.inject("add_in_place", "input_passed_through").run.output == [1, 2]


def test_a_skipped_checker_never_runs():
    seen = []

    @hl.layer("verify", rejects=lambda ok: ok is False)
    def check(answer):
        seen.append(answer)
        return True

    attempt = hl.Bench(check, cases=[1]).inject("check", "skipped")
    clean_runs = len(seen)
    hl.Bench(check, cases=[1]).inject("check", "no_output")
    assert attempt.run.output is None
    assert len(seen) == 2 * clean_runs + 1


def test_a_steps_own_timeout_localizes_a_hang():
    @hl.layer("tool", timeout=0.3)
    def blocking(case):
        return case

    ticks = []

    @hl.layer("tool", timeout=0.3)
    async def awaiting(case):
        return case

    async def beside_other_work(case):
        asyncio.get_running_loop().call_later(0.01, ticks.append, "the loop still ran")
        return await awaiting(case)

    for entry in (blocking, beside_other_work):
        trial = hl.Bench(entry, cases=[1]).inject("tool", "hang").trial
        assert (trial.outcome, trial.channel) == ("localized", "timeout")
    assert ticks


def test_a_users_operator_joins_the_sweep_and_gets_a_copy():
    kept = [10, 20]

    @hl.operator("corrupt", acts_on=list)
    def reverse(items):
        items.reverse()
        return items

    @hl.operator("crash")
    def refused():
        raise ConnectionRefusedError

    bench = hl.Bench(hl.layer("tool", step="counts")(lambda _: {"counts": kept}), cases=[0])
    assert {"reverse", "refused"} <= {t.operator for t in bench.sweep(modes="bare").trials}
    assert bench.inject("counts", "reverse").run.output == {"counts": [20, 10]}
    assert isinstance(bench.inject("counts", "refused").run.error, ConnectionRefusedError)
    assert kept == [10, 20]


def test_a_users_operator_takes_a_predicate_and_a_seeded_generator():
    @hl.operator("corrupt", acts_on=lambda part: part == 20)
    def jitter(number, rng):
        return number + rng.randint(1, 10**6)

    first, again, other = (BENCH.inject("stock", "jitter", seed=s).run.output for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: hl.operator("corupt"), "did you mean 'corrupt'"),
        (lambda: hl.operator(len), "takes a fault class"),
        (lambda: hl.operator("missing", name="empty")(lambda part: part), "is taken"),
        (lambda: hl.operator("missing")(lambda part: part), "name="),
        (lambda: hl.operator("crash", name="x")(lambda part: part), "must be f()"),
        (lambda: hl.operator("missing", name="x", acts_on=list[int])(abs), "acts_on"),
    ],
)
def test_a_badly_declared_operator_is_refused(declare, message):
    with pytest.raises(hl.UsageError, match=message):
        declare()


def test_an_operator_that_fails_is_not_taken_for_a_crash_of_the_step():
    hl.operator("corrupt", name="shout")(lambda text: text.upper())
    with pytest.raises(hl.UsageError, match="operator 'shout' fails on the output of 'stock'"):
        BENCH.sweep(faults="shout")


def test_the_faults_command_shows_a_real_change_for_every_operator(cli, tmp_path):
    from harness_lab.sweep.faults.catalogue import operators

    result = cli("faults", "--json", "faults.json")
    rows = json.loads((tmp_path / "faults.json").read_text())["operators"]
    assert [row["name"] for row in rows] == list(operators())
    for row in rows:
        assert row["summary"] and row["before"] != row["after"], row
        assert row["name"] in result.output


def test_the_faults_command_on_a_target_uses_its_outputs(cli):
    applying, idle = cli("faults", "checkout").output.split("Nothing to act on")
    assert "apples" in applying and "always_pass" in applying
    assert "drop_head" in idle and "drop_head" not in applying


def test_values_that_cannot_be_printed_rebuilt_or_walked_to_their_end_still_sweep():
    class Unprintable:
        def __repr__(self):
            raise ValueError

    class Headers(UserDict):
        def __init__(self):
            super().__init__(length=3)

    loop = [1, Unprintable()]
    loop.append(loop)
    step = hl.layer("tool", step="odd")(lambda _: {"headers": Headers(), "loop": loop})
    trials = hl.Bench(lambda _: len([step(1), step(2)]), cases=[0]).sweep(modes="bare").trials
    assert {"change_number", "retype", "null_field"} <= {trial.operator for trial in trials}
    assert "error" not in {trial.outcome for trial in trials}
