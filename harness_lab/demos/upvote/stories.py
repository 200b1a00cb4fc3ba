"""Invented headlines for the site."""

import random

from harness_lab.demos.upvote.site import Story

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
