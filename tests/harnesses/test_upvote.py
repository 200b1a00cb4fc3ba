import json
from contextlib import nullcontext
from pathlib import Path

import pytest
from playwright.sync_api import Error

import harness_lab as hl
from harness_lab.demos.upvote.agent import Agent
from harness_lab.demos.upvote.claims import claims_in
from harness_lab.demos.upvote.drivers import chromium_driver, http_driver
from harness_lab.demos.upvote.scripted import scripted_model
from harness_lab.demos.upvote.site import NewsSite, Story
from harness_lab.workflow.asking import reply_with

STORY = Story(7, 'Tides & <b>timestamps</b>. Not "done"', 30)
OTHER = Story(8, "Paper maps", 20)


@pytest.fixture
def site():
    with NewsSite([STORY, OTHER]) as serving:
        yield serving


def visit(site, mode="bare", **options):
    agent = Agent(**{"driver": http_driver, **options})
    return hl.run(lambda story: agent.upvote(site, story), STORY, mode=mode)


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return reply_with("", {"id": "call_1", "type": "function", "function": function})


def proofs(report):
    return [[claim["proved"] for claim in claims] for claims in report.verifications]


def test_false_success_in_a_real_browser(site):
    with chromium_driver(site.origin) as browser:

        def in_chromium(mode, **options):
            return visit(site, mode, driver=lambda _: nullcontext(browser), **options)

        bare = in_chromium("bare", verify=False)
        assert (bare.output.success, bare.diagnosis.detected) == (True, False)
        assert (browser.path, site.voted) == ("/login", set())

        caught = in_chromium("hardened", login=False)
        assert "I upvoted" in caught.output.said
        assert (caught.output.success, proofs(caught.output)) == (False, [[False, False]])
        assert (caught.diagnosis.channel, site.voted) == ("verdict", set())

        mended = in_chromium("hardened")
        assert (mended.output.success, site.voted) == (True, {STORY.id})
        assert proofs(mended.output) == [[False, False], [True, True]]
        assert [claims[1]["evidence"] for claims in mended.output.verifications] == [[], [STORY.id]]

    with NewsSite([STORY, OTHER]) as twin:
        over_http = visit(twin).trace.of_layer("tool")
    assert [c.output for c in mended.trace.of_layer("tool")] == [c.output for c in over_http]


def test_the_browser_reaches_no_other_server(site, serve):
    other = serve(None)
    with chromium_driver(site.origin) as browser:
        browser.open("/")
        with pytest.raises(Error, match="BLOCKED_BY_CLIENT"):
            browser.page.goto(other.url)
    assert other.seen == []


def test_the_trace_has_each_model_call_as_it_crossed_the_wire(cli, serve):
    replies = []
    server = serve(lambda request: replies.append(scripted_model(request)) or replies[-1])
    options = ["--model-option=temperature=null", "--model-option=max_tokens=99"]
    result = cli("upvote", "--driver=http", "--model-url", server.url, "--json=run.json", *options)
    calls = json.loads(Path("run.json").read_text())["model_calls"]
    assert (result.exit_code, len(calls)) == (0, 3)
    assert [call["sent"] for call in calls] == [body for _, _, body in server.seen]
    assert set(calls[0]["sent"]) == {"model", "messages", "tools", "max_tokens"}
    assert [call["received"] for call in calls] == replies
    click, after = calls[1]["received"]["message"], calls[2]["sent"]["messages"]
    assert click["content"]
    assert after[-2:] == [click, {**after[-1], "tool_call_id": click["tool_calls"][0]["id"]}]
    assert "log-in" in after[-1]["content"]
    assert "log-in" not in json.dumps(calls[:2])


def test_the_password_is_in_no_trace(site):
    trace = visit(site).trace
    assert trace.of_step("log_in")
    assert site.password not in repr([(call.args, call.kwargs, call.output) for call in trace])


def test_the_iteration_limit_ends_a_runaway_loop(site):
    run = visit(site, model=lambda _: calling("open_page", path="/"), max_iterations=6)
    requests = [call.args[0] for call in run.trace.of_layer("model")]
    assert (len(requests), run.output.said, run.output.success) == (6, None, False)
    assert [len(request["messages"]) for request in requests] == [2, 4, 6, 8, 8, 8]


@pytest.mark.parametrize(
    "reply", [calling("open_page", path="//x"), calling("click", control="x"), calling("log_in")]
)
def test_a_refused_call_reaches_no_tool_and_the_model_is_told(site, reply):
    run = visit(site, model=lambda _: reply, max_iterations=2)
    assert [call.step for call in run.trace.of_layer("tool")] == ["read_state"]
    assert "error" in run.trace.of_layer("model")[1].args[0]["messages"][-1]["content"]


def test_the_handler_casts_no_vote_that_the_model_never_tried(site):
    report = visit(site, model=lambda _: reply_with("Done.")).output
    assert (report.success, site.voted) == (False, set())


@pytest.mark.parametrize(
    ("said", "claims"),
    [
        (f"I upvoted {STORY.title}", [("voted", 7)]),
        ("I logged in and voted for paper maps.", [("logged_in", None), ("voted", 8)]),
        ("I'm not logged in, but it is done!", [("voted", 7)]),
        ("I haven't voted. You must be signed in.", []),
        ('{"title": "Paper maps", "voted": false}', []),
    ],
)
def test_claims(said, claims):
    assert list(claims_in(said, 7, {7: STORY.title, 8: OTHER.title})) == claims


@pytest.mark.parametrize(
    ("words", "code", "line"),
    [
        (["--driver=http", "--bare"], 0, "Votes on the site: none"),
        (["--driver=http", "--no-login"], 1, "UNPROVED  model: voted"),
        (["--driver=http", "--no-login", "--logged-in"], 0, "Result: success"),
        (["--chromium=no-such-browser"], 2, "cannot find no-such-browser"),
    ],
)
def test_the_command(cli, words, code, line):
    result = cli("upvote", *words)
    assert result.exit_code == code
    assert line in result.output
