"""Learns on some cases, chooses on a few of those, and tries the choice on others."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from harness_lab.analysis.advise.advice import Advice, Audit, Gap, Proof, Remedy, StepAdvice
from harness_lab.analysis.advise.candidates import (
    Candidate,
    candidates_in,
    fewest_closing,
    views_of,
)
from harness_lab.analysis.advise.confirming import Confirmed, checks_of, confirmed
from harness_lab.analysis.advise.elsewhere import Elsewhere, facts_of_this_machine, holding_on
from harness_lab.analysis.advise.harm import Harms, in_turns
from harness_lab.analysis.advise.idle import idle_checks, untried_classes
from harness_lab.analysis.advise.points import points_in_case
from harness_lab.analysis.advise.split import Split, split
from harness_lab.analysis.advise.trial_set import Aim, CaseJob, TrialSet, Tried
from harness_lab.analysis.bench_learning import HealthyRunFilter, drop_unsound_canaries
from harness_lab.analysis.learn.budget import DEFAULT_BUDGET
from harness_lab.analysis.learn.mining import FEWEST_TASKS, learn_from
from harness_lab.analysis.learn.samples import Corpus, tasks_in
from harness_lab.analysis.targets import tally_of
from harness_lab.checks.rules.rule_set import RuleSet, StepRules
from harness_lab.core.errors import NothingToScore, UsageError, unknown_name
from harness_lab.core.records.recorded import RunFacts
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.describe import counted
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.modes import MODES, Mode
from harness_lab.sweep.bench import Bench, clean_runs, harness_of, workers_of
from harness_lab.sweep.engine.calibration import is_healthy
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.plan import Fault, wanted_faults
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.faults.catalogue import operator_named
from harness_lab.sweep.faults.code.reach import OUTSIDE_STEPS

# In how many cases each step is broken to choose its checks, where a run is dear and where free.
_DEPTH_IF_DEAR = 2
_DEPTH_IF_FREE = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The options of `advise`. A `budget` that the user set is never exceeded."""

    mode: Mode
    seed: int | None
    seeds: int
    proof_cases: int
    layers: tuple[str, ...]
    faults: tuple[str, ...]
    memorize: bool
    by_customer: bool
    group_by: str | None
    budget: float | None
    workers: int | None
    max_trials: int | None
    audit: bool
    audit_if_free: bool


