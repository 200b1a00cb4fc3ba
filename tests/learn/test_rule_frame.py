import sys

import pytest

import harness_lab as hl
from harness_lab.analysis.learn.mining import learn
from harness_lab.checks.rules import kinds
from harness_lab.checks.rules.file import rule_kinds

EVEN = """
from harness_lab.checks.rules.rule import Rule

class Even(Rule):
    kind = "even"

    @classmethod
    def propose(cls, calls):
        yield cls()

    def judge(self, view):
        return view.output % 2 == 0 or "an odd number"

RULE = Even
"""


@pytest.fixture
def even_kind(tmp_path, monkeypatch):
    (tmp_path / "even.py").write_text(EVEN)
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    rule_kinds.cache_clear()
    yield
    del sys.modules[f"{kinds.__name__}.even"]
    rule_kinds.cache_clear()


def step(layer, function):
    return hl.layer(layer, step="step")(function)


def learned_from(harness, cases):
    learned = learn((hl.run(harness, case) for case in cases), memorize=False)
    return learned.to_document()["steps"]["step"]


def diagnosis(harness, case, entry):
    return hl.run(harness, case, checks=hl.checks.learned("step", entry)).diagnosis


def test_a_new_kind_in_one_file_is_learned_stored_and_applied(even_kind):
    healthy = step("tool", lambda text: 2 * len(text))
    entry = learned_from(healthy, ["a" * n for n in range(1, 9)])
    entry["rules"] = [rule for rule in entry["rules"] if rule["rule"] == "even"]
    assert not diagnosis(healthy, "abc", entry).detected
    assert "an odd number" in diagnosis(step("tool", lambda text: len(text)), "abc", entry).message


def responses_items(n):
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": f"Where is parcel {'abcdefghijklm'[n]}?"},
        {"type": "function_call", "call_id": f"c{n}", "name": "find", "arguments": "{}"},
        {"type": "function_call_output", "call_id": f"c{n}", "output": f"On shelf {n}."},
    ]


def test_responses_items_are_a_chat_to_learned_rules():
    healthy = step("context", lambda items: list(items))
    entry = learned_from(healthy, map(responses_items, range(10)))
    assert "turns" in {rule["rule"] for rule in entry["rules"]}
    assert not diagnosis(healthy, responses_items(11), entry).detected
    for damage in (lambda i: i[1:], lambda i: i[:-1], lambda i: [*i[:-1], None], lambda i: None):
        assert diagnosis(step("context", damage), responses_items(11), entry).layer == "context"


def test_a_stored_rule_about_the_items_themselves_still_applies():
    schema = {"type": "array", "contains": {"required": ["call_id", "output"]}}
    entry = {
        "rules": [
            {"rule": "shape", "schema": schema},
            {"rule": "echo", "at": "output[*].call_id", "source": "input[0][*].call_id"},
        ]
    }
    items = responses_items(1)
    assert not diagnosis(step("context", lambda i: list(i)), items, entry).detected
    renamed = step("context", lambda i: [*i[:-1], {**i[-1], "call_id": "other"}])
    assert "at $[3].call_id" in diagnosis(renamed, items, entry).message


def test_a_released_clean_rule_knows_the_tokens_that_stock_checks_know():
    notes = ["Ana asked about a parcel. " * 4]
    entry = {"rules": [{"rule": "clean", "at": ["output"], "marks": ["mask token"]}]}
    masked = notes[0].replace("Ana", "[PERSON]")
    assert "mask token" in diagnosis(step("tool", lambda n: masked), 0, entry).message
    assert hl.checks.no_masks_left(masked) is not True
