"""Learns on some cases, chooses on a few of those, and proves on others."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from harness_lab.analysis.advise.advice import Advice, Gap, Proof, Remedy, own, rulebook_of
from harness_lab.analysis.advise.candidates import Candidate, candidates_for
from harness_lab.analysis.advise.idle import idle_checks, untried_classes
from harness_lab.analysis.advise.trial_set import Aim, TrialSet
from harness_lab.analysis.bench_learning import HealthyRunFilter, drop_unsound_canaries
from harness_lab.analysis.learn.budget import DEFAULT_BUDGET
from harness_lab.analysis.learn.mining import FEWEST_TASKS, learn_from
from harness_lab.analysis.learn.samples import Corpus
from harness_lab.checks.checkset import CheckSet, checks_from
from harness_lab.checks.rules.file import from_document, to_document
from harness_lab.checks.rules.rule_set import RuleSet, StepRules
from harness_lab.core.errors import NothingToScore, UsageError
from harness_lab.runtime.modes import BARE, MODES, Mode
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.bench import Bench, case_of, clean_runs, workers_of
from harness_lab.sweep.engine.plan import wanted_faults
from harness_lab.sweep.engine.results import Results, tally
from harness_lab.sweep.faults.catalogue import operator_named


def sweep_observation_points(bench: Bench, *, seed: int | None = None, seeds: int = 1) -> Results:
    """One mode for each point.

    `boundary@X` is `bare` plus the exit checks of layer X. `anchor+replay@X` is `bare` plus a
    replay that runs only after a checker's no, where X names the layers that have checkers.
    """
    layers, checkers = _layers_of(bench, seed, seeds)
    modes = [Mode(f"boundary@{layer}", checked_layers=frozenset([layer])) for layer in layers]
    if checkers:
        modes.append(Mode(f"anchor+replay@{'+'.join(checkers)}", replay="after_verdict"))
    return bench.sweep(seed=seed, seeds=seeds, modes=modes)


def observation_points(results: Results) -> dict[str, dict[str, int]]:
    return {
        point: {"detected": counts["detected"], "localized": counts["localized"]}
        for point, counts in results.summary.items()
    }


def _layers_of(bench: Bench, seed: int | None, seeds: int) -> tuple[list[str], list[str]]:
    steps = [
        step
        for run in clean_runs(bench, BARE, seed=seed, seeds=seeds)
        for step in steps_in(run.trace).values()
    ]
    layers = dict.fromkeys(step.layer for step in steps)
    return list(layers), list(dict.fromkeys(s.layer for s in steps if s.rejects is not None))


_CASES_TO_CHOOSE_ON = 40
_HELD_BACK_ONE_IN = 4


class _Split(NamedTuple):
    corpus: Corpus
    to_choose_on: list[int]
    to_prove_on: list[int]


def advise(
    bench: Bench,
    mode: Mode,
    *,
    seed: int | None,
    seeds: int,
    proof_cases: int,
    faults: tuple[str, ...],
    memorize: bool,
    by_customer: bool,
    group_by: str | None = None,
    budget: float = DEFAULT_BUDGET,
    workers: int | None = None,
) -> Advice:
    if not mode.observes:
        raise UsageError(f"{mode.name} mode applies no checks, so no advice could help it")
    split = _split(bench, seed, seeds, proof_cases, by_customer=by_customer, group_by=group_by)
    rule_set = learn_from(split.corpus, memorize=memorize, budget=budget).rule_set
    drop_unsound_canaries(bench, rule_set, seed, seeds)
    layers = {step.name: step.layer for step in split.corpus.steps}
    with workers_of(bench, workers) as processes:
        to_choose_on = TrialSet(processes, split.to_choose_on, mode, faults)
        candidates = candidates_for(to_choose_on, rule_set, layers)
        trial_set = TrialSet(processes, split.to_prove_on, mode, faults)
        if not (tried := trial_set.all_trials()).summaries:
            raise NothingToScore("no advice: the harness fails its clean runs, or no fault fired")
        before = frozenset(tried.localized)
        missed = [aim for aim in tried.summaries if aim not in before]
        sound, rejected = _screened(trial_set, candidates, missed, tried.false_alarms)
        proofs = list(_proved(trial_set, sound, missed, before))
        taken = [proof.candidate for proof in proofs]
        left = [aim for aim in missed if not proofs or aim not in proofs[-1].after]
        canaries, gaps = _gaps(trial_set, rule_set, taken, left)
        advised = partial(_checks_in, to_document(rulebook_of(taken + canaries)))
        after = trial_set.sweep(advised)
        untried = untried_classes(trial_set.faults, tried)
        idle = [] if untried else idle_checks(trial_set, tried)

    case = split.to_prove_on[0]
    points, observed = _observation_points(bench, case, faults)
    with_advice = bench.with_checks(advised())
    return Advice(
        mode=mode.name,
        learned_from=len(split.corpus.tasks),
        proof_cases=split.to_prove_on,
        scored=frozenset(tried.summaries),
        before=before,
        false_alarms_before=tried.false_alarms,
        proofs=proofs,
        canaries=canaries,
        rejected=rejected,
        after=_summary(after, mode, stand_in=False),
        after_stand_in=_summary(after, mode, stand_in=True),
        gaps=gaps,
        idle=idle,
        untried_classes=untried,
        observation_points=points,
        observation_points_after=(
            _observation_points(with_advice, case, faults)[0] if taken else points
        ),
        observed_trials=observed,
        notes=bench.notes,
    )


def _checks_in(checks_file: dict[str, Any]) -> CheckSet:
    return checks_from(from_document(checks_file, "the advice") if checks_file["steps"] else {})


def _split(bench: Bench, seed: int | None, seeds: int, proof: int, **grouping: Any) -> _Split:
    """No run of a task that is proved on is learned from."""
    run_filter = HealthyRunFilter()
    runs = clean_runs(bench, MODES["contract"], seed=seed, seeds=seeds + proof)
    corpus = run_filter.gather(runs, **grouping)
    first = (bench.seed if seed is None else seed) if callable(bench.cases) else 0
    case_of_task = {
        task: first + position
        for task, position in zip(corpus.tasks, run_filter.healthy_positions, strict=True)
    }
    tasks = list(case_of_task)
    spare = min(proof, len(tasks) - FEWEST_TASKS, max(1, len(tasks) // _HELD_BACK_ONE_IN))
    if spare < 1:
        raise UsageError(
            f"too few runs to advise on: {len(tasks)} independent healthy cases; it takes "
            f"{FEWEST_TASKS} to learn from and at least one more to prove on"
        )
    held_back = tasks[::-1][:: 1 if callable(bench.cases) else len(tasks) // spare][:spare]
    known = corpus.without(set(held_back))
    to_choose_on = _covering(known, _CASES_TO_CHOOSE_ON)
    return _Split(
        known,
        [case_of_task[task] for task in to_choose_on],
        sorted(case_of_task[task] for task in held_back),
    )


def _covering(corpus: Corpus, count: int) -> list[int]:
    """Tasks that between them call as many of the steps as they can."""
    steps_of: dict[int, set[str]] = defaultdict(set)
    for step in corpus.steps:
        for sample in step.samples:
            steps_of[sample.task].add(step.name)
    chosen: list[int] = []
    covered: set[str] = set()
    while steps_of and len(chosen) < count:
        chosen.append(max(steps_of, key=lambda task: len(steps_of[task] - covered)))
        covered |= steps_of.pop(chosen[-1])
    return chosen


def _screened(
    trial_set: TrialSet, candidates: list[Candidate], missed: list[Aim], alarms: int
) -> tuple[dict[Candidate, set[Aim]], list[Candidate]]:
    """What each closes alone, and apart from these, those that raise a false alarm."""
    sound, rejected = {}, []
    for candidate in candidates:
        tried = trial_set.again([candidate.checks], filter(candidate.could_close, missed))
        if tried.false_alarms > alarms:
            rejected.append(candidate)
        else:
            sound[candidate] = tried.localized
    return sound, rejected


def _proved(
    trial_set: TrialSet, sound: dict[Candidate, set[Aim]], missed: list[Aim], before: frozenset[Aim]
) -> Iterator[Proof]:
    """The greatest gain in the user's own steps first. Each is run on top of those before it."""
    waiting = dict(sound)
    taken: list[Candidate] = []
    while waiting := {c: gain for c, closes in waiting.items() if (gain := closes - before)}:
        best = max(waiting, key=lambda c: (len(own(waiting[c])), len(waiting[c])))
        aims = [aim for aim in missed if aim in waiting[best]]
        del waiting[best]
        if gained := trial_set.again([c.checks for c in (*taken, best)], aims).localized:
            taken.append(best)
            yield Proof(best, before, before | gained)
            before |= gained


