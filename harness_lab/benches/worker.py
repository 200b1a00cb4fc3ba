"""The program of a worker process. It lives here because it has to find a TARGET."""

from functools import partial

from harness_lab.benches.targets import load_bench
from harness_lab.sweep.executors.serving import serve

main = partial(serve, load_bench)
