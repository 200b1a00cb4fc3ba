import itertools

import pytest

HARNESS = """
import random
import sys
import harness_lab as hl

@hl.layer("tool", contract={fetch})
def fetch(n):
    return n

@hl.layer("context", step={name!r}, contract={double})
def double(n):
    {body}
    return n

bench = hl.Bench(lambda n: double(fetch(n)) and n, cases=range(1, {cases} + 1), faults={faults})
"""
_numbers = itertools.count()


@pytest.fixture
def harness(cli, tmp_path):
    """Writes a small harness into the folder where `cli` runs, and gives its target."""

    def write(
        fetch="int", double="int", name="double", body="pass", cases=2, faults=("no_output",)
    ):
        file = tmp_path / f"gated_{next(_numbers)}.py"
        file.write_text(HARNESS.format(**locals()), encoding="utf-8")
        return f"{file.name}:bench"

    return write
