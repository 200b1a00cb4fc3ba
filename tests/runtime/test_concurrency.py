import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

import harness_lab as hl


@hl.layer("tool", contract=int)
def echo(value):
    return value


async def identity(value):
    return value


@hl.layer("model", contract=int, reference=identity)
async def ask(value):
    await asyncio.sleep(0)
    return 0 if value == 13 else value


def in_thread(value):
    thread = threading.Thread(target=echo, args=(value,))
    thread.start()
    thread.join()


def in_executor(value):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(echo, [value]))


def in_thread_pool(value):
    with ThreadPool(2) as pool:
        return pool.map(echo, [value])


async def in_loop_executor(value):
    return await asyncio.get_running_loop().run_in_executor(None, echo, value)


@pytest.mark.parametrize("entry", [in_thread, in_executor, in_thread_pool, in_loop_executor])
def test_a_run_follows_the_threads_that_it_starts(entry):
    assert [call.output for call in hl.run(entry, 5).trace] == [5]


def test_concurrent_runs_that_share_a_pool_do_not_mix():
    together = threading.Barrier(4)

    def entry(value):
        together.wait()
        return list(shared.map(echo, [value] * 20))

    with ThreadPoolExecutor(2) as shared, ThreadPoolExecutor(4) as callers:
        runs = list(callers.map(lambda value: hl.run(entry, value), range(4)))
        assert shared.submit(echo, "no run, so no check").result() == "no run, so no check"
    for value, run in enumerate(runs):
        assert [call.output for call in run.trace] == [value] * 20
        assert sorted(call.index for call in run.trace) == list(range(20))


def test_concurrent_async_runs_do_not_mix():
    async def entry(value):
        return await asyncio.gather(ask(value), ask(value))

    async def all_runs():
        return await asyncio.gather(*(hl.arun(entry, v, mode="hardened") for v in (1, "x", 13)))

    good, malformed, corrupt = asyncio.run(all_runs())
    assert (good.output, good.diagnosis.detected) == ([1, 1], False)
    assert malformed.diagnosis.channel == "contract"
    assert corrupt.diagnosis.channel == "replay"


def test_async_steps_are_replayed_from_a_sync_harness_and_inside_a_running_loop():
    found = hl.run(lambda value: asyncio.run(ask(value)), 13, mode="hardened").diagnosis
    assert found.channel == "replay"

    async def notebook():
        return hl.run(ask, 4)

    assert asyncio.run(notebook()).output == 4


def test_a_task_group_blames_the_task_that_failed():
    @hl.layer("tool")
    async def crash():
        raise ValueError

    @hl.layer("model")
    async def wait():
        await asyncio.sleep(30)

    async def entry(_):
        async with asyncio.TaskGroup() as group:
            group.create_task(wait())
            group.create_task(crash())

    for mode in ("bare", "contract"):
        assert hl.run(entry, 0, mode=mode).diagnosis.step == "crash"


class Agent:
    def __init__(self):
        self.lock = threading.Lock()
        self.database = sqlite3.connect(":memory:")
        self.seen = []

    @hl.layer("context", pure=True, relation=lambda out, self, rows: out == len(self.seen) + 1)
    def remember(self, rows):
        with self.lock:
            self.seen.append(sum(rows))
        return len(self.seen)


def test_only_the_parts_that_cannot_be_copied_are_kept_by_reference():
    agent = Agent()
    run = hl.run(lambda n: [agent.remember([n]), agent.remember([n])], 2, mode="hardened")
    assert (run.output, run.diagnosis.detected, agent.seen) == ([1, 2], False, [2, 2])
    recorded = run.trace[1].args[0]
    assert (recorded.seen, recorded.lock, recorded.database) == ([2], agent.lock, agent.database)


def test_a_used_generator_is_not_replayed():
    total = hl.layer("tool", pure=True)(lambda numbers: sum(numbers))
    run = hl.run(lambda n: total(i for i in range(n)), 4, mode="hardened")
    assert (run.output, run.diagnosis.detected) == (6, False)


@hl.layer("tool", timeout=0.05)
def nap(seconds):
    time.sleep(seconds)


@hl.layer("tool", timeout=0.05)
async def nap_async(seconds):
    await asyncio.sleep(seconds)


def nap_in_pool(seconds):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(nap, seconds).result()


@pytest.mark.parametrize("entry", [nap, nap_async, nap_in_pool])
def test_a_timeout_names_the_step(entry):
    run = hl.run(entry, 600)
    assert (run.diagnosis.layer, run.diagnosis.channel) == ("tool", "timeout")
    assert isinstance(run.error, hl.Violation)
    assert hl.run(entry, 0.06, mode="bare").diagnosis.detected is False


def test_a_timeout_keeps_the_step_on_its_thread():
    database = sqlite3.connect(":memory:")
    query = hl.layer("tool", timeout=60)(lambda sql: database.execute(sql).fetchone())
    assert hl.run(query, "select 1").output == (1,)
