"""The program of a worker process. It lives here because it has to find a TARGET."""

from functools import partial

from harness_lab.sweep.executors.serving import serve
from harness_lab.targets import load_bench

main = partial(serve, load_bench)
