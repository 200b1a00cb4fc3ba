"""Each kind of rule: learned from healthy code, quiet on new cases, and tripped by its bug."""

import dataclasses
import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness_lab as hl
from harness_lab.analysis.learn.mining import learn
from harness_lab.checks.checkset import checks_from
from harness_lab.checks.rules.file import from_document
from harness_lab.recorder.secrets.scrubbing import json_scrubber

CATALOGUE = {f"SKU-{number:03}": round(3 + number * 1.37, 2) for number in range(20)}


def rows_of(seed):
    rng = random.Random(seed)
    return [
        {
            "sku": sku,
            "qty": rng.randint(1, 30),
            "price": rng.randint(100, 9999) / 100,
            "note": rng.choice(["ink & pen", "a <b>", "plain", "it's ok"]),
        }
        for sku in rng.sample(sorted(CATALOGUE), rng.randint(3, 7))
    ]


def learned_from(body, layer="tool", cases=rows_of, count=40, **options):
    """Through the file's form, redaction included."""
    step = hl.layer(layer, step="step")(body)
    document = learn((hl.run(step, cases(s)) for s in range(count)), **options).to_document()
    return json.loads(json.dumps(json_scrubber()(document)))


def messages(body, document, layer="tool", cases=rows_of):
    step, checks = hl.layer(layer, step="step")(body), checks_from(from_document(document, "test"))
    return [hl.run(step, cases(s), checks=checks).diagnosis.message for s in range(1000, 1060)]


@dataclasses.dataclass
class Line:
    sku: str
    cost: float


def total(rows):
    return sum(row["qty"] * row["price"] for row in rows)


def as_csv(rows):
    return "\n".join(["sku,qty", *(f"{row['sku']},{row['qty']}" for row in rows)])


def as_chat(rows):
    notes = "\n".join(f"- {row['sku']}: {row['note']}" for row in rows)
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": notes}]


def too_many(rows):
    return [f"{row['sku']} is over the limit" for row in rows if row["qty"] > 27]


def best_first(rows):
    return sorted(rows, key=lambda row: -row["price"])


MISTAKES = {
    "a cent too much": (
        "sum",
        lambda rows: {"due": round(total(rows) * 1.07, 2)},
        lambda rows: {"due": round(total(rows) * 1.07 + 0.02, 2)},
    ),
    "a row's product": (
        "sum",
        lambda rows: [Line(row["sku"], row["qty"] * row["price"]) for row in rows],
        lambda rows: [Line(row["sku"], row["qty"] + row["price"]) for row in rows],
    ),
    "a key of a map lost": (
        "echo",
        lambda rows: {row["sku"]: len(row["note"]) for row in rows},
        lambda rows: {row["sku"]: len(row["note"]) for row in rows[1:]},
    ),
    "prices exchanged": (
        "known",
        lambda rows: [CATALOGUE[row["sku"]] for row in rows],
        lambda rows: [CATALOGUE[row["sku"]] for row in rows[::-1]],
    ),
    "a line of text dropped": ("echo", as_csv, lambda rows: as_csv(rows[:-1])),
    "a row dropped from a built chat": (
        "(echo|template)",
        as_chat,
        lambda rows: as_chat(rows[:-1]),
    ),
    "one of the best three dropped": (
        "echo",
        lambda rows: best_first(rows)[:3],
        lambda rows: best_first(rows)[:2],
    ),
    "a filter drops too much": (
        "keeps",
        lambda rows: [row for row in rows if row["qty"] > 5],
        lambda rows: [row for row in rows if row["qty"] > 5][1:],
    ),
    "fields exchanged after a sort": (
        "agrees",
        lambda rows: [{"sku": row["sku"], "qty": row["qty"]} for row in best_first(rows)],
        lambda rows: [
            {"sku": row["sku"], "qty": other["qty"]}
            for row, other in zip(best_first(rows), best_first(rows)[::-1], strict=True)
        ],
    ),
    "a date in another format": (
        "shape",
        lambda rows: f"2031-01-{rows[0]['qty']:02}",
        lambda rows: f"{rows[0]['qty']:02}/01/2031",
    ),
}


