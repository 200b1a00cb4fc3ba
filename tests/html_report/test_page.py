"""The page, driven in a real Chromium."""

import json
from pathlib import Path

from html_report import benches
from html_report.benches import KEY, MARKUP

import harness_lab as hl

BENCHES = "html_report.benches"
TOOLS = ["find_order", "find_user", "weather"]


def square(page, name):
    return page.locator(f".heat a[aria-label^='{name}:']")


def opened(page, link):
    """Follows a link, or pastes an address. Gives the title of what is then shown."""
    page.evaluate("() => { window.moved = new Promise((done) => (onhashchange = done)) }")
    page.evaluate(link) if isinstance(link, str) else link.click()
    page.evaluate("moved.then(() => {})")
    return page.inner_text("#detail h2") if page.is_visible("#detail") else None


def unfold(page):
    page.evaluate(
        """async () => {
          const closed = () => document.querySelectorAll("#detail details:not([open])");
          while (closed().length) {
            const toggle = (each) =>
              new Promise((done) => Object.assign(each, { ontoggle: done, open: true }));
            await Promise.all([...closed()].map(toggle));
          }
        }"""
    )
    return page.inner_text("#detail")


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    misfits = page.evaluate(
        """() => {
          for (const each of document.querySelectorAll("details")) each.open = true;
          const size = (each, part) => parseFloat(getComputedStyle(each, part).fontSize);
          return [...document.querySelectorAll("body *")]
            .filter((each) => each.checkVisibility())
            .filter((each) => Math.min(size(each), size(each, "::before")) < 12
              || each.getBoundingClientRect().right > innerWidth + 1)
            .map((each) => each.outerHTML.slice(0, 80));
        }"""
    )
    assert misfits == []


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
    assert "Run in hardened mode" in gaps.first.inner_text()
    page.get_by_role("button", name="bare").click()
    named = page.locator("[data-mode=bare] .matrix tbody tr").first.locator(".right")
    assert named.text_content() == "2"
    assert "5/20 to 5/20" in page.text_content("table.plain")

    opened(page, square(page, "bare, context, missing"))
    facts = page.locator("#detail .facts dd").all_inner_texts()
    assert facts == ["context", "guardrail", "guardrail, by traceback"]
    steps = page.locator("#detail .steps > li")
    assert steps.locator(".layer").all_inner_texts() == ["prompt", "tool", "context", "guardrail"]
    assert "fault went in" in steps.nth(2).inner_text()
    assert steps.nth(2).locator("ins").inner_text() == "+ $: None"
    assert "blamed" in steps.nth(3).inner_text()
    command = page.inner_text("#detail .command pre").split()
    assert "misblamed" in cli(*command[1:]).output

    assert_fits_a_phone(page)


def test_each_step_has_a_row_and_a_trace_of_a_miss(cli, visit):
    faults = "--faults=raise,change_number,drop_key,null_field"
    cli("sweep", f"{BENCHES}:shop", "--modes=bare,full", faults, "--traces=6", "--html=r.html")
    page = visit("r.html")
    rows = page.locator(".heat tbody tr:visible")
    assert rows.locator("th").all_inner_texts() == ["tool all steps", *TOOLS]
    assert rows.locator(".count.alarm").all_inner_texts() == ["36", "12", "12", "12"]
    for tool in TOOLS:
        assert opened(page, square(page, f"full, {tool}, corrupt")) == f"change_number in {tool}"
        assert page.locator("#detail .flagged mark").count() == 1
        opened(page, "history.back()")

    page.fill("#filter", "USER")
    assert rows.locator("th").all_inner_texts() == ["tool all steps", "find_user"]
    assert page.locator(".gaps li:visible").count() == 3
    page.fill("#filter", "")
    assert page.locator(".gaps li:visible").count() == 5

    opened(page, "location.hash = 'step=find_order&fault=change_number&mode=full&seed=0&case=0'")
    shown = page.inner_text("#detail .flagged")
    assert shown.endswith('END"\n}')
    assert len(shown) < 1500


