"""Compares two sets of runs: aligns the cases that both have, and tests the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from harness_lab.analysis.compare.cases import as_first_given, named_on_one_side, with_like_cases
from harness_lab.analysis.compare.good_run_stats import GoodRunStats
from harness_lab.analysis.compare.held import unreadable_steps
from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.compare.incidents import incidents_in
from harness_lab.analysis.compare.lost_history import lost_history
from harness_lab.analysis.compare.same_cases import SameCases
from harness_lab.chat.tasks import LoggedCase, case_of, task_of
from harness_lab.core.files.writing import FilePath, write_json
from harness_lab.core.records.run import Run

FORMAT = 1
Progress = Callable[[int, int], None]
_Cases = dict[str, list[int]]


@dataclass(slots=True)
class Comparison:
    """What `compare` found between good runs and new ones.

    `aligned` and `tested` count new runs: those beside a good run of their case, and the rest.

    `conclusive` is False where no incident was found, and some or all could not have been.
    `unreadable` says that some output of a new run could not be stored.
    """

    good: Sequence[Run]
    new: Sequence[Run]
    incidents: list[Incident] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    aligned: int = 0
    tested: int = 0
    conclusive: bool = True
    unreadable: bool = False
    # For each side that is a log, what was read.
    read: dict[str, object] = field(default_factory=dict)

    def save(self, path: FilePath) -> None:
        """Writes what `compare --json` promises."""
        counts = {"good": len(self.good), "new": len(self.new)}
        document = {
            "format": FORMAT,
            "incidents": [incident.to_dict() for incident in self.incidents],
            "conclusive": self.conclusive,
            "runs": {**counts, "aligned": self.aligned, "tested": self.tested},
            "notes": self.notes,
            **({"read": self.read} if self.read else {}),
        }
        write_json(path, document)


def compare_runs(
    good: Sequence[Run],
    new: Sequence[Run],
    *,
    ignored: Iterable[str] = (),
    group_by: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """The runs must be `held`. Fields named in `ignored` may vary, wherever they are."""
    good, new = with_like_cases(good, new)
    result, names = Comparison(good, new), frozenset(ignored)
    same = align(good, new, names, group_by, progress)
    result.aligned, result.incidents = len(same.judged), incidents_in(same, new)
    rest = [at for at in range(len(new)) if at not in same.judged]
    if rest and (lost := lost_history(good, new)):
        # The runs are pieces of conversations, so any other difference may follow from that.
        result.incidents = [replace(lost, consequences=tuple(result.incidents))]
        result.tested = len(rest)
        return result
    # Where a model went another way, the calls that followed have no twin to be held against.
    unsure = not result.incidents and any(judged.doubted for judged in same.judged.values())
    chosen = list(range(len(new))) if unsure else rest
    if chosen:
        # It loads numpy, which `diagnose` would otherwise wait for on every start.
        from harness_lab.analysis.compare.other_cases import incidents_between

        others = [new[at] for at in chosen]
        found = incidents_between(good, others, group_by=group_by, ignored=names, progress=progress)
        result.tested = 0 if found is None else len(rest)
        _merge(result, (_placed(incident, chosen, new) for incident in found or ()))
    result.notes = list(_notes(result, same))
    unread = _unread((new[at] for at in same.judged), names)
    earlier = _unread((good[judged.good_run] for judged in same.judged.values()), names)
    if steps := unread | earlier:
        result.notes.append(
            f"Some of what these return cannot be compared: {', '.join(steps)}. "
            + ("Leave such a field out with --ignore." if unread else "Record the good runs again.")
        )
    result.unreadable = bool(unread)
    is_covered = (result.aligned + result.tested) * 2 >= len(new) > 0
    result.conclusive = bool(result.incidents) or (is_covered and not unread)
    return result


def align(
    good: Sequence[Run],
    new: Sequence[Run],
    ignored: frozenset[str],
    group_by: str | None = None,
    progress: Progress | None = None,
) -> SameCases:
    """Judges the new runs whose case the good runs have too."""
    stats = GoodRunStats(good, ignored)
    stats.unrecorded = _unrecorded(good, new) | _unrecorded(new, good)
    stats.unrecorded |= named_on_one_side(good, new)
    good_cases, new_cases = _shared_cases(good, new, group_by)
    total, done = sum(map(len, new_cases.values())), count(1)
    return SameCases(
        stats,
        new,
        good_cases,
        new_cases,
        lambda: progress(next(done), total) if progress else None,
    )


def _shared_cases(
    good: Sequence[Run], new: Sequence[Run], group_by: str | None
) -> tuple[_Cases, _Cases]:
    keys = [[case_of(run) for run in side] for side in (good, new)]
    tasks = [[task_of(run, group_by) for run in side] for side in (good, new)]
    known = set(keys[0])
    if not known.issuperset(keys[1]):
        # A step that rewrites the user's words makes another case of them when it changes.
        by_given = {as_first_given(run): key for run, key in zip(good, keys[0], strict=True)}
        by_given.pop(None, None)
        keys[1] = [
            key if key in known or not by_given else by_given.get(as_first_given(run), key)
            for run, key in zip(new, keys[1], strict=True)
        ]
    is_logged = any(isinstance(run.case, LoggedCase) for run in new)
    if is_logged and len(known.intersection(keys[1])) * 2 < len(set(keys[1])):
        # In logs of mostly other cases, two tasks that open alike do so by chance.
        keys = [list(map(str.__add__, *side)) for side in zip(keys, tasks, strict=True)]
    sides: tuple[_Cases, _Cases] = defaultdict(list), defaultdict(list)
    for cases, side in zip(sides, keys, strict=True):
        for at, key in enumerate(side):
            cases[key].append(at)
    return sides[0], {key: runs for key, runs in sides[1].items() if key in sides[0]}


def _unrecorded(side: Sequence[Run], other: Sequence[Run]) -> frozenset[str]:
    """The other side's derived steps, where what recorded this side derived none."""
    if any(call.origin == "derived" for run in side for call in run.trace):
        return frozenset()
    known = {call.step for run in side for call in run.trace}
    derived = {call.step for run in other for call in run.trace if call.origin == "derived"}
    return frozenset(derived - known)


