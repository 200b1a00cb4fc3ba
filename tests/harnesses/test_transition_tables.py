import json

import pytest

from harness_lab import UsageError
from harness_lab.workflow import Store, Tool, Workflow
from harness_lab.workflow.conditions import MissingField, check_condition, holds

SEND = Tool(
    "send",
    lambda to: {"sent": to},
    {"properties": {"to": {"enum": ["sales", "legal"]}}, "required": ["to"]},
)


@pytest.fixture
def sample(root):
    return root / "tests" / "samples" / "transitions-1.json"


def load(path):
    handlers = {"total": lambda context, _: {"total": sum(context["prices"])}}
    return Workflow.load(path, handlers=handlers, tools=[SEND])


@pytest.mark.parametrize(("prices", "status"), [([5, 6], "done"), ([500, 600], "waiting")])
def test_the_sample_table_runs(sample, prices, status):
    with Store() as store:
        job = load(sample).start(store, "order", {"prices": prices, "team": "sales"})
    assert job.status == status
    assert job.context.get("receipt") == ({"sent": "sales"} if status == "done" else None)


def set_row(kind, position, /, **changes):
    return lambda table: table[kind][position].update(changes)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda table: table.update(format=2), "format 2 is newer"),
        (lambda table: table.update(start="ad"), "unknown start state 'ad'; did you mean 'add'"),
        (lambda table: table.pop("transitions"), '"transitions" must be a list'),
        (lambda table: table["states"].append({"name": "add"}), "two states are named"),
        (lambda table: table["states"].append({"name": "x"}), "'x' cannot be reached"),
        (lambda table: table["transitions"].pop(), "no final state can be reached from .*'review'"),
        (lambda table: table["transitions"].reverse(), "transition 3: never taken"),
        (set_row("transitions", 0, next="reveiw"), "transition 1: unknown state 'reveiw'"),
        (set_row("transitions", 0, conditon={}), "did you mean 'condition'"),
        (set_row("transitions", 0, condition="total > 1000"), "a condition is data"),
        (set_row("transitions", 0, condition={"field": "total", "above": "1"}), "takes a number"),
        (set_row("transitions", 0, condition={"field": "total", "abov": 1}), "mean 'above'"),
        (set_row("transitions", 0, action="send"), "an action is"),
        (set_row("transitions", 0, action={"tool": "send", "arguments": {"to": "hr"}}), "hr"),
        (set_row("transitions", 0, action={"tool": "send", "arguments": {}}), "required"),
        (set_row("states", 0, tools=[]), "not bound to state 'add'"),
        (set_row("states", 0, tools=["sned"]), "unknown tool"),
        (set_row("states", 0, handler="sum"), "unknown handler"),
        (set_row("states", 0, retries="2"), "must be a whole number"),
        (set_row("states", 1, kind="human"), "unknown kind"),
    ],
)
def test_a_bad_table_is_refused_at_load(sample, tmp_path, edit, message):
    table = json.loads(sample.read_text())
    edit(table)
    (tmp_path / "t.json").write_text(json.dumps(table))
    with pytest.raises(UsageError, match=rf"t\.json: .*{message}"):
        load(tmp_path / "t.json")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"field": "n", "equals": 1.0}, True),
        ({"field": "n", "equals": True}, False),
        ({"field": "n", "at_least": 1, "below": 1}, False),
        ({"field": "n", "at_most": 1, "above": 0}, True),
        ({"field": "tags.1", "in": ["a", "b"]}, True),
        ({"field": "text", "mentions": ["DOWN"]}, True),
        ({"field": "text", "mentions": ["dow", "s.te"]}, False),
        ({"field": "text.__class__", "exists": True}, False),
        ({"any": [{"field": "n", "equals": 2}, {"not": {"field": "x", "exists": True}}]}, True),
        ({"all": [{"field": "x", "exists": True}, {"field": "x", "equals": 1}]}, False),
    ],
)
def test_conditions(condition, expected):
    check_condition(condition)
    assert holds(condition, {"n": 1, "tags": ["z", "b"], "text": "The site is down."}) is expected


def test_a_misspelt_field_is_not_taken_for_false():
    with pytest.raises(MissingField):
        holds({"field": "urgncy", "equals": "high"}, {"urgency": "high"})
