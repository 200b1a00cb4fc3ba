"""Tables, deques and plain objects are compared and stored by content."""

import socket
import threading
from collections import deque
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import harness_lab as hl
from harness_lab.chat.logs.traces import read_traces
from harness_lab.core.values.compare import proven_same, same
from harness_lab.core.values.differences import differences
from harness_lab.core.values.plain import is_unknown, to_outline, to_plain, unknown_parts


class Quote:
    def __init__(self, rate):
        self.rate = rate


class Slotted:
    __slots__ = ("rate", "unset")

    def __init__(self, rate):
        self.rate = rate


HOLDERS = {
    "repeated rows": lambda n: pd.DataFrame({"a": [n, 2, np.nan]}, index=[0, 0, 0]),
    "repeated columns": lambda n: pd.DataFrame([[n, 2]], columns=["a", "a"]),
    "row order": lambda n: pd.DataFrame({"a": [1, 2]}).iloc[:: 1 if n == 1 else -1],
    "column order": lambda n: pd.DataFrame({"a": [1], "b": [1]}).iloc[:, :: 1 if n == 1 else -1],
    "dtype": lambda n: pd.DataFrame({"a": [1]}, dtype="int64" if n == 1 else "int8"),
    "series": lambda n: pd.Series([n, 2, None], index=["x", "x", "x"], dtype="Int64"),
    "series labels": lambda n: pd.Series([5], index=[n]),
    "dates": lambda n: pd.Series([pd.Timestamp(2024, 1, n), pd.NaT]),
    "array": lambda n: np.array([[n, np.nan]]),
    "deque": lambda n: deque([n, float("nan")]),
    "set of objects": lambda n: {Quote(n), Quote(7)},
    "object": lambda n: Quote(deque([Quote(n)])),
    "slots": Slotted,
    "namespace": lambda n: SimpleNamespace(n=n),
    "fraction": lambda n: Fraction(n, 7),
    "complex": lambda n: complex(n, 1),
    "error": ValueError,
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_content_decides_live_and_stored(hold, tmp_path):
    assert proven_same(hold(1), hold(1))
    assert not same(hold(1), hold(3))
    step = hl.layer("tool", step="hold")(lambda n: hold(n))
    for n in (1, 1, 3):
        hl.record(hl.run(step, n), tmp_path / "t.jsonl")
    one, again, other = (run.output for run in read_traces(tmp_path / "t.jsonl"))
    assert not [*differences(one, again), *unknown_parts(one)]
    assert list(differences(one, other))
    # What an older trace could not record is no difference, and rules see what they always saw.
    assert not list(differences(to_outline(hold(1)), one))
    assert repr(to_outline(one)) == repr(to_outline(hold(1))) or isinstance(hold(1), pd.Series)


def test_what_cannot_be_read_is_unknown_and_is_not_used_up():
    with socket.socket() as one, socket.socket() as other:
        pairs = [(one, other), (threading.Lock(), threading.Lock()), (iter([1]), iter([2]))]
        for left, right in pairs:
            assert not proven_same(Quote(left), Quote(right))
            assert not same([left, 1], [right, 2])
            assert list(unknown_parts(to_plain(Quote(left)))) == [("rate",)]
    assert list(left) == [1]


def test_text_in_brackets_is_not_unknown():
    assert is_unknown("<DataFrame>")
    assert not any(map(is_unknown, ["<b>", "<EMAIL_1>", "<PERSON>"]))
    assert list(differences("<Quote>", to_plain(Slotted(1))))


def test_objects_that_all_refer_to_each_other_are_stored_in_bounded_time():
    nodes = [Quote(None) for _ in range(14)]
    for node in nodes:
        node.rate = nodes[:]
    assert any(unknown_parts(to_plain(nodes[0])))


def test_a_frameworks_result_is_stored_without_its_model_or_client():
    from agents import Agent, MessageOutputItem, OpenAIChatCompletionsModel
    from openai import AsyncOpenAI

    client = AsyncOpenAI(api_key="plain-words", base_url="http://127.0.0.1:9")
    agent = Agent("desk", model=OpenAIChatCompletionsModel("m", client))
    agent.handoffs += [Agent(f"other {n}", handoffs=[agent]) for n in range(40)]
    stored = to_plain(MessageOutputItem(agent, {"text": "Hello"}))
    assert stored["raw_item"] == {"text": "Hello"}
    assert all(is_unknown(other["handoffs"][0]) for other in stored["agent"]["handoffs"])
    assert "plain-words" not in str(stored)
