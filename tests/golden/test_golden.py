"""Holds the verdicts of `diagnose`, `learn` and `compare` on logs that are made here.

The published rates rest on logs outside the repository, so these stand in for them. After a change
that is meant, set HARNESS_LAB_WRITE_GOLDEN=1, run this file, and read the diff.
"""

import json
import os
from collections import Counter
from pathlib import Path

import pytest
from golden.golden_logs import DAMAGE, DOMAINS, write_log

LEARNED_FROM, JUDGED = range(40), range(100, 124)


def report_of(cli, *words):
    report = Path(f"{words[0]}.json")
    assert cli(*words, "--json", report).exit_code in (0, 1, 3)
    return json.loads(report.read_text())


def diagnosed(cli, *words):
    found = report_of(cli, "diagnose", *words)["diagnoses"]
    return Counter(f"{each['status']} {each['layer']} {each['step']}" for each in found)


def compared(cli, good, new):
    incidents = report_of(cli, "compare", good, new)["incidents"]
    return [f"{each['layer']} {each['step']} {each['field']}" for each in incidents]


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_verdicts_are_the_golden_ones(domain, cli):
    others = write_log(Path("others.jsonl"), domain, LEARNED_FROM)
    same = write_log(Path("same.jsonl"), domain, JUDGED)
    assert cli("learn", others, "-o", "checks.json").exit_code == 0
    steps = json.loads(Path("checks.json").read_text())["steps"]
    verdicts = {
        "learned": {step: Counter(r["rule"] for r in each["rules"]) for step, each in steps.items()}
    }
    for damage in DAMAGE:
        new = write_log(Path("new.jsonl"), domain, JUDGED, damage)
        verdicts[damage] = {
            "stock checks": diagnosed(cli, new),
            "learned checks": diagnosed(cli, new, "--checks", "checks.json"),
            "same cases": compared(cli, same, new),
            "other cases": compared(cli, others, new),
        }
    file = Path(__file__).with_name(f"{domain}.json")
    if os.environ.get("HARNESS_LAB_WRITE_GOLDEN"):
        file.write_text(json.dumps(verdicts, indent=1) + "\n")
    assert verdicts == json.loads(file.read_text())
