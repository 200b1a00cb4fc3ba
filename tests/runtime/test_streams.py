import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Iterator

import pytest

import harness_lab as hl


def words(items):
    for item in items:
        if item == "reset":
            raise ConnectionError
        yield item


async def async_words(items):
    for item in words(items):
        yield item


@hl.layer("context")
def join(chunks):
    return "".join(chunk.upper() for chunk in chunks)


@hl.layer("context")
async def async_join(chunks):
    return "".join([chunk.upper() async for chunk in chunks])


@pytest.fixture(params=[(words, join), (async_words, async_join)], ids=["sync", "async"])
def make(request):
    body, reader = request.param

    def harness(**checks):
        stream = hl.layer("model", step="stream", **checks)(body)
        return stream, lambda items: reader(stream(items))

    return harness


@pytest.mark.parametrize("contract", [str, list[str], Iterator[str], AsyncIterator[str]])
def test_a_stream_is_blamed_for_its_crash_and_for_the_item_that_broke_its_reader(make, contract):
    _, entry = make(contract=contract)
    healthy = hl.run(entry, ["a", "b"])
    assert (healthy.output, healthy.trace[0].output, healthy.findings) == ("AB", ["a", "b"], ())
    for items, channel in ((["a", "reset"], "traceback"), (["a", None, "b"], "contract")):
        found = hl.run(entry, items).diagnosis
        assert (found.layer, found.channel) == ("model", channel)


def test_faults_reach_a_stream_and_replay_reads_it_again(make):
    for entry in make(reference=list):
        results = hl.Bench(entry, cases=[["one", "two"]]).sweep(modes="hardened")
        trials = [trial for trial in results.trials if trial.step == "stream"]
        assert {"crash", "missing"} <= {trial.fault for trial in trials}
        assert {trial.outcome for trial in trials if trial.fault in ("crash", "corrupt")} == {
            "localized"
        }


def test_a_streaming_entry_is_diagnosed_whether_or_not_its_output_is_read(make):
    stream, _ = make(relation=lambda items, given: len(items) > 1)
    assert hl.run(stream, ["a"]).diagnosis.channel == "relation"
    assert isinstance(hl.run(stream, ["reset"]).error, ConnectionError)
    run = hl.run(stream, ["a", "b"])
    assert (run.diagnosis.detected, list(run.output)) == (False, ["a", "b"])
    run = hl.run(stream, ["a", "b"])
    assert (list(run.output), run.diagnosis.detected) == (["a", "b"], False)


def test_an_async_entry_streams_on_the_callers_loop():
    async def read():
        run = await hl.arun(hl.layer("model")(async_words), ["a", "reset"])
        assert (await anext(run.output), run.diagnosis.detected) == ("a", None)
        with pytest.raises(ConnectionError):
            await anext(run.output)
        return run.diagnosis.layer

    assert asyncio.run(read()) == "model"


def test_an_endless_stream_is_not_held_back_and_closing_it_is_no_fault():
    @hl.layer("model", contract=int, relation=lambda items, _: False)
    def count(_):
        yield from itertools.count()

    run = hl.run(count, 0)
    assert (next(run.output), run.diagnosis.detected) == (0, None)
    run.output.close()
    assert (run.diagnosis.detected, run.trace[0].output) == (False, [0])


def test_send_throw_and_the_return_value_pass_through():
    @hl.layer("tool", pure=True)
    def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"
        return "done"

    def entry(_):
        stream, other = echo(), echo()
        said = [next(stream), stream.send(1), stream.throw(KeyError()), next(other)]
        with pytest.raises(StopIteration, match="done"):
            next(stream)
        with pytest.raises(ValueError, match="the reader's"):
            other.throw(ValueError("the reader's"))
        return said

    run = hl.run(entry, 0, mode="hardened")
    assert (run.output, run.findings) == (["ready", 1, "caught", "ready"], ())


def test_a_stream_that_hangs_times_out():
    @hl.layer("model", timeout=0.02)
    def stalls(_):
        yield "a"
        time.sleep(30)

    assert hl.run(lambda case: join(stalls(case)), 0).diagnosis.channel == "timeout"
