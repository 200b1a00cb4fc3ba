from collections import Counter

import pytest

from harness_lab.analysis.advise.points import observation_points, sweep_observation_points
from harness_lab.cli.report import tables
from harness_lab.demos.checkout import references, steps
from harness_lab.demos.checkout.assembly import LAYERS, checkout_bench

SEEDS = range(7, 19)

# Contract faults detected and localized, corrupt detected and localized, silently wrong.
PUBLISHED = {
    "bare": (12, 5, 3, 0, 1),
    "contract": (15, 15, 3, 0, 1),
    "full": (15, 15, 3, 3, 1),
    "hardened": (15, 15, 5, 5, 0),
}


@pytest.fixture(scope="module")
def trials():
    return checkout_bench().sweep(seeds=len(SEEDS)).trials


def localized(bench, mode):
    return bench.sweep(modes=mode).summary[mode]["localized"]


@pytest.mark.parametrize("mode", PUBLISHED)
def test_every_seed_gives_the_published_row(trials, mode):
    for seed in SEEDS:
        points = [t for t in trials if (t.mode, t.seed) == (mode, seed)]
        structural = tables.counts_of(t for t in points if t.fault != "corrupt")
        corrupt = tables.counts_of(t for t in points if t.fault == "corrupt")
        assert (structural["scored"], corrupt["scored"]) == (15, 5)
        assert PUBLISHED[mode] == (
            structural["detected"],
            structural["localized"],
            corrupt["detected"],
            corrupt["localized"],
            structural["silent_wrong"] + corrupt["silent_wrong"],
        )


def test_what_bare_detects_and_full_misses(trials):
    detected = Counter(t.fault for t in trials if t.mode == "bare" and t.channel and t.seed == 7)
    assert detected == {"crash": 5, "missing": 4, "malformed": 3, "corrupt": 3}
    missed = {(t.layer, t.fault, t.outcome) for t in trials if t.mode == "full" and not t.blamed}
    assert missed == {("prompt", "corrupt", "silent_wrong"), ("verify", "corrupt", "unnoticed")}


def test_the_single_observation_points():
    for seed in SEEDS:
        points = observation_points(sweep_observation_points(checkout_bench(), seed=seed))
        assert {name: tuple(counts.values()) for name, counts in points.items()} == {
            "boundary@prompt": (15, 7),
            "boundary@tool": (15, 7),
            "boundary@context": (15, 7),
            "boundary@guardrail": (16, 7),
            "boundary@verify": (17, 7),
            "anchor+replay@verify": (15, 8),
        }


@pytest.mark.parametrize("removed", LAYERS)
def test_each_contract_is_worth_two_points(removed):
    assert localized(checkout_bench(contracts=set(LAYERS) - {removed}), "contract") == 13


def test_references_and_canaries_are_worth_their_points():
    assert localized(checkout_bench(with_references=False), "full") == 15
    assert localized(checkout_bench(with_canaries=False), "hardened") == 19


def test_the_guardrail_gives_reasons_and_its_reference_agrees():
    rows = [{"qty": 21, "price": 300.0}, {"qty": 1, "price": 0.0}]
    checked = steps.guardrail(rows)
    assert (checked["ok"], len(checked["reasons"])) == (False, 3)
    assert references.guardrail(rows) == checked
