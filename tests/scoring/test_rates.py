from harness_lab.cli.report import tables
from harness_lab.sweep.engine.results import Trial


def trial(outcome, *, seed=0, case=0, layer="tool", channel=None):
    blamed = layer if outcome == "localized" else None
    return Trial(
        "full", seed, case, layer, layer, None, None, "crash", "raise", "persistent",
        outcome, blamed, channel,
    )  # fmt: skip


def test_more_seeds_of_the_same_cases_do_not_narrow_the_interval():
    def sweep(seeds):
        outcomes = enumerate(["localized", "unnoticed"] * 5)
        return [trial(o, case=case, seed=seed) for case, o in outcomes for seed in range(seeds)]

    low, high = tables.case_interval(sweep(1))
    assert low < 0.35 < 0.65 < high
    assert tables.case_interval(sweep(100)) == (low, high)


def test_a_few_cases_give_no_interval():
    assert tables.case_interval([trial("localized", seed=seed) for seed in range(50)]) is None


def test_the_range_over_seeds_and_the_guessing_baseline():
    trials = [trial("localized"), trial("unnoticed", seed=1), trial("hung", seed=1, layer="model")]
    assert tables.seed_range(trials) == ((0, 2), (1, 1))
    assert tables.best_guess(trials) == ("tool", (2, 3))
    assert tables.detected(trials) == (1, 3)


def test_cases_that_all_agree_do_not_give_certainty():
    low, high = tables.case_interval([trial("localized", case=case) for case in range(12)])
    assert (round(low, 3), high) == (0.735, 1.0)
