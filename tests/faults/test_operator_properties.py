import copy
import dataclasses
import json
import os
import subprocess
import sys

import pytest
from faults.fault_samples import Box, Colour, Pair, Parcel, anthropic_chat, damaged, openai_chat
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from harness_lab.core.values.compare import same
from harness_lab.sweep.faults.catalogue import operators

ON_VALUES = [
    op.name
    for op in operators().values()
    if op.family in ("any value", "message list", "checker") and not op.skips_body
]
CORRUPT = [name for name in ON_VALUES if operators()[name].fault == "corrupt"]

texts = st.text(max_size=6) | st.sampled_from(["42", "-0.50", "a < b", "7 of 9", "PASS", "[x"])
scalars = st.none() | st.booleans() | st.integers() | st.just(2**60 + 1) | st.floats() | texts
keys = st.sampled_from("abc")
plain = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=5
)
turns = st.lists(st.integers(1, 2), max_size=3)
nested = st.recursive(
    scalars | st.sampled_from(Colour) | st.decimals(-99, 99, places=2) | plain.map(json.dumps),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.dictionaries(keys | st.integers(0, 2), inner, max_size=3),
        st.builds(Box, texts, inner),
        st.builds(Parcel, weight=st.floats(0, 9), content=inner),
        st.builds(Pair, inner, inner),
    ),
    max_leaves=6,
)
values = nested | turns.map(openai_chat) | turns.map(anthropic_chat)
seeds = st.integers(0, 2**32 - 1)


def damage_by(name, value, other, seed):
    return damaged(
        name, value, seed=seed, args=(other,), earlier=[other], rejects=lambda box: box.weight < 1
    )


def skeleton(value, at=()):
    """Every type and key, written apart from the product's own idea of a shape."""
    found = {(at, type(value))}
    if type(value) is str and value.lstrip()[:1] in ("[", "{"):
        try:
            value = json.loads(value)
        except ValueError:
            return found
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        found.add((at, frozenset(value)))
        found.update(*(skeleton(part, (*at, key)) for key, part in value.items()))
    elif isinstance(value, list | tuple):
        found.update(*(skeleton(item, (*at, "*")) for item in value))
    return found


@settings(max_examples=120)
@given(values, values, seeds)
def test_no_operator_changes_its_input_and_a_seed_repeats_the_damage(value, other, seed):
    before = copy.deepcopy((value, other))
    for name in ON_VALUES:
        damage = damage_by(name, value, other, seed)
        assert same(before, (value, other)), name
        assert same(damage, damage_by(name, *copy.deepcopy(before), seed)), name
        assert damage is None or not same(damage.value, value), name


@settings(max_examples=200)
@given(values, seeds)
def test_a_corrupt_result_keeps_types_and_keys(value, seed):
    for name in CORRUPT:
        if damage := damage_by(name, value, value, seed):
            assert skeleton(damage.value) <= skeleton(value), name


@pytest.mark.parametrize("name", ["stale_output", "input_passed_through"])
@given(
    outputs=st.lists(
        st.dictionaries(keys, st.sampled_from([1, 2, "x", '{"k": 1}', [1], ["x"]]), max_size=1),
        min_size=2,
        max_size=8,
    )
)
def test_another_value_stands_in_only_where_it_has_the_same_shape(name, outputs):
    value, *others = outputs
    if damage := damaged(name, value, args=tuple(others), earlier=others):
        assert damage.value in others
        assert skeleton(damage.value) == skeleton(value)


_PRINT_EVERY_FAULT = """
import harness_lab as hl
from faults.fault_samples import Box, Colour, openai_chat
from harness_lab.sweep.faults.catalogue import operators

@hl.layer("context")
def gather(turn):
    box = Box("R&D shelf 12", {"id": 2**60 + 1, "colour": Colour.RED, "sizes": [1.5, 20, turn]})
    return {"box": box, "messages": openai_chat([1, 2][:turn + 1])}

bench = hl.Bench(lambda case: [gather(0), gather(1), gather(1)], cases=[0])
for name in dict.fromkeys(trial.operator for trial in bench.sweep(modes="bare").trials):
    for persistence in ("persistent", "transient"):
        attempt = bench.inject("gather", name, seed=5, persistence=persistence)
        print(name, attempt.trial, attempt.run.output)
"""


def test_the_same_seed_gives_the_same_fault_in_another_process(root):
    def faults_under(hash_seed):
        env = {**os.environ, "PYTHONHASHSEED": hash_seed, "PYTHONPATH": str(root / "tests")}
        command = [sys.executable, "-c", _PRINT_EVERY_FAULT]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    first = faults_under("1")
    assert len({line.split()[0] for line in first.splitlines()}) >= 25
    assert first == faults_under("2")
