"""The browser agent as a bench."""

import random
from typing import NamedTuple

from harness_lab.demos.upvote.agent import Agent
from harness_lab.demos.upvote.drivers import http_driver
from harness_lab.demos.upvote.site import NewsSite, Story
from harness_lab.sweep.bench import Bench

_TITLES = (
    "A garden shed that compiles itself",
    "Why our queue isn't a database",
    "Notes on tides & timestamps",
    "Sorting socks in linear time",
    "The lighthouse keeper's build system",
    "Counting sheep with 128-bit integers",
    "Bread, <yeast> and backpressure",
    "Paper maps as a cache",
)


def front_page(seed: int) -> list[Story]:
    """Four stories, the top one first."""
    rng = random.Random(seed)
    points = sorted(rng.sample(range(2, 400), 4), reverse=True)
    return list(map(Story, rng.sample(range(100, 1000), 4), rng.sample(_TITLES, 4), points))


NOTE = "The sweep reaches the real site over plain HTTP; `harness-lab upvote` drives Chromium."


class Visit(NamedTuple):
    stories: list[Story]
    target: Story
    logged_in: bool


class NotUpvoted(Exception):
    """The agent reported that it failed."""


def make_visit(seed: int) -> Visit:
    """Three visits in four begin logged out."""
    stories = front_page(seed)
    return Visit(stories, stories[seed % 3], seed % 4 == 3)


def upvote_bench(agent: Agent | None = None) -> Bench:
    """The answer is the votes that the site really holds when the agent reports success."""
    visitor = agent or Agent(driver=http_driver)

    def visit(case: Visit) -> list[int]:
        with NewsSite(case.stories) as site:
            if not visitor.upvote(site, case.target, logged_in=case.logged_in).success:
                raise NotUpvoted(case.target.title)
            return sorted(site.voted)

    return Bench(visit, cases=make_visit, notes=[] if agent else [NOTE], allow_effects=True)
