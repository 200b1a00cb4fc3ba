import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.operating import chosen_model, model_options, say
from harness_lab.cli.options import json_option
from harness_lab.core.errors import UsageError

if TYPE_CHECKING:
    from harness_lab.demos.upvote.agent import Agent, Report


@click.command("upvote")
@click.option("--story", type=click.IntRange(1, 4), default=1, show_default=True, help="Its rank.")
@click.option("--bare", is_flag=True, help="No verify step: take the model's word.")
@click.option("--no-login", is_flag=True, help="No login handler: only report what is unproved.")
@click.option("--logged-in", is_flag=True, help="Log in before the model starts.")
@click.option("--max-iterations", type=click.IntRange(1), default=8, show_default=True)
@click.option("--driver", type=click.Choice(["chromium", "http"]), default="chromium")
@click.option("--chromium", metavar="PROGRAM", help="Default: chromium, found on PATH.")
@model_options
@json_option
def command(story: int, logged_in: bool, json_file: str | None, **options: Any) -> None:
    """Let a browser agent upvote a story, and check what it claims.

    The news site is served on loopback for the length of the run. Exit code 1: the agent reports
    that it failed.
    """
    from harness_lab.core.files.writing import write_json
    from harness_lab.core.values.describe import describe_error
    from harness_lab.demos.upvote.assembly import front_page
    from harness_lab.demos.upvote.site import NewsSite
    from harness_lab.runtime.running import run

    agent, stories = _agent(**options), front_page(0)
    with NewsSite(stories) as site:
        visit = partial(agent.upvote, site, logged_in=logged_in)
        result = run(visit, stories[story - 1], mode="bare")
    if isinstance(result.error, UsageError):
        raise result.error
    if result.error is not None:
        stop(Exit.FOUND, f"the agent failed: {describe_error(result.error)}")
    report: Report = result.output
    say(f'Task: upvote "{stories[story - 1].title}" (story {stories[story - 1].id})')
    say(*_account_of(report, agent), f"Votes on the site: {sorted(site.voted) or 'none'}")
    if json_file:
        calls = [{"sent": c.args[0], "received": c.output} for c in result.trace.of_layer("model")]
        write_json(json_file, {"format": 1, **asdict(report), "model_calls": calls})
    sys.exit(Exit.FINE if report.success else Exit.FOUND)


def _agent(
    bare: bool, no_login: bool, max_iterations: int, driver: str, chromium: str | None, **model: Any
) -> "Agent":
    from harness_lab.demos.upvote.agent import Agent
    from harness_lab.demos.upvote.drivers import chromium_driver, http_driver
    from harness_lab.demos.upvote.scripted import scripted_model

    return Agent(
        chosen_model(**model) or scripted_model,
        http_driver if driver == "http" else partial(chromium_driver, program=chromium),
        verify=not bare,
        login=not no_login,
        max_iterations=max_iterations,
    )


def _account_of(report: "Report", agent: "Agent") -> Iterator[str]:
    if report.said is None:
        yield f"Stopped at the limit of {agent.max_iterations} iterations."
    else:
        yield f"The model said: {report.said}"
    for heading, claims in zip(
        ("Verify:", "Verify, after the login handler:"), report.verifications, strict=False
    ):
        yield heading
        yield from map(_claim_line, claims)
    outcome = "success" if report.success else "FAILED"
    yield f"Result: {outcome}" + ("" if agent.verify else ", on the model's word")


def _claim_line(claim: dict[str, Any]) -> str:
    what = f"voted for story {claim['story']}" if claim["fact"] == "voted" else "logged in"
    evidence = f"the site has {claim['fact']} = {claim['evidence']}"
    return (
        f"  {'proved  ' if claim['proved'] else 'UNPROVED'}  {claim['source']}: {what}; {evidence}"
    )
