"""Groups the changes of many runs into incidents, one for each cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from harness_lab.analysis.compare.changes import Change, Signature
from harness_lab.analysis.compare.incident import Example, Incident
from harness_lab.analysis.compare.same_cases import SameCases
from harness_lab.analysis.compare.wording import field_of, no_arguments, sentence_for
from harness_lab.core.records.run import Run
from harness_lab.core.values.differences import CHANGE_WIDTH, both_sides

MOST_EXAMPLES = 3
_MOST_CONSEQUENCES = 8
_ROLE_ORDER: dict[object, int] = {("user",): 0, ("tool",): 1}


class _Sighting(NamedTuple):
    run: int
    change: Change
    place_in_run: int


def incidents_in(same: SameCases, new: Sequence[Run]) -> list[Incident]:
    """Earlier causes come first, and those without a layer last."""
    causes: dict[object, list[_Sighting]] = defaultdict(list)
    effects: dict[object, list[_Sighting]] = defaultdict(list)
    for run, judged in same.judged.items():
        for place, (cause, followers) in enumerate(judged.causes):
            causes[_group(cause)].append(_Sighting(run, cause, place))
            effects[_group(cause)] += (_Sighting(run, c, at) for at, c in enumerate(followers))
    _fold_stragglers(causes, effects)

    def rank(group: object) -> tuple[bool, float, int]:
        seen = causes[group]
        firsts = {s.run: s.place_in_run for s in reversed(seen)}
        return seen[0].change.signature.layer is None, median(firsts.values()), -len(firsts)

    return [
        _incident(causes[group], same, new, _consequences(effects[group], group, same, new))
        for group in sorted(causes, key=rank)
    ]


def _group(change: Change) -> object:
    layer, step, kind, _, manner = change.signature
    if layer == "tool" and (kind == "input" or manner == "twice"):
        # One piece of code hands all tools their arguments, and one retries them.
        return layer, kind
    if change.call is not None and change.call.parent is not None and kind in ("input", "calls"):
        step = change.call.parent.step if layer == change.call.parent.layer else step
    return layer, step


def _fold_stragglers(
    causes: dict[object, list[_Sighting]], effects: dict[object, list[_Sighting]]
) -> None:
    """What mostly follows from a cause is its consequence, also where the cause did not show."""
    for group in list(causes):
        own = len({sighting.run for sighting in causes[group]})
        for other in causes.keys() - {group}:
            if len({s.run for s in effects[other] if _group(s.change) == group}) > 4 * own:
                effects[other] += causes.pop(group)
                break


def _consequences(
    effects: Iterable[_Sighting], cause: object, same: SameCases, new: Sequence[Run]
) -> tuple[Incident, ...]:
    groups: dict[object, list[_Sighting]] = defaultdict(list)
    for sighting in effects:
        change = sighting.change
        call = change.call or change.good_call
        is_echo = change.signature.kind == "input" or (call is not None and call.stand_in)
        if _group(change) != cause and not (is_echo and change.signature.kind != "history"):
            groups[_group(change)].append(sighting)
    ordered = sorted(groups.values(), key=lambda seen: seen[0].change.signature.step is None)
    kept = ordered[: _MOST_CONSEQUENCES - 1] + ordered[_MOST_CONSEQUENCES - 1 :][-1:]
    return tuple(_incident(seen, same, new, ()) for seen in kept)


def _incident(
    seen: list[_Sighting], same: SameCases, new: Sequence[Run], consequences: tuple[Incident, ...]
) -> Incident:
    counts = Counter(signature for _, signature in dict.fromkeys(_run_and_signature(seen)))
    places = Counter(s[:4] for s in counts.elements())
    # On a tie, the first one seen. Of doubled turns, the user's are the easiest to picture.
    place = max(places, key=lambda p: (places[p], -_ROLE_ORDER.get(p[3], 2)))
    signature = max((s for s in counts if s[:4] == place), key=counts.__getitem__)
    shown = list({s.run: s for s in reversed(seen) if s.change.signature == signature}.values())
    shown.reverse()
    first, of = shown[0].change, len(same.judged)
    variation = same.variation
    good_of = len(same.stats.runs)
    return Incident(
        signature.layer,
        signature.step,
        field_of(first),
        sentence_for(first, one_way=counts[signature] * 5 >= places[place] * 4),
        len({sighting.run for sighting in seen}),
        of,
        _source_of(first, new[shown[0].run]),
        tuple(_example(s, same) for s in sorted(shown, key=lambda s: s.run)[:MOST_EXAMPLES]),
        variation.counts[signature] if same.repeated else 0,
        variation.pairs if same.repeated and variation.counts[signature] else good_of,
        consequences,
        first.after_step,
    )


def _run_and_signature(seen: list[_Sighting]) -> Iterable[tuple[int, Signature]]:
    return ((sighting.run, sighting.change.signature) for sighting in seen)


def _source_of(change: Change, run: Run) -> str | None:
    call, kind = change.call or change.good_call, change.signature.kind
    if kind == "crash":
        step = change.signature.step
        raised = (f.source for f in run.findings if f.channel == "traceback" and f.step == step)
        if source := next(raised, None):
            return source
    if call is not None and call.parent is not None and kind in ("input", "calls"):
        call = call.parent
    return call.source if call else None


def _example(sighting: _Sighting, same: SameCases) -> Example:
    change = sighting.change
    before, after = both_sides(change.difference, CHANGE_WIDTH) if change.difference else ("", "")
    if change.signature.kind == "calls":
        before, after = no_arguments(before), no_arguments(after)
    return Example(
        sighting.run,
        before,
        after,
        change.call.index if change.call else None,
        same.judged[sighting.run].good_run,
        change.good_call.index if change.good_call else None,
        field_of(change),
    )
