"""Too much of everything: steps, causes, notes, and text with line breaks in it."""

import os

import harness_lab as hl

LONG = "all work and no play\n" * 200


def step(number):
    def work(case):
        if os.environ.get("BUG") and case == number:
            raise ValueError(LONG)
        return {"case": case, "text": LONG}

    work.__name__ = work.__qualname__ = f"step_{number}_{'with_a_long_name_' * 4}"
    return hl.layer("tool", contract=None if os.environ.get("LAX") else dict)(work)


STEPS = [step(number) for number in range(45)]
NOTES = [f"Remark {number}. {LONG}" for number in range(50)]


def run(case):
    return [each(case) for each in STEPS]


def bench_of(cases):
    return hl.Bench(run, cases=range(cases), notes=NOTES, faults=["no_output", "drop_key"])


one, few, some, many = map(bench_of, (1, 6, 12, 45))
