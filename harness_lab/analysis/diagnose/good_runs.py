"""What `--against` adds to each case: its differences from the good runs, as findings."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness_lab.analysis.compare.changes import Change, Standing
from harness_lab.analysis.compare.comparison import same_cases_compared
from harness_lab.analysis.compare.held import unreadable_steps
from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.compare.incidents import incidents_in
from harness_lab.analysis.compare.other_inputs import KnownInputs
from harness_lab.analysis.compare.wording import field_of, sentence_for, set_aside
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import StepName
from harness_lab.core.values.compare import Difference
from harness_lab.core.values.differences import both_sides

RULE = "good run"


class Divergence(NamedTuple):
    """A finding, and all the parts in which its call differs."""

    finding: Finding
    parts: list[Difference]


class Against(NamedTuple):
    """How one run differs from the good ones. `unjudged` says why no difference proves nothing."""

    divergences: list[Divergence]
    unjudged: str | None


class Compared(NamedTuple):
    """`repeated` says whether any good case was run twice."""

    runs: list[Against]
    incidents: list[Incident]
    repeated: bool


def compared_with(good: Sequence[Run], new: Sequence[Run], ignored: Iterable[str]) -> Compared:
    """A view of what `compare` finds in the same cases. Both sides must be `held`."""
    result, _ = same_cases_compared(good, new, ignored)
    evidence, judged = result.evidence, {each.new_at: each.changes for each in result.judged}
    known, runs = KnownInputs(evidence), []
    for at, run in enumerate(result.new):
        changes = judged[at] if at in judged else known.changes_in(run)
        causes = [change for change in changes or () if change.standing is Standing.CAUSE]
        runs.append(Against(_divergences(causes), _why_unjudged(run, changes, evidence.ignored)))
    return Compared(runs, incidents_in(result.judged, evidence), evidence.among_good.pairs > 0)


def _why_unjudged(run: Run, changes: list[Change] | None, ignored: frozenset[str]) -> str | None:
    if changes is None:
        return "no call has the input of a call in a good run"
    for change in changes:
        if change.reason is not None and change.standing is Standing.NOT_JUDGED:
            name = change.delta.step and StepName.of(change.delta.step).in_words
            place = " at ".join(filter(None, (name, field_of(change))))
            return f"{place} differs, and {set_aside(change.reason, is_held=False).why}"
    step = next(unreadable_steps(run, ignored), None)
    return step and f"some of what {StepName.of(step).in_words} returns cannot be compared"


def _divergences(changes: Iterable[Change]) -> list[Divergence]:
    found: dict[object, Divergence] = {}
    for change in changes:
        place = change.signature[:2], id(change.delta.new)
        divergence = found.setdefault(place, Divergence(_finding(change), []))
        divergence.parts.append(change.delta.difference)
    return list(found.values())


def _finding(change: Change) -> Finding:
    layer, shown, kind, _, _ = change.signature
    field, call = field_of(change), change.delta.new
    good, now = both_sides(change.delta.difference, 80)
    what = f" at {field}" if kind == "output" else f", since {sentence_for(change)}"
    return Finding(
        True,
        layer,
        call.step if call else shown,
        call.index if call else None,
        "replay",
        message=f"differs from a good run{what}: good {good}, now {now}",
        rule=RULE,
        field=field,
        expected=good,
        actual=now,
        source=call.source if call else None,
        suspects=change.suspects,
    )
