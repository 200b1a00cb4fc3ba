import pytest

import harness_lab as hl


def checker(layer):
    return hl.layer(layer, step=layer, rejects=lambda ok: not ok)(lambda ok: ok)


@hl.layer("tool")
def flaky(works):
    if not works:
        raise ConnectionError
    return works


def retried(case):
    try:
        return flaky(False)
    except ConnectionError:
        return flaky(True)


@hl.layer("context", reference=lambda rows: {"total": sum(rows)})
def add_up(rows):
    return {"total": sum(rows[1:])}


refusing = hl.Bench(checker("guardrail"), cases=[False])
failing_to_verify = hl.Bench(checker("verify"), cases=[False])
repairing = hl.Bench(lambda case: list(map(checker("verify"), case)), cases=[[False, True]])
recovering = hl.Bench(retried, cases=[None])
miscounting = hl.Bench(add_up, cases=[[1, 2, 3]])


@pytest.mark.parametrize(
    ("bench", "status", "code"),
    [
        ("refusing", "refused", 0),
        ("repairing", "refused", 0),
        ("recovering", "recovered", 0),
        ("failing_to_verify", "fault", 1),
    ],
)
def test_all_that_is_noticed_is_reported_and_only_faults_fail(diagnose, bench, status, code):
    found = diagnose(f"{__file__}:{bench}")
    assert (found.first["detected"], found.first["status"], found.code) == (True, status, code)
    assert found.text.startswith("case 0: ")


def test_the_mode_decides_what_is_found(diagnose):
    assert diagnose(f"{__file__}:miscounting").code == 0
    found = diagnose(f"{__file__}:miscounting", "--mode", "hardened")
    assert (found.first["layer"], found.first["expected_by"]) == ("context", "the reference")
    assert found.first["diff"] == [{"path": "$.total", "expected": "6", "actual": "5"}]
