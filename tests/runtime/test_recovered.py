import asyncio
import contextlib
import itertools
import queue
import random
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import harness_lab as hl
from harness_lab.chat.logs.calls import RecordedCall
from harness_lab.chat.logs.genai import agent_run


@hl.layer("tool")
def price(item, attempt=0):
    return {"ink": 4, "item10": 1, "paper clips": 2}[item]


def priced(item):
    with contextlib.suppress(KeyError):
        return price(item)
    return 0


def in_a_loop(items):
    total = 0
    for item in items:
        with contextlib.suppress(KeyError):
            total += price(item)
    return total


def in_a_pool(items):
    with ThreadPoolExecutor(1) as pool:
        return sum(pool.map(priced, items))


@pytest.mark.parametrize("entry", [in_a_loop, in_a_pool, lambda items: sum(map(priced, items))])
@pytest.mark.parametrize(
    "items", [["gone", "ink"], ["item1", "item10"], ["paper", "paper clips"], [None, "ink"]]
)
def test_a_lost_item_is_a_fault(entry, items):
    found = hl.run(entry, items).diagnosis
    assert (found.layer, found.call, found.recovered) == ("tool", 0, False)


def test_a_model_that_moves_on_to_another_item_has_redone_nothing():
    name = hl.layer("model", step="name")(lambda prompt: prompt.split()[-1])
    run = hl.run(
        lambda items: [priced(name(f"Name the product in {i}")) for i in items], ["gone", "ink"]
    )
    assert (run.diagnosis.layer, run.diagnosis.recovered) == ("tool", False)


@pytest.mark.parametrize("told", [lambda e: f"error: {e}", lambda e: "try again"])
def test_a_model_that_corrects_its_arguments_recovers(told):
    pick = hl.layer("model", step="pick")(lambda chat: "ink" if len(chat) > 1 else "inc")

    def agent(question):
        chat = [question]
        while True:
            asked = pick(chat)
            try:
                found = price(asked)
            except KeyError as error:
                chat += [asked, told(error)]
            else:
                return found

    assert hl.run(agent, "what is ink?").diagnosis.recovered


@pytest.mark.parametrize("repair", ["Reply in digits. {}", "{} Digits only, please"])
def test_a_repair_prompt_recovers(repair):
    ask = hl.layer("model", step="ask", contract=int)(lambda p: 4 if "igits" in p else "four")

    def agent(question):
        with contextlib.suppress(hl.Violation):
            return ask(question)
        return ask(repair.format(question))

    assert hl.run(agent, "two and two?").diagnosis.recovered


def test_a_retry_recovers_though_the_client_and_the_attempt_count_up():
    class Client:
        calls = 0

        @hl.layer("tool")
        def get(self, url, attempt):
            self.calls += 1
            return 1 / (self.calls - 1)

    def agent(url):
        client = Client()
        for attempt in range(2):
            with contextlib.suppress(ZeroDivisionError):
                client.get(url, attempt)
                break

    assert hl.run(agent, "a").diagnosis.recovered


@pytest.mark.parametrize("mode", ["contract", "full"])
def test_a_random_retry_elsewhere_earns_nothing(mode):
    chance = random.Random(1)
    unchecked = hl.layer("tool", step="unchecked", reference=lambda n: {"n": n})(lambda n: {"n": n})
    flaky = hl.layer("tool", step="flaky")(lambda found: 1 / (chance.random() > 0.1))

    def agent(n):
        found = unchecked(n)
        for _ in itertools.count():
            with contextlib.suppress(ZeroDivisionError):
                flaky(found)
                break
        return found

    results = hl.Bench(agent, cases=range(1, 30), faults=[("unchecked", "corrupt")]).sweep(
        modes=mode
    )
    assert results.summary[mode]["scored"] > 20
    assert results.summary[mode]["localized"] == 0


