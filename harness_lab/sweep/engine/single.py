"""One chosen trial, for looking at closely, and why it was not localized."""

from collections.abc import Iterator
from dataclasses import replace

from harness_lab.core.errors import NothingToScore
from harness_lab.core.records.step import Step
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import Mode, mode_named
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.plan import Fault, wanted_faults
from harness_lab.sweep.engine.results import CaseRecord, Results, Trial
from harness_lab.sweep.engine.trial import TrialRun
from harness_lab.sweep.faults.catalogue import operators_for


def run_single(
    bench: BenchDefinition, aim: Fault, coverage: Coverage, case: int | None
) -> TrialRun:
    """Without a `case`, takes the first one where the fault has something to act on."""
    faults = _as_the_bench_aims_it(bench, aim) or (aim,)
    bench.refuse_unknown_names(faults, coverage)
    (mode,) = coverage.modes
    units = bench.seeds_and_cases(coverage) if case is None else [(coverage.seed, case)]
    idle: TrialRun | None = None
    problem = f"{aim.operator} has nothing to act on in {aim.step!r}"
    if all(operator.family == "checker" for operator in operators_for(aim.operator)):
        problem += ". It needs a checker with `rejects`, which says what a no looks like"
    if aim.mutant is not None:
        problem = f"{aim.step!r} reaches no code fault {aim.mutant}; has its file changed?"
    for seed, index in units:
        prepared = bench.prepare(faults, coverage, seed, index)
        if alarm := prepared.calibration.clean[mode.name].false_alarm:
            problem = f"the clean run already fails in {mode.name} mode: {alarm.message}"
        elif prepared.points:
            # A layer's name means a step of the program, before any that was derived from it.
            derived = {c.step for c in prepared.calibration.trace if c.origin == "derived"}
            points = sorted(prepared.points, key=lambda point: point.step in derived)
            # Only a run shows whether a code fault has anything to act on.
            for point in points if points[0].mutant else points[:1]:
                attempt = prepared.attempt(mode, point)
                if attempt.trial.outcome not in ("not_reached", "no_effect"):
                    return attempt
                idle = idle or attempt
    if idle is None:
        raise NothingToScore(problem)
    return idle


def repeat_trial(bench: BenchDefinition, trial: Trial) -> TrialRun:
    """Runs a trial of an earlier sweep again."""
    aim = Fault(
        trial.step,
        trial.operator,
        call=trial.call,
        path=trial.path,
        magnitude=trial.magnitude,
        mutant=trial.mutant,
    )
    return run_single(bench, aim, Coverage((mode_named(trial.mode),), trial.seed), trial.case)


def _as_the_bench_aims_it(bench: BenchDefinition, aim: Fault) -> tuple[Fault, ...]:
    """A fault class on a bench with its own list means the point on that list."""
    if bench.faults is None or aim.is_exact or aim.path is not None or aim.mutant:
        return ()
    return tuple(
        replace(own, call=own.call if aim.call is None else aim.call)
        for own in wanted_faults(bench.faults, [aim.operator])
        if own.step is not None and aim.step in (own.step, declared_layers.get(own.step))
    )


def results_of(bench: BenchDefinition, attempts: list[TrialRun]) -> Results:
    """One trial in several modes as a results file, with each diagnosis beside it."""
    trials = [attempt.trial for attempt in attempts]
    return Results(
        options={"modes": [trial.mode for trial in trials], "seed": trials[0].seed},
        trials=trials,
        cases=[CaseRecord(trials[0].seed, trials[0].case)],
        notes=list(bench.notes),
        extras={"diagnoses": [a.run.diagnosis.to_dict() if a.run else None for a in attempts]},
    )


def why_missed(bench: BenchDefinition, trial: Trial) -> str:
    """Runs the trial again."""
    return explain(repeat_trial(bench, trial))


def explain(attempt: TrialRun) -> str:
    trial = attempt.trial
    surfaced_in = attempt.run.diagnosis.surfaced_in if attempt.run else None
    if (step := steps_in(attempt.clean.trace).get(trial.step)) is None:
        return "The slip is in no step, so no layer can be named. --step makes a function one."
    return " ".join(_reasons(trial, step, mode_named(trial.mode), surfaced_in))


def _reasons(trial: Trial, step: Step, mode: Mode, surfaced_in: str | None) -> Iterator[str]:
    if not mode.observes:
        yield f"Nothing checks the output of {step.name}."
    elif step.checks:
        yield f"The output of {step.name} passes its checks."
    else:
        yield f"{step.name} has no checks."

    if trial.outcome == "misblamed":
        yield f"It goes on until {trial.blamed} fails on it, so the {trial.channel} points there."
    elif trial.outcome == "unattributed":
        yield f"{surfaced_in or 'The harness'} objects, but a {trial.channel} names no layer."
    elif trial.outcome == "reached_model":
        yield "The damage is sent on in a request, and a recorded reply cannot show what follows."
    elif trial.outcome == "silent_wrong":
        yield "Every later step builds on the damaged value, so all agree on a wrong answer."
    else:
        yield "No later step objects, and the answer does not depend on it."

    if step.rejects is not None and trial.operator == "always_pass":
        yield "Only a canary shows that a checker can no longer say no."
    elif mode.replay == "never":
        return
    elif step.reference is None:
        yield "Step replay needs a reference to see a persistent fault, and the step has none."
    elif mode.replay == "when_noticed":
        yield "Its reference would show it, but replay starts only once something is noticed."
