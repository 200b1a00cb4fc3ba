"""Groups the changes of many runs into incidents, one for each cause, and what is set aside."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from harness_lab.adapters.watching.runs import question_of
from harness_lab.analysis.compare.cases import is_program
from harness_lab.analysis.compare.chance import Judged
from harness_lab.analysis.compare.changes import ANY_KEY, Change, Reason, Standing
from harness_lab.analysis.compare.evidence import Evidence
from harness_lab.analysis.compare.harmless import fingerprints_of
from harness_lab.analysis.compare.incident import MOST_EXAMPLES, Example, Incident, SetAside
from harness_lab.analysis.compare.wording import field_of, no_arguments, sentence_for, set_aside
from harness_lab.core.records.step_name import INSTRUCTIONS, OUTPUT, StepKind
from harness_lab.core.values.compare import Difference
from harness_lab.core.values.differences import CHANGE_WIDTH, both_sides
from harness_lab.core.values.paths import Path

_MOST_CONSEQUENCES = 8
_MOST_HUNKS = 4
_ROLE_ORDER: dict[object, int] = {("user",): 0, ("tool",): 1}


class _Seen(NamedTuple):
    run: Judged
    change: Change
    place_in_run: int


def incidents_in(runs: Sequence[Judged], evidence: Evidence) -> list[Incident]:
    """Earlier causes come first, and those outside any run or without a layer last."""
    causes: dict[Hashable, list[_Seen]] = defaultdict(list)
    effects: dict[Hashable, list[_Seen]] = defaultdict(list)
    for run in runs:
        for place, change in enumerate(run.changes):
            if change.standing is Standing.CAUSE:
                causes[_group(change)].append(_Seen(run, change, place))
            elif change.cause is not None and change.reason is None:
                effects[_group(change.cause)].append(_Seen(run, change, place))
    for group in effects.keys() - causes.keys():
        for seen in effects.pop(group):
            causes[_group(seen.change)].append(seen)
    _fold_stragglers(causes, effects)

    def rank(group: Hashable) -> tuple[bool, bool, float, int]:
        seen = causes[group]
        firsts = {s.run.new_at: s.place_in_run for s in reversed(seen)}
        is_outside = all(is_program(each.run.new) for each in seen)
        return seen[0].change.layer is None, is_outside, median(firsts.values()), -len(firsts)

    of = sum(not is_program(run.new) for run in runs)
    return [
        _with_effects(_incident(part, of, evidence), part, effects[group], of, evidence)
        for group in sorted(causes, key=rank)
        for part in (_hunks_of(causes[group]) if evidence.is_held else [causes[group]])
    ]


def _group(change: Change) -> Hashable:
    layer, step, kind, _, _ = change.signature
    call = change.delta.new or change.delta.old
    if call is None or layer is None:
        return (
            layer,
            call and call.name.kind is StepKind.PROGRAM and call.name.name.split()[0],
            kind == "case",
        )
    if call.name.kind is StepKind.EFFECT:
        return layer, StepKind.EFFECT
    if (
        call.layer == "tool"
        and call.name.kind is not StepKind.HTTP
        and (kind in ("input", "calls"))
    ):
        # One piece of code hands all tools their calls, and one retries them.
        return layer, kind
    if call.name.agent and call.recorded and call.recorded.role == layer:
        return layer, call.name.name, kind == "calls"
    if call.parent is not None and kind in ("input", "calls") and layer == call.parent.layer:
        step = call.parent.step.removesuffix("@code")
    return layer, step


def _hunks_of(seen: list[_Seen]) -> list[list[_Seen]]:
    """Edits in lines of the instructions that lie apart can be accepted one by one."""
    is_of_text = all(
        s.change.edits and s.change.delta.call.name.is_like(INSTRUCTIONS)
        for s in seen
        if s.change.delta.new
    )
    if not is_of_text or not all(each.change.delta.new for each in seen):
        return [seen]
    hunks: dict[str, list[_Seen]] = defaultdict(list)
    for each in seen:
        lines = str(each.change.delta.difference.left).splitlines()
        first, reached = 0, -2
        by_line = defaultdict(list)
        for edit in each.change.edits:
            first, reached = (
                (first if edit.line <= reached + 1 else edit.line),
                edit.line + edit.old.count("\n"),
            )
            by_line[first].append(edit)
        for edits in by_line.values():
            change = replace(each.change, edits=tuple(edits))
            hunks[f"{edits[0].anchor}{edits[0].line < len(lines)}"].append(
                each._replace(change=change)
            )
    return list(hunks.values()) if len(hunks) <= _MOST_HUNKS else [seen]


def _fold_stragglers(
    causes: dict[Hashable, list[_Seen]], effects: dict[Hashable, list[_Seen]]
) -> None:
    """What mostly follows from a cause is its consequence, also where the cause did not show."""
    for group in list(causes):
        own = len({seen.run.new_at for seen in causes[group]})
        for other in [each for each in causes if each != group]:
            if len({s.run.new_at for s in effects[other] if _group(s.change) == group}) > 4 * own:
                effects[other] += causes.pop(group) + effects.pop(group, [])
                break


def _with_effects(
    incident: Incident, causes: list[_Seen], effects: list[_Seen], of: int, evidence: Evidence
) -> Incident:
    own_edits = {edit[:2] for seen in causes for edit in seen.change.edits}
    cause, groups = _group(causes[0].change), defaultdict[Hashable, list[_Seen]](list)
    fingerprints = {
        each for s in causes for each in fingerprints_of(s.change.delta, s.change.edits)
    }
    for seen in effects:
        change, delta = seen.change, seen.change.delta
        call = delta.new or delta.old
        edits = [
            e
            for e in change.edits
            if e[:2] in own_edits or _group(change) != cause or not incident.detail
        ]
        # A crash or a failing test is never accepted along with something else.
        is_an_ending = delta.kind in ("crash", "case") or (
            call and call.name.kind is StepKind.PROGRAM and call.name != OUTPUT
        )
        if not is_an_ending and (edits or not change.edits):
            fingerprints.update(fingerprints_of(delta, edits))
        is_echo = delta.kind in ("input", "sent") or (
            call is not None and call.stand_in and delta.kind != "calls"
        )
        if _group(change) != cause and not (is_echo and delta.kind != "history"):
            groups[_group(change)].append(seen)
    ordered = sorted(groups.values(), key=lambda seen: seen[0].change.layer is None)
    kept = ordered[: _MOST_CONSEQUENCES - 1] + ordered[_MOST_CONSEQUENCES - 1 :][-1:]
    consequences = tuple(_incident(seen, of, evidence) for seen in kept)
    crashes = (s.change for s in effects if s.change.delta.kind == "crash" and s.run.new.error)
    crashed = next((s.run for s in effects if s.change in crashes), None)
    source = incident.source or (crashed and _line_that_raised(crashed)) or None
    unverified = _unverified([*causes, *effects]) if evidence.is_held else 0
    return replace(
        incident,
        consequences=consequences,
        fingerprints=frozenset(fingerprints),
        unverified=unverified,
        source=source,
    )


def _unverified(seen: list[_Seen]) -> int:
    """A recorded reply cannot react to a changed request."""
    since: dict[int, tuple[Judged, int]] = {}
    for run, change, _ in seen:
        call = change.delta.new
        if call is not None and (call.stand_in or call.layer == "model"):
            since[run.new_at] = (
                run,
                min(call.started, since.get(run.new_at, (run, call.started))[1]),
            )
    return sum(
        call.started >= start
        for run, start in since.values()
        for call in run.new.trace.of_layer("model")
    )


def _incident(seen: list[_Seen], of: int, evidence: Evidence) -> Incident:
    shapes = _merged_shapes(seen)
    signatures = [s.change.signature._replace(path=shapes[s.change.delta.shape]) for s in seen]
    counts = Counter(
        each
        for _, each in dict.fromkeys(zip((s.run.new_at for s in seen), signatures, strict=True))
    )
    places = Counter(s[:4] for s in counts.elements())
    # On a tie, the first one seen. Of doubled turns, the user's are the easiest to picture.
    place = max(places, key=lambda p: (places[p], p[2] == "history", -_ROLE_ORDER.get(p[3], 2)))
    signature = max((s for s in counts if s[:4] == place), key=counts.__getitem__)
    matching = [s for s, own in zip(seen, signatures, strict=True) if own == signature]
    shown = sorted(
        {s.run.new_at: s for s in reversed(matching)}.values(), key=lambda s: s.run.new_at
    )
    first, repeats = shown[0].change, evidence.among_good
    call, varied = (
        first.delta.old or first.delta.new,
        repeats.counts[signature._replace(layer=None)],
    )
    field = field_of(first, signature.path)
    is_outside = all(is_program(each.run.new) for each in seen)
    is_a_hunk = (
        evidence.is_held
        and bool(first.edits)
        and call is not None
        and call.name.is_like(INSTRUCTIONS)
    )
    return Incident(
        signature.layer,
        signature.step,
        field,
        sentence_for(first, field, one_way=counts[signature] * 5 >= places[place] * 4),
        len(seen)
        if first.delta.kind == "case"
        else len({each.run.new_at for each in seen if is_outside or not is_program(each.run.new)}),
        of + len(seen) if first.delta.kind == "case" else 1 if is_outside else of,
        _source_of(first, shown[0].run),
        tuple(map(_example, (matching if is_outside else shown)[:MOST_EXAMPLES])),
        varied,
        repeats.pairs
        if varied
        else 1
        if is_outside and first.delta.kind != "case"
        else sum(not is_program(run) for run in evidence.good.runs),
        after_step=first.delta.after_step if first.delta.kind == "input" else None,
        suspects=first.suspects,
        agent=_agent_of(shown[0]),
        detail=first.edits[0].anchor if is_a_hunk else "",
    )


def _merged_shapes(seen: list[_Seen]) -> dict[Path, Path]:
    """Paths that differ in one key before their last are those of a map's entries."""
    shapes = {each.change.delta.shape for each in seen}
    around = Counter((*s[:at], ANY_KEY, *s[at + 1 :]) for s in shapes for at in range(len(s) - 1))
    merged = {}
    for shape in shapes:
        options = [(*shape[:at], ANY_KEY, *shape[at + 1 :]) for at in range(len(shape) - 1)]
        best = max(options, key=around.__getitem__, default=shape)
        merged[shape] = best if around[best] > 2 else shape
    return merged


