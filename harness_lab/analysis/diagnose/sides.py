"""Gathers the runs of the two sides of a comparison."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness_lab.adapters.watching.runs import RecordedRun
from harness_lab.analysis.compare.cases import is_program
from harness_lab.analysis.compare.comparison import Progress
from harness_lab.analysis.compare.held import held
from harness_lab.analysis.diagnose.sources import REPEATS, runs_in
from harness_lab.analysis.targets import AnyTarget, is_log
from harness_lab.chat.logs.tally import Tally
from harness_lab.chat.logs.traces import as_stored
from harness_lab.chat.tasks import LoggedCase, case_of
from harness_lab.core.errors import UsageError
from harness_lab.core.records.run import Run
from harness_lab.runtime.modes import BARE, Mode
from harness_lab.runtime.recorder import LiveCall

_MOST_CASES_UNASKED = 200


class Sides(NamedTuple):
    """`tallies` has what was read for `good` and for `new`, where that side is a log."""

    good: list[Run]
    new: list[Run]
    tallies: dict[str, Tally]
    # Whether a bench was told to generate only some of the recorded cases.
    is_a_choice: bool = False


def comparable(run: Run) -> Run:
    """A live run as it would come back from a file, so that either can stand on each side."""
    if isinstance(run, RecordedRun):
        return held(run)
    is_live = not isinstance(run.case, LoggedCase) and any(
        type(c) is LiveCall for c in run.trace[:1]
    )
    return held(as_stored(run) if is_live or not run.trace else run)


def both_sides_of(
    good: AnyTarget,
    new: AnyTarget,
    mode: Mode,
    seed: int | None,
    seeds: int | None,
    progress: Progress | None,
) -> Sides:
    """Without `seeds`, a bench generates as many cases as were recorded on the other side."""
    read = 0
    targets, tallies = {"good": good, "new": new}, dict[str, Tally]()

    def runs_of(name: str, seeds: int, repeats: int) -> Iterator[Run]:
        nonlocal read
        target = targets[name]
        reading = BARE if is_log(target) else mode
        source = runs_in(
            target, reading, seed=seed, seeds=seeds, repeats=repeats, with_programs=True
        )
        if source.tally is not None:
            tallies[name] = source.tally
        expected = read + seeds * repeats
        for case in source.cases:
            read += 1
            if progress is not None:
                progress(read, max(read, expected))
            if (
                case.has_content
                or is_program(case.run)
                or (case.run.case is not None and not is_log(target))
            ):
                yield comparable(case.run)

    def side(name: str, other: Iterable[Run], repeats: int) -> list[Run]:
        recorded = {
            case_of(run)
            for run in other
            if not isinstance(run.case, LoggedCase) and not is_program(run)
        }
        cases = seeds or min(len(recorded), _MOST_CASES_UNASKED) or 1
        if runs := list(runs_of(name, cases, repeats)):
            return runs
        omissions = tallies[name].omissions() if name in tallies else []
        reason = f"{targets[name]}: no run in it has any content to compare"
        raise UsageError(". ".join([reason, *omissions]))

    if is_log(new) and not is_log(good):
        after = side("new", (), 1)
        return Sides(side("good", after, REPEATS), after, tallies)
    before = side("good", (), REPEATS)
    # Repeats show what varies by itself. Where the good runs have none, the new ones must.
    is_repeated = is_log(new) or len(set(map(case_of, before))) < len(before)
    is_cut = (
        seeds is not None
        or seed is not None
        or len(set(map(case_of, before))) > _MOST_CASES_UNASKED
    )
    after = side("new", before, 1 if is_repeated else 2)
    return Sides(before, after, tallies, is_cut and not is_log(new))
