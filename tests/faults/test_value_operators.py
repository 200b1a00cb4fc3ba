import json
from collections import Counter
from decimal import Decimal

import json_repair
import pytest
from faults.fault_samples import Box, Colour, Pair, Parcel, damaged


@pytest.mark.parametrize(
    ("name", "before", "aim", "after"),
    [
        ("no_output", [1], {}, None),
        ("drop_key", {"a": 1, "b": 2}, {"path": "$.a"}, {"b": 2}),
        ("drop_key", '{"a":1,"b":2}', {"path": "$.b"}, '{"a":1}'),
        ("drop_key", Box("x", [{"a": 1}]), {}, Box("x", [{}])),
        ("null_field", Box("x", 1), {"path": "label"}, Box(None, 1)),
        ("empty", "[1, 2]", {}, "[]"),
        ("empty", Pair(1, "text"), {}, Pair(1, "")),
        ("drop_items", (7, 7, 7, 7), {"magnitude": 0.5}, (7, 7)),
        ("retype", {"total": 2.5}, {"path": "$.total"}, {"total": "2.5"}),
        ("retype", Colour.RED, {}, "red"),
        ("print_as_text", '{"ok": true}', {}, "{'ok': True}"),
        ("encode_twice", '{"q": 1}', {}, '"{\\"q\\": 1}"'),
        ("encode_twice", Box("x", 1), {}, '{"label": "x", "content": 1}'),
        ("cut_text", "abcdefgh", {"magnitude": 0.25}, "abcdef"),
        ("template_residue", 'Like {"a": 1}', {}, 'Like {{"a": 1}}'),
        ("change_number", 100, {"magnitude": -0.1}, 90),
        ("change_number", -100, {"magnitude": 0.1}, -110),
        ("change_number", 0, {"magnitude": -0.1}, 1),
        ("change_number", 0.0002, {"magnitude": 0.5}, 0.0003),
        ("change_number", 19.99, {"magnitude": 1e-9}, 20.0),
        ("change_number", Decimal("2.50"), {"magnitude": 0.1}, Decimal("2.75")),
        ("change_number", "3.50", {"magnitude": 1}, "7.00"),
        ("change_number", "On 2024-05-01: -20 C.", {"magnitude": 0.1}, "On 2024-05-01: -22 C."),
        ("change_number", "zip 02134", {"magnitude": 1e-9}, "zip 02135"),
        ("change_number", '{"a": "{\\"n\\": 1}"}', {"magnitude": 1}, '{"a": "{\\"n\\": 2}"}'),
        (
            "change_number",
            Parcel(weight=1.0, content=[5]),
            {"path": "$.content", "magnitude": 1},
            Parcel(weight=1.0, content=[10]),
        ),
        ("change_choice", [True], {}, [False]),
        ("change_choice", Colour.RED, {}, Colour.BLUE),
        ("integer_through_double", {"id": 2**53 + 1}, {}, {"id": 2**53}),
        ("html_escape", '{"q": "R&D"}', {}, '{"q": "R&amp;D"}'),
        ("mask_string", "PT50000201231234", {}, "PT500...34"),
        ("stale_output", {"n": 3}, {"earlier": ["x", {"n": 1}, {"n": 2}]}, {"n": 1}),
        ("input_passed_through", [1], {"args": ("x", [1, 2])}, [1, 2]),
    ],
)
def test_what_an_operator_does(name, before, aim, after):
    result = damaged(name, before, **aim).value
    assert result == after
    assert type(result) is type(after)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("drop_key", Box("x", 1)),
        ("null_field", [1, {"a": None}]),
        ("empty", 3),
        ("drop_items", Pair(1, [2])),
        ("change_number", [True, float("nan"), "v1.2.3", "#42", "2024-05-01", "10:30"]),
        ("integer_through_double", [2**53, 2**60, 10**400]),
        ("html_escape", '{"q": "plain"}'),
        ("mask_string", [Colour.RED, "", "[1]"]),
        ("stale_output", 1),
        ("drop_system_message", [{"role": "system", "name": "root"}, {"role": "user"}]),
    ],
)
def test_nothing_to_act_on(name, value):
    assert damaged(name, value) is None


def test_a_cut_and_repair_is_what_a_real_repair_makes_of_some_prefix():
    text = json.dumps({"id": 7, "rows": [{"n": "ink", "price": 19.99}, {"n": "a", "price": 4.25}]})
    repairs = [json_repair.loads(text[:end]) for end in range(1, len(text))]
    results = {
        damaged("cut_then_repair_json", text, seed=seed, path="$").value for seed in range(40)
    }
    assert len(results) >= 2
    assert all(json.loads(result) in repairs for result in results)


def test_every_part_is_as_likely_to_be_hit_and_numbers_go_both_ways():
    value = {"a": 100, "deep": {"rows": [100, {"b": 100}]}, "text": '{"c": 100}'}
    hits = [damaged("change_number", value, seed=seed * 2654435761) for seed in range(400)]
    assert set(Counter(hit.path for hit in hits).values()) == {100}
    changed = [hit.value["a"] for hit in hits]
    assert min(changed) < 60 and max(changed) > 140


@pytest.mark.parametrize(
    ("passing", "rejects"),
    [
        (True, lambda answer: answer is not True),
        (None, lambda reason: reason is not None),
        ("ALLOW", lambda word: word == "BLOCK"),
        (Colour.BLUE, lambda colour: colour is Colour.RED),
        ({"score": 0.9}, lambda verdict: verdict["score"] < 0.5),
        ([], bool),
        ('{"ok": true}', lambda text: not json.loads(text)["ok"]),
        (Box("fine", True), lambda box: not box.content),
    ],
)
def test_a_forced_verdict_is_given_in_the_checkers_own_terms(passing, rejects):
    refusal = damaged("always_fail", passing, rejects=rejects).value
    assert rejects(refusal)
    assert passing is None or type(refusal) is type(passing)
    assert not rejects(damaged("always_pass", refusal, rejects=rejects).value)
    assert damaged("always_pass", passing, rejects=rejects) is None
