"""What `--against` adds to each case: its differences from the good runs, as findings."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness_lab.compare.changes import Change
from harness_lab.compare.comparison import align
from harness_lab.compare.incidents import incidents_in
from harness_lab.compare.other_inputs import KnownInputs
from harness_lab.compare.wording import field_of, sentence_for
from harness_lab.records.finding import Finding
from harness_lab.records.incident import Incident
from harness_lab.records.run import Run
from harness_lab.values.compare import Difference
from harness_lab.values.differences import both_sides
from harness_lab.values.unknown import unknown_parts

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
    """Both sides must be `held`."""
    same = align(good, new, frozenset(ignored))
    known, runs = KnownInputs(same), []
    for at, run in enumerate(new):
        judged = same.judged.get(at)
        changes = [cause for cause, _ in judged.causes] if judged else known.changes_in(run)
        runs.append(Against(_divergences(changes or ()), _why_unjudged(run, changes is not None)))
    return Compared(runs, incidents_in(same, new), same.repeated)


def _why_unjudged(run: Run, matched: bool) -> str | None:
    if not matched:
        return "no call has the input of a call in a good run"
    unread = (call.step for call in run.trace if list(unknown_parts(call.output)))
    step = next(unread, None)
    return step and f"some of what {step} returns cannot be compared"


def _divergences(changes: Iterable[Change]) -> list[Divergence]:
    found: dict[object, Divergence] = {}
    for change in changes:
        place = change.signature[:2], id(change.call)
        divergence = found.setdefault(place, Divergence(_finding(change), []))
        if change.difference is not None:
            divergence.parts.append(change.difference)
    return list(found.values())


def _finding(change: Change) -> Finding:
    layer, step, kind, _, _ = change.signature
    field, call = field_of(change), change.call
    good, now = both_sides(change.difference, 80) if change.difference else (None, None)
    what = f" at {field}" if kind == "output" else f", since {sentence_for(change)}"
    return Finding(
        True,
        layer,
        step,
        call.index if call else None,
        "replay",
        message=f"differs from a good run{what}: good {good}, now {now}",
        rule=RULE,
        field=field,
        expected=good,
        actual=now,
        source=call.source if call else None,
    )
