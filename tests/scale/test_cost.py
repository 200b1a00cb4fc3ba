import asyncio
import itertools
from pathlib import Path

import pytest

import harness_lab as hl


@hl.layer("prompt", step="cost_prompt")
def prompt(number):
    return f"double {number}"


@hl.layer("tool", step="cost_store")
def store(reply):
    return [reply]


def agent_with(body, **keywords):
    model = hl.layer("model", step="cost_model", **keywords)(body)
    return lambda number: store(model(prompt(number)))


def recording_to(calls):
    return lambda question: calls.append(question) or f"{question}: done"


def test_only_calls_with_a_changed_input_are_live():
    calls = []
    bench = hl.Bench(agent_with(recording_to(calls), costly=True), cases=[3], faults=["no_output"])
    results = bench.sweep(modes="contract")
    assert calls == ["double 3"] * 4 + [None]
    assert results.live_calls == {"made": 5, "saved": 2, "in_clean_runs": 4}
    assert "5 made (4 in clean runs), 2 saved" in results.notes[0]


def test_reuse_changes_no_outcome():
    plain = hl.Bench(agent_with(recording_to([]), pure=True, contract=str), cases=[3, 4])
    costly = plain.with_checks({"cost_model": {"costly": True}}).sweep(persistence="both")
    assert costly.trials == plain.sweep(persistence="both").trials
    assert costly.live_calls["saved"] > 0


def test_an_async_step_is_reused():
    @hl.layer("model", step="cost_async", costly=True)
    async def model(question):
        await asyncio.sleep(0)
        return question.upper()

    async def agent(number):
        return store(await model(prompt(number)))

    results = hl.Bench(agent, cases=[3], faults=[("tool", "raise")]).sweep(modes="bare")
    assert results.live_calls == {"made": 4, "saved": 1, "in_clean_runs": 4}


def test_a_reused_output_is_no_evidence_for_replay():
    draws = itertools.count(100)
    noisy = agent_with(lambda question: next(draws), costly=True, pure=True)
    attempt = hl.Bench(noisy, cases=[3]).inject(
        "model", "change_number", mode="hardened", persistence="transient"
    )
    # Answered from the clean run, two re-runs would agree and convict the model.
    assert attempt.trial.outcome == "unnoticed"


def test_each_repeat_of_a_question_gets_its_own_recorded_answer():
    draws = itertools.count()
    model = hl.layer("model", step="cost_sampler", costly=True)(lambda question: next(draws))
    bench = hl.Bench(lambda q: store([model(q), model(q)]), cases=["q"])
    attempt = bench.inject("tool", "no_output")
    reused, recorded = (r.trace.of_step("cost_sampler") for r in (attempt.run, attempt.clean))
    assert [call.output for call in reused] == [call.output for call in recorded] == [6, 7]


def nesting(history):
    return store("written")


def appending(history):
    history.append("reply")
    return "reply"


def streaming(history):
    return (word for word in ["a", "reply"])


@pytest.mark.parametrize("body", [nesting, appending, streaming])
def test_a_call_with_effects_is_never_reused(body):
    model = hl.layer("model", step="cost_effects", costly=True)(body)
    bench = hl.Bench(lambda _: prompt(list(model([]))), cases=[0], faults=[("prompt", "no_output")])
    assert bench.sweep(modes="contract").live_calls == {"made": 6, "saved": 0, "in_clean_runs": 5}


def test_the_cap_covers_replay_checks_and_a_harness_that_swallows_everything():
    calls = []
    model = hl.layer("model", step="cost_capped", costly=True, pure=True)(recording_to(calls))

    def agent(number):
        try:
            return store(model(prompt(number)))
        except BaseException:
            return None

    judged = {"cost_store": {"contract": lambda stored: bool(model("is it good?"))}}
    bench = hl.Bench(agent, cases=[3], checks=judged, answer=model, faults=["no_output"])
    whole = bench.sweep(modes="hardened")
    needed = len(calls)
    assert whole.live_calls["made"] == needed
    for cap in range(needed + 1):
        calls.clear()
        results = bench.sweep(modes="hardened", max_live_calls=cap)
        assert (len(calls), results.complete) == (cap, cap == needed)
        assert results.trials == whole.trials[: len(results.trials)]


def test_the_cap_holds_across_workers_and_the_sweep_resumes(cli, unruly, marks):
    sweep = ["sweep", unruly("costly"), "--faults=raise,no_output"]
    result = cli(*sweep, "--json=r.json", "--workers=2", "--max-live-calls=40")
    assert result.exit_code == 3
    assert "cap of 40 live calls" in result.stderr
    assert 38 <= len(marks("paid")) <= 40
    assert not hl.Results.load("r.json").complete
    cli(*sweep, "--json=r.json", "--workers=2", "--resume")
    Path("paid").unlink()
    cli(*sweep, "--json=whole.json")
    assert Path("r.json").read_bytes() == Path("whole.json").read_bytes()
    assert hl.Results.load("r.json").live_calls["made"] == len(marks("paid"))


def test_a_dry_run_counts_the_plan_and_runs_no_trial(cli, unruly, marks):
    sweep = ["sweep", unruly("gated"), "--json=r.json"]
    result = cli(*sweep, "--dry-run")
    assert (result.exit_code, result.stdout) == (0, "Plan: 96 trials and 48 clean runs; cases: 6\n")
    assert [file.name for file in Path().iterdir()] == ["runs"]
    assert len(marks("runs")) == 6
    cli(*sweep)
    # The modes share each fault's run, except for one a case that bare needs of its own.
    assert len(marks("runs")) == 6 + 96 // 4 + 48 + 6


def test_the_runs_that_plan_a_sample_are_counted():
    calls = []
    bench = hl.Bench(agent_with(recording_to(calls), costly=True), cases=[3, 4])
    assert bench.sweep(modes="contract", max_trials=2).live_calls["made"] == len(calls)
