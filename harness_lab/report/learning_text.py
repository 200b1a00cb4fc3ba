"""What `learn` prints."""

import shlex
from collections import Counter
from collections.abc import Iterator

from harness_lab.learn.mining import Learned
from harness_lab.records.diagnosis import Diagnosis
from harness_lab.report.terminal import table
from harness_lab.rules.rule_set import StepRules

_ENOUGH_CASES = 15


def learning_report(
    learned: Learned, faulty: list[Diagnosis], target: str, output: str
) -> Iterator[str]:
    rows = [[name, *_support(entry), _kinds(entry)] for name, entry in learned.rule_set.items()]
    yield from table(["step", "calls", "cases", "rules"], rows)
    yield ""
    count = sum(len(entry.rules) for entry in learned.rule_set.values())
    yield (
        f"Wrote {count} rules to {output}, from {learned.runs} healthy runs "
        f"({learned.cases} independent cases)."
    )
    if faulty:
        yield f"Left out {len(faulty)} runs that show a fault. The first: {faulty[0].message}"
    if learned.too_rare:
        yield f"Seen in too few cases to get a rule: {', '.join(learned.too_rare)}"
    if learned.cases < _ENOUGH_CASES:
        yield "Note: so few cases support few rules, and may not show all that is healthy."
    yield f"Try it: {shlex.join(['harness-lab', 'sweep', target, '--checks', output])}"


def _support(entry: StepRules) -> list[int]:
    return [
        max((rule.support[unit] for rule in entry.rules), default=0) for unit in ("calls", "cases")
    ]


def _kinds(entry: StepRules) -> str:
    counts = Counter(rule.kind for rule in entry.rules) + Counter(canary=len(entry.canaries))
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())
