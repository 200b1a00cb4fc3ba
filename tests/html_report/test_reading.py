"""What a reader must be able to see and do on the pages."""

import json
import random
from pathlib import Path

import pytest
from html_report import benches
from html_report.test_page import BENCHES, assert_fits_a_phone, opened

import harness_lab as hl
from harness_lab.checks.decoding import text_decoded
from harness_lab.cli.report.html.sweep_page import write_sweep_page
from harness_lab.sweep.gate.baseline import Baseline

WORDS = "the agent must check each order before it gives any refund to a guest"
EDITS = [("Never", "Always"), ("ten", "ninety"), ("Ghent", "Porto")]


def prompt(marks, gap):
    chance = random.Random(0)
    sentences = [" ".join(chance.choices(WORDS.split(), k=12)) + "." for _ in range(160)]
    for at, mark in zip((3, 80, 156), marks, strict=True):
        sentences[at] = f"{mark} {sentences[at]}"
    return gap.join(sentences)


def record(name, layer, step, cases):
    """Each case twice, so that nothing is left open as noise."""
    for case in [*cases, *cases]:
        hl.record(hl.run(hl.layer(layer, step="render")(lambda n: step(n)), case), name)


def test_a_change_in_every_entry_of_a_map_has_a_wildcard_and_its_first_call(cli, visit):
    colours = ["red", "blue", "green", "black", "white"]

    def sell(name, factor):
        @hl.layer("tool")
        def product(n):
            variants = {colours[(n + k) % 5]: {"price": (7 + k) * factor} for k in range(2)}
            return {"variants": variants}

        for n in range(20):
            hl.record(hl.run(lambda n: [product(n + 2), product(n)], n), name)

    sell("good.jsonl", 1)
    sell("new.jsonl", 100)
    result = cli("compare", "good.jsonl", "new.jsonl", "--html=c.html")
    headline = "is higher at $.variants.*.price in 20 of 20 runs"
    assert headline in " ".join(result.output.split())
    page = visit("c.html")
    assert headline in page.inner_text("h2")
    rows = page.locator(".twins summary")
    assert "first difference" in rows.first.inner_text()
    assert "2nd call" in rows.nth(1).inner_text()
    sign = "row => getComputedStyle(row, '::before').content"
    assert "▾" in rows.first.evaluate(sign)
    assert "▸" in rows.nth(1).evaluate(sign)


def test_a_headline_counts_only_the_runs_that_it_describes(cli):
    record("good.jsonl", "tool", lambda n: {"price": 7, "town": "Bern"}, range(7))
    changed = [{"price": 700, "town": "Bern"}] * 4 + [{"price": 7, "town": "Basel"}] * 3
    record("new.jsonl", "tool", changed.__getitem__, range(7))
    said = cli("compare", "good.jsonl", "new.jsonl").output
    assert "is higher at $.price in 8 of 14 runs" in said
    assert "it differs in another way in 6 more runs" in said


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_every_edit_of_a_long_prompt_is_marked(cli, visit, gap):
    for name, marks in zip(("good.jsonl", "new.jsonl"), zip(*EDITS, strict=True), strict=True):
        messages = [{"role": "system", "content": prompt(marks, gap)}]
        record(name, "prompt", lambda _, messages=messages: messages, ["Hello"])
    assert cli("compare", "good.jsonl", "new.jsonl", "--html=c.html").exit_code == 1
    page = visit("c.html")
    assert page.locator(".twins [open] del mark").all_inner_texts() == [old for old, _ in EDITS]
    assert page.locator(".twins [open] ins mark").all_inner_texts() == [new for _, new in EDITS]
    assert "\\n" not in page.inner_text(".twins [open]")
    assert_fits_a_phone(page)

    assert cli("diagnose", "new.jsonl", "--against=good.jsonl", "--html=d.html").exit_code == 1
    page = visit("d.html")
    assert page.locator(".flagged mark").all_inner_texts() == [new for _, new in EDITS]
    while (more := page.locator(".flagged button")).count():
        more.first.click()
    assert page.text_content(".flagged") == messages[0]["content"]