def test_a_shared_worker_records_each_call_in_the_run_that_asked():
    jobs, second = queue.Queue(), []

    def work():
        for item, reply in iter(jobs.get, None):
            reply.put(price(item))

    def ask(item):
        jobs.put((item, reply := queue.Queue()))
        return reply.get(timeout=5)

    def first(item):
        threading.Thread(target=work, daemon=True).start()
        second.append(hl.run(ask, "item10"))
        return ask(item)

    runs = [hl.run(first, "ink"), *second, hl.run(ask, "paper clips")]
    jobs.put(None)
    assert [[call.args[0] for call in run.trace] for run in runs] == [
        ["ink"],
        ["item10"],
        ["paper clips"],
    ]


def test_runs_fixtures_and_replay_share_one_event_loop():
    loops = set()

    async def note(_=None):
        loops.add(asyncio.get_running_loop())
        return 1

    step = hl.layer("tool", pure=True)(note)
    hl.Bench(step, cases=[0], setup=note, teardown=note).sweep(modes="hardened", faults="crash")

    async def in_a_notebook():
        hl.run(step, 0)

    asyncio.run(in_a_notebook())
    assert len(loops) == 1


def test_a_clients_worker_task_outlives_a_run_and_a_stray_task_does_not():
    jobs, tasks = asyncio.Queue(), []

    async def serve():
        while True:
            (await jobs.get()).set_result(1)

    async def entry(_):
        tasks.extend([] if tasks else map(asyncio.create_task, [serve(), asyncio.sleep(60)]))
        jobs.put_nowait(reply := asyncio.get_running_loop().create_future())
        return await asyncio.wait_for(reply, 5)

    assert [hl.run(entry, 0).output for _ in range(2)] == [1, 1]
    assert tasks[1].cancelled()
    tasks[0].cancel()


def test_checks_that_apply_to_nothing_say_so():
    with pytest.warns(UserWarning, match="no step was seen"):
        hl.run(str, 1, checks={"price": {"contract": int}})
    hl.layer("tool", step="prices")(str)
    hl.layer("tool", step="unrelated")(str)
    with pytest.warns(UserWarning, match="'prices' applied to nothing"):
        hl.run(price, "ink", checks={"prices": {"contract": int}})
    typo = hl.Bench(price, cases=["ink"], checks={"prices": {"contract": int}})
    for use in (typo.sweep, lambda: typo.inject("price")):
        with pytest.raises(hl.UsageError, match="did you mean 'price'"):
            use()
    with pytest.warns(UserWarning, match="'unrelated' applied to nothing"):
        hl.Bench(price, cases=["ink"], checks={"unrelated": {"contract": int}}).sweep(modes="bare")


def test_a_benchs_entry_brings_its_checks():
    bench = hl.Bench(price, cases=["ink"], checks={"price": {"contract": str}})
    with warnings.catch_warnings(action="error"):
        assert hl.run(bench.entry, "ink").diagnosis.channel == "contract"
    with pytest.warns(UserWarning, match="does not apply the bench's checks"):
        hl.run(lambda item: bench.entry(item), "ink")


@pytest.mark.parametrize(
    ("second", "recovered"), [('{"item": "ink"}', False), ('{"item":"x"}', True)]
)
def test_in_spans_a_call_in_the_same_turn_recovers_only_its_own_arguments(second, recovered):
    def span(arguments, error):
        recorded = SimpleNamespace(span_id="s")
        return RecordedCall("tool", recorded, tool="price", arguments=arguments, error=error)

    run = agent_run([span('{"item": "x"}', ("KeyError", "x")), span(second, None)])
    assert [crash.recovered for crash in run.crashes] == [recovered]


def test_an_item_lost_in_a_trial_is_blamed_on_the_step_that_lost_it():
    name = hl.layer("context", step="name")(lambda item: item)
    fault = hl.Fault("name", "no_output", call=0)
    bench = hl.Bench(
        lambda items: [priced(name(i)) for i in items], cases=[["ink", "item10"]], faults=[fault]
    )
    results = bench.sweep(modes="contract")
    assert [trial.outcome for trial in results.trials] == ["misblamed"]
