"""Groups the changes of many runs into incidents, one for each cause, and what is set aside."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from harness_lab.adapters.watching.runs import RecordedRun, question_of
from harness_lab.analysis.compare.cases import is_program
from harness_lab.analysis.compare.chance import Judged
from harness_lab.analysis.compare.changes import ANY_KEY, Change, Delta, Reason, Signature, Standing
from harness_lab.analysis.compare.edits import Edit
from harness_lab.analysis.compare.evidence import Evidence
from harness_lab.analysis.compare.harmless import fingerprints_of
from harness_lab.analysis.compare.incident import MOST_EXAMPLES, Example, Incident, SetAside
from harness_lab.analysis.compare.wording import field_of, no_arguments, sentence_for, set_aside
from harness_lab.chat.tasks import LoggedCase
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import INSTRUCTIONS, OUTPUT, StepKind
from harness_lab.core.values.compare import Difference
from harness_lab.core.values.describe import brief
from harness_lab.core.values.differences import CHANGE_WIDTH, both_sides
from harness_lab.core.values.paths import Path

_MOST_CONSEQUENCES = 8
_MOST_HUNKS = 4
_NEARLY_ALL = 0.8
_LISTED_BY_STEP = (
    Reason.REPLY,
    Reason.OTHER_REPLY,
    Reason.CALL_ID,
    Reason.RACE,
    Reason.NOT_SENT,
    Reason.ENVELOPE,
)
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
        # All tests go together, and so do all exits.
        sort = call and call.name.kind is StepKind.PROGRAM and call.name.name.split()[0]
        return layer, sort, kind == "case"
    if call.name.kind is StepKind.EFFECT:
        return layer, StepKind.EFFECT
    is_a_tool = call.layer == "tool" and call.name.kind is not StepKind.HTTP
    if is_a_tool and kind in ("input", "calls"):
        # One piece of code hands all tools their calls, and one retries them.
        return layer, kind
    if call.name.agent and call.recorded and call.recorded.role == layer:
        return layer, call.name.name, kind == "calls"
    if call.parent is not None and kind in ("input", "calls") and layer == call.parent.layer:
        step = call.parent.step.removesuffix("@code")
    return layer, step


def _hunks_of(seen: list[_Seen]) -> list[list[_Seen]]:
    """Edits in lines of the instructions that lie apart can be accepted one by one."""
    if not all(_is_of_instructions(each.change) for each in seen):
        return [seen]
    hunks: dict[Hashable, list[_Seen]] = defaultdict(list)
    for each in seen:
        length = len(str(each.change.delta.difference.left).splitlines())
        for edits in _adjoining(each.change.edits):
            part = each._replace(change=replace(each.change, edits=tuple(edits)))
            hunks[edits[0].anchor, edits[0].line < length].append(part)
    return list(hunks.values()) if len(hunks) <= _MOST_HUNKS else [seen]


def _is_of_instructions(change: Change) -> bool:
    call = change.delta.new
    return bool(change.edits) and call is not None and call.name.is_like(INSTRUCTIONS)


def _adjoining(edits: Sequence[Edit]) -> list[list[Edit]]:
    """In groups whose lines touch."""
    groups: list[list[Edit]] = []
    for edit in edits:
        last = groups[-1][-1] if groups else None
        if last is None or edit.line > last.line + last.old.count("\n") + 1:
            groups.append([])
        groups[-1].append(edit)
    return groups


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
    cause, groups = _group(causes[0].change), defaultdict[Hashable, list[_Seen]](list)
    for seen in effects:
        if _group(seen.change) != cause and not _is_an_echo(seen.change.delta):
            groups[_group(seen.change)].append(seen)
    # The last is how the run ends, which is always worth showing.
    ordered = sorted(groups.values(), key=lambda seen: seen[0].change.layer is None)
    kept = ordered[: _MOST_CONSEQUENCES - 1] + ordered[_MOST_CONSEQUENCES - 1 :][-1:]
    crashed = (s.run for s in effects if s.change.delta.kind == "crash" and s.run.new.error)
    return replace(
        incident,
        consequences=tuple(_incident(seen, of, evidence) for seen in kept),
        fingerprints=frozenset(_fingerprints(causes, effects, is_a_hunk=bool(incident.detail))),
        unverified=_unverified([*causes, *effects]) if evidence.is_held else 0,
        source=incident.source or next(map(_line_that_raised, crashed), None),
    )


def _is_an_echo(delta: Delta) -> bool:
    """Whether it only shows an earlier difference again, as the next call's input."""
    call = delta.new or delta.old
    if delta.kind in ("history", "calls"):
        return False
    return delta.kind in ("input", "sent") or (call is not None and call.stand_in)


