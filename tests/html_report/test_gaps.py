"""The ranking by harm, which the page and the terminal share."""

import pytest

from harness_lab.cli.report.gaps import rankings
from harness_lab.cli.report.html.sweep_page import write_sweep_page
from harness_lab.cli.report.markdown import write_summary
from harness_lab.sweep.engine.results import CaseRecord, Results, Trial


def cell(step, operator, mode="full", stand_in=False, **outcomes):
    ended = [outcome for outcome, count in outcomes.items() for _ in range(count)]
    fault = ("corrupt", operator, "persistent")
    return [
        Trial(mode, 0, case, step, step, None, None, *fault, outcome, None, None, None, stand_in)
        for case, outcome in enumerate(ended)
    ]


def results_of(*cells, cases=()):
    trials = [trial for each in cells for trial in each]
    return Results({"modes": list(dict.fromkeys(t.mode for t in trials))}, trials, list(cases))


def test_silently_wrong_answers_come_first_with_their_true_count():
    (ranking,) = rankings(
        results_of(
            cell("prompt", "a", misblamed=10),
            cell("prompt", "b", unnoticed=3, localized=7),
            cell("tool", "a", unnoticed=9, silent_wrong=1, no_effect=5),
            cell("verify", "a", silent_wrong=2, localized=8),
            cell("verify", "b", localized=10),
        )
    )
    assert [(gap.example.step, str(gap.harm)) for gap in ranking.gaps] == [
        ("verify", "2 of 10 silently wrong"),
        ("tool", "1 of 10 silently wrong, 9 unnoticed"),
        ("prompt", "3 of 10 unnoticed"),
        ("prompt", "10 of 10 misblamed"),
    ]
    assert ranking.gaps[1].example.outcome == "silent_wrong"
    assert [(t.name, t.harm.missed, t.harm.scored) for t in ranking.layers] == [
        ("verify", 2, 20),
        ("tool", 10, 10),
        ("prompt", 13, 20),
    ]


def test_stand_ins_are_ranked_apart_and_what_only_bare_misses_is_no_gap():
    own, stand_in = rankings(
        results_of(
            cell("tool", "a", "bare", silent_wrong=5),
            cell("tool", "a", localized=5),
            cell("history", "a", stand_in=True, unnoticed=4),
            cell("history", "a", "hardened", stand_in=True, localized=4),
        )
    )
    assert (own.mode, own.harm.scored, own.gaps) == ("full", 5, [])
    assert stand_in.gaps[0].remedy.startswith("Run in hardened mode")


def test_harm_that_could_not_be_measured_is_never_zero():
    blind = [CaseRecord(0, case, answer_varies=True) for case in range(2)]
    (ranking,) = rankings(results_of(cell("tool", "a", unnoticed=3), cases=blind))
    assert ranking.harm.silent == "not measurable"
    assert str(ranking.harm) == "2 of 3 unnoticed (harm not measurable), 1 unnoticed"


def test_a_mode_that_lost_a_case_to_a_false_alarm_is_not_advised():
    swept = cell("tool", "a", unnoticed=4), cell("tool", "a", "hardened", localized=3)
    (ranking,) = rankings(results_of(*swept))
    assert ranking.gaps[0].remedy == ""


def test_a_section_without_misses_tells_of_those_in_a_later_one(tmp_path):
    swept = cell("tool", "a", localized=5), cell("history", "a", stand_in=True, unnoticed=4)
    write_sweep_page(tmp_path / "page", results_of(*swept))
    page = (tmp_path / "page").read_text()
    assert "in stand-in steps, it was not for 4." in page
    assert "harness-lab advise" in page


def test_the_worst_gaps_include_a_layer_whose_harm_is_spread_thin():
    few = [cell(f"step {n}", "a", silent_wrong=2) for n in range(6)]
    many = [cell("tool", f"operator {n}", silent_wrong=1) for n in range(18)]
    (ranking,) = rankings(results_of(*few, *many))
    assert [gap.example.layer for gap in ranking.worst(3)] == ["step 0", "step 1", "tool"]


@pytest.mark.parametrize("write", [write_sweep_page, write_summary])
def test_every_report_says_at_least_where_wording_varies(tmp_path, write):
    cases = [CaseRecord(0, 0, answer_varies=True, judged_by_facts=True)]
    write(tmp_path / "report", results_of(cell("tool", "a", silent_wrong=1), cases=cases))
    assert "at least 1/1" in (tmp_path / "report").read_text()