def _placed(incident: Incident, positions: list[int], new: Sequence[Run]) -> Incident:
    examples = tuple(replace(e, run=positions[e.run]) for e in incident.examples)
    calls = (c for e in examples for c in new[e.run].trace if c.step == incident.step)
    return replace(
        incident,
        examples=examples,
        source=incident.source or next((call.source for call in calls), None),
        consequences=tuple(_placed(each, positions, new) for each in incident.consequences),
    )


def _merge(result: Comparison, found: Iterable[Incident]) -> None:
    """The aligned runs know better what caused what."""
    aligned = list(result.incidents)
    followed = {(c.layer, c.step) for incident in aligned for c in incident.consequences}
    for incident in found:
        twin = next((i for i in aligned if i.layer == incident.layer), None)
        if twin is None:
            if (incident.layer, incident.step) not in followed:
                result.incidents.append(incident)
        elif twin.step == incident.step and twin in result.incidents:
            both = replace(twin, runs=twin.runs + incident.runs, of=twin.of + incident.of)
            result.incidents[result.incidents.index(twin)] = both


def _notes(result: Comparison, same: SameCases) -> Iterator[str]:
    if left := len(result.new) - result.aligned - result.tested:
        yield (
            f"{left} new runs have no good run of their case, and are of too few tasks to test. "
            "Add runs, or say what a task is with --group-by."
        )
    if result.incidents:
        return
    doubted = [judged.doubted for judged in same.judged.values() if judged.doubted]
    if crashes := sum(any(c.signature.manner == "raises" for c in found) for found in doubted):
        yield f"{crashes} new runs raise where their good run did not, too few to rule out chance."
    if doubted and not same.repeated:
        yield (
            f"{len(doubted)} runs differ in ways that a model which varies could explain. "
            "Record each good case several times to tell."
        )


def _unread(runs: Iterable[Run], ignored: frozenset[str]) -> dict[str, None]:
    return dict.fromkeys(step for run in runs for step in unreadable_steps(run, ignored))
