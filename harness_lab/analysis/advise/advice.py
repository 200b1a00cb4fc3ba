"""What `advise` found, and its file."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from harness_lab.analysis.advise.candidates import Candidate
from harness_lab.analysis.advise.idle import IdleCheck
from harness_lab.analysis.advise.trial_set import Aim
from harness_lab.checks.rules.rule_set import RuleSet

FORMAT = 1
_COUNTS = ("scored", "localized", "false_alarms")

Remedy = Literal["canary", "reference", "timeout"]


def own(aims: Iterable[Aim]) -> frozenset[Aim]:
    """The trials in the user's own steps. They never share a rate with those in stand-ins."""
    return frozenset(aim for aim in aims if not aim.stand_in)


def stand_ins(aims: Iterable[Aim]) -> frozenset[Aim]:
    return frozenset(aim for aim in aims if aim.stand_in)


class Proof(NamedTuple):
    """The trials that are localized before a candidate is added to those above it, and after."""

    candidate: Candidate
    before: frozenset[Aim]
    after: frozenset[Aim]

    @property
    def closes(self) -> list[str]:
        """The operators, the most frequent first."""
        names = sorted(aim.fault.operator for aim in self.after - self.before)
        return [name for name, _ in Counter(names).most_common()]


class Gap(NamedTuple):
    """Trials that no learned rule closes, and how many of them `hardened` mode does."""

    step: str
    operator: str
    missed: int
    remedy: Remedy
    localized_when_hardened: int
    stand_in: bool


@dataclass(frozen=True, slots=True)
class Advice:
    """The checks that close a sweep's misses, with their proof.

    `after` is the summary of one whole sweep of the proof cases, with all the advice taken.

    It counts the user's own steps. `idle` is empty while there are `untried_classes`.
    """

    mode: str
    learned_from: int
    proof_cases: list[int]
    scored: frozenset[Aim]
    before: frozenset[Aim]
    false_alarms_before: int
    proofs: list[Proof]
    canaries: list[Candidate]
    # Candidates that raised a false alarm on the proof cases.
    rejected: list[Candidate]
    after: dict[str, int]
    after_stand_in: dict[str, int]
    gaps: list[Gap]
    idle: list[IdleCheck]
    untried_classes: list[str]
    observation_points: dict[str, dict[str, int]]
    observation_points_after: dict[str, dict[str, int]]
    observed_trials: int
    notes: tuple[str, ...]

    @property
    def taken(self) -> list[Candidate]:
        return [proof.candidate for proof in self.proofs] + self.canaries

    def to_document(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "mode": self.mode,
            "learned_from": self.learned_from,
            "proof_cases": self.proof_cases,
            "before": self._before(own),
            "after": {key: self.after[key] for key in _COUNTS},
            "before_stand_in": self._before(stand_ins),
            "after_stand_in": {key: self.after_stand_in[key] for key in _COUNTS},
            "advice": [
                {
                    **_candidate_row(proof.candidate),
                    "before": len(own(proof.before)),
                    "after": len(own(proof.after)),
                    "before_stand_in": len(stand_ins(proof.before)),
                    "after_stand_in": len(stand_ins(proof.after)),
                    "closes": proof.closes,
                }
                for proof in self.proofs
            ],
            "canaries": list(map(_candidate_row, self.canaries)),
            "rejected": list(map(_candidate_row, self.rejected)),
            "gaps": [gap._asdict() for gap in self.gaps],
            "idle_checks": [check._asdict() for check in self.idle],
            "untried_classes": self.untried_classes,
            "observation_points": self.observation_points,
            "observation_points_after": self.observation_points_after,
            "notes": list(self.notes),
        }

    def _before(self, among: Callable[[Iterable[Aim]], frozenset[Aim]]) -> dict[str, int]:
        counts = len(among(self.scored)), len(among(self.before)), self.false_alarms_before
        return dict(zip(_COUNTS, counts, strict=True))


def _candidate_row(candidate: Candidate) -> dict[str, Any]:
    return {"step": candidate.step, "kind": candidate.kind, "entry": candidate.written}


def rulebook_of(candidates: Iterable[Candidate]) -> RuleSet:
    rule_set: RuleSet = {}
    for candidate in candidates:
        entry = rule_set.setdefault(candidate.step, replace(candidate.entry, rules=[], canaries=[]))
        entry.rules += candidate.entry.rules
        entry.canaries += candidate.entry.canaries
    return rule_set
