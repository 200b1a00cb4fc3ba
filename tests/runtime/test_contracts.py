import dataclasses
import json
import typing

import pydantic
import pytest

import harness_lab as hl


class Row(typing.TypedDict):
    qty: int
    price: float


class Item(pydantic.BaseModel):
    qty: int = pydantic.Field(alias="quantity")
    price: float = 1.0


@dataclasses.dataclass
class Point:
    x: int


def diagnose(output, **checks):
    step = hl.layer("tool", step="produce", **checks)(lambda case: output)
    return hl.run(step, "case").diagnosis


def tampered(record, **fields):
    vars(record).update(fields)
    return record


@pytest.mark.parametrize(
    ("contract", "good", "bad"),
    [
        (list[Row], [{"qty": 1, "price": 2.5}], [{"qty": "1", "price": 2.5}]),
        (int, 1, True),
        (float, 1.5, float("nan")),
        (int | None, None, "1"),
        (typing.Literal["a"], "a", "b"),
        (Item, Item(quantity=1), tampered(Item(quantity=1), qty="1")),
        (list[Item], [Item(quantity=1)], [tampered(Item(quantity=1), price=float("nan"))]),
        (Point, Point(1), Point("1")),
        ({"type": "number"}, 1.5, float("nan")),
        ({"type": "object", "properties": {"x": {"type": "integer"}}}, Point(1), Point("1")),
        ({"type": "array"}, (1, 2), object()),
        (lambda value: value > 0, 1, -1),
        ([int, lambda value: value > 0], 1, 0),
    ],
)
def test_a_contract_passes_good_output_and_fails_bad(contract, good, bad):
    assert diagnose(good, contract=contract).detected is False
    found = diagnose(bad, contract=contract)
    assert (found.layer, found.step, found.call, found.channel) == (
        "tool",
        "produce",
        0,
        "contract",
    )


def test_the_message_has_rule_path_and_a_bounded_value():
    message = diagnose([{"qty": "9" * 10_000, "price": 1.0}], contract=list[Row]).message
    assert "list[Row]" in message
    assert "$[0].qty" in message
    assert len(message) < 400


def test_the_original_value_is_passed_on():
    rows = [{"qty": 1, "price": 2, "extra": True}]
    assert hl.run(hl.layer("tool", contract=list[Row])(lambda _: rows), 0).output is rows


def test_a_reason_string_fails_and_is_reported():
    assert "too small" in diagnose(1, contract=lambda value: "too small").message


def test_a_predicate_that_raises_has_failed():
    found = diagnose(None, contract=lambda value: len(value) > 0)
    assert found.channel == "contract"
    assert "raised TypeError" in found.message


def test_a_schema_is_read_from_a_file_with_a_byte_order_mark(tmp_path):
    schema = tmp_path / "rows.json"
    schema.write_text(json.dumps({"type": "array"}), encoding="utf-8-sig")
    assert diagnose([], contract=schema).detected is False
    assert "rows.json" in diagnose(1, contract=str(schema)).message


def test_a_relation_sees_the_inputs_as_they_were_on_entry():
    @hl.layer("context", relation=lambda out, rows, *, extra: len(out) == len(rows) + extra)
    def drain(rows, *, extra):
        taken = [*rows, *[0] * extra]
        rows.clear()
        return taken

    run = hl.run(lambda rows: drain(rows, extra=1), [1, 2])
    assert run.diagnosis.detected is False
    assert run.trace[0].args == ([1, 2],)
    assert diagnose(1, relation=lambda out, case: out == case).channel == "relation"


def test_checks_come_from_a_mapping_and_from_a_run_check():
    step = hl.layer("tool", step="produce")(lambda case: case)
    by_step = {"produce": {"contract": int}}
    whole = hl.checks.run_check("verify")(lambda run: run.output < 5 or "too big")
    assert hl.run(step, "1", checks=[by_step, whole]).diagnosis.layer == "tool"
    assert hl.run(step, 9, checks=[by_step, whole]).diagnosis.layer == "verify"
    assert hl.run(step, 1, checks=[by_step, whole]).diagnosis.detected is False
    assert hl.run(step, 9, checks=whole, mode="bare").diagnosis.detected is False


async def never_false(output):
    return False


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"contract": {"type": "numbr"}}, "invalid schema"),
        ({"contract": {"$ref": "other.json"}}, "invalid schema"),
        ({"contract": "absent.json"}, "cannot read"),
        ({"contract": never_false}, "plain function"),
        ({"contract": 7}, "plain function"),
        ({"canaries": [(1,)]}, "no way to say no"),
        ({"canaries": [1], "rejects": bool}, "tuple"),
        ({"timeout": 0}, "positive"),
        ({"raises": "KeyError"}, "exception types"),
    ],
)
def test_a_bad_declaration_is_refused(keywords, complaint):
    with pytest.raises(hl.UsageError, match=complaint):
        hl.layer("tool", **keywords)(lambda: None)


def test_a_step_cannot_be_its_own_reference():
    def body(case):
        return case

    with pytest.raises(hl.UsageError, match="own reference"):
        hl.layer("tool", reference=body)(body)
    step = hl.layer("tool")(body)
    with pytest.raises(hl.UsageError, match="own reference"):
        hl.run(step, 1, checks={"body": {"reference": step}})


def test_misspelt_names_get_a_suggestion():
    with pytest.raises(hl.UsageError, match="did you mean 'contract'"):
        hl.run(str, 1, mode="contrat")
    with pytest.raises(hl.UsageError, match="did you mean 'relation'"):
        hl.run(str, 1, checks={"step": {"relaton": bool}})
