"""The CI gate: compares a sweep with a baseline, cell by cell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from harness_lab.core.errors import NothingToScore
from harness_lab.core.files.writing import FilePath
from harness_lab.core.values.describe import counted
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.gate.baseline import Baseline, CellKey
from harness_lab.sweep.gate.cases import answers_changed
from harness_lab.sweep.gate.counts import change_in, worse_counts
from harness_lab.sweep.gate.differences import Differences, Drop
from harness_lab.sweep.gate.noise import Noise, varying_between

# The key of the regression that says that cases are gone.
CASES = "cases"
UPDATE = "--update (in pytest, --harness-lab-update)"


@dataclass(slots=True)
class GateVerdict:
    """A sentence for each cell concerned. A mode's name stands for its false alarms."""

    noisy: bool
    regressions: dict[CellKey | str, str] = field(default_factory=dict)
    # Worse, but no more than chance explains.
    dips: dict[CellKey | str, str] = field(default_factory=dict)
    improvements: dict[CellKey | str, str] = field(default_factory=dict)
    new_cells: dict[CellKey | str, str] = field(default_factory=dict)
    # That the clean answers differ. It fails nothing.
    answers: str | None = None
    # Why the gate cannot say that all is well.
    doubts: list[str] = field(default_factory=list)


def judge(
    before: Baseline,
    results: Results,
    *,
    noisy: bool | None = None,
    sweep_again: Callable[[], Results | None] | None = None,
) -> GateVerdict:
    """Any drop fails, unless outcomes vary by themselves. `sweep_again` measures whether they do.

    Where `noisy` is given, it is believed. A comparison with no regression and no doubt passes.
    """
    now = Baseline.of(results)
    comparison = GateVerdict(noisy=False, doubts=doubts_about(results))
    if not results.complete:
        return comparison
    if reason := _why_not_comparable(before, now):
        comparison.doubts.append(f"{reason}, so run again with {UPDATE}")
        return comparison
    differences = Differences(before, now, results)
    if differences.cases_gone:
        comparison.regressions[CASES] = differences.cases_gone
    comparison.answers = answers_changed(before, now)
    drops = list(differences.drops())
    same_trials = differences.same_plan and not differences.cases_gone
    _list_gains(comparison, before, now, drops, same_plan=same_trials)

    has_moved = bool(drops or comparison.improvements or comparison.new_cells)
    again = sweep_again() if noisy is None and has_moved and sweep_again else None
    varying = varying_between(results, again) if again and again.complete else None
    if varying is not None:
        # Two sweeps of a few cases agree too easily to overrule the baseline.
        noisy = bool(varying) or (before.noisy and not drops)
    elif noisy is None and before.noisy:
        noisy = True
    may_be_noisy = noisy is None and bool(drops) and _clean_runs_vary(results)
    noise = Noise(before, now, varying or None) if noisy or may_be_noisy else None

    dips, unsure = [], 0
    for drop in drops:
        if noise is not None and noise.explains(drop):
            dips.append(drop)
        elif noise is not None or drop.certain:
            comparison.regressions[drop.key] = f"{drop.key}: {drop.change}"
        else:
            unsure += 1
    comparison.noisy = noise is not None
    # Under noise, most cells have a few trials more or fewer each time.
    shown = (dip for dip in dips if dip.counts or dip.key not in now.cells)
    comparison.dips = {dip.key: f"{dip.key}: {dip.change}" for dip in shown}
    if noise is not None:
        comparison.doubts += noise.doubts(dips)
    if may_be_noisy and dips:
        comparison.doubts.append(
            "clean runs vary, and there was no second sweep to show whether outcomes do; "
            "say --noisy or --no-noisy"
        )
    if unsure:
        comparison.doubts.append(
            f"{counted(unsure, 'cell')} may be worse, but the baseline has other trials; "
            f"keep its seeds and its order of cases, or run again with {UPDATE}"
        )
    comparison.doubts += _doubts_over_what_is_new(before, now, noise)
    return comparison


def update_baseline(
    path: FilePath, results: Results, before: Baseline | None, *, noisy: bool | None = None
) -> Baseline:
    """A baseline once marked noisy stays so, unless told otherwise."""
    if problems := doubts_about(results):
        raise NothingToScore(f"baseline not written: {'; '.join(problems)}")
    stays_noisy = noisy is None and before is not None and before.noisy
    baseline = Baseline.of(results, noisy=bool(stays_noisy or noisy))
    baseline.save(path)
    return baseline


def doubts_about(results: Results) -> list[str]:
    """Why a sweep can neither pass the gate nor become a baseline."""
    doubts = [] if results.complete else ["the sweep is incomplete"]
    if modes := results.unscored_modes:
        doubts.append(f"no score for {', '.join(modes)}")
    if errors := sum(trial.outcome == "error" for trial in results.trials):
        doubts.append(f"{errors} trials ended in error")
    return doubts


def _why_not_comparable(before: Baseline, now: Baseline) -> str | None:
    if before.options.get("recorded") != now.options.get("recorded"):
        return "only one of the baseline and this sweep has a recording for its model"
    if before.scoring is None:
        # The file does not name its scoring. Only the very same counts show that it is ours.
        scored_alike = (before.cells, before.alarms) == (now.cells, now.alarms)
    else:
        scored_alike = before.scoring == now.scoring
    if not scored_alike:
        return "the baseline has another scoring"
    if before.draw not in (None, now.draw):
        return "the baseline is a sample of other trials"
    return None


def _list_gains(
    comparison: GateVerdict, before: Baseline, now: Baseline, drops: list[Drop], *, same_plan: bool
) -> None:
    dropped = {drop.key for drop in drops}
    for key, new in now.cells.items():
        if (old := before.cells.get(key)) is None:
            comparison.new_cells[key] = f"{key}: localized {new.total.localized}/{new.total.scored}"
        elif same_plan and key not in dropped and (names := worse_counts(new.total, old.total)):
            comparison.improvements[key] = f"{key}: {change_in(names, old.total, new.total)}"


def _clean_runs_vary(results: Results) -> bool:
    return any(case.answer_varies or case.varying_steps for case in results.cases)


def _doubts_over_what_is_new(before: Baseline, now: Baseline, noise: Noise | None) -> Iterator[str]:
    """What has no miss cannot have got worse. Of the rest, the baseline says nothing."""
    cells = [
        key
        for key, cell in now.cells.items()
        if key not in before.cells and cell.total.localized < cell.total.scored
        if noise is None or not noise.explains_new(key)
    ]
    modes = [
        mode for mode, own in now.alarms.items() if mode not in before.alarms and own.false_alarms
    ]
    lacking = [f"{counted(len(cells), 'cell')} with misses"] if cells else []
    lacking += [f"the false alarms of {mode}" for mode in modes]
    if lacking:
        yield (
            f"the baseline lacks {' and '.join(lacking)}; give the options that it was made with, "
            f"or run again with {UPDATE}"
        )