def test_links_history_keyboard_and_themes(cli, visit):
    cli("sweep", f"{BENCHES}:shop", "--modes=bare", "--faults=raise,no_output", "--html=r.html")
    page = visit("r.html")
    square(page, "bare, find_order, crash").focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#detail h2") == "no_output in find_user"
    link = page.evaluate("location.hash")
    assert link == "#step=find_user&fault=no_output&mode=bare&seed=0&case=0"
    assert opened(page, "history.back()") is None
    assert page.evaluate("document.activeElement.ariaLabel").startswith("bare, find_user, missing")
    assert opened(page, "history.forward()") == "no_output in find_user"
    paste = "location.hash = '{}'".format
    assert opened(page, paste(link.replace("find_user", "weather"))) == "no_output in weather"
    assert page.locator("#detail .banner").count() == 0
    assert opened(page, paste(link.replace("case=0", "case=3"))) == "no_output in find_user"
    assert "another trial" in page.inner_text("#detail .banner")
    assert opened(page, paste("#step=gone")) == "Not on this page"
    page.keyboard.press("Escape")
    page.wait_for_function("location.hash === ''")

    cli("sweep", f"{BENCHES}:shop", "--faults=drop_key,no_output", "--traces=0", "--html=2.html")
    assert visit("2.html", link).inner_text("#detail h2") == "no_output in find_user"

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
        if name != "diagnose.html":
            opened(page, page.locator(".gaps a", has_text="change_number in fetch"))
        text = unfold(page)
        assert f'"page": "{MARKUP}"' in text
        assert "[redacted]" in text
        assert "4711" not in text
        assert page.locator("img, th b").count() == 0


def test_an_agent_loop_turn_by_turn(cli, visit):
    cli("sweep", f"{BENCHES}:looping", "--layers=tool", "--faults=change_number", "--html=r.html")
    page = visit("r.html")
    opened(page, page.locator(".gaps a").first)
    unfold(page)
    first, second = (" ".join(t.split()) for t in page.locator(".steps > li").all_inner_texts())
    assert "The model saw system Be brief. user How warm is it?" in first
    assert 'It answered assistant call weather({"city": "Bern"})' in first
    assert 'Result {"degrees": ' in first
    assert "Arguments of weather city Bern" in first
    assert "- $.degrees: 21" in first
    assert "The trimmer removed or changed 1 message user How warm is it?" in second
    page.get_by_role("button", name="Steps").click()
    assert page.locator(".steps > li").count() == 5


def test_a_failing_gate_opens_on_a_trial_that_got_worse(cli, visit, monkeypatch):
    """Case 0 was missed before, and comes first. Only case 2 got worse."""
    check = ["check", f"{BENCHES}:shop", "--modes=contract,full", "--faults=no_output,drop_key"]
    monkeypatch.setattr(benches, "unchecked", {0})
    cli(*check, "--baseline=base.json", "--update")
    monkeypatch.setattr(benches, "unchecked", {0, 2})
    files = ["--html=check.html", "--json=r.json", "--traces=2"]
    assert cli(*check, "--baseline=base.json", *files).exit_code == 1
    assert cli("report", "r.json", "--html=report.html", "--baseline=base.json").exit_code == 0
    assert Path("report.html").read_text() == Path("check.html").read_text()
    page = visit("check.html")
    assert page.inner_text(".banner").startswith("FAILED: 2 worse")
    row = page.locator("main a[href]").first
    assert "localized 3/4 -> 2/4" in row.inner_text()
    for link in (row, page.get_by_role("link", name="contract: silently wrong")):
        assert opened(page, link) == "no_output in find_order"
        assert "--case 2" in page.inner_text("#detail .command")
        assert page.locator("#detail .facts dd").first.inner_text() == "localized"
        assert "fault went in" in page.inner_text("#detail .steps")

    baseline = json.loads(Path("base.json").read_text())
    for cell in baseline["cells"]:
        cell.pop("case_rows", None)
    Path("base.json").write_text(json.dumps(baseline))
    cli("report", "r.json", "--html=old.html", "--baseline=base.json")
    assert "does not say how this very trial ended" in Path("old.html").read_text()


