import json
import warnings
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.rules.file import read_rules


@hl.layer("tool")
def double(number):
    return {"twice": 2 * number}


@hl.layer("guardrail", rejects=lambda verdict: not verdict)
def within_limit(order):
    return order["amount"] < 30


spent = []


@hl.layer("guardrail", rejects=lambda verdict: not verdict)
def every_third(order):
    spent.append(order)
    return bool(len(spent) % 3) or len(spent) > 40


def guarded(seed):
    order = {"amount": seed}
    return within_limit(order), every_third(order)


bench = hl.Bench(guarded, cases=lambda seed: seed)


def write(rules, step="double", **more):
    Path("c.json").write_text(json.dumps({"format": 1, "steps": {step: {"rules": rules}}, **more}))
    return "c.json"


def of_type(name):
    return [{"rule": "shape", "schema": {"type": name}}]


def test_an_unchanged_file_is_compiled_once_and_an_edit_takes_effect(cli):
    first = CheckSet.of(write(of_type("object")))
    assert CheckSet.of("c.json") is first
    assert not hl.run(double, 2, checks="c.json").diagnosis.detected
    assert hl.run(double, 2, checks=write(of_type("array"))).diagnosis.layer == "tool"


@pytest.mark.parametrize("command", ["sweep", "diagnose", "advise"])
def test_a_file_for_another_harness_is_refused(cli, command):
    with warnings.catch_warnings(action="ignore"):
        result = cli(command, "checkout", "--checks", write(of_type("object"), step="elsewhere"))
    assert result.exit_code == 2
    assert "would check nothing" in result.stderr


def test_in_production_it_is_a_warning(cli):
    with pytest.warns(UserWarning, match="no rule for any step"):
        assert hl.run(double, 2, checks=write(of_type("array"), step="elsewhere")).output


@pytest.mark.parametrize(
    ("rules", "more", "said"),
    [
        ([], {"format": 4}, "newer"),
        ([], {"steps": []}, 'not a checks file: "steps" cannot be'),
        ([], {"steps": {}}, "names no step"),
        ([{"rule": "ecko"}], {}, "rule 1: unknown rule 'ecko'; did you mean 'echo'"),
        ([{"rule": "echo", "at": "output"}], {}, "lacks the key 'source'"),
        ([{"rule": "echo", "at": "rows", "source": "input"}], {}, "cannot read the address"),
        ([{"rule": "clean", "at": [], "marks": ["masks"]}], {}, "did you mean 'mask'"),
        (of_type("lizt"), {}, "invalid schema"),
        ([{"rule": "shape", "schema": {"$ref": "other.json"}}], {}, "invalid schema"),
        ([], {"note": json.loads("[" * 200 + "]" * 200)}, "limit of 128 levels"),
    ],
)
def test_a_broken_file_gets_one_line(cli, rules, more, said):
    result = cli("sweep", "checkout", "--checks", write(rules, **more))
    assert result.exit_code == 2
    assert said in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_file_past_the_size_limit_is_refused_unread(cli):
    with Path("c.json").open("wb") as file:
        file.truncate(65 << 20)
    assert "64 MiB" in cli("sweep", "checkout", "--checks", "c.json").stderr


def test_rejections_become_canaries_unless_they_came_from_state(cli):
    spent.clear()
    cli("learn", f"{__name__}:bench", "-o", "c.json")
    steps = json.loads(Path("c.json").read_text())["steps"]
    assert steps["within_limit"]["canaries"][0] == [{"amount": 30}]
    assert "canaries" not in steps["every_third"]

    lenient = hl.layer("guardrail", step="within_limit", rejects=lambda ok: not ok)(bool)
    found = hl.run(lenient, {"amount": 1}, mode="hardened", checks="c.json").diagnosis
    assert (found.layer, found.channel) == ("guardrail", "canary")


def test_learn_does_not_overwrite_its_target(cli):
    Path("log.jsonl").write_text("[]")
    assert cli("learn", "log.jsonl", "-o", "./log.jsonl").exit_code == 2
    assert Path("log.jsonl").read_text() == "[]"


@pytest.mark.parametrize(
    ("entry", "meant"),
    [
        ({"Rules": []}, "rules"),
        ({"rules": [{"rule": "text", "at": "output", "most_word": 2}]}, "most_words"),
    ],
)
def test_a_misspelt_key_is_refused_from_format_2_on(tmp_path, entry, meant):
    def load(version, entry):
        (file := tmp_path / "c.json").write_text(
            json.dumps({"format": version, "steps": {"s": entry}})
        )
        return read_rules(str(file))

    with pytest.raises(hl.UsageError, match=f"did you mean '{meant}'"):
        load(2, entry)
    assert list(load(1, entry)) == list(load(2, {"note": "mine"})) == ["s"]
