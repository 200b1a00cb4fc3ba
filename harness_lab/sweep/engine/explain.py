"""Why a trial was not localized, read off the trial itself."""

from collections.abc import Iterator

from harness_lab.core.records.step import Step
from harness_lab.runtime.modes import Mode, mode_named
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.results import Trial
from harness_lab.sweep.engine.single import repeat_trial
from harness_lab.sweep.engine.trial import TrialRun


def why_missed(bench: BenchDefinition, trial: Trial) -> str:
    """Runs the trial again."""
    return explain(repeat_trial(bench, trial))


def explain(attempt: TrialRun) -> str:
    trial = attempt.trial
    surfaced_in = attempt.run.diagnosis.surfaced_in if attempt.run else None
    step = steps_in(attempt.clean.trace)[trial.step]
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
    elif trial.outcome == "silent_wrong":
        yield "Every later step builds on the damaged value, so all agree on a wrong answer."
    else:
        yield "No later step objects, and the answer does not depend on it."

    if step.rejects is not None and trial.operator == "always_pass":
        yield "Only a canary shows that a checker can no longer say no."
    elif mode.replay == "never":
        return
    elif step.reference is None:
        yield "Replay needs a reference to see a persistent fault, and the step has none."
    elif mode.replay == "when_noticed":
        yield "Its reference would show it, but replay starts only once something is noticed."