def _gaps(
    trial_set: TrialSet, rule_set: RuleSet, taken: list[Candidate], left: list[Aim]
) -> tuple[list[Candidate], list[Gap]]:
    """The recorded canaries that help, and what stays open."""
    hardened = MODES["hardened"]
    checks = [candidate.checks for candidate in taken]
    closed = trial_set.again(checks, left, hardened).localized if left else set()
    canaries = []
    for step, entry in rule_set.items():
        aims = [aim for aim in left if aim.step == step and aim not in closed]
        if entry.canaries and aims:
            candidate = Candidate(step, aims[0].layer, "canary", StepRules(canaries=entry.canaries))
            if gained := trial_set.again([*checks, candidate.checks], aims, hardened).localized:
                canaries.append(candidate)
                closed |= gained
    cells: dict[tuple[str, str], list[Aim]] = defaultdict(list)
    for aim in left:
        cells[aim.step, aim.fault.operator].append(aim)
    gaps = [
        Gap(*cell, len(aims), _remedy(aims[0]), len(closed.intersection(aims)), aims[0].stand_in)
        for cell, aims in cells.items()
    ]
    return canaries, sorted(gaps, key=lambda gap: (gap.stand_in, -gap.missed))


def _summary(results: Results, mode: Mode, *, stand_in: bool) -> dict[str, int]:
    """Over the user's own steps or the stand-ins, with the same trials as the proofs have."""
    trials = (trial for trial in results.trials if trial.stand_in == stand_in)
    return results.summary[mode.name] | tally(Counter(trial.outcome for trial in trials))


def _remedy(aim: Aim) -> Remedy:
    """A checker that passes everything looks healthy on healthy input."""
    operator = operator_named(aim.fault.operator)
    if operator.scored_when_run and not operator.repeats_body:
        return "canary"
    return "timeout" if operator.name == "hang" else "reference"


def _observation_points(
    bench: Bench, case: int, faults: tuple[str, ...]
) -> tuple[dict[str, dict[str, int]], int]:
    """On one case, since each point is a sweep of its own."""
    one = copy.copy(bench)
    one.cases = [case_of(bench, case)]
    one.faults = wanted_faults(bench.faults, faults)
    results = sweep_observation_points(one)
    return observation_points(results), max(row["scored"] for row in results.summary.values())