@pytest.mark.parametrize(("old", "new"), [("Be brief.", "Be brief.\n"), ("A\nB", "A\n\nB")])
def test_an_added_newline_is_seen(cli, visit, old, new):
    record("good.jsonl", "prompt", lambda _: old, ["Hello"])
    record("new.jsonl", "prompt", lambda _: new, ["Hello"])
    assert cli("compare", "good.jsonl", "new.jsonl", "--html=c.html").exit_code == 1
    assert visit("c.html").inner_text(".twins [open] ins").endswith("↵")


def test_what_a_check_finds_in_the_middle_of_a_prompt_is_marked(cli, visit):
    text = prompt(["Hello", "cafÃ©", "olÃ©"], " ")
    render = hl.layer("prompt", step="render", contract=text_decoded)(lambda _: text)
    hl.record(hl.run(render, "Hello"), "log.jsonl")
    assert cli("diagnose", "log.jsonl", "--html=d.html").exit_code == 1
    assert visit("d.html").locator(".flagged mark", has_text="Ã©").count() == 2


def test_a_baseline_is_not_given_the_trials_of_its_stand_ins(cli):
    results = benches.shop.sweep(modes="contract", faults=["no_output"])
    results.trials = [t._replace(stand_in=t.step == "weather") for t in results.trials]
    baseline = Baseline.of(results)
    write_sweep_page("r.html", results, baseline)
    assert "Baseline localized</dt><dd>4/8<" in Path("r.html").read_text()
    results.trials = []
    write_sweep_page("r.html", results, baseline)
    assert "4/12" not in Path("r.html").read_text()


@pytest.mark.parametrize("unchecked", [{0}, {3}])
def test_a_removed_case_makes_no_cell_worse_or_better(cli, visit, monkeypatch, unchecked):
    check = ["check", f"{BENCHES}:shop", "--modes=contract", "--faults=no_output", "--traces=0"]
    monkeypatch.setattr(benches, "unchecked", unchecked)
    cli(*check, "--baseline=base.json", "--update")
    monkeypatch.setattr(benches.shop, "cases", [0, 1, 2])
    assert cli(*check, "--baseline=base.json", "--html=r.html").exit_code == 1
    listed = visit("r.html").locator("#baseline li").all_text_contents()
    assert len(listed) == 1
    assert "1 of the baseline's 4 cases are gone" in listed[0]

    monkeypatch.setattr(benches, "unchecked", unchecked | {1})
    assert "WORSE   (contract, find_order" in cli(*check, "--baseline=base.json").output


def test_the_filter_the_theme_and_a_link_by_number_last(cli, visit):
    def chat(number):
        said = [{"role": "user", "content": f"Where is parcel {number}?"}]
        orphan = {"role": "tool", "tool_call_id": "lost", "content": "Bern"}
        call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
        said.append({"role": "assistant", "content": None, "tool_calls": [call]})
        reply = {"role": "assistant", "content": "On its way."}
        return json.dumps({"id": f"chat-{number}", "messages": [*said, orphan, reply]})

    Path("log.jsonl").write_text("\n".join(map(chat, range(5))))
    assert "'Where is parcel 0?'" in cli("diagnose", "log.jsonl", "--html=d.html").output
    page = visit("d.html", "#case=3")
    assert page.inner_text("#detail h2").startswith("Case 3")
    assert "Where is parcel 3?" in page.inner_text("#detail > .quiet")

    page.fill("#filter", "chat-2")
    opened(page, page.locator("[data-filtered] a:visible"))
    page.fill("#filter", "")
    page.go_back()
    agree = """() => (filter.value ? 1 : 5)
      === document.querySelectorAll("[data-filtered] li:not([hidden])").length"""
    page.wait_for_function(agree)
    page.fill("#filter", "chat-2")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function(f"() => filter.value === 'chat-2' && ({agree})()")

    page.click("#theme")
    page.reload()
    assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"
