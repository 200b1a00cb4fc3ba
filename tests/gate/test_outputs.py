import csv
from pathlib import Path
from xml.etree import ElementTree

import pytest

import harness_lab as hl

KEY = "sk-ant-" + "Qw3rTy9uIo1p" * 3
NAME = f"=1+1|<img src=x>\x1b[2J\n```[a](b) {KEY}"
FILES = {"--json": "r.json", "--junit": "r.xml", "--markdown": "r.md", "--csv": "r.csv"}
OUTPUTS = [word for pair in FILES.items() for word in pair]


@pytest.fixture
def gated(cli, harness):
    cli("check", harness(name=NAME), "--baseline", "b.json", "--update")
    return cli("check", harness(name=NAME, double="int | None"), "--baseline", "b.json", *OUTPUTS)


def test_no_output_holds_a_key_or_a_control_character(gated):
    assert gated.exit_code == 1
    for text in [gated.output, *(Path(name).read_text() for name in [*FILES.values(), "b.json"])]:
        assert "1+1" in text
        assert KEY[7:] not in text
        assert "\x1b" not in text


def test_users_text_is_no_formula_and_no_markup(gated):
    with open("r.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(hl.Results.load("r.json").to_frame()) == 16
    assert {row["step"][:5] for row in rows} == {"fetch", "'=1+1"}
    prose = "".join(Path("r.md").read_text().split("\n```")[::2])
    assert "&lt;img" in prose
    assert "<img" not in prose
    assert "[a](b)" not in prose


def failures(file):
    cases = list(ElementTree.parse(file).iter("testcase"))
    assert len({case.get("name") for case in cases}) == len(cases)
    return {case.get("name"): f.text for case in cases if (f := case.find("failure")) is not None}


def test_junit_fails_every_miss_of_a_sweep_but_only_regressions_of_the_gate(cli):
    cli("sweep", "checkout", "--modes", "full", "--junit", "sweep.xml", "--json", "b.json")
    missed = failures("sweep.xml")
    assert set(missed) == {
        "full prompt change_number persistent",
        "full verify always_pass persistent",
    }
    assert all("harness-lab inject checkout" in text for text in missed.values())
    cli("check", "checkout", "--modes", "full", "--baseline", "b.json", "--junit", "same.xml")
    assert failures("same.xml") == {}
    cli("check", "checkout", "--modes", "full", "--faults", "crash,missing,corrupt",
        "--baseline", "b.json", "--junit", "fewer.xml")  # fmt: skip
    assert len(failures("fewer.xml")) == 5


def test_equal_sweeps_give_equal_files(cli, harness):
    target = harness(faults=None)
    for name in ("a.json", "b.json"):
        cli("sweep", target, "--seeds", 2, "--persistence", "both", "--json", name)
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes()
