"""Benches that misbehave in the way that their case names. They leave marks in files."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import harness_lab as hl

SLEEPER = [sys.executable, "-S", "-c", "import time; time.sleep(120)"]


def mark(file, text=""):
    with open(file, "a") as marks:
        marks.write(f"{text}\n")


def spin():
    while True:
        pass


def segfault():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def breed():
    mark("pids", os.getpid())
    mark("pids", subprocess.Popen(SLEEPER).pid)
    mark("pids", subprocess.Popen(SLEEPER, start_new_session=True).pid)


def stuck_in_c():
    sum(range(10**14))


def shout():
    print("noise")
    print("noise", file=sys.stderr)
    os.write(1, b"noise\n")
    ctypes.CDLL(None).printf(b"noise\n")
    subprocess.run("echo noise; echo noise >&2", shell=True, check=True)


def wait_at_the_gate():
    """While the file `gate` exists. It swallows Ctrl-C, as careless code does."""
    try:
        while Path("gate").exists():
            mark("waiting", os.getpid())
            time.sleep(0.05)
    except BaseException:
        raise RuntimeError("interrupted") from None


ACTS = {
    "calm": lambda: None,
    "sleep": lambda: time.sleep(120),
    "spin": spin,
    "exit": lambda: sys.exit(0),
    "vanish": lambda: os._exit(0),
    "segfault": segfault,
    "breed": breed,
    "stuck_in_c": stuck_in_c,
    "shout": shout,
    "gate": wait_at_the_gate,
}


def act(names):
    for name in names.split():
        ACTS[name]()


@hl.layer("tool", step="unruly_fetch")
def fetch(case):
    act(case.get("always", ""))
    return [case.get("price", 10), 20]


@hl.layer("context", step="unruly_total", contract=int)
def total(case, prices):
    if prices is None:
        act(case.get("on_none", ""))
    return sum(prices)


def shop(case):
    mark("runs")
    return total(case, fetch(case))


def bench_of(*cases, **options):
    return hl.Bench(shop, cases=cases, faults=["raise", "no_output"], **options)


def torn_down(case):
    mark("torn_down", case.get("on_none"))


dying = bench_of(*({"on_none": how} for how in ("calm", "exit", "breed vanish", "segfault")))
hanging = bench_of(
    *({"on_none": how} for how in ("sleep", "breed spin", "stuck_in_c")), teardown=torn_down
)
sick = bench_of({"always": "vanish"}, {"always": "sleep"}, {"always": "exit"}, {})
loud = bench_of({"always": "shout"})
immortal = bench_of({"on_none": "breed stuck_in_c"})
gated = bench_of(*({"price": n, "on_none": "gate" if n == 3 else ""} for n in range(6)))
no_world = bench_of({}, setup=lambda: {}["database"])


@hl.layer("model", step="unruly_model", costly=True, pure=True)
def ask(question):
    mark("paid")
    return f"{question}: 42"


costly = hl.Bench(lambda n: len(ask(str(fetch({"price": n})))), cases=range(6))
