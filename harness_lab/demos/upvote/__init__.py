"""The upvote bench: a browser agent on a news site, where voting needs a login."""

from harness_lab.demos.upvote.assembly import upvote_bench

bench = upvote_bench()