@pytest.mark.parametrize(("kind", "healthy", "buggy"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_caught_and_healthy_code_is_not(kind, healthy, buggy):
    document = learned_from(healthy)
    assert not any(messages(healthy, document))
    assert (
        sum(bool(re.search(rf"\[{kind} rule]", message)) for message in messages(buggy, document))
        >= 54
    )


def test_rows_dropped_while_parsing_text():
    def parse(text):
        return [line.split(",")[0] for line in text.splitlines()[1:]]

    def cases(seed):
        return as_csv(rows_of(seed))

    document = learned_from(parse, cases=cases)
    assert not any(messages(parse, document, cases=cases))
    assert all(messages(lambda text: parse(text)[1:], document, cases=cases))


def test_a_checkers_reasons_may_not_vanish():
    document = learned_from(too_many, "guardrail")
    assert not any(messages(too_many, document, "guardrail"))
    caught = [bool(message) for message in messages(lambda rows: [], document, "guardrail")]
    assert caught == [bool(too_many(rows_of(seed))) for seed in range(1000, 1060)]


def test_a_checker_that_never_said_no_may_still_do_so():
    document = learned_from(lambda rows: {"ok": True, "why": []}, "guardrail")
    assert not any(messages(lambda rows: {"ok": False, "why": ["no"]}, document, "guardrail"))


def test_a_choice_that_one_case_showed_makes_no_enum():
    def schema_of(rare):
        document = learned_from(lambda n: rare if n == 7 else ["open", "shut"][n % 2], cases=int)
        return {
            k: v for r in document["steps"]["step"]["rules"] for k, v in r.get("schema", {}).items()
        }

    assert schema_of("open")["enum"] == ["open", "shut", None]
    assert "enum" not in schema_of("ajar")


def test_a_counter_gets_no_ceiling_and_no_width():
    def ticket(seed):
        return {"position": seed * seed + 1, "label": f"ticket-{seed + 10}"}

    assert not any(messages(ticket, learned_from(ticket, cases=int), cases=int))


def test_memorizing_can_be_turned_off():
    def prices(rows):
        return [CATALOGUE[row["sku"]] for row in rows]

    assert "SKU-007" in json.dumps(learned_from(prices))
    assert "SKU-007" not in json.dumps(learned_from(prices, memorize=False))


def test_no_secret_is_stored_and_none_becomes_a_false_alarm():
    key = "sk-" + "aB3" * 10

    def body(rows):
        return {
            "password": "correct horse",
            "header": key,
            "text": f"Follow the policy.\nUse the key {key} for it.\nOrder {rows[0]['sku']}",
            key: {"nested": 1},
        }

    for part in (body, lambda rows: {k: v for k, v in body(rows).items() if k != key}):
        document = learned_from(part)
        assert not any(word in json.dumps(document) for word in ("horse", "aB3", "redacted"))
        assert not any(messages(part, document))
        assert not any(messages(lambda rows, part=part: json_scrubber()(part(rows)), document))
        assert all(messages(lambda rows: None, document))


def test_odd_values_are_learned_from_without_a_crash():
    def body(rows):
        odd = [float("nan"), 10**400, None, {1: b"x"}, (), {"*": {"a.b": "[*]"}}, object()]
        return {"odd": odd[rows[0]["qty"] % 7], "big": 10**400 + len(rows), "nan": float("nan")}

    assert not any(messages(body, learned_from(body)))


def test_a_value_past_the_nesting_limit_is_refused():
    with pytest.raises(hl.UsageError, match="limit of 40 levels"):
        learned_from(lambda rows: "[" * 60 + "]" * 60, count=5)


KEYS = st.sampled_from(["id", "name", "role", "content", "arguments", "function", "7", "*", "a.b"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | KEYS | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(KEYS, inner, max_size=4)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)


@settings(max_examples=25)
@given(st.lists(VALUES, min_size=1, max_size=4), st.sampled_from(["tool", "model", "verify"]))
def test_whatever_is_learned_opens_and_holds_on_its_own_runs(values, layer):
    def cases(seed):
        return {"number": seed % 8, "given": values[seed % 8 // 2 % len(values)]}

    def body(case):
        return values[case["number"] % len(values)]

    assert not any(messages(body, learned_from(body, layer, cases, count=8), layer, cases))


def test_repeats_of_a_case_are_one_task():
    opening, closing = (
        hl.layer("prompt", step=name)(lambda: "fixed") for name in ("open", "close")
    )
    middle = hl.layer("tool", step="middle")(str)
    runs = (hl.run(lambda n: [opening(), middle(n), closing()], n % 8) for n in range(16))
    assert learn(runs).cases == 8


def test_a_trimmer_is_learned_although_its_first_history_is_empty():
    def history(seed):
        turns = (("user", f"Where is BK-{seed}?"), ("assistant", f"In bay {seed}."))
        return [{"role": role, "content": text} for role, text in turns] * (seed % 4)

    def last_two(messages):
        return messages[-2:]

    document = learned_from(last_two, "context", history)
    assert not any(messages(last_two, document, "context", history))
    caught = messages(lambda given: history(1) if given else [], document, "context", history)
    assert [bool(message) for message in caught] == [bool(n % 4) for n in range(1000, 1060)]