def advise(bench: Bench, request: Request) -> Advice:
    """Each trial runs once, and again only if a chosen check objects to its trace."""
    if not request.mode.observes:
        raise UsageError(f"{request.mode.name} mode applies no checks, so no advice could help it")
    began, harness, run_filter = time.time(), harness_of(bench), HealthyRunFilter()
    corpus = _healthy_runs(bench, request, run_filter)
    is_recorded = harness.is_recorded
    is_dear = is_recorded or bool(harness.meter.made or harness.meter.saved)
    cases = split(
        corpus, run_filter.healthy_positions, request.proof_cases, spread=not callable(bench.cases)
    )
    faults = wanted_faults(bench.faults, request.faults)
    layers = {step.layer for step in corpus.steps} | ({OUTSIDE_STEPS} if is_recorded else set())
    if unknown := [name for name in request.layers if name not in layers]:
        raise unknown_name("layer", unknown[0], sorted(layers))
    job = partial(_job, bench, request, faults)
    candidates, rule_set = _candidates(bench, request, cases.known)
    candidates = _without_facts(candidates, corpus, RunFacts.since(began))
    notes = list(bench.notes)
    if candidates and not is_recorded and tally_of(bench) is None:
        candidates = _in_a_new_process(bench, candidates, list(map(job, cases.covering(1))), notes)

    to_choose_on = cases.covering(_DEPTH_IF_DEAR if is_dear else _DEPTH_IF_FREE)
    # A step that no held-back case calls is tried where it was learned.
    seen = cases.calling(cases.held_back)
    rare = {run: left for run, steps in to_choose_on.items() if (left := steps.difference(seen))}
    share = None
    if request.max_trials is not None:
        share = max(1, request.max_trials // max(1, len(to_choose_on) + len(cases.held_back)))
        notes.append(f"This is a sample, of at most {counted(share, 'fault')} in each case.")
    with workers_of(bench, request.workers) as workers:
        choosing = TrialSet(workers, [job(*each) for each in to_choose_on.items()])
        first = choosing.all_trials(candidates, share)
        held_back = list(map(job, cases.held_back))
        unseen = TrialSet(workers, held_back).all_trials(candidates, share)
        before = _with_rare_steps(unseen, first, seen)
        if not before.summaries:
            raise NothingToScore(f"no advice: {_why_no_trial(before)}")
        choice = _choice(candidates, first, before, corpus)
        proving = TrialSet(workers, [*held_back, *(job(*each) for each in rare.items())])
        result = confirmed(proving, before, choice.foreseen | choice.late)
        canaries, hardened = _hardened(proving, before, result, {} if is_recorded else rule_set)
        audit = None
        if request.audit or (request.audit_if_free and not (is_dear or request.layers or share)):
            taken = [*result.closes, *canaries]
            audit = _audit(bench, proving, before, taken, faults)
    steps = _worst_first(list(_steps(before, result, hardened, cases)), before, cases)
    own = [step for step in steps if not step.stand_in]
    stand_ins = [step for step in steps if step.stand_in]
    return Advice(
        mode=request.mode.name,
        is_recorded=is_recorded,
        learned_from=len(cases.known.tasks),
        proof_cases=[each.case for each in held_back],
        before=[summary.trial for summary in before.summaries.values()],
        after=list(result.after.values()),
        closed_in_hindsight=sum(len(result.closes.get(each, ())) for each in choice.late.values()),
        false_alarms=len(before.alarmed_cases),
        steps=in_turns([own, stand_ins]) if is_recorded else own + stand_ins,
        canaries=canaries,
        rejected=choice.rejected + result.rejected,
        audit=audit,
        notes=notes + _left_out(run_filter),
    )


def _healthy_runs(bench: Bench, request: Request, run_filter: HealthyRunFilter) -> Corpus:
    seeds = request.seeds + request.proof_cases
    runs = clean_runs(bench, MODES["contract"], seed=request.seed, seeds=seeds)
    corpus = run_filter.gather(runs, 0, group_by=request.group_by, by_customer=request.by_customer)
    if not corpus.tasks:
        raise NothingToScore(f"no advice: {_left_out(run_filter)[0]}")
    return corpus


def _left_out(run_filter: HealthyRunFilter) -> list[str]:
    if not run_filter.faulty:
        return []
    faulty, first = len(run_filter.faulty), next(iter(run_filter.faulty.values()))
    note = (
        f"{faulty} of {faulty + len(run_filter.healthy_positions)} clean runs show a fault, and "
        f"were left out. The first: {first.step or 'the harness'}: {first.message}."
    )
    if first.channel == "traceback":
        note += " If that exception is how the program finishes, name it in the step's raises=."
    return [note]


def _why_no_trial(tried: Tried) -> str:
    if any(case.leak for case in tried.cases):
        return "state leaks between trials"
    return "the harness fails its clean runs" if tried.alarmed_cases else "no fault fired"


def _job(
    bench: Bench,
    request: Request,
    faults: tuple[Fault, ...],
    run: int,
    steps: frozenset[str] | None = None,
) -> CaseJob:
    """With the seed and number that a sweep gives the case, so that its trials are the same."""
    first = bench.seed if request.seed is None else request.seed
    seed, case = (first + run, first + run) if callable(bench.cases) else (first, run)
    return CaseJob(seed, case, request.mode, faults, request.layers, steps)


def _candidates(bench: Bench, request: Request, known: Corpus) -> tuple[list[Candidate], RuleSet]:
    """With what `learn` would write, which has the canaries."""
    learned = None
    if len(set(known.tasks)) >= FEWEST_TASKS:
        budget = request.budget or DEFAULT_BUDGET
        learned = learn_from(known, memorize=request.memorize, budget=budget)
        drop_unsound_canaries(bench, learned.rule_set, request.seed, request.seeds)
    found = candidates_in(known, learned, memorize=request.memorize)
    allowed = [each for each in found if each.is_in_budget or request.budget is None]
    return allowed, learned.rule_set if learned else {}


def _broken_by(corpus: Corpus, candidates: list[Candidate]) -> set[int]:
    views = {step.name: step.samples for step in corpus.steps}
    return {at for at, candidate in enumerate(candidates) if candidate.fails_on(views)}


def _without_facts(candidates: list[Candidate], corpus: Corpus, facts: RunFacts) -> list[Candidate]:
    traces = {view.run: view.trace for step in corpus.steps for view in step.samples}
    elsewhere = Elsewhere(facts, facts_of_this_machine())
    moved = filter(None, (elsewhere.moved(Trace(trace)) for trace in traces.values()))
    # Those that fail the runs as they are stay for now, to be reported as false alarms.
    broken = _broken_by(corpus, candidates)
    views = views_of(moved, candidates)
    return [
        kept
        for at, candidate in enumerate(candidates)
        for kept in ([candidate] if at in broken else holding_on([candidate], views))
    ]


def _in_a_new_process(
    bench: Bench, candidates: list[Candidate], jobs: list[CaseJob], notes: list[str]
) -> list[Candidate]:
    """What a program draws when it starts, such as an id or a port, varies only there."""
    try:
        with workers_of(bench, 1) as worker:
            (held,) = worker.map(partial(_holding_here, candidates), [jobs])
    except (UsageError, NothingToScore) as error:
        notes.append(f"The checks were not tried in a second process, which failed: {error}")
        return candidates
    return held


def _holding_here(
    candidates: list[Candidate], bench: BenchDefinition, jobs: list[CaseJob]
) -> list[Candidate]:
    traces = []
    for job in jobs:
        bench.harness.meter.start_case(job.seed, case := bench.case(job.case))
        if is_healthy(run := bench.harness.run(Snapshot(case), MODES["contract"])):
            traces.append(run.trace)
    return list(holding_on(candidates, views_of(traces, candidates)))


class _Choice(NamedTuple):
    """By position. `late` ones are for held-back misses that no foreseen one closes."""

    foreseen: dict[int, Candidate]
    late: dict[int, Candidate]
    rejected: list[Candidate]


def _choice(candidates: list[Candidate], first: Tried, before: Tried, corpus: Corpus) -> _Choice:
    alarming = first.alarming | before.alarming | _broken_by(corpus, candidates)
    closers = _closers_of_misses(first)
    foreseen = fewest_closing([each - alarming for each in closers])
    unforeseen = (each for each in _closers_of_misses(before) if each.isdisjoint(foreseen))
    late = fewest_closing([each - alarming for each in unforeseen])
    return _Choice(
        {at: candidates[at] for at in foreseen},
        {at: candidates[at] for at in late},
        [candidates[at] for at in fewest_closing(closers) if at in alarming],
    )


def _closers_of_misses(tried: Tried) -> list[frozenset[int]]:
    return [each.closers for each in tried.summaries.values() if not each.is_localized]


def _with_rare_steps(held_back: Tried, learned_from: Tried, seen: Counter[str]) -> Tried:
    rare = {aim: each for aim, each in learned_from.summaries.items() if aim.step not in seen}
    cases = {aim.case for aim in rare}
    return Tried(
        held_back.summaries | rare,
        held_back.cases + [each for each in learned_from.cases if each.case in cases or not seen],
        learned_from.layer_of | held_back.layer_of,
        list(dict.fromkeys(held_back.declared + learned_from.declared)),
        held_back.alarming,
        held_back.second_opinions | learned_from.second_opinions,
    )


def _hardened(
    trial_set: TrialSet, before: Tried, result: Confirmed, rule_set: RuleSet
) -> tuple[list[Candidate], set[Aim]]:
    """The recorded canaries that help, and the misses that hardened mode closes with them."""
    canaries = [
        Candidate(step, before.layer_of[step], StepRules(canaries=entry.canaries))
        for step, entry in rule_set.items()
        if entry.canaries and step in before.layer_of
    ]
    able = before.second_opinions.union(candidate.step for candidate in canaries)
    left = [aim for aim, t in result.after.items() if t.outcome != "localized" and aim.step in able]
    if not left:
        return [], set()
    tried = trial_set.again([checks_of([*result.closes, *canaries])], left, MODES["hardened"])
    if tried.alarmed_cases - before.alarmed_cases:
        return [], set()
    helped = {aim.step for aim in tried.localized if tried.summaries[aim].trial.channel == "canary"}
    return [candidate for candidate in canaries if candidate.step in helped], tried.localized


def _steps(
    before: Tried, result: Confirmed, hardened: set[Aim], cases: Split
) -> Iterator[StepAdvice]:
    harms = Harms(Results({}, cases=before.cases))
    tasks = {step.name: tasks_in(step.samples) for step in cases.known.steps}
    seen = cases.calling(cases.held_back)
    by_step: dict[str, list[Aim]] = defaultdict(list)
    for aim in before.summaries:
        by_step[aim.step].append(aim)
    for step, aims in by_step.items():
        was = harms.of(before.summaries[aim].trial for aim in aims)
        now = harms.of(result.after[aim] for aim in aims)
        if not (was.missed or now.missed):
            continue
        shares = (
            Proof(c, frozenset(closed).intersection(aims)) for c, closed in result.closes.items()
        )
        proofs = sorted(
            (each for each in shares if each.closed), key=lambda each: -len(each.closed)
        )
        gaps = _gaps([aim for aim in aims if result.after[aim].outcome != "localized"], hardened)
        layer, stand_in = aims[0].layer, aims[0].stand_in
        yield StepAdvice(
            step, layer, stand_in, was, now, proofs, gaps, tasks.get(step, 0), step in seen
        )


def _worst_first(steps: list[StepAdvice], tried: Tried, cases: Split) -> list[StepAdvice]:
    """As a sweep of every case would rank them. There a step that many cases call weighs more."""
    calling = cases.calling(cases.steps_of)
    tried_in = Counter(step for step, _ in {(aim.step, aim.case) for aim in tried.summaries})

    def rank(step: StepAdvice) -> tuple[float, ...]:
        weight = (calling[step.step] or 1) / tried_in[step.step]
        return tuple(weight * count for count in step.before.rank)

    return sorted(steps, key=rank)


def _gaps(left: list[Aim], hardened: set[Aim]) -> list[Gap]:
    cells: dict[str, list[Aim]] = defaultdict(list)
    for aim in left:
        cells[aim.fault.operator].append(aim)
    gaps = (
        Gap(a.step, name, len(aims), _remedy(a), len(hardened.intersection(aims)), a.stand_in)
        for name, aims in cells.items()
        for a in aims[:1]
    )
    return sorted(gaps, key=lambda gap: -gap.missed)


def _remedy(aim: Aim) -> Remedy:
    """A checker that passes everything looks healthy on healthy input."""
    operator = operator_named(aim.fault.operator)
    if operator.scored_when_run and not operator.repeats_body:
        return "canary"
    return "timeout" if operator.name == "hang" else "reference"


def _audit(
    bench: Bench,
    trial_set: TrialSet,
    tried: Tried,
    taken: list[Candidate],
    faults: tuple[Fault, ...],
) -> Audit:
    untried = untried_classes(faults, tried)
    idle = [] if untried else idle_checks(trial_set, tried)
    case = next(iter(tried.summaries)).case
    points, observed = points_in_case(bench, case, faults)
    with_advice = bench.with_checks(checks_of(taken)())
    after = points_in_case(with_advice, case, faults)[0] if taken else points
    return Audit(idle, untried, points, after, observed)
