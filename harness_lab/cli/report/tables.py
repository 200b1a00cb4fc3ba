"""Counts and rates drawn from results, which every report format renders."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import attrgetter, countOf, indexOf
from typing import NamedTuple, TypeVar

from harness_lab.sweep.engine.results import SECTIONS, Results, Trial, tally
from harness_lab.sweep.engine.score import DETECTED, SCORED
from harness_lab.sweep.faults.model import CODE, FAULT_CLASSES

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

# Getters, not lambdas: a sweep may hold millions of trials.
_OUTCOME = attrgetter("outcome")

_RESAMPLES = 2000
FEWEST_CASES_FOR_INTERVAL = 5


class Ratio(NamedTuple):
    part: int
    whole: int

    def __str__(self) -> str:
        return f"{self.part}/{self.whole}"

    @property
    def share(self) -> float:
        return self.part / self.whole if self.whole else 0.0


def group(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def scored_by_mode(results: Results, section: str) -> dict[str, list[Trial]]:
    scored = [t for t in results.trials if t.section == section and t.outcome in SCORED]
    groups = group(scored, attrgetter("mode"))
    return {mode: groups.get(mode, []) for mode in results.modes}


def title_of(section: str) -> str:
    return SECTIONS[section]


def without_crash(counts: Mapping[str, int]) -> Ratio:
    """Localized among the code faults that crash nothing, from their summary."""
    return Ratio(counts["localized_without_crash"], counts["scored_without_crash"])


def counts_of(trials: Iterable[Trial]) -> dict[str, int]:
    return tally(Counter(map(_OUTCOME, trials)))


def wording_varies(results: Results) -> bool:
    """An answer that is wrong only in its words is then not counted as silently wrong."""
    return any(case.judged_by_facts for case in results.cases)


def headline(counts: Mapping[str, int], is_floor: bool = False) -> list[Ratio | str]:
    """Detected, localized, misblamed, silently wrong, hung and false alarms, from a summary."""
    names = ("detected", "localized", "misblamed", "silent_wrong", "hung")
    scored = counts["scored"]
    rates: list[Ratio | str] = [Ratio(counts[n], scored) if scored else "no score" for n in names]
    silent = names.index("silent_wrong")
    if counts.get("not_measurable") and not counts["silent_wrong"]:
        rates[silent] = "not measurable"
    elif counts.get("not_measurable") or (is_floor and scored):
        rates[silent] = f"at least {rates[silent]}"
    return [*rates, Ratio(counts["false_alarms"], counts["clean_runs"])]


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "-"


def localized(trials: Sequence[Trial]) -> Ratio:
    return Ratio(countOf(map(_OUTCOME, trials), "localized"), len(trials))


def detected(trials: Sequence[Trial]) -> Ratio:
    return Ratio(counts_of(trials)["detected"], len(trials))


def by_class(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    groups = group(trials, attrgetter("fault"))
    return {fault: groups[fault] for fault in (*FAULT_CLASSES, CODE) if fault in groups}


def channels(trials: Iterable[Trial], outcomes: Sequence[str] = DETECTED) -> Counter[str]:
    return Counter([str(trial.channel) for trial in trials if trial.outcome in outcomes])


def blame_matrix(trials: Iterable[Trial]) -> dict[str, Counter[str]]:
    """For each culprit, how often each layer, `(nobody)` or `(unnoticed)` was the answer."""
    matrix: dict[str, Counter[str]] = defaultdict(Counter)
    kinds = Counter(map(attrgetter("layer", "outcome", "blamed"), trials))
    for (layer, outcome, blamed), count in kinds.items():
        matrix[layer][blamed or ("(nobody)" if outcome in DETECTED else "(unnoticed)")] += count
    return dict(matrix)


def best_guess(trials: Sequence[Trial]) -> tuple[str, Ratio]:
    """What always naming one layer would score, if every fault were noticed."""
    layer, count = Counter(map(attrgetter("layer"), trials)).most_common(1)[0]
    return layer, Ratio(count, len(trials))


def seed_range(
    trials: Iterable[Trial], rate: Callable[[Sequence[Trial]], Ratio] = localized
) -> tuple[Ratio, Ratio]:
    """The worst and the best seed."""
    rates = sorted(map(rate, group(trials, attrgetter("seed")).values()), key=lambda r: r.share)
    return rates[0], rates[-1]


def case_interval(
    trials: Iterable[Trial], rate: Callable[[Sequence[Trial]], Ratio] = localized
) -> tuple[float, float] | None:
    """A 95% interval over whole cases, since the trials of one case are not independent."""
    cases = Counter(map(rate, group(trials, attrgetter("case")).values()))
    size = cases.total()
    if size < FEWEST_CASES_FOR_INTERVAL:
        return None
    share = sum(r.part * n for r, n in cases.items()) / sum(r.whole * n for r, n in cases.items())
    # Cases that all agree do not prove certainty: this share of others could have gone unseen.
    unseen = 1 - 0.025 ** (1 / size)
    low, high = (share, share) if len(cases) == 1 else _bootstrap(cases)
    return min(low, share * (1 - unseen)), max(high, share + (1 - share) * unseen)


def _bootstrap(cases: Counter[Ratio]) -> tuple[float, float]:
    import numpy

    weights = numpy.array(list(cases.values())) / cases.total()
    draws = numpy.random.default_rng(0).multinomial(cases.total(), weights, _RESAMPLES)
    parts, wholes = (draws @ numpy.array(list(cases))).T
    low, high = numpy.quantile(parts / wholes, [0.025, 0.975])
    return float(low), float(high)


_SEVERITY = ("silent_wrong", "misblamed", "hung", "unattributed", "unnoticed")


class Miss(NamedTuple):
    """One cell that is not always localized, with its worst trial."""

    example: Trial
    missed: Ratio


def misses(trials: Iterable[Trial]) -> list[Miss]:
    """By outcome alone, the order of the demo's tables. `gaps` ranks by harm."""
    found = []
    for cell in group(trials, attrgetter("mode", "step", "operator", "mutant")).values():
        if missed := [trial for trial in cell if trial.outcome != "localized"]:
            worst = missed[indexOf(map(_OUTCOME, missed), _worst_outcome(missed))]
            found.append(Miss(worst, Ratio(len(missed), len(cell))))
    return sorted(found, key=lambda miss: _SEVERITY.index(miss.example.outcome))