def _fingerprints(causes: list[_Seen], effects: list[_Seen], is_a_hunk: bool) -> Iterator[str]:
    """What accepting the incident takes as meant."""
    for _, change, _ in causes:
        yield from fingerprints_of(change.delta, change.edits)
    own_edits = {edit[:2] for seen in causes for edit in seen.change.edits}
    for _, change, _ in effects:
        edits: Sequence[Edit] = change.edits
        if is_a_hunk and _group(change) == _group(causes[0].change):
            edits = [edit for edit in edits if edit[:2] in own_edits]
        if not _is_an_ending(change.delta) and (edits or not change.edits):
            yield from fingerprints_of(change.delta, edits)


def _is_an_ending(delta: Delta) -> bool:
    """A crash or a failing test is never accepted along with something else."""
    call = delta.new or delta.old
    is_the_programs = call is not None and call.name.kind is StepKind.PROGRAM
    return delta.kind in ("crash", "case") or (is_the_programs and delta.call.name != OUTPUT)


def _unverified(seen: list[_Seen]) -> int:
    """A recorded reply cannot react to a changed request."""
    since: dict[int, float] = defaultdict(lambda: math.inf)
    for run, change, _ in seen:
        call = change.delta.new
        if call is not None and (call.stand_in or call.layer == "model"):
            since[run.new_at] = min(since[run.new_at], call.started)
    runs = {each.run.new_at: each.run.new for each in seen}
    return sum(c.started >= since[at] for at in runs for c in runs[at].trace.of_layer("model"))


def _incident(seen: list[_Seen], of: int, evidence: Evidence) -> Incident:
    signature, matching, is_one_way = _commonest(seen)
    firsts = _first_in_each_run(matching, seen)
    first = firsts[0].change
    field = field_of(first, signature.path)
    runs = len(_runs_of(seen))
    otherwise = runs - len(_runs_of(matching) or _runs_of(seen))
    good_of, examples = sum(not is_program(run) for run in evidence.good.runs), firsts
    if first.delta.kind == "case":
        runs, of = len(seen), of + len(seen)
    elif not runs:
        # It is outside any conversation, so the whole program is its one run.
        runs, of, good_of, examples = 1, 1, 1, matching
    varied = evidence.among_good.counts[signature._replace(layer=None)]
    return Incident(
        signature.layer,
        signature.step,
        field,
        sentence_for(first, _at_any_position(field, matching), one_way=is_one_way),
        runs,
        of,
        _source_of(first, firsts[0].run),
        tuple(map(_example, examples[:MOST_EXAMPLES])),
        varied,
        evidence.among_good.pairs if varied else good_of,
        after_step=first.delta.after_step if first.delta.kind == "input" else None,
        suspects=first.suspects,
        agent=_agent_of(firsts[0]),
        detail=first.edits[0].anchor if evidence.is_held and _is_of_instructions(first) else "",
        otherwise=otherwise,
    )


def _runs_of(seen: Iterable[_Seen]) -> set[int]:
    return {each.run.new_at for each in seen if not is_program(each.run.new)}


def _first_in_each_run(matching: list[_Seen], seen: list[_Seen]) -> list[_Seen]:
    """The best examples first: those where no earlier call differs in another way."""
    earliest = {each.run.new_at: each.change.delta for each in reversed(seen)}

    def rank(each: _Seen) -> tuple[bool, int]:
        return each.change.delta.new is not earliest[each.run.new_at].new, each.run.new_at

    return sorted({each.run.new_at: each for each in reversed(matching)}.values(), key=rank)


