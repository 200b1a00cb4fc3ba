"""In every framework, an injected fault and the same bug in the code behave alike."""

import asyncio
import contextlib
import dataclasses
import traceback

import pytest
from attach.shops import SHOPS

import harness_lab as hl
from harness_lab.sweep.bench import definition_of
from harness_lab.sweep.engine.options import Coverage, modes_in

STEPS = {"tool": "price", "context": "trim", "model": "model", "guardrail": "guard"}
every_framework = pytest.mark.parametrize("framework", SHOPS)


def crash(_):
    raise RuntimeError("unexpected state")


def unanswered(history):
    """Drops the tool's result, which is the last message once there is one."""
    return history[:-1] if len(history) > 2 else history


BUGS = [
    *((layer, "raise", crash) for layer in STEPS),
    *((layer, "no_output", lambda _: None) for layer in STEPS),
    ("tool", "retype", str),
    ("context", "unanswered_call", unanswered),
]
# To LangChain, None from a middleware hook means "no change".
LAWFUL = {("langgraph", "context", "no_output"), ("langgraph", "guardrail", "no_output")}


def step_of(bench, layer):
    trace = hl.run(bench.entry, "ink").trace
    return next(call.step for call in trace if call.step.startswith(STEPS[layer]))


def seen(run, shop):
    ending = type(run.error) if run.error else shop.answer(run.output)
    return dataclasses.replace(run.diagnosis, message=""), ending


def plainly(shop):
    try:
        return shop.answer(shop.run_plainly())
    except Exception as error:
        return type(error)


@every_framework
@pytest.mark.parametrize(("layer", "operator", "bug"), BUGS, ids=[f"{b[0]}-{b[1]}" for b in BUGS])
def test_a_broken_step_and_the_injected_fault_behave_alike(framework, layer, operator, bug):
    healthy, broken = SHOPS[framework](), SHOPS[framework](**{layer: bug})
    bench = healthy.bench()
    step = step_of(bench, layer)
    for mode in ("bare", "contract"):
        real = hl.run(broken.bench().entry, "ink", mode=mode)
        injected = bench.inject(step, operator, mode=mode)
        assert seen(injected.run, healthy) == seen(real, broken)
        if mode == "bare":
            assert seen(real, broken)[1] == plainly(broken)
    if (framework, layer, operator) in LAWFUL:
        assert not real.diagnosis.detected
    else:
        assert (real.diagnosis.layer, injected.trial.outcome) == (layer, "localized")


@every_framework
@pytest.mark.parametrize("run", ["sync", "async", "stream"])
def test_clean_runs_are_quiet_and_steady_and_a_wrong_number_shows(framework, run):
    shop = SHOPS[framework]()
    bench = shop.bench(run=run, faults=[("price", "change_number"), ("model", "cut_text")])
    results = bench.sweep(modes="bare,hardened")

    (case,) = results.cases
    assert (case.false_alarms, case.answer_varies, case.varying_steps) == ((), False, ())
    outcomes = [trial.outcome for trial in results.trials if trial.step == "price"]
    assert outcomes == ["silent_wrong", "silent_wrong"]
    clean = hl.run(bench.entry, "ink")
    assert not clean.diagnosis.detected
    assert shop.answer(clean.output) == plainly(shop) == "It costs 4.5"
    assert {call.layer for call in clean.trace} == {"prompt", *STEPS}


@every_framework
@pytest.mark.parametrize("run", ["async", "stream"])
def test_a_damaged_reply_reaches_the_answer(framework, run):
    shop = SHOPS[framework]()
    trial = shop.bench(run=run).inject("model", "change_number", mode="bare", path="$.content")
    answer = shop.answer(trial.run.output)
    assert answer.startswith("It costs ") and answer != "It costs 4.5"


@every_framework
def test_no_fault_makes_the_adapter_itself_raise(framework):
    bench = SHOPS[framework]().bench()
    prepared = definition_of(bench).prepare(
        (hl.Fault(None, "all"),), Coverage(modes_in("bare")), 0, 0
    )
    attempts = [prepared.attempt(*planned) for planned in prepared.planned()]
    errors = [attempt.run.error for attempt in attempts if attempt.run.error]

    assert len(errors) > 10
    assert all(attempt.trial.outcome != "error" for attempt in attempts)
    for error in errors:
        assert "/adapters/" not in traceback.extract_tb(error.__traceback__)[-1].filename, error


@every_framework
def test_the_agent_is_left_unchanged(framework):
    shop = SHOPS[framework]()
    before = dict(vars(shop.agent))
    shop.bench().inject("price", "raise")

    assert all(vars(shop.agent)[name] is value for name, value in before.items())
    inside_a_run = hl.run(lambda _: plainly(shop), None)
    assert (inside_a_run.output, inside_a_run.trace) == ("It costs 4.5", [])


@every_framework
def test_runs_at_the_same_time_keep_their_own_traces(framework):
    bench = SHOPS[framework]().bench(run="async")

    async def together():
        return await asyncio.gather(*(hl.arun(bench.entry, "ink") for _ in range(3)))

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        runs = loop.run_until_complete(together())
    assert [len(run.trace.of_step("price")) for run in runs] == [1, 1, 1]
    assert not any(run.diagnosis.detected for run in runs)


@every_framework
@pytest.mark.parametrize("run", ["async", "stream"])
def test_a_costly_model_is_asked_only_where_the_fault_changed_its_input(framework, run):
    shop = SHOPS[framework]()
    faults = [("price", "change_number"), ("model", "change_number")]
    results = shop.bench(costly=True, run=run, faults=faults).sweep(modes="bare")

    (case,) = results.cases
    assert (case.trial_calls, case.saved_calls) == (1, 3)
    assert [trial.outcome for trial in results.trials] == ["silent_wrong"] * 2


@every_framework
def test_all_runs_share_one_event_loop_as_a_model_clients_connections_need(framework):
    loops = []

    async def noting(agent, given, **options):
        loops.append(asyncio.get_running_loop())

    bench = SHOPS[framework]().bench(run=noting)
    for _ in range(2):
        hl.run(bench.entry, "ink")
    assert loops[0] is loops[1]


@every_framework
def test_a_reference_can_be_added_by_step_name(framework):
    checks = {"price": {"reference": lambda item: {"ink": 4.5}[item]}}
    trial = SHOPS[framework]().bench(checks=checks).inject("price", "corrupt", mode="hardened")
    assert (trial.trial.outcome, trial.trial.channel) == ("localized", "replay")
