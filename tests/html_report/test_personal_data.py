"""Files that are made to be shared mask personal data. All of it is made up."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness_lab.cli.report.masking import SHOW_VARIABLE, Mask
from harness_lab.core.values.compare import Difference
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.differences import both_sides

CARD, IBAN, SSN = "5555 5555 " + "5555 4444", "NL91ABNA" + "0417164300", "219-09-" + "9999"
EMAIL = "mira.okafor@" + "post.example"

BENCH = f"""
import os, harness_lab as hl
@hl.layer("tool", contract=lambda row: "BROKEN" not in os.environ or f"odd: {{row['note']}}")
def customer(n):
    return {{
        "note": "x " * 33 + "{CARD} of {SSN}" + " y" * 90,
        "card": 5555555555554444,
        "account_number": "73519" + ("0462" if "BROKEN" in os.environ else "8264"),
        "owed": {{"{EMAIL}": 1250.5 + ("BROKEN" in os.environ)}},
        "pay_to": "{IBAN}",
        "order": "ORD-20250301-77",
    }}
bench = hl.Bench(lambda n: customer(n), cases=[0, 1, 2])
"""
PARTS = ("5555 5", "55555555", "5 4444", "ABNA04", "219-09", "okafor", "735198", "735190")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"to {EMAIL}.", "to [email 1]."),
        ("?to=mira%40post.example&n=1", "?to=[email 1]&n=1"),
        (json.dumps(f"{EMAIL}\n{EMAIL}\njosé@post.example"), r'"[email 1]\n[email 1]\n[email 2]"'),
        (f"{CARD} 12/29", "[card 1] 12/29"),
        ("3782-822463-" + "10005", "[card 1]"),
        ("BE68 5390 0754 " + "7034 EUR", "[account 1] EUR"),
        (f"{SSN}, QQ 12 34 56 C, 54362315K", "[national id 1], [national id 2], [national id 3]"),
        ("my account number is 73519826, thanks", "my account number is [account 1], thanks"),
        ('{"passportNumber": "X4711081"}', '{"passportNumber": "[national id 1]"}'),
    ],
)
def test_each_kind(text, masked):
    assert Mask().text(text) == masked


def test_ids_amounts_and_times_stay():
    text = (
        "1735689600004 1735689600000000 20250301120000 2025-03-01 0.5555555555554444 555-010-4477 "
        "credit_card_4421486 account: #W9384736 account_id=73519826 account 12500.50 "
        "git@host.example:a/b icon@2x.png pkg@1.2.3 +@pytest.mark.slow 5555555555554445"
    )
    assert Mask().text(text) == text


def test_keys_numbers_and_outer_names_count():
    data = {EMAIL: 5555555555554444, "b": "5555555555554444", "ssn": [219099999], "sum": 219099998}
    assert Mask().data(data | {"bank_account": {"number": "73519826"}}) == {
        "[email 1]": "[card 1] as a number",
        "b": "[card 1]",
        "ssn": ["[national id 1] as a number"],
        "sum": 219099998,
        "bank_account": {"number": "[account 1]"},
    }


def test_a_stand_in_says_nothing_of_its_value():
    assert Mask().text(SSN) == Mask().text("536-90-" + "4399")


def test_a_part_of_a_known_value_is_masked_as_another_value():
    mask = Mask()
    assert mask.text(f"{EMAIL} {CARD}") == "[email 1] [card 1]"
    assert mask.text(f"{EMAIL[:14]} and {CARD[:12]}") == "[email 2] and [card 2]"
    assert mask.text(f"{EMAIL[:7]}...") == "[email 3]..."


@pytest.mark.parametrize("value", [CARD, IBAN, SSN, EMAIL])
def test_no_cut_leaves_a_part(value):
    text = "x " * 20 + value + " y" * 40
    for limit in range(30, 90):
        old, new = both_sides(Difference((), text, text[: limit + 40] + "!"), 44)
        for cut in (shorten(text, limit), old, new):
            assert re.fullmatch(r"[xy .'!]*", re.sub(r"\[.* 1\]", "", Mask().text(cut)))


@pytest.mark.parametrize(
    "command",
    [
        "sweep shop.py:bench --modes contract --html a.html --junit a.xml --markdown a.md",
        "compare good.jsonl new.jsonl --html a.html --junit a.xml --markdown a.md",
        "diagnose new.jsonl --against good.jsonl --html a.html",
        "report results.json --html a.html",
    ],
    ids=lambda command: command.split()[0],
)
def test_every_shared_file(cli, monkeypatch, command):
    Path("shop.py").write_text(BENCH)
    cli("record", "shop.py:bench", "-o", "good.jsonl")
    if "results" in command:
        cli("sweep", "shop.py:bench", "--modes=contract", "--json=results.json", "--traces=50")
    with monkeypatch.context() as broken:
        broken.setenv("BROKEN", "1")
        cli("record", "shop.py:bench", "-o", "new.jsonl")

    def written(*flags):
        assert cli(*command.split(), *flags).exit_code in (0, 1)
        return "".join(file.read_text() for file in sorted(Path().glob("a.*")))

    assert EMAIL in written("--show-personal-data")
    masked = written()
    assert [part for part in PARTS if part in masked] == []
    assert "[email 1]" in masked
    assert "ORD-20250301-77" in masked
    monkeypatch.setenv(SHOW_VARIABLE, "1")
    assert EMAIL in written()


TESTS = """
from harness_lab.testing import assert_blamed
from shop import bench
def test_same(assert_behaviour): assert_behaviour(bench, "good.jsonl")
def test_noticed(): assert_blamed(bench, "customer", "drop_key")
"""


@pytest.mark.parametrize("test", ["test_same", "test_noticed"])
def test_the_junit_file_of_pytest(cli, monkeypatch, test):
    Path("shop.py").write_text(BENCH)
    Path("test_shop.py").write_text(TESTS)
    cli("record", "shop.py:bench", "-o", "good.jsonl")
    if test == "test_same":
        monkeypatch.setenv("BROKEN", "1")
    command = [sys.executable, "-m", "pytest", f"test_shop.py::{test}", "--junitxml=a.xml"]
    assert subprocess.run(command, capture_output=True).returncode == 1
    written = Path("a.xml").read_text()
    assert re.search(r"\[(account|card|email) 1\]", written)
    assert [part for part in PARTS if part in written] == []
