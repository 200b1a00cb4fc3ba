"""What `--against` adds to each case: its differences from the good runs, as findings."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness_lab.analysis.compare.changes import Change, is_reply
from harness_lab.analysis.compare.comparison import align
from harness_lab.analysis.compare.held import unreadable_steps
from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.compare.incidents import incidents_in
from harness_lab.analysis.compare.other_inputs import KnownInputs
from harness_lab.analysis.compare.replies import keeps_its_facts
from harness_lab.analysis.compare.wording import field_of, sentence_for
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run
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
    """Both sides must be `held`."""
    names = frozenset(ignored)
    same = align(good, new, names)
    known, runs = KnownInputs(same), []
    # Without repeats, a changed reply is a fault unless the model is seen to reword.
    rewords = any(map(keeps_its_facts, same.changed_replies.values()))
    for at, run in enumerate(new):
        judged = same.judged.get(at)
        changes = [cause for cause, _ in judged.causes] if judged else known.changes_in(run)
        reason = _why_unjudged(run, names, changes is not None)
        if judged and not changes and (reply := same.changed_replies.get(at)):
            if rewords:
                reason = f"{reply.new.step} replies otherwise, and no good case was run twice"
            else:
                changes = [
                    c for c in judged.doubted if c.call is reply.new and is_reply(c.signature)
                ]
        runs.append(Against(_divergences(changes or ()), reason))
    return Compared(runs, incidents_in(same, new), same.repeated)


def _why_unjudged(run: Run, ignored: frozenset[str], matched: bool) -> str | None:
    if not matched:
        return "no call has the input of a call in a good run"
    step = next(unreadable_steps(run, ignored), None)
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
