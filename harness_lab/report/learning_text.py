"""What `learn` prints."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from harness_lab.bench_learning import HealthyRunFilter
from harness_lab.learn.budget import Estimate
from harness_lab.learn.mining import Learned
from harness_lab.learn.updating import Update
from harness_lab.report.terminal import table
from harness_lab.rules.rule_set import StepRules
from harness_lab.targets import Target
from harness_lab.values.describe import brief, shorten

_MOST_STEPS = 12
_MOST_RUNS = 10
_MOST_TOOLS = 4
_MOST_LOOSENED = 20
_WIDEST = 150


def learning_report(
    learned: Learned, runs: HealthyRunFilter, target: Target | None, output: str, verbose: bool
) -> Iterator[str]:
    """At most 40 lines, unless `verbose`. Stored traces cannot be swept, so are no `target`."""
    rules = [rule for entry in learned.rule_set.values() for rule in entry.rules]
    unusual = sum(rule.severity == "unusual" for rule in rules)
    yield (
        f"Wrote {len(rules)} rules to {output}, from {learned.runs} healthy runs "
        f"({learned.cases} independent tasks)."
    )
    if unusual:
        yield f"{unusual} of them have thin support. They report as unusual, and fail nothing."
    yield from _expectation(learned.estimate)
    yield ""
    by_calls = sorted(learned.rule_set.items(), key=lambda pair: -learned.calls[pair[0]][0])
    rows = [[name, *learned.calls[name], _kinds(entry)] for name, entry in by_calls]
    lines = list(table(["step", "calls", "tasks", "rules"], rows))
    yield from _first(lines, len(lines) - len(rows) + _MOST_STEPS, verbose)
    if learned.too_rare:
        yield shorten(f"Seen in too few tasks to get a rule: {', '.join(learned.too_rare)}", 300)
    if checkers := [name for name, entry in learned.rule_set.items() if entry.canaries]:
        yield f"Stored canaries for {', '.join(checkers)}. They run only with --mode hardened."
    if learned.fruitless:
        yield "Errors and empty results that were learned as normal. Check that they are:"
        lines = [
            f"  {tool.step}: {tool.empty} of {tool.calls} calls, such as {brief(tool.example, 80)}"
            for tool in learned.fruitless
        ]
        yield from _first(lines, _MOST_TOOLS, verbose)
    odd = {b.run: f"{b.step}: {b.reason}" for b in reversed(learned.odd)}
    yield from _doubtful_runs(runs, odd, verbose)
    option = shlex.join(["--checks", output])
    if target is None:
        yield f"Next: give {option} to watch, to diagnose, or to a sweep of the agent's bench."
    else:
        yield f"Try it: harness-lab sweep {shlex.join(target.words)} {option}"


def update_report(
    update: Update, runs: HealthyRunFilter, output: str, verbose: bool
) -> Iterator[str]:
    """What `learn --update` changed."""
    yield f"Added {update.runs} runs to {output}, and loosened {len(update.loosened)} rules."
    lines = [
        f"  {step}: {'now only unusual' if only_unusual else 'now accepts'}: "
        + shorten(reason, _WIDEST)
        for step, reason, only_unusual in update.loosened
    ]
    yield from _first(lines, _MOST_LOOSENED, verbose)
    if update.added and update.added.rule_set:
        yield shorten(f"Learned rules for new steps: {', '.join(update.added.rule_set)}", 300)
    yield from _doubtful_runs(runs, {}, verbose)


def _expectation(estimate: Estimate) -> Iterator[str]:
    if_dirt = f", or {estimate.rate_if_odd_is_dirt:.1%} if the odd runs below are damaged"
    yield (
        f"Expected false alarms: about {estimate.rate:.1%} of runs"
        f"{if_dirt if estimate.odd_alarms else ''}. The budget is {100 * estimate.budget:g}%."
    )
    yield (
        "  Each run was judged by rules that were learned and weighed without its task: "
        f"{estimate.alarms} of {estimate.runs} raised an alarm."
    )
    if estimate.least_vouched_for > estimate.budget:
        yield (
            f"  {estimate.tasks} tasks can vouch for no less than {estimate.least_vouched_for:.1%}."
            " Below that, this rests on kinds of rule that proved quiet in other domains."
        )


def _doubtful_runs(runs: HealthyRunFilter, odd: dict[int, str], verbose: bool) -> Iterator[str]:
    left_out = runs.faulty
    counts = [f"Left out {len(left_out)} runs that show a fault."] * bool(left_out)
    counts += [f"{len(odd)} odd runs break a rule that the others keep."] * bool(odd)
    counts += [f"{len(runs.looping)} runs repeat a call."] * bool(runs.looping)
    lines = odd | {at: found.message for at, found in runs.looping.items()}
    lines |= {at: f"(left out) {found.message}" for at, found in left_out.items()}
    if lines:
        yield " ".join(counts)
        listed = [f"  run {at + 1}: {shorten(lines[at], _WIDEST)}" for at in sorted(lines)]
        yield from _first(listed, _MOST_RUNS, verbose)


def _first(lines: Sequence[str], count: int, verbose: bool) -> Iterator[str]:
    yield from lines if verbose else lines[:count]
    if len(lines) > count and not verbose:
        yield f"  and {len(lines) - count} more, which --verbose shows"


def _kinds(entry: StepRules) -> str:
    counts = Counter(rule.kind for rule in entry.rules) + Counter(canary=len(entry.canaries))
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())