def _agent_of(seen: _Seen) -> str | None:
    """A tool is that of the agent which asked last."""
    delta = seen.change.delta
    call, run = (delta.new, seen.run.new) if delta.new else (delta.old, seen.run.good)
    if call is None or call.recorded is None or is_program(run):
        return None
    asking = [c for c in run.trace.of_layer("model") if c.started < call.started and c.recorded]
    main = [each for each in asking if each.recorded and not each.recorded.role][-1:]
    holder = call if call.layer != "tool" and call.recorded.agent else next(iter(main), call)
    return (holder.recorded and holder.recorded.agent) or None


def _line_that_raised(run: Judged) -> str | None:
    crash = getattr(run.new, "crash", None)
    raised = (f.source for f in run.new.findings if f.channel == "traceback" and f.source)
    return crash.line_that_raised if crash else next(raised, None)


def _source_of(change: Change, run: Judged) -> str | None:
    """Only a line that the evidence points to: one that raised, or a step whose output changed."""
    delta, call = change.delta, change.delta.new
    if delta.kind == "crash":
        own = call.source if call is not None and call.recorded else None
        return own or _line_that_raised(run) or (call and call.source) or None
    if call is None or delta.kind != "output" or (call.layer == "model" and call.recorded):
        return None
    if call.stand_in:
        functions = (each for each in run.new.trace if each.step == f"{call.step}@code")
        return next((each.source for each in functions), None)
    return None if call.name.kind is StepKind.HTTP else call.source


