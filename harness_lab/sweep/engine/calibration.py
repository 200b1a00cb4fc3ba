"""Runs without a fault: they find false alarms, measure noise, and score the trials."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Diagnosis
from harness_lab.core.records.run import Run, withhold_secrets_of
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.compare import proven_same, same
from harness_lab.core.values.snapshot import Held, Snapshot, copy_of
from harness_lab.runtime.modes import BARE, Mode
from harness_lab.sweep.engine.cost import RunReplies
from harness_lab.sweep.engine.harness import Harness, Unreadable
from harness_lab.sweep.engine.steady import Clock, Steady

CALIBRATION_RUNS = 3

Event = tuple[str | None, str | None, str | None, bool]


@dataclass(frozen=True, slots=True)
class CleanRun:
    run: Run
    answer: Any
    # Refusals and recovered failures that happen on healthy runs, and how often at most.
    expected: Counter[Event]
    recording: RunReplies | None
    # The step and index of each call that fails on every clean run, and so not by chance.
    steady_failures: frozenset[tuple[str, int]] = frozenset()
    # Where the answer varies, what does not.
    steady: Steady | None = None

    @property
    def false_alarm(self) -> Diagnosis | None:
        diagnosis = self.run.diagnosis
        return diagnosis if diagnosis.detected and not is_routine(diagnosis) else None


@dataclass(frozen=True, slots=True)
class Calibration:
    """Trials are planned from the healthy `trace`. `runs` are all the clean runs so far."""

    trace: Trace
    clean: dict[str, CleanRun]
    answer_varies: bool
    varying_steps: tuple[str, ...]
    runs: list[Run]
    answer_unread: bool = False
    stand_ins: frozenset[str] = frozenset()

    @property
    def judged_by_facts(self) -> bool:
        """Whether the answer varies, and yet has something steady to be judged by."""
        return any(clean.steady for clean in self.clean.values())


def is_routine(finding: Diagnosis) -> bool:
    """A healthy harness refuses and retries."""
    return finding.channel == "verdict" or finding.recovered


def event_of(finding: Diagnosis) -> Event:
    # The call's index is left out: a fault that only shifts a routine event has not been noticed.
    return finding.step, finding.channel, finding.surfaced_in, finding.recovered


def calibrate(harness: Harness, case: Snapshot, modes: Iterable[Mode]) -> Calibration:
    def run_once(mode: Mode) -> tuple[Run, Any]:
        run = harness.run(case, mode)
        answer = harness.answer_of(run)
        # Nothing changes a case that is held and not copied, or what is made of it.
        return run, answer if type(case) is Held else copy_of(answer)

    clock = Clock()
    probes = [run_once(BARE) for _ in range(CALIBRATION_RUNS)]
    withhold_secrets_of(probes[0][0], healthy=True)
    if isinstance(stream := probes[0][1], Iterator | AsyncIterator):
        raise UsageError(
            f"the bench's answer is a stream ({type(stream).__name__}), which cannot be compared; "
            "collect it with list(...), or make the entry a generator"
        )
    by_mode = {mode.name: run_once(mode) for mode in modes}
    healthy = [(run, answer) for run, answer in [*probes, *by_mode.values()] if is_healthy(run)]
    expected: Counter[Event] = Counter()
    for run, answer in healthy:
        if isinstance(answer, Unreadable):
            raise UsageError(f"the bench's answer function fails on a clean run: {answer.reason}")
        if run.faults:
            expected |= Counter(map(event_of, run.faults))

    # A check that forces a retry changes the answer of its mode; that is not noise.
    alike = [(run, answer) for run, answer in healthy if run.mode == BARE.name or not run.faults]
    comparable = [answer for _, answer in alike]
    answer_varies = any(not same(comparable[0], answer) for answer in comparable[1:])
    # A held case is a log, whose times are of the past.
    answer_varies = answer_varies or (type(case) is not Held and clock.shows_in(comparable[:1]))
    varying_steps = _varying_steps([run.trace for run, _ in probes])

    steady = frozenset.intersection(*(failures_in(run.trace) for run, _ in probes))

    def recording_of(run: Run) -> RunReplies | None:
        return (
            RunReplies.of(run.trace, varying_steps)
            if harness.meter.made or harness.meter.saved
            else None
        )

    return Calibration(
        trace=(healthy or probes)[0][0].trace,
        clean={
            name: CleanRun(
                run,
                answer,
                expected,
                recording_of(run),
                steady,
                Steady([*alike, (run, answer)], clock) if answer_varies else None,
            )
            for name, (run, answer) in by_mode.items()
        },
        answer_varies=answer_varies,
        varying_steps=varying_steps,
        answer_unread=any(
            same(comparable[0], a) and not proven_same(comparable[0], a) for a in comparable[1:2]
        ),
        stand_ins=frozenset(call.step for run, _ in probes for call in run.trace if call.stand_in),
        runs=[run for run, _ in [*probes, *by_mode.values()]],
    )


def failures_in(trace: Trace) -> frozenset[tuple[str, int]]:
    return frozenset((call.step, call.index) for call in trace if call.failure is not None)


def is_healthy(run: Run) -> bool:
    return not run.diagnosis.detected or is_routine(run.diagnosis)


def _varying_steps(traces: list[Trace]) -> tuple[str, ...]:
    """Steps that gave another output for the same input."""
    first = {(call.step, call.index): call for call in traces[0]}
    varying = {
        call.step
        for trace in traces[1:]
        for call in trace
        if (twin := first.get((call.step, call.index)))
        and not equal_snapshots(twin.result, call.result)
        and equal_snapshots(twin.inputs, call.inputs)
    }
    return tuple(sorted(varying))


def equal_snapshots(left: Snapshot, right: Snapshot) -> bool:
    return left.identical_to(right) or same(left.restore(), right.restore())
