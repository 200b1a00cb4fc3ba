"""Runs the trials again with the chosen checks, and keeps those that really close some."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from harness_lab.analysis.advise.candidates import Candidate, fewest_closing, rulebook_of
from harness_lab.analysis.advise.trial_set import Aim, MakeChecks, TrialSet, Tried
from harness_lab.checks.checkset import CheckSet, checks_from
from harness_lab.checks.rules.file import from_document, to_document
from harness_lab.sweep.engine.results import Trial


class Confirmed(NamedTuple):
    """`closes` has the misses that each check closed, and `after` every trial with them all."""

    closes: dict[Candidate, set[Aim]]
    after: dict[Aim, Trial]
    rejected: list[Candidate]


def checks_of(candidates: Sequence[Candidate]) -> MakeChecks:
    """Read back from the checks file, so that what is tried is what is written."""
    return partial(_checks_in, to_document(rulebook_of(candidates)))


def _checks_in(checks_file: dict[str, Any]) -> CheckSet:
    return checks_from(from_document(checks_file, "the advice") if checks_file["steps"] else {})


def confirmed(trial_set: TrialSet, before: Tried, chosen: dict[int, Candidate]) -> Confirmed:
    """`chosen` go by their positions in `before`. A trial that breaks none of them is not run."""
    trials = {aim: summary.trial for aim, summary in before.summaries.items()}
    missed = set(trials) - before.localized
    needed = fewest_closing([before.summaries[aim].closers & chosen.keys() for aim in missed])
    chosen = {at: chosen[at] for at in needed}
    rejected: list[Candidate] = []
    while chosen:
        taken = list(chosen.values())
        aims = [aim for aim, each in before.summaries.items() if each.objecting & chosen.keys()]
        after = trial_set.again([checks_of(taken)], aims, candidates=taken)
        alarming = _alarming(taken, before, after)
        rejected += alarming
        closes = _credit(taken, missed & after.localized, after)
        unfit = alarming or _useless(closes, taken, before, after)
        if not unfit:
            trials |= {aim: each.trial for aim, each in after.summaries.items() if aim in trials}
            return Confirmed(closes, trials, rejected)
        chosen = {at: each for at, each in chosen.items() if each not in unfit}
    return Confirmed({}, trials, rejected)


def _alarming(taken: list[Candidate], before: Tried, after: Tried) -> list[Candidate]:
    """Where an alarm cannot be traced to one check, all that may have raised it."""
    if after.alarming:
        return [taken[at] for at in sorted(after.alarming)]
    new = [case for case in after.cases if case.case in after.alarmed_cases - before.alarmed_cases]
    steps = {alarm.step for case in new for alarm in case.false_alarms}
    return [each for each in taken if each.step in steps] or (taken if new else [])


def _credit(taken: list[Candidate], closed: set[Aim], after: Tried) -> dict[Candidate, set[Aim]]:
    """Each closed trial goes to one check: of those that objected, the one that closes most."""
    able = {
        candidate: {aim for aim in closed if at in after.summaries[aim].closers}
        for at, candidate in enumerate(taken)
    }
    closes: dict[Candidate, set[Aim]] = {}
    while able:
        best = max(able, key=lambda candidate: len(able[candidate]))
        closes[best] = able.pop(best)
        able = {candidate: aims - closes[best] for candidate, aims in able.items()}
    return closes


def _useless(
    closes: dict[Candidate, set[Aim]], taken: list[Candidate], before: Tried, after: Tried
) -> list[Candidate]:
    """Those that close nothing, or take the blame from the right layer as often."""
    lost = before.localized.intersection(after.summaries) - after.localized
    spoilt = [sum(at in after.summaries[aim].objecting for aim in lost) for at in range(len(taken))]
    return [each for each, n in zip(taken, spoilt, strict=True) if n >= len(closes[each])]
