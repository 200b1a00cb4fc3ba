"""Written by `harness-lab hunt`. It fails for as long as this fault escapes."""

import harness_lab as hl

MODE = "full"


def test_change_number_in_prompt():
    bench = hl.load_bench("checkout")
    case = [("apples", 1, 1.0)]
    bench = bench.with_cases([case])
    attempt = bench.inject(
        "prompt",
        "change_number",
        mode=MODE,
        seed=7,
    )
    outcome, blamed = attempt.trial.outcome, attempt.trial.blamed
    assert outcome != "silent_wrong", "nothing was noticed, and the answer is wrong"
    assert outcome != "misblamed", f"{blamed} is blamed for a fault in {attempt.trial.layer}"
    assert outcome in ("localized", "unattributed", "unnoticed"), f"the trial was {outcome}"
