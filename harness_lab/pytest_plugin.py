"""The pytest plugin. Every pytest run loads it, so it imports the rest only when used."""

import json
import os
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness_lab.cli.pytest_names import REPLAY_MARKER, REPLAYED_VARIABLE, UPDATE_FLAG

if TYPE_CHECKING:
    from harness_lab.sweep.bench import Bench
    from harness_lab.sweep.engine.results import Results

# pytest has one namespace for all options, and stops at a clash. So this one is not registered.
_PLAIN_FLAG = "--update-baselines"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("harness-lab").addoption(
        UPDATE_FLAG,
        action="store_true",
        help="write harness-lab baselines instead of checking them; "
        f"so does {_PLAIN_FLAG}, unless the project has an option of that name",
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    parser: pytest.Parser, args: list[str]
) -> Generator[None, object, object]:
    """Once the project has added its options, the plain flag is ours if it is nobody else's."""
    loaded = yield
    if _PLAIN_FLAG in args and _PLAIN_FLAG in parser.parse_known_and_unknown_args(args)[1]:
        args[:] = [UPDATE_FLAG if word == _PLAIN_FLAG else word for word in args]
    return loaded


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{REPLAY_MARKER}(path, ignore=(), timeout=None, allow_effects=False): run the test "
        "contained, answer its HTTP from this recording, and fail if it departs from it",
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> Generator[None, object, object]:
    """Last of all, so that selecting and ordering have seen the tests themselves."""
    result = yield
    for at, item in enumerate(items):
        if item.get_closest_marker(REPLAY_MARKER) and REPLAYED_VARIABLE not in os.environ:
            from harness_lab.cli.replayed_test import ReplayedTest

            items[at] = ReplayedTest.in_place_of(item)
    return result


@pytest.fixture
def harness_lab_turns() -> list[str]:
    """What the user said in the recording of the test's `harness_lab_replay` marker, in order."""
    if REPLAYED_VARIABLE not in os.environ:
        pytest.fail(f"harness_lab_turns needs @pytest.mark.{REPLAY_MARKER}(PATH)", pytrace=False)
    return list(json.loads(Path(os.environ[REPLAYED_VARIABLE]).read_bytes()))


def _unless_taken(request: pytest.FixtureRequest, ours: Callable[..., None]) -> Any:
    """A plugin that pytest loaded before this one keeps its fixture of the same name."""
    name = str(request.fixturename)
    try:
        return request.getfixturevalue(name)
    except pytest.FixtureLookupError as error:
        if error.argname != name:
            raise
        return ours


@pytest.fixture
def assert_baseline(request: pytest.FixtureRequest) -> Any:
    """`assert_baseline(bench, path, **sweep_options)` is `harness-lab check` as an assertion.

    A relative path starts at the test file's folder.
    """

    def check(
        bench: "Bench", path: str | Path, *, noisy: bool | None = None, **options: Any
    ) -> None:
        __tracebackhide__ = True
        from harness_lab.cli.report.gate_text import gate_notes, gate_report
        from harness_lab.cli.report.masking import Mask, warn
        from harness_lab.sweep.gate.asking import first_sweep, second_sweep
        from harness_lab.sweep.gate.baseline import baseline_at
        from harness_lab.sweep.gate.verdict import judge, update_baseline

        file = request.path.parent / path
        updating = request.config.getoption(UPDATE_FLAG)
        before = baseline_at(file, required=not updating, how_to_write=f"pytest {UPDATE_FLAG}")
        chosen = first_sweep(options, before, updating)
        results = bench.sweep(**chosen)
        if updating or before is None:
            update_baseline(file, results, before, noisy=noisy)
            return

        def sweep_again() -> "Results | None":
            changes = second_sweep(chosen, results)
            return (
                None if changes is None else bench.sweep(**{**chosen, **changes, "journal": None})
            )

        comparison = judge(before, results, noisy=noisy, sweep_again=sweep_again)
        if comparison.regressions or comparison.doubts:
            lines = gate_report(comparison, results, before)
            pytest.fail(Mask.for_results(results).lines(lines), pytrace=False)
        for note in gate_notes(comparison):
            warn(note)

    return _unless_taken(request, check)


@pytest.fixture
def assert_behaviour(request: pytest.FixtureRequest) -> Any:
    """`assert_behaviour(bench, path)` is `harness-lab compare PATH BENCH` as a snapshot test.

    `--harness-lab-update` records the good runs, `repeats` of each case. A relative path starts at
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
        from harness_lab.analysis.compare.comparison import compare_runs
        from harness_lab.analysis.diagnose.sides import comparable
        from harness_lab.analysis.diagnose.sources import bench_runs
        from harness_lab.chat.logs.traces import read_traces, write_traces
        from harness_lab.cli.report.incident_text import comparison_report
        from harness_lab.cli.report.masking import Mask, warn
        from harness_lab.cli.report.screen import next_step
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
            pytest.fail(Mask.for_comparison(result).lines(lines), pytrace=False)
        for note in result.notes:
            warn(note)

    return _unless_taken(request, check)
