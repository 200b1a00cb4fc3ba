import copy

import pytest
from checks.field_cases import CASES

import harness_lab as hl


def run(number, *, bug, mode):
    entry, case, checks = CASES[number][2](bug)
    return hl.run(entry, copy.deepcopy(case), mode=mode, checks=checks)


@pytest.mark.parametrize("mode", ["contract", "full", "hardened"])
@pytest.mark.parametrize("number", range(1, 21))
def test_the_stock_check_names_the_culprit(number, mode):
    culprit, rule, _ = CASES[number]
    diagnosis = run(number, bug=True, mode=mode).diagnosis
    assert diagnosis.layer == culprit
    assert f" {rule}: " in diagnosis.message
    assert ": raised " not in diagnosis.message


@pytest.mark.parametrize("number", range(1, 21))
def test_without_the_check_the_culprit_goes_free(number):
    assert run(number, bug=True, mode="bare").diagnosis.layer != CASES[number][0]


@pytest.mark.parametrize("mode", ["contract", "hardened"])
@pytest.mark.parametrize("number", range(1, 21))
def test_the_repaired_twin_raises_no_alarm(number, mode):
    repaired = run(number, bug=False, mode=mode)
    assert repaired.error is None
    # The guardrail of 17 and the verifier of 18 rightly say no, which names no layer.
    rightful = {"verdict"} if number in (17, 18) else set()
    assert {finding.channel for finding in repaired.findings} == rightful
