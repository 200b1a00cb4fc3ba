"""A test with the marker `harness_lab_replay`. It runs in a pytest of its own, under `replay`.

So its fixtures are contained too, and it is judged exactly as a command is.
"""

import inspect
import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import pytest

from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.replay.cases import cases_in
from harness_lab.analysis.replay.expected import expected_path
from harness_lab.analysis.replay.gate import Gate, Verdict
from harness_lab.chat.recording.events import TestOutcome
from harness_lab.cli.pytest_names import REPLAY_MARKER, REPLAYED_VARIABLE, UPDATE_FLAG
from harness_lab.cli.report.incident_text import comparison_report
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.screen import next_step
from harness_lab.core.errors import UsageError

_MARKERS_KEPT = (REPLAY_MARKER, "skip", "skipif", "xfail")
# For each plugin that a project's settings may turn on, what turns it off for one test.
_TURNED_OFF = {"xdist": "-n0", "pytest_cov": "--no-cov", "junitxml": "--junitxml="}
_LAST_LINES = 20


class ReplayedTest(pytest.Item):
    # Plugins read this of any test.
    fixturenames: tuple[str, ...] = ()
    obj: Any

    @classmethod
    def in_place_of(cls, test: pytest.Item) -> "ReplayedTest":
        item = cls.from_parent(test.parent, name=test.name, nodeid=test.nodeid)  # type: ignore[arg-type]
        item.own_markers = [each for each in test.own_markers if each.name in _MARKERS_KEPT]
        item.keywords.update(test.keywords)
        # `skipif` evaluates a text among this function's globals.
        item.obj = getattr(test, "obj", None)
        vars(item)["reportinfo"] = test.reportinfo
        return item

    def runtest(self) -> None:
        marker = next(self.iter_markers(REPLAY_MARKER))
        try:
            inspect.signature(self._replay).bind(*marker.args, **marker.kwargs)
        except TypeError as error:
            raise pytest.fail.Exception(f"{REPLAY_MARKER}: {error}", pytrace=False) from None
        try:
            self._replay(*marker.args, **marker.kwargs)
        except UsageError as error:
            raise pytest.fail.Exception(Mask().text(str(error)), pytrace=False) from None

    def _replay(
        self,
        path: str | Path,
        *,
        ignore: Iterable[str] = (),
        timeout: float | None = None,
        allow_effects: bool = False,
    ) -> None:
        file = self.path.parent / path
        ignored = [ignore] if isinstance(ignore, str) else ignore
        gate = Gate(
            file,
            self._command(),
            ignored=ignored,
            allow_effects=allow_effects,
            timeout=timeout,
            expected_at=expected_path(file, self.name),
        )
        with self._surroundings(gate):
            is_updating = self.config.getoption(UPDATE_FLAG)
            verdict = gate.tried(gate.expected.paced) if is_updating else gate.check()
            _require_a_pass(verdict, self.name)
            if is_updating:
                gate.update()
                return
        result = verdict.comparison
        if result.incidents or not result.conclusive:
            _fail(result, next_step(f"if this is meant, run pytest {UPDATE_FLAG}"))

    @contextmanager
    def _surroundings(self, gate: Gate) -> Iterator[None]:
        turns = [turn for case in cases_in([gate.recording]) for turn in case.questions]
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            (file := Path(folder, "turns.json")).write_text(json.dumps(turns))
            patch.setenv(REPLAYED_VARIABLE, str(file))
            patch.chdir(self.config.invocation_params.dir)
            yield

    def _command(self) -> list[str]:
        config, within_its_file = self.config, self.nodeid.partition("::")[2]
        words = [f"{self.path}::{within_its_file}", "-q", f"--rootdir={config.rootpath}"]
        if config.inipath is not None:
            words += ["-c", str(config.inipath)]
        words += [
            flag for name, flag in _TURNED_OFF.items() if config.pluginmanager.hasplugin(name)
        ]
        return [sys.executable, "-m", "pytest", *words]


def _require_a_pass(verdict: Verdict, name: str) -> None:
    """Whatever is expected of its calls, the test's own assertions count."""
    recording, result = verdict.replayed.recording, verdict.comparison
    # A tool may run tests of its own.
    own = (event for event in recording.events if str(event.test).endswith(f"::{name}"))
    outcomes = [event for event in own if isinstance(event, TestOutcome)]
    if failed := next((each for each in outcomes if each.outcome == "failed"), None):
        _fail(result, ["", "The test itself failed:", *failed.text.splitlines()[:_LAST_LINES]])
    if any(each.outcome == "skipped" for each in outcomes):
        pytest.skip("the replayed test skipped itself")
    if not outcomes:
        said = [*recording.output, *verdict.replayed.errors.splitlines()][-_LAST_LINES:]
        pytest.fail(Mask().lines(["The test did not run to its end:", *said]), pytrace=False)


def _fail(result: Comparison, end: list[str]) -> NoReturn:
    lines = [*comparison_report(result), *end]
    pytest.fail(Mask.for_comparison(result).lines(lines), pytrace=False)
