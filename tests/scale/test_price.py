"""Shared runs, the cap on a trial's live calls, the cache and samples."""

import itertools
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.analysis.targets import load_bench
from harness_lab.core.migrations import cached_reply
from harness_lab.core.values.codec import NotPlain, from_data, to_data
from harness_lab.core.values.replies import Asked
from harness_lab.sweep.engine.reply_cache import ReplyCache
from harness_lab.sweep.gate.baseline import Baseline
from harness_lab.sweep.gate.verdict import judge

MODES = ("bare", "contract", "full", "hardened")


def separately(bench, **options):
    return [trial for mode in MODES for trial in bench.sweep(modes=mode, **options).trials]


def agent(reply=lambda text: f"so {text}", cases=("ink",), contract=dict, **options):
    calls = []

    @hl.layer("tool", contract=contract)
    def lookup(item):
        return {"item": item, "price": 4}

    @hl.layer("model", costly=True)
    def model(text):
        calls.append(text)
        return reply(text)

    return hl.Bench(lambda item: model(str(lookup(item))), cases=cases, **options), calls


@pytest.mark.parametrize("target", ["checkout"])
def test_shared_runs_give_the_trials_of_separate_ones(target):
    bench = load_bench(target, None)
    if not callable(bench.cases):
        bench = bench.with_cases(bench.cases[:1])
    assert bench.sweep(persistence="both").trials == separately(bench, persistence="both")


def test_a_fault_costs_its_live_calls_once_for_all_modes():
    bench, calls = agent(faults=[hl.Fault("lookup", "change_number")])
    results = bench.sweep()
    assert [trial.outcome for trial in results.trials] == ["silent_wrong"] * 4
    assert len(calls) == results.live_calls["in_clean_runs"] + 1


def test_a_replay_that_mends_the_world_does_not_mend_it_for_other_modes():
    world = {}

    def price(item):
        world["price"] = 4
        return 4

    @hl.layer("tool", reference=price)
    def quote(item):
        return 4

    def entry(item):
        world["price"] = quote(item)

    bench = hl.Bench(entry, cases=[1], answer=lambda _: world["price"], faults=["change_number"])
    outcomes = [trial.outcome for trial in bench.sweep().trials]
    assert outcomes == ["silent_wrong"] * 3 + ["localized"]


def looping(costly=True):
    calls = []

    @hl.layer("tool")
    def is_done():
        return True

    @hl.layer("model", costly=costly)
    def think(turn):
        calls.append(turn)
        return "hm"

    def entry(_):
        for turn in range(300):
            think(turn)
            if is_done():
                return "done"
        raise RuntimeError("too many turns")

    return hl.Bench(entry, cases=[1, 2], faults=[hl.Fault("is_done", "no_output")]), calls


@pytest.mark.parametrize(
    ("costly", "chosen", "last_turn"), [(True, None, 8), (True, 3, 3), (False, None, 63)]
)
def test_a_trial_is_hung_at_its_cap_and_the_sweep_goes_on(costly, chosen, last_turn):
    bench, calls = looping(costly)
    results = bench.sweep(max_trial_calls=chosen)
    assert results.complete
    assert [(t.outcome, t.channel) for t in results.trials] == [("hung", "cap")] * 8
    assert max(calls) == last_turn


def test_a_dry_run_gives_a_bound_that_holds():
    bench, _ = looping()
    plan = bench.sweep(dry_run=True).extras["plan"]
    assert plan["live_calls"] <= bench.sweep().live_calls["made"] <= plan["live_calls_at_most"]


@pytest.mark.parametrize("paid_by", ["a check", "canaries"])
def test_a_dry_run_counts_the_calls_of_checks_and_canaries(paid_by):
    canaries = [(-n,) for n in range(1, 41)]
    judge = hl.layer("guardrail", costly=True, rejects=lambda ok: not ok, canaries=canaries)(
        lambda n: n is None or n > 0
    )
    contract = judge if paid_by == "a check" else []
    count = hl.layer("tool", step="count", contract=contract)(lambda n: n)
    entry = count if paid_by == "a check" else lambda n: judge(count(n))
    bench = hl.Bench(entry, cases=[1], faults=[hl.Fault("count", "no_output")])
    plan, made = bench.sweep(dry_run=True).extras["plan"], bench.sweep().live_calls["made"]
    assert 0 < made <= plan["live_calls"] <= plan["live_calls_at_most"]


def test_trials_that_newly_meet_the_cap_fail_the_gate():
    bench, _ = looping()
    before, now = Baseline.of(bench.sweep(max_trial_calls=500)), bench.sweep()
    assert judge(before, now).regressions


@pytest.fixture
def dear(tmp_path, monkeypatch):
    """A target whose model counts its calls in a file."""
    monkeypatch.chdir(tmp_path)
    Path(name := f"dear_{tmp_path.name}.py").write_text(
        "import harness_lab as hl\n"
        "@hl.layer('model', costly=True)\n"
        "def dear(n):\n"
        "    open('calls', 'a').write('.')\n"
        "    return {'total': n}\n"
        "bench = hl.Bench(dear, cases=range(20))\n"
    )
    return f"{name}:bench"


