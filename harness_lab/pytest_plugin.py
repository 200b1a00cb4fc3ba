"""The pytest plugin. Every pytest run loads it, so it imports the rest only when used."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from harness_lab.bench import Bench

UPDATE_FLAG = "--update-baselines"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("harness-lab").addoption(
        UPDATE_FLAG,
        action="store_true",
        help="write harness-lab baselines instead of checking them",
    )


@pytest.fixture
def assert_baseline(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`assert_baseline(bench, path, **sweep_options)` is `harness-lab check` as an assertion.

    A relative path starts at the test file's folder.
    """

    def check(
        bench: "Bench", path: str | Path, *, noisy: bool | None = None, **options: Any
    ) -> None:
        __tracebackhide__ = True
        from harness_lab.gate.baseline import baseline_at
        from harness_lab.gate.verdict import judge, update_baseline
        from harness_lab.report.gate_text import gate_notes, gate_report
        from harness_lab.report.terminal import safe_line
        from harness_lab.report.warning import warn

        file = request.path.parent / path
        updating = request.config.getoption(UPDATE_FLAG)
        before = baseline_at(file, required=not updating, how_to_write=f"pytest {UPDATE_FLAG}")
        chosen = {**(before.sample if before else {}), **options}
        results = bench.sweep(**chosen)
        if updating or before is None:
            update_baseline(file, results, before, noisy=noisy)
            return
        comparison = judge(before, results, noisy=noisy, sweep_again=lambda: bench.sweep(**chosen))
        if comparison.regressions or comparison.doubts:
            lines = gate_report(comparison, results, before)
            pytest.fail("\n".join(map(safe_line, lines)), pytrace=False)
        for note in gate_notes(comparison):
            warn(note)

    return check


@pytest.fixture
def assert_behaviour(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`assert_behaviour(bench, path)` is `harness-lab compare PATH BENCH` as a snapshot test.

    `--update-baselines` records the good runs, `repeats` of each case. A relative path starts at
    the test file's folder.
    """

    def check(
        bench: "Bench",
        path: str | Path,
        *,
        seeds: int = 1,
        seed: int | None = None,
        ignore: Iterable[str] = (),
        repeats: int = 3,
        mode: str = "contract",
    ) -> None:
        __tracebackhide__ = True
        from harness_lab.compare.comparison import compare_runs
        from harness_lab.diagnose.sides import comparable
        from harness_lab.diagnose.sources import bench_runs
        from harness_lab.logs.traces import read_traces, write_traces
        from harness_lab.report.incident_text import comparison_report
        from harness_lab.report.screen import next_step
        from harness_lab.report.terminal import safe_line
        from harness_lab.report.warning import warn
        from harness_lab.runtime.modes import mode_named

        file, checked = request.path.parent / path, mode_named(mode)
        if request.config.getoption(UPDATE_FLAG):
            write_traces(file, bench_runs(bench, checked, seed, seeds, repeats))
            return
        if not file.exists():
            pytest.fail(f"no good runs at {file}; record them: pytest {UPDATE_FLAG}", pytrace=False)
        sides = read_traces(file), bench_runs(bench, checked, seed, seeds, 1)
        good, new = (list(map(comparable, runs)) for runs in sides)
        result = compare_runs(good, new, ignored=[ignore] if isinstance(ignore, str) else ignore)
        if result.incidents or not result.conclusive:
            meant = next_step(f"if this is meant, run pytest {UPDATE_FLAG}")
            lines = comparison_report(result, end=meant if result.incidents else ())
            pytest.fail("\n".join(map(safe_line, lines)), pytrace=False)
        for note in result.notes:
            warn(note)

    return check