def _worst_outcome(trials: Iterable[Trial]) -> str:
    return min(set(map(_OUTCOME, trials)), key=_SEVERITY.index)  # type: ignore[no-any-return]


def _how_varying_answers_are_judged(cases: int, by_facts: int) -> str:
    judged = (
        f"In {by_facts} of them silent_wrong goes by the tool calls, fields, ids and numbers that "
        "do not vary, so an answer that is wrong only in its words counts as unnoticed."
    )
    blind = f"In {cases - by_facts} of them nothing is steady, so silent_wrong is not measurable."
    return " ".join([judged] * bool(by_facts) + [blind] * (cases > by_facts))


def _why_no_code_fault(results: Results) -> str:
    left_out = results.extras.get("left_out", {})
    if any(operator.startswith(f"{CODE}.") for _, operator, *_ in left_out.get("cells", ())):
        return "the sample drew none"
    if left_out.get("cases_not_planned") or not results.complete:
        return "none came up in the part of the sweep that ran"
    if any(case.false_alarms for case in results.cases):
        return "cases whose clean run raises an alarm get no trials, and no other had one"
    changed = "changed " if "changed" in results.options else ""
    return f"the steps reached no {changed}line of your own"


def caveats(results: Results, *, brief: bool = False) -> list[str]:
    """What a reader must know before trusting the rates.

    `brief` keeps to what bears on a count, and has the bench's own notes last.
    """
    notes = [] if brief else list(results.notes)
    if not results.complete:
        notes.insert(0, "INCOMPLETE: the sweep was stopped before its last trial.")
    if CODE in results.sections and not brief:
        notes.append(
            "Code faults executed changed copies of the steps' code. Their rate stands apart from "
            "the operators', and is the better guide to real bugs."
        )
    if CODE in results.options.get("faults", ()) and CODE not in results.sections:
        notes.append(f"No code fault was tried: {_why_no_code_fault(results)}.")
    if noisy := sum(case.answer_varies for case in results.cases):
        notes.append(
            f"The answer varies between healthy runs in {noisy} of {len(results.cases)} cases "
            "(noise, or state that leaks from run to run). "
            + _how_varying_answers_are_judged(noisy, sum(c.judged_by_facts for c in results.cases))
        )
    varying = sorted({step for case in results.cases for step in case.varying_steps})
    if varying and not brief:
        notes.append(f"These steps vary between healthy runs: {', '.join(varying)}.")
    unscored = Counter([t.outcome for t in results.trials if t.outcome not in SCORED])
    if unscored:
        listed = ", ".join(f"{count} {outcome}" for outcome, count in sorted(unscored.items()))
        notes.append(f"Trials left out of every rate: {listed}.")
    return [*notes, *reversed(results.notes)] if brief else notes
