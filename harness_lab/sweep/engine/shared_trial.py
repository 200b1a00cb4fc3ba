"""Tries one fault in several modes, with one run for all the modes that would execute it alike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness_lab.core.records.run import AnsweredRun, Run
from harness_lab.core.values.compare import same
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.recorder import recorder_of
from harness_lab.sweep.engine.calibration import is_routine
from harness_lab.sweep.engine.cost import RunReplies
from harness_lab.sweep.engine.harness import was_cut_short
from harness_lab.sweep.engine.recorded import ReplayedRun
from harness_lab.sweep.engine.trial import PreparedCase, TrialRun
from harness_lab.sweep.faults.injection import Injection, InjectionPoint

_EXTRA_CALLS = ("replay", "canary")


class SharedTrials:
    """The trials of one case."""

    def __init__(self, prepared: PreparedCase) -> None:
        self._prepared = prepared
        modes = prepared.quiet_modes
        self._alertness = {mode.name: mode.alertness for mode in modes}
        self._alike = {(a.name, b.name) for a in modes for b in modes if self._can_follow(a, b)}

    def _can_follow(self, leader: Mode, mode: Mode) -> bool:
        """Whether the leader's run can stand for the mode's, as far as clean runs can tell."""
        is_bare = mode.replay == "never" and not (mode.canaries or mode.checked_layers)
        if not (leader.observes and (mode.observes or is_bare)) or leader.enforces != mode.enforces:
            return False
        calibration = self._prepared.calibration
        ours, theirs = calibration.clean[leader.name], calibration.clean[mode.name]
        return calibration.answer_varies or same(ours.answer, theirs.answer)

    def next_run(self, point: InjectionPoint, modes: Sequence[Mode]) -> list[Mode]:
        """The modes that the next run is for, the least alert first. The last one runs it."""
        *others, leader = sorted(modes, key=lambda mode: self._alertness[mode.name])
        if self._prepared.harness.is_recorded:
            return [*others, leader]
        # A hang ends differently in each mode, and changed code is judged by its own runs.
        if point.operator.name == "hang" or point.mutant:
            return [leader]
        return [*(mode for mode in others if (leader.name, mode.name) in self._alike), leader]

    def attempt(
        self, point: InjectionPoint, modes: Sequence[Mode], replies: RunReplies
    ) -> list[TrialRun]:
        """Runs once. The leader's trial comes first. A mode that is left out needs another run."""
        prepared, (*others, leader) = self._prepared, modes
        run, injection = prepared.execute(leader, point, tuple(others), replies)
        if prepared.harness.is_recorded:
            return [prepared.judge(m, point, _in_mode(run, m), injection) for m in modes[::-1]]
        runs = [(leader, run), *(_followers(run, injection, others) if run and others else ())]
        if run and len(runs) > 1 and any(_may_need_answer(each) for _, each in runs):
            # Reading the answer may use it up.
            answer = None if was_cut_short(run) else prepared.harness.answer_of(run)
            runs = [(mode, each and AnsweredRun.of(each, answer)) for mode, each in runs]
        return [prepared.judge(mode, point, each, injection) for mode, each in runs]


def _in_mode(run: Run | None, mode: Mode) -> Run | None:
    return run.in_mode(mode) if isinstance(run, ReplayedRun) else run


def _may_need_answer(run: Run | None) -> bool:
    if run is None:
        return False
    for finding in run.findings:
        if finding.severity == "fault":
            return is_routine(finding)
    return True


def _followers(run: Run, injection: Injection, modes: list[Mode]) -> Iterator[tuple[Mode, Run]]:
    recorder = recorder_of(run.trace[0]) if run.trace else None
    if recorder is None or injection.error is not None:
        return
    if recorder.overran:
        unchecked = not (recorder.aside.used or any(call.failed_checks for call in run.trace))
        yield from ((m, replace(run, mode=m.name)) for m in modes if m.observes or unchecked)
        return
    extra = [found for found in run.findings if found.channel in _EXTRA_CALLS]
    for mode in () if was_cut_short(run) else modes:
        if (findings := recorder.other_findings.get(mode.name)) is None:
            continue
        own = Run(run.case, mode.name, run.trace, run.output, run.error, findings)
        # An extra call that went otherwise than the run may have changed what the answer reads.
        if not (any(found not in findings for found in extra) and _may_need_answer(own)):
            yield mode, own