def test_the_page_of_diagnoses(visit, cli, root):
    result = cli("diagnose", root / "tests/samples/traces-1.jsonl", "--html", "d.html")
    assert result.exit_code == 1
    page = visit("d.html")
    assert page.inner_text("#detail h2") == "Case 1: fault in verify"
    assert "raised TypeError" in page.inner_text(".steps > li.marked")
    assert opened(page, page.locator(".rows a").last) == "Case 0: nothing noticed"
    assert opened(page, "history.back()") == "Case 1: fault in verify"


def test_a_diagnosis_opens_at_the_bad_message(cli, visit):
    def turn(number):
        return [{"role": role, "content": f"{role} {number}"} for role in ("user", "assistant")]

    orphan = {"role": "tool", "tool_call_id": "lost", "content": "start " + "row " * 5000 + "END"}
    turns = [message for number in range(30) for message in turn(number)]
    messages = [*turns[:41], orphan, *turns[41:]]
    Path("log.jsonl").write_text(json.dumps({"id": "chat-7", "messages": messages}))
    assert cli("diagnose", "log.jsonl", "--html=d.html").exit_code == 1
    page = visit("d.html")
    assert page.get_attribute("#cases a", "href") == "#run=chat-7"
    assert page.inner_text(".steps > .marked summary").startswith("Turn 21")
    bad = page.locator("#detail .flagged")
    assert (bad.inner_text()[:5], bad.inner_text()[-3:]) == ("start", "END")
    box = bad.bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] < 800
    assert_fits_a_phone(page)


def test_a_comparison_shows_a_difference_deep_in_a_long_value(cli, visit):
    def record(name, word):
        @hl.layer("tool")
        def search(query):
            return "row\n" * 900 + "before " * 900 + word + " after" * 900 + " END"

        for _ in range(2):
            hl.record(hl.run(search, "query"), name)

    record("good.jsonl", "north")
    record("new.jsonl", "WEST")
    assert cli("compare", "good.jsonl", "new.jsonl", "--html=c.html").exit_code == 1
    page = visit("c.html")
    assert page.locator(".twins [open] mark").all_inner_texts() == ["north", "WEST"]
    assert page.inner_text(".twins [open] ins").endswith("END")
    assert_fits_a_phone(page)


def test_harm_that_cannot_be_measured_is_not_shown_as_zero(cli, visit):
    cli("sweep", f"{BENCHES}:wordy", "--modes=contract", "--faults=no_output", "--html=r.html")
    page = visit("r.html")
    assert "Silently wrong not measurable" in " ".join(page.inner_text(".mode").split())
    assert page.inner_text("[data-label='Silently wrong']") == "not measurable"


def test_a_hundred_thousand_trials_in_thousands_of_cells(cli, visit):
    from harness_lab.cli.report.html.sweep_page import write_sweep_page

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
    monkeypatch.setattr("harness_lab.cli.report.html.page.MOST_TRACE_BYTES", 10_000)
    cli("sweep", "checkout", "--modes", "bare", "--html", "r.html")
    page = visit("r.html")
    assert "the traces on this page are limited" in page.inner_text("#left-out")
    opened(page, page.locator(".gaps a").first)
    assert page.locator("#detail .steps").count() == 1


def test_a_harness_that_fails_clean_gets_no_score(cli, visit):
    assert cli("sweep", f"{BENCHES}:broken", "--html", "r.html").exit_code == 3
    text = visit("r.html").inner_text("main")
    assert "No score" in text
    assert "raised ValueError" in text
    assert "%" not in text