def test_advise_gives_the_same_advice_with_workers_and_from_the_cache(cli, dear):
    def advice(*flags):
        Path("calls").write_text("")
        done = cli("advise", dear, "--faults", "missing", *flags)
        assert done.exit_code == 0, done.output
        return done.stdout.partition("Next:")[0], len(Path("calls").read_text())

    printed, calls = advice()
    assert "dear (model): " in printed and "Closes" in printed
    with_workers, fewer_calls = advice("--workers", 2, "--cache", "cache")
    assert with_workers == printed and fewer_calls < calls
    assert advice("--cache", "cache") == (printed, 0)


def test_a_hunt_with_workers_is_repeated_by_the_seed_and_share_that_found_it(cli, dear):
    found = cli("hunt", dear, "--workers", 2, "--trials", 200, "-o", "test_it.py")
    assert found.exit_code == 1
    assert found.stdout == cli("hunt", dear, "--trials", 100, "-o", "test_it.py").stdout


def test_workers_that_find_nothing_share_the_budget(cli, dear):
    done = cli("hunt", dear, "--workers", 2, "--trials", 5, "--faults", "raise")
    assert done.exit_code == 0
    assert "5 trials of at most 5" in done.stdout


@pytest.mark.parametrize("command", [["advise"], ["hunt"], ["hunt", "--workers", "2"]])
def test_advise_and_hunt_stop_at_the_cap(cli, dear, command):
    done = cli(*command, dear, "--max-live-calls", "3")
    assert done.exit_code == 3
    # A worker may be ended between its permit and its call.
    assert Path("calls").read_text() in ("..", "...")


def test_a_cache_spares_all_but_the_calls_that_changed(tmp_path):
    bench, calls = agent(cases=["ink", "pen"], faults=["change_number"])
    first = bench.sweep(cache=tmp_path)
    calls.clear()
    assert bench.sweep(cache=tmp_path).trials == first.trials
    assert calls == []
    bench, calls = agent(cases=["ink", "pen", "nib"], faults=["change_number"])
    bench.sweep(cache=tmp_path)
    assert calls and all("nib" in text for text in calls)


def test_a_varying_model_still_varies_from_the_cache(tmp_path):
    numbers = itertools.count()
    bench, calls = agent(lambda text: next(numbers), faults=["no_output"])
    bench.sweep(cache=tmp_path)
    calls.clear()
    (case,) = bench.sweep(cache=tmp_path).cases
    assert (case.answer_varies, case.varying_steps, calls) == (True, ("model",), [])


@pytest.mark.parametrize(
    "reply", [{"status": 429}, {"status_code": 503}, {"text": "sk-" + "a1B2" * 10}, object]
)
def test_passing_errors_secrets_and_objects_are_not_kept(tmp_path, reply):
    bench, _ = agent(lambda _: reply, faults=["no_output"])
    results = bench.sweep(cache=tmp_path, modes="bare")
    assert list(tmp_path.rglob("*.json")) == []
    is_error = reply is not object and "text" not in reply
    assert any("did not keep" in note for note in results.notes) != is_error


def test_a_damaged_entry_is_asked_for_again(tmp_path):
    bench, calls = agent(faults=["no_output"])
    first = bench.sweep(cache=tmp_path)
    next(tmp_path.rglob("*.json")).write_text('{"format": 1, "rep')
    calls.clear()
    assert bench.sweep(cache=tmp_path).trials == first.trials
    assert len(calls) == 1


def test_an_sdks_reply_is_rebuilt_and_other_classes_are_not():
    from openai.types.chat import ChatCompletionMessage

    reply = ChatCompletionMessage(role="assistant", content="4.5", extra=(1, b"x"))
    assert from_data(json.loads(json.dumps(to_data(reply)))) == reply
    with pytest.raises(NotPlain):
        from_data({"record": ["pathlib:Path", {"dict": {}}]})


def test_the_sample_of_a_cached_reply_opens(tmp_path):
    cache, asked = ReplyCache(tmp_path), Asked("digest", 0)
    file = cache._file_of(asked)
    file.parent.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).parent.parent / "samples/cached-reply-1.json", file)
    # It does not say what it rests on, so it is asked for again.
    assert cache.reply_to(asked) is None
    reply = from_data(cached_reply(json.loads(file.read_text())["reply"]))
    assert (reply.status, reply.text) == (200, "4.5")
    file.write_text('{"format": 2}')
    with pytest.raises(hl.UsageError):
        cache.reply_to(asked)


def test_a_sample_is_even_repeatable_and_part_of_the_whole():
    bench, _ = agent(cases=list("abcd"))
    whole, sample = bench.sweep(), bench.sweep(max_trials=33)
    assert len(sample.trials) == 32 and set(sample.trials) < set(whole.trials)
    assert set(Counter(trial.case for trial in sample.trials).values()) == {8}
    assert len({(trial.step, trial.operator) for trial in sample.trials}) == 8
    assert sample.extras["left_out"]["trials"] == len(whole.trials) - 32
    assert bench.sweep(max_trials=33).trials == sample.trials


def test_a_gate_tells_what_was_left_out_from_what_was_lost():
    cases, options = list("abcdefgh"), {"modes": "contract", "layers": "tool"}
    before = Baseline.of(agent(cases=cases)[0].sweep(**options))
    for size in (3, 20):
        comparison = judge(before, agent(cases=cases)[0].sweep(max_trials=size, **options))
        assert not comparison.regressions and not comparison.doubts
    unchecked, fewer = agent(cases=cases, contract=None)[0], agent(cases=cases[:6])[0]
    assert judge(before, unchecked.sweep(max_trials=20, **options)).regressions
    assert "cases" in judge(before, fewer.sweep(max_trials=20, **options)).regressions