def _sides(change: Change) -> tuple[str, str]:
    difference = change.delta.difference
    if (
        change.edits
        and isinstance(difference.left, str)
        and len(difference.left) > CHANGE_WIDTH // 2
    ):
        difference = _around(difference, change)
    before, after = both_sides(difference, CHANGE_WIDTH)
    return (
        (no_arguments(before), no_arguments(after))
        if change.delta.kind == "calls"
        else (before, after)
    )


def _around(difference: Difference, change: Change) -> Difference:
    """The two texts from the line of the first edit that counts, past any that do not."""
    edit = change.edits[0]
    old = "".join(difference.left.splitlines(keepends=True)[edit.line :])
    lines = difference.right.splitlines(keepends=True)
    near = sorted(range(len(lines)), key=lambda at: abs(at - edit.line))
    wanted = edit.new.partition("\n")[0]
    start = next((at for at in near if wanted in lines[at]), edit.line)
    new = "".join(lines[start:])
    return difference._replace(left=old, right=new) if old != new else difference


def _example(seen: _Seen) -> Example:
    run, change, _ = seen
    delta = change.delta
    return Example(
        run.new_at,
        *_sides(change),
        delta.new.index if delta.new else None,
        run.good_at,
        delta.old.index if delta.old else None,
        field_of(change),
        question_of(run.good if delta.kind == "case" else run.new),
        delta.difference.sides,
    )


def set_aside_in(runs: Iterable[Judged], standing: Standing, is_held: bool) -> Iterator[SetAside]:
    """One for each reason, step and field."""
    groups: dict[Hashable, list[_Seen]] = defaultdict(list)
    for run in runs:
        for change in run.changes:
            if change.standing is standing:
                is_one = change.reason in (
                    Reason.REPLY,
                    Reason.OTHER_REPLY,
                    Reason.CALL_ID,
                    Reason.RACE,
                    Reason.NOT_SENT,
                    Reason.ENVELOPE,
                )
                key = change.reason, change.delta.step, () if is_one else change.delta.shape
                groups[key].append(_Seen(run, change, 0))
    for seen in groups.values():
        first = seen[0].change
        row = set_aside(first.reason or Reason.VARIES, is_held, field_of(first))
        before, after = _sides(first)
        count = len({each.run.new_at for each in seen})
        yield replace(row, step=first.delta.step, runs=count, before=before, after=after)
