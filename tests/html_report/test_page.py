"""The page, driven in a real Chromium."""

import json
from pathlib import Path

from html_report.benches import KEY, MARKUP

import harness_lab as hl

BENCHES = "html_report.benches"


def square(page, name):
    return page.locator(f".heat button[aria-label^='{name}:']")


def unfold(page):
    while (closed := page.locator("#detail details:not([open]) > summary")).count():
        closed.first.click()
        page.evaluate("new Promise(requestAnimationFrame)")
    return page.inner_text("#detail")


def test_the_first_screen_and_the_trial_behind_a_cell(cli, visit):
    assert cli("sweep", "checkout", "--seeds", 2, "--html", "r.html").exit_code == 0
    page = visit("r.html")
    bare = " ".join(page.locator(".mode").first.inner_text().split())
    assert bare == (
        "bare 25% localized 10/40 Detected 30/40 Silently wrong 2/40 False alarms 0/2 "
        "▲ Always guessing prompt 8/40"
    )
    gaps = page.locator(".rows li")
    assert "change_number in prompt" in gaps.first.inner_text()
    assert gaps.last.bounding_box()["y"] < 760
    assert page.locator(".matrix tbody tr").first.inner_text().split()[:3] == ["prompt", "2", "4"]
    assert "5/20 to 5/20" in page.inner_text("table.plain")

    square(page, "bare, context, missing").click()
    facts = page.locator("#detail .facts dd").all_inner_texts()
    assert facts == ["context", "guardrail", "guardrail, by traceback"]
    steps = page.locator("#detail .steps > li")
    assert steps.locator(".layer").all_inner_texts() == ["prompt", "tool", "context", "guardrail"]
    assert "fault went in" in steps.nth(2).inner_text()
    assert steps.nth(2).locator("ins").inner_text() == "+ $: None"
    assert "blamed" in steps.nth(3).inner_text()
    command = page.inner_text("#detail .command pre").split()
    assert "misblamed" in cli(*command[1:]).output

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_keyboard_and_themes(cli, visit):
    cli("sweep", "checkout", "--modes", "bare", "--html", "r.html")
    page = visit("r.html")
    square(page, "bare, prompt, crash").focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#detail h2") == "no_output in tool"
    assert page.evaluate("document.activeElement.id") == "detail"
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.ariaLabel").startswith("bare, tool, missing")
    page.reload()
    assert page.inner_text("#detail h2") == "no_output in tool"

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light


def test_users_text_stays_text_and_secrets_stay_out(cli, visit):
    sweep = ["sweep", f"{BENCHES}:hostile", "--modes=bare", "--faults=no_output,change_number"]
    cli(*sweep, "--html=sweep.html", "--json=r.json", "--traces=9", r"--redact=\d{4}")
    cli("report", "r.json", "--html", "report.html")
    cli("diagnose", f"{BENCHES}:broken", "--html", "diagnose.html", "--json", "d.json")
    for file in Path().iterdir():
        assert KEY[:10] not in file.read_text(), file
    for name in ("sweep.html", "report.html", "diagnose.html"):
        page = visit(name)
        text = unfold(page)
        assert f'"page": "{MARKUP}"' in text
        assert "[redacted]" in text
        assert "4711" not in text
        assert page.locator("img, th b").count() == 0


def test_an_agent_loop_turn_by_turn(cli, visit):
    cli("sweep", f"{BENCHES}:looping", "--layers=tool", "--faults=change_number", "--html=r.html")
    page = visit("r.html")
    unfold(page)
    first, second = (" ".join(t.split()) for t in page.locator(".steps > li").all_inner_texts())
    assert "The model saw system Be brief. user How warm is it?" in first
    assert 'It answered assistant call weather({"city": "Bern"})' in first
    assert 'Arguments of weather city Bern Result {"degrees": ' in first
    assert "- $.degrees: 21" in first
    assert "The trimmer removed or changed 1 message user How warm is it?" in second
    page.get_by_role("button", name="Steps").click()
    assert page.locator(".steps > li").count() == 5


def test_the_change_from_a_baseline(cli, visit):
    sweep = ["checkout", "--modes=contract", "--layers=prompt", "--baseline=base.json"]
    cli("check", *sweep, "--update")
    baseline = json.loads(Path("base.json").read_text())
    cell = next(cell for cell in baseline["cells"] if cell["silent_wrong"])
    cell.update(localized=1, detected=1, silent_wrong=0)
    Path("base.json").write_text(json.dumps(baseline))
    assert cli("check", *sweep, "--html=check.html", "--json=r.json").exit_code == 1
    assert cli("report", "r.json", "--html=report.html", "--baseline=base.json").exit_code == 0
    for name in ("check.html", "report.html"):
        page = visit(name)
        assert page.inner_text(".banner").startswith("FAILED: 1 worse")
        assert "localized 1/1 -> 0/1" in page.inner_text("#baseline")
        page.click("#baseline button")
        assert "--fault change_number" in page.inner_text("#detail")
    assert "The trace is left out: the results hold no traces" in page.inner_text("#detail")


def test_the_page_of_diagnoses(visit, cli, root):
    result = cli("diagnose", root / "tests/samples/traces-1.jsonl", "--html", "d.html")
    assert result.exit_code == 1
    page = visit("d.html")
    assert page.inner_text("#detail h2") == "Case 1: fault in verify"
    assert "raised TypeError" in page.inner_text(".steps > li.marked")
    page.locator(".rows button").last.click()
    assert page.inner_text("#detail h2") == "Case 0: nothing noticed"


def test_a_hundred_thousand_trials_in_thousands_of_cells(cli, visit):
    from harness_lab.report.html.sweep_page import write_sweep_page

    results = hl.Results.load(Path(__file__).parent.parent / "samples/results-with-traces-1.json")
    model = results.trials[0]
    results.trials += [
        model._replace(step=f"step {n % 5000}", case=n // 5000) for n in range(100_000)
    ]
    write_sweep_page("r.html", results)
    assert Path("r.html").stat().st_size < 10_000_000
    left_out = visit("r.html").inner_text("#left-out")
    assert "more examples are not listed" in left_out
    assert "it was not among the trials that were run again" in left_out


def test_traces_past_the_size_limit_are_left_out(cli, visit, monkeypatch):
    monkeypatch.setattr("harness_lab.report.html.page.MOST_TRACE_BYTES", 10_000)
    cli("sweep", "checkout", "--modes", "bare", "--html", "r.html")
    page = visit("r.html")
    assert "the traces on this page are limited" in page.inner_text("#left-out")
    has_steps = "all => all.map((cell) => (cell.click(), !!document.querySelector('.steps')))"
    assert set(page.locator(".heat button").evaluate_all(has_steps)) == {True, False}


def test_a_harness_that_fails_clean_gets_no_score(cli, visit):
    assert cli("sweep", f"{BENCHES}:broken", "--html", "r.html").exit_code == 3
    text = visit("r.html").inner_text("main")
    assert "No score" in text
    assert "raised ValueError" in text
    assert "%" not in text
