import collections
import dataclasses
import json

import numpy
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_lab.core.values.compare import first_difference, same
from harness_lab.core.values.parts import part_at, replace_part, walk
from harness_lab.core.values.paths import format_path, parse_path
from harness_lab.core.values.snapshot import copy_of

data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text('ab .["é', max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(data)
def test_a_copy_is_the_same_and_every_part_can_be_addressed(value):
    before = copy_of(value)
    for path, part in walk(value):
        assert parse_path(format_path(path)) == path
        assert same(part_at(value, path), part)
        assert part_at(replace_part(value, path, "new value"), path) == "new value"
    assert same(value, before)


@dataclasses.dataclass(frozen=True)
class Box:
    content: object


class Model(pydantic.BaseModel):
    text: str


Pair = collections.namedtuple("Pair", "left right")


def test_a_part_is_replaced_through_records_and_embedded_json():
    value = Box(Pair(0, Model(text=json.dumps({"n": [1]}, separators=(",", ":")))))
    changed = replace_part(value, parse_path("content[1].text.n[0]"), 2)
    assert changed == Box(Pair(0, Model(text='{"n":[2]}')))
    assert first_difference(value, changed).describe("was", "is") == (
        "at $.content[1].text.n[0]: was 1, is 2"
    )


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (1, 1.0),
        (1, True),
        ([1], (1,)),
        ([1], [1, 1]),
        ({"a": None}, {}),
        (numpy.ones(2), numpy.zeros(2)),
    ],
)
def test_values_that_differ(left, right):
    assert not same(left, right)
    assert not same(right, left)
    assert same(left, copy_of(left))


def test_cycles_and_plain_objects_equal_their_copies():
    class Node:
        pass

    node = Node()
    node.links = [node, lambda: 0]
    twin = copy_of(node)
    assert twin is not node
    assert same(node, twin)
    twin.links.append(1)
    assert not same(node, twin)
