"""What `learn` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness_lab.analysis.bench_learning import HealthyRunFilter
from harness_lab.analysis.learn.budget import Estimate
from harness_lab.analysis.learn.mining import Learned
from harness_lab.analysis.learn.updating import Update
from harness_lab.checks.rules.rule_set import StepRules
from harness_lab.cli.report.screen import Listing, Part, Row, names_line, table_listing
from harness_lab.core.values.describe import brief, counted

_MOST_STEPS = 12
_MOST_RUNS = 6
_MOST_TOOLS = 4
_MOST_LOOSENED = 20


def learning_parts(
    learned: Learned, runs: HealthyRunFilter, output: str, read: Sequence[str]
) -> Iterator[Part]:
    rules = [rule for entry in learned.rule_set.values() for rule in entry.rules]
    unusual = sum(rule.severity == "unusual" for rule in rules)
    yield (
        f"Wrote {len(rules)} rules to {output}, from {learned.runs} healthy runs "
        f"({learned.cases} independent tasks)."
    )
    if unusual:
        yield f"The budget cannot afford {unusual} of them. They are unusual, and fail nothing."
    yield from [*_expectation(learned.estimate), *read, ""]
    by_calls = sorted(learned.rule_set.items(), key=lambda pair: -learned.calls[pair[0]][0])
    rows = [[name, *learned.calls[name], _kinds(entry)] for name, entry in by_calls]
    yield table_listing("step", ["step", "calls", "tasks", "rules"], rows, _MOST_STEPS)
    yield ""
    yield names_line("Seen in too few tasks to get a rule", learned.too_rare)
    checkers = [name for name, entry in learned.rule_set.items() if entry.canaries]
    yield names_line("Stored canaries, which run only with --mode hardened, for", checkers)
    tools = [
        [Row(f"  {tool.step}: {tool.empty} of {tool.calls} calls, such as {brief(tool.example)}")]
        for tool in learned.fruitless
    ]
    heading = ["Errors and empty results that were learned as normal. Check that they are:"]
    yield Listing("tool", tools, _MOST_TOOLS, heading, vital=True)
    yield _doubtful_runs(runs, {b.run: f"{b.step}: {b.reason}" for b in reversed(learned.odd)})


def update_parts(
    update: Update, runs: HealthyRunFilter, output: str, read: Sequence[str]
) -> Iterator[Part]:
    """What `learn --update` changed."""
    yield f"Added {update.runs} runs to {output}, and loosened {len(update.loosened)} rules."
    yield from read
    loosened = [
        [Row(f"  {step}: {'now only unusual' if only_unusual else 'now accepts'}: {reason}")]
        for step, reason, only_unusual in update.loosened
    ]
    yield Listing("rule", loosened, _MOST_LOOSENED)
    added = list(update.added.rule_set) if update.added else []
    yield names_line("Learned rules for new steps", added)
    yield _doubtful_runs(runs, {})


def _expectation(estimate: Estimate) -> Iterator[str]:
    yield (
        f"Expected false alarms: about {estimate.rate:.1%} of runs. "
        f"The budget is {100 * estimate.budget:g}%."
    )
    broken = len({breach.run for breach in estimate.breaches})
    yield (
        f"  With their task held back, {broken} of {estimate.runs} runs broke "
        f"a rule, and {estimate.alarms} broke one that is still a fault."
    )
    if estimate.least_vouched_for > estimate.budget:
        yield (
            f"  {estimate.tasks} tasks can vouch for no less than {estimate.least_vouched_for:.1%}."
            " Below that, this rests on kinds of rule that proved quiet in other domains."
        )


def _doubtful_runs(runs: HealthyRunFilter, odd: dict[int, str]) -> Listing:
    left_out = runs.faulty
    counts = [f"Left out {counted(len(left_out), 'run')} with a fault."] * bool(left_out)
    counts += [f"{counted(len(odd), 'odd run')} broke a rule that the others keep."] * bool(odd)
    if odd:
        counts.append("Remove any that is damaged and learn again, and more rules will be faults.")
    counts += [f"{counted(len(runs.looping), 'run')} repeated a call."] * bool(runs.looping)
    lines = odd | {at: found.message for at, found in runs.looping.items()}
    lines |= {at: f"(left out) {found.message}" for at, found in left_out.items()}
    items = [[Row(f"  run {at + 1}: {lines[at]}")] for at in sorted(lines)]
    return Listing("run", items, _MOST_RUNS, [" ".join(counts)], vital=True)


def _kinds(entry: StepRules) -> str:
    counts = Counter(rule.kind for rule in entry.rules) + Counter(canary=len(entry.canaries))
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())
