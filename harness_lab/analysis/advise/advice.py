"""What `advise` found, and its file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from harness_lab.analysis.advise.candidates import Candidate
from harness_lab.analysis.advise.harm import Harm
from harness_lab.analysis.advise.idle import IdleCheck
from harness_lab.analysis.advise.trial_set import Aim
from harness_lab.sweep.engine.results import Trial

FORMAT = 1

Remedy = Literal["canary", "reference", "timeout"]


class Proof(NamedTuple):
    """A check, and the missed trials that were localized when they were run again with it."""

    candidate: Candidate
    closed: frozenset[Aim]

    @property
    def closes(self) -> list[str]:
        """The operators, the most frequent first."""
        names = sorted(aim.fault.operator for aim in self.closed)
        return [name for name, _ in Counter(names).most_common()]


class Gap(NamedTuple):
    """Trials that no advised rule closes, and how many of them `hardened` mode does."""

    step: str
    operator: str
    missed: int
    remedy: Remedy
    localized_when_hardened: int
    stand_in: bool


class StepAdvice(NamedTuple):
    """A step with misses. `proofs` closed some, and may be checks on a later step's input.

    `tasks` is how many it was learned from. Without `is_held_back`, it was tried on those too.
    """

    step: str
    layer: str
    stand_in: bool
    before: Harm
    after: Harm
    proofs: list[Proof]
    gaps: list[Gap]
    tasks: int
    is_held_back: bool


class Audit(NamedTuple):
    """Of the checks that the bench has. `idle` is empty while there are `untried_classes`."""

    idle: list[IdleCheck]
    untried_classes: list[str]
    observation_points: dict[str, dict[str, int]]
    observation_points_after: dict[str, dict[str, int]]
    observed_trials: int


@dataclass(frozen=True, slots=True)
class Advice:
    """The checks that close a sweep's misses. `steps` has the worst first.

    `before` and `after` are the same trials, without the advice and with all of it.
    `closed_in_hindsight` of them owe it to a check that was picked only after they were seen.
    `false_alarms` counts the cases that raise one either way.
    """

    mode: str
    is_recorded: bool
    learned_from: int
    proof_cases: list[int]
    before: list[Trial]
    after: list[Trial]
    closed_in_hindsight: int
    false_alarms: int
    steps: list[StepAdvice]
    canaries: list[Candidate]
    # Candidates that a clean run broke.
    rejected: list[Candidate]
    audit: Audit | None
    notes: list[str] = field(default_factory=list)

    @property
    def proofs(self) -> list[Proof]:
        """Each check once, with all that it closed, in the order of the steps."""
        closed: dict[Candidate, frozenset[Aim]] = {}
        for candidate, aims in (proof for step in self.steps for proof in step.proofs):
            closed[candidate] = closed.get(candidate, frozenset()) | aims
        return [Proof(*each) for each in closed.items()]

    @property
    def taken(self) -> list[Candidate]:
        return [proof.candidate for proof in self.proofs] + self.canaries

    def counts(self, trials: Iterable[Trial], *, stand_in: bool) -> dict[str, int]:
        """Trials in stand-in steps never share a count with the others."""
        outcomes = Counter(trial.outcome for trial in trials if trial.stand_in == stand_in)
        scored, localized = outcomes.total(), outcomes["localized"]
        return {"scored": scored, "localized": localized, "false_alarms": self.false_alarms}

    def to_document(self) -> dict[str, Any]:
        audit = self.audit or Audit([], [], {}, {}, 0)
        return {
            "format": FORMAT,
            "mode": self.mode,
            "learned_from": self.learned_from,
            "proof_cases": self.proof_cases,
            "before": self.counts(self.before, stand_in=False),
            "after": self.counts(self.after, stand_in=False),
            "before_stand_in": self.counts(self.before, stand_in=True),
            "after_stand_in": self.counts(self.after, stand_in=True),
            "closed_in_hindsight": self.closed_in_hindsight,
            "steps": list(map(_step_row, self.steps)),
            "advice": list(self._proof_rows()),
            "canaries": list(map(_candidate_row, self.canaries)),
            "rejected": list(map(_candidate_row, self.rejected)),
            "gaps": [gap._asdict() for step in self.steps for gap in step.gaps],
            "audited": self.audit is not None,
            "idle_checks": [check._asdict() for check in audit.idle],
            "untried_classes": audit.untried_classes,
            "observation_points": audit.observation_points,
            "observation_points_after": audit.observation_points_after,
            "notes": self.notes,
        }

    def _proof_rows(self) -> Iterator[dict[str, Any]]:
        """Each with the trials that are localized before it is added to those above, and after."""
        so_far = Counter(trial.stand_in for trial in self.before if trial.outcome == "localized")
        for proof in self.proofs:
            then = so_far + Counter(aim.stand_in for aim in proof.closed)
            yield {
                **_candidate_row(proof.candidate),
                "before": so_far[False],
                "after": then[False],
                "before_stand_in": so_far[True],
                "after_stand_in": then[True],
                "closes": proof.closes,
                "in_budget": proof.candidate.is_in_budget,
            }
            so_far = then


def _candidate_row(candidate: Candidate) -> dict[str, Any]:
    return {"step": candidate.step, "kind": candidate.kind, "entry": candidate.written}


def _step_row(step: StepAdvice) -> dict[str, Any]:
    outcomes = {"before": step.before.outcomes, "after": step.after.outcomes}
    return {"step": step.step, "layer": step.layer, **outcomes, "held_back": step.is_held_back}
