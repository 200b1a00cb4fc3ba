"""Matching and ordering, with no process: seeded properties, and ids in replies."""

import base64
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_lab.adapters.replay.matching import Matcher, Request
from harness_lab.adapters.replay.ordering import Order, Waiting
from harness_lab.adapters.replay.renaming import Renaming
from harness_lab.chat.recording.events import Http, Recording
from harness_lab.chat.wire.model_reply import ModelReply

URL = "https://models.example/v1/chat/completions"
TOPICS = ["ink", "paper", "staplers", "glue", "refunds", "parcels"]
lengths_of_talks = st.lists(st.integers(1, 4), min_size=1, max_size=len(TOPICS))


def body_of(topic, turn, instructions="Be kind."):
    messages = [{"role": "system", "content": instructions}]
    for each in range(turn + 1):
        messages.append({"role": "user", "content": f"Question {each} about {topic}"})
        messages.append({"role": "assistant", "content": f"Answer {each} on {topic}"})
    return {"model": "m", "messages": messages[:-1]}


def exchange(id, began=0, ended=0, **fields):
    fields = {"status": 200, "method": "POST", "url": URL, **fields}
    return Http(event="model", id=id, began=began, ended=ended, **fields)


def recording_of(lengths):
    places = [(topic, turn) for topic, n in zip(TOPICS, lengths, strict=False) for turn in range(n)]
    events = [
        exchange(f"{topic}.{turn}", at, at + 0.5, run=topic, request=body_of(topic, turn))
        for at, (topic, turn) in enumerate(places)
    ]
    return Recording(events=events)


def ask(matcher, *args):
    return matcher.match(Request("POST", URL, json.dumps(body_of(*args)).encode()))


@given(lengths_of_talks, st.randoms(use_true_random=False), st.text(max_size=40))
def test_each_request_gets_its_own_reply_in_any_interleaving_under_any_prompt(
    lengths, random, instructions
):
    recording = recording_of(lengths)
    matcher, topics = Matcher(recording), [each.run for each in recording.exchanges]
    random.shuffle(topics)
    for at, topic in enumerate(topics):
        turn = topics[:at].count(topic)
        match = ask(matcher, topic, turn, instructions)
        assert match.recorded.id == f"{topic}.{turn}"
        assert not match.is_extra
        assert match.doubt is None


@given(lengths_of_talks, st.integers(0, 20), st.sampled_from(["Be kind.", "Be brief."]))
def test_a_new_conversation_takes_no_reply_away_from_a_recorded_one(lengths, place, instructions):
    recording = recording_of(lengths)
    matcher, ids = Matcher(recording), [each.id for each in recording.exchanges]
    ids.insert(place, "holidays.0")
    matches = {id: ask(matcher, id[:-2], int(id[-1]), instructions) for id in ids}
    assert matches.pop("holidays.0").is_extra
    for id, match in matches.items():
        assert match.recorded.id == id
        assert not match.is_extra


def test_a_program_that_asks_for_ever_is_refused_in_the_end():
    matcher = Matcher(recording_of([1]))
    matches = [ask(matcher, "ink", 0) for _ in range(10)]
    assert [match.is_extra for match in matches] == [False] + [True] * 9
    assert matches[-1].recorded is None


def test_a_changed_request_that_fits_two_concurrent_ones_alike_is_in_doubt():
    events = [
        exchange(str(seed), 0, 1, request={**body_of("ink", 0), "seed": seed}, reply={"n": seed})
        for seed in (1, 2)
    ]
    assert "fit alike" in ask(Matcher(Recording(events=events)), "ink", 0).doubt


@given(st.data(), st.integers(1, 6), st.booleans())
def test_concurrent_replies_come_in_the_recorded_order_however_they_are_asked_for(
    data, count, is_async
):
    ends = data.draw(st.permutations(range(10, 10 + count)))
    events = [exchange(str(at), at, end) for at, end in enumerate(ends)]
    order, answered = Order(Recording(events=events)), []
    for twin in data.draw(st.permutations(events)):
        ready = [call] if order.arrives(call := Waiting(twin, os.getpid(), is_async, 0)) else []
        while ready := ready or order.due(0):
            answered.append(ready[0].twin.ended)
            order.leaves(ready.pop(0))
    assert answered == sorted(ends)


def test_a_reply_does_not_wait_for_ever_for_a_call_that_is_no_longer_made():
    events = [exchange("slow", 0, 3), exchange("gone", 1, 2)]
    order, call = Order(Recording(events=events)), Waiting(events[0], os.getpid(), False, 0)
    assert not order.arrives(call)
    assert order.due(1) == []
    assert order.due(60) == [call]


def renaming_of_a_ticket():
    renaming = Renaming()
    renaming.add("T-1a2b3c", "T-9z8y7x", in_replies=True)
    return renaming


@given(st.integers(1, 20))
def test_an_id_is_rewritten_wherever_a_stream_cuts_it(cut):
    renaming, text = renaming_of_a_ticket(), "See T-1a2b3c, not XT-1a2b3c."
    chunks = [
        {"choices": [{"index": 0, "delta": {"content": c}}]} for c in (text[:cut], text[cut:])
    ]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    events, kind = [{"data": chunk} for chunk in chunks], "text/event-stream"
    recorded = exchange("1", headers={"content-type": kind}, reply_events=events)
    served = renaming.reply_of(recorded)
    assert ModelReply(200, kind, served.decode()).text == "See T-9z8y7x, not XT-1a2b3c."
    assert not renaming.is_stale(recorded, served)


@pytest.mark.parametrize(("said", "is_stale"), [(b"See T-1a2b3c.", True), (b"Hello.", False)])
def test_a_binary_reply_that_quotes_an_old_id_is_known_to_be_stale(said, is_stale):
    renaming = renaming_of_a_ticket()
    recorded = exchange("1", reply_base64=base64.b64encode(b"\x00\xff " + said).decode())
    assert renaming.is_stale(recorded, renaming.reply_of(recorded)) is is_stale
