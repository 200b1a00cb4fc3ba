import asyncio
import contextlib
import itertools
import sys

import pytest

import harness_lab as hl
from harness_lab.sweep.engine import trial


@hl.layer("tool", step="fresh_count", contract=int)
def count(text):
    return len(text)


def outcomes(bench, **options):
    return [t.outcome for t in bench.sweep(**{"modes": "contract", **options}).trials]


def insisting(text):
    while True:
        with contextlib.suppress(Exception):
            return count(text)


async def insisting_in_a_task(text):
    async def insist():
        return insisting(text)

    async with asyncio.TaskGroup() as group:
        task = group.create_task(insist())
    return task.result()


def hiding_the_end(text):
    try:
        return insisting(text)
    except BaseException:
        return count(text)


@pytest.mark.parametrize("entry", [insisting, insisting_in_a_task, hiding_the_end])
def test_a_runaway_loop_is_hung_though_every_call_failed_its_contract(entry):
    attempt = hl.Bench(entry, cases=["abc"], max_steps=20).inject("tool", "no_output")
    assert (attempt.trial.outcome, attempt.trial.blamed) == ("hung", None)
    assert len(attempt.run.trace) == 20
    assert not attempt.run.diagnosis.detected


def test_the_default_budget_grows_with_the_clean_run():
    bench = hl.Bench(lambda n: [insisting("abc") for _ in range(n)], cases=[7])
    assert len(bench.inject("tool", "raise").run.trace) == 1070


def test_a_clean_run_over_the_budget_is_a_false_alarm():
    results = hl.Bench(lambda n: [count("a") for _ in range(n)], cases=[9], max_steps=5).sweep()
    assert results.trials == []
    assert "max_steps" in results.cases[0].false_alarms[0].message


def test_a_hang_ends_without_a_timeout_and_only_the_steps_own_localizes_it(monkeypatch):
    monkeypatch.setattr(trial, "HANG_SECONDS", 1.0)
    bench = hl.Bench(count, cases=["abc"], checks={"fresh_count": {"timeout": 0.4}})
    assert outcomes(bench, modes="bare,contract", faults="hang") == ["hung", "localized"]


def test_sys_exit_in_this_process_is_an_error():
    bench = hl.Bench(lambda text: count(text) or sys.exit(1), cases=["abc"])
    assert outcomes(bench, modes="bare", faults="no_output,raise") == ["error", "localized"]


def test_every_run_has_its_own_case_and_world():
    events, world = [], []

    def entry(case):
        events.append("run")
        case.append("spoilt")
        world.append(count(case))

    async def teardown():
        events.append("teardown")
        world.clear()

    bench = hl.Bench(
        entry,
        cases=[["a"]],
        answer=lambda _: world,
        setup=lambda case: events.append(f"setup {case}"),
        teardown=teardown,
    )
    assert outcomes(bench, faults="change_number") == ["silent_wrong"]
    assert events == ["setup ['a']", "run", "teardown"] * 6


def failing(_):
    raise OSError("no database")


@pytest.mark.parametrize("role", ["setup", "teardown", "cases", "answer"])
def test_an_error_in_the_benchs_own_code_is_named(role):
    with pytest.raises(hl.UsageError, match=f"bench's {role} .*OSError: no database"):
        hl.Bench(count, **{"cases": ["abc"], role: failing}).sweep()


def remembering(cache, *, forgets=False):
    """Keeps a bad count, and trips over it in the next run."""

    @hl.layer("context", step="fresh_recall")
    def recall():
        return sum([cache.pop()] if forgets and cache else cache)

    def entry(text):
        recall()
        found = count(text)
        if found is None:
            cache.append(found)
        return found

    return entry


def test_leaked_state_is_reported_and_earns_no_detection():
    faults = [hl.Fault("fresh_count", "no_output"), hl.Fault("fresh_count", "change_number")]
    results = hl.Bench(remembering([]), cases=["abc"], faults=faults).sweep(modes="bare")
    assert [t.outcome for t in results.trials] == ["error", "error"]
    assert results.summary["bare"]["scored"] == 0
    assert "fresh_recall: raised TypeError" in results.cases[0].leak
    assert "STATE LEAKS" in results.notes[0]


def test_a_leak_that_the_next_run_clears_is_found_too():
    bench = hl.Bench(remembering([], forgets=True), cases=["abc"], faults=[("tool", "no_output")])
    assert outcomes(bench, modes="bare") == ["error"]


def test_a_leak_that_only_changes_the_answer_is_found():
    seen = set()

    def entry(text):
        seen.add(count(text))
        return len(seen)

    results = hl.Bench(entry, cases=["abc"]).sweep(modes="contract", faults="change_number")
    assert results.cases[0].leak == "the answer changed at $: before 1, after 2"


def test_a_setup_cures_the_leak():
    cache = []
    bench = hl.Bench(
        remembering(cache), cases=["abc"], faults=[("tool", "no_output")], setup=cache.clear
    )
    assert outcomes(bench, modes="bare") == ["silent_wrong"]


def test_one_odd_clean_run_is_no_leak():
    runs = itertools.count(1)
    bench = hl.Bench(lambda text: (next(runs) == 6, count(text)), cases=["abc"])
    assert outcomes(bench, faults="raise") == ["localized"]
    assert next(runs) > 7