def _at_any_position(field: str | None, matching: list[_Seen]) -> str | None:
    """A position in a list is named only if every run differs there."""
    runs_at: dict[Path, set[int]] = defaultdict(set)
    for run, change, _ in matching:
        path = change.delta.difference.path
        runs_at[tuple(key for key in path if isinstance(key, int))].add(run.new_at)
    everywhere = set().union(*runs_at.values())
    if field is None or all(runs == everywhere for runs in runs_at.values()):
        return field
    return re.sub(r"\[\d+\]", "[*]", field)


def _commonest(seen: list[_Seen]) -> tuple[Signature, list[_Seen], bool]:
    """The change that most runs have, where it is seen, and whether it nearly always goes so."""
    shapes = _merged_shapes(seen)
    having: dict[Signature, list[_Seen]] = defaultdict(list)
    for each in seen:
        having[each.change.signature._replace(path=shapes[each.change.delta.shape])].append(each)
    counts = Counter({key: len({each.run.new_at for each in own}) for key, own in having.items()})
    places = Counter(key._replace(manner="") for key in counts.elements())
    # On a tie, the first one seen. Of doubled turns, the user's are the easiest to picture.
    place = max(places, key=lambda p: (places[p], p.kind == "history", -_ROLE_ORDER.get(p.path, 2)))
    best = max((key for key in counts if key._replace(manner="") == place), key=counts.__getitem__)
    if counts[best] >= _NEARLY_ALL * places[place] or best.kind in ("history", "calls", "crash"):
        return best, having[best], True
    alike = {id(each) for key in having if key._replace(manner="") == place for each in having[key]}
    return best, [each for each in seen if id(each) in alike], False


def _merged_shapes(seen: list[_Seen]) -> dict[Path, Path]:
    """Paths that differ in one key are those of a map's entries.

    They may also be a record's fields. So it takes three of them with a key that is not the last,
    or else keys that come and go between runs.
    """
    runs: dict[Path, set[int]] = defaultdict(set)
    for each in seen:
        runs[each.change.delta.shape].add(each.run.new_at)
    entries: dict[Path, list[Path]] = defaultdict(list)
    for shape in runs:
        for wild in _with_a_wildcard(shape):
            entries[wild].append(shape)

    def is_a_map(wild: Path) -> bool:
        own = [runs[shape] for shape in entries[wild]]
        come_and_go = max(map(len, own)) < len(set().union(*own))
        if wild[-1] == ANY_KEY:
            return len(own) > 2 and come_and_go
        return len(own) > 2 or come_and_go

    maps = {wild: len(own) for wild, own in entries.items() if is_a_map(wild)}
    return {
        shape: max(filter(maps.get, _with_a_wildcard(shape)), key=maps.__getitem__, default=shape)
        for shape in runs
    }


def _with_a_wildcard(shape: Path) -> list[Path]:
    places = range(len(shape)) if len(shape) > 1 else ()
    return [(*shape[:at], ANY_KEY, *shape[at + 1 :]) for at in places]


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
    is_long = isinstance(difference.left, str) and len(difference.left) > CHANGE_WIDTH // 2
    if change.edits and is_long:
        difference = _around(difference, change)
    before, after = both_sides(difference, CHANGE_WIDTH)
    if change.delta.kind == "calls":
        return no_arguments(before), no_arguments(after)
    return before, after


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
        case_of(run.good if delta.kind == "case" else run.new),
    )


def case_of(run: Run) -> str | None:
    """The input of a bench's run. That of a recorded or logged run is our own making."""
    is_given = run.case is not None and not isinstance(run, RecordedRun)
    return brief(run.case) if is_given and not isinstance(run.case, LoggedCase) else None


def set_aside_in(runs: Iterable[Judged], standing: Standing, is_held: bool) -> Iterator[SetAside]:
    """One for each reason, step and field."""
    groups: dict[Hashable, list[_Seen]] = defaultdict(list)
    for run in runs:
        for change in run.changes:
            if change.standing is standing:
                shape = () if change.reason in _LISTED_BY_STEP else change.delta.shape
                key = change.reason, change.delta.step, shape
                groups[key].append(_Seen(run, change, 0))
    for seen in groups.values():
        first = seen[0].change
        row = set_aside(first.reason or Reason.VARIES, is_held, field_of(first))
        before, after = _sides(first)
        count = len({each.run.new_at for each in seen})
        yield replace(row, step=first.delta.step, runs=count, before=before, after=after)
