"""What the detail panel says about each example trial."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from harness_lab.analysis.advise.harm import OUTCOME_WORDS, Harm, Harms
from harness_lab.cli.report import tables
from harness_lab.cli.report.commands import inject_command
from harness_lab.cli.report.html.examples import alike
from harness_lab.cli.report.html.page import MOST_TRACE_BYTES, Entry, Pool
from harness_lab.cli.report.html.trace_view import TraceViews
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.remedies import remedy_for
from harness_lab.core.values.differences import FieldChange
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.engine.score import DETECTED, SCORED
from harness_lab.sweep.gate.worse_trials import WorseTrial
from harness_lab.sweep.reruns import can_be_rerun
from harness_lab.sweep.trial_traces import TrialTrace, stored_traces

_HUNG = "it hung, so it was not run again"
_NONE_STORED = "the results hold no traces; sweep with --html, or with --json and --traces N"
_NOT_CHOSEN = "it was not among the trials that were run again; see --traces N"
_NO_ROOM = f"the traces on this page are limited to {MOST_TRACE_BYTES >> 20} MiB"


def trial_entries(
    results: Results, examples: Sequence[Trial], worse: Iterable[WorseTrial], pool: Pool, mask: Mask
) -> dict[Trial, Entry]:
    """For the examples in their order, and for any other trial that has a stored trace."""
    traces = {stored.trial: stored for stored in stored_traces(results)}
    mask.learn_from(run for stored in traces.values() for run in (stored.clean, stored.run))
    harms, views = Harms(results), TraceViews(pool, mask)
    cells = tables.group((trial for trial in results.trials if trial.outcome in SCORED), alike)
    groups: dict[object, int] = {}
    entries: dict[Trial, Entry] = {}
    for trial in dict.fromkeys([*examples, *(t for t in traces if t.outcome in SCORED)]):
        harm = harms.of(cells[alike(trial)])
        entry = entries[trial] = _entry(trial, harms.outcome(trial), harm, results)
        entry.group = groups.setdefault((trial.section, trial.mode, trial.step), len(groups))
        if trial in traces:
            _add_trace(entry, traces[trial], views)
    for each in worse:
        if each.trial in entries:
            _add_baseline(entries[each.trial], each)
    return entries


def traces_left_out(entries: Iterable[Entry]) -> Counter[str]:
    return Counter(entry.no_trace for entry in entries if entry.trace is None)


def _entry(trial: Trial, outcome: str, harm: Harm, results: Results) -> Entry:
    no_trace = _NOT_CHOSEN if "traces" in results.extras else _NONE_STORED
    stand_in = " This step is a stand-in, and holds none of your code." * trial.stand_in
    return Entry(
        link=_link(trial),
        title=f"{trial.operator} in {trial.step}",
        tone=outcome,
        verdict=OUTCOME_WORDS[outcome],
        context=(
            f"{trial.mode} mode, {trial.persistence} {trial.fault} fault, seed {trial.seed}, "
            f"case {trial.case}. Trials like it: {harm}.{stand_in}"
        ),
        label=trial.mutant or trial.operator + " on one call" * (trial.call is not None),
        facts=[("Fault went in", _place(trial.layer, trial.step, trial.call)), _blame(trial)],
        code_diff=_code_diff(trial),
        remedy="" if outcome == "localized" else remedy_for(trial),
        command=inject_command(trial, results.source),
        no_trace=no_trace if can_be_rerun(trial) else _HUNG,
    )


def _link(trial: Trial) -> dict[str, str | float]:
    """The options of `inject`, which name the same trial in any sweep."""
    names = ("mode", "seed", "case", "call", "path", "magnitude", "mutant")
    given = {name: value for name in names if (value := getattr(trial, name)) is not None}
    return {"step": trial.step, "fault": trial.operator, **given}


def _add_baseline(entry: Entry, worse: WorseTrial) -> None:
    before = " or ".join(OUTCOME_WORDS[outcome] for outcome in worse.before)
    if worse.certain:
        entry.facts.insert(0, ("In the baseline", before))
    else:
        entry.notes.insert(
            0,
            "This outcome is more common than in the baseline, which does not say how this very "
            "trial ended.",
        )


def _code_diff(trial: Trial) -> list[FieldChange]:
    lines = (trial.diff or "").splitlines()
    before, after = ("\n".join(line[2:] for line in lines if line[0] == sign) for sign in "-+")
    return [FieldChange(trial.mutant, before, after)] if trial.mutant else []


def _place(layer: str, step: str, call: int | None) -> str:
    details = [f"step {step}"] * (step != layer) + [f"call {call}"] * (call is not None)
    return f"{layer} ({', '.join(details)})" if details else layer


def _blame(trial: Trial) -> tuple[str, str]:
    who = trial.blamed or "nobody"
    return "Blamed", f"{who}, by {trial.channel}" if trial.channel else who


def _add_trace(entry: Entry, stored: TrialTrace, views: TraceViews) -> None:
    trial, diagnosis = stored.trial, stored.run.diagnosis
    marks: dict[tuple[str | None, int | None], list[str]] = defaultdict(list)
    for call, path in stored.hits.items():
        marks[trial.step, call].append("fault went in" + ("" if path == "$" else f" at {path}"))
    if stored.blamed:
        marks[diagnosis.step, diagnosis.call or 0].append("blamed")
    entry.trace = views.add(stored.run, marks, stored.clean)
    entry.no_trace = _NO_ROOM if entry.trace is None else ""
    if (stored.outcome, stored.blamed) != (trial.outcome, trial.blamed):
        again = OUTCOME_WORDS.get(stored.outcome, stored.outcome)
        entry.warning = (
            f"The re-run ended differently: {again}, with {stored.blamed or 'nobody'} blamed. The "
            "steps below are the re-run's; the rates count the sweep's own trial."
        )
        return
    noticed = trial.outcome in DETECTED
    surfaced = diagnosis.surfaced_in or "a check after the run" if noticed else "nowhere"
    entry.facts.insert(1, ("Surfaced in", surfaced))
    entry.notes = [text for text in (diagnosis.message if noticed else "", stored.why) if text]
    entry.diff_title, entry.diff = "The answer: - clean run, + this trial", stored.answer_changes
