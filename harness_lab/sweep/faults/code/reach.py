"""Finds out which places each step reaches on a clean run, and picks the mutants there."""

import ast
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.util import decode_source
from pathlib import Path

from harness_lab.core.errors import UsageError
from harness_lab.core.files.revisions import commit_of, git, hunks
from harness_lab.runtime.recorder import LiveCall
from harness_lab.runtime.scope import current_scope
from harness_lab.sweep.faults.code.source import Mutant, Source
from harness_lab.sweep.faults.code.switches import probing, users_program

# The step, and the layer, of a recorded program's code that runs inside no step.
OUTSIDE_STEPS = "program"


def changed_lines(texts: Mapping[str, str], revision: str) -> dict[str, set[int]]:
    """By file, from 1. A file that the revision lacks is all new, also an untracked one.

    A file outside the repositories that know the revision has none.
    """
    paths = {file: Path(file).resolve() for file in texts}
    commits = {folder: commit_of(folder, revision) for folder in {p.parent for p in paths.values()}}
    if commits and not any(commits.values()):
        raise UsageError(f"{revision!r} is no git revision of the steps' code in {min(commits)}")
    changed: dict[str, set[int]] = {file: set() for file in texts}
    for file, path in paths.items():
        if commit := commits[path.parent]:
            before = git(path.parent, "cat-file", "blob", f"{commit}:./{path.name}")
            old, new = decode_source(before).split("\n"), texts[file].split("\n")
            changed[file] = {at + 1 for _, added in hunks(old, new) for at in added}
    return changed


class Places:
    """For each step, the places that it reaches, as a file and a number in its `Source`."""

    def __init__(
        self,
        places: dict[str, set[tuple[str, int]]],
        sources: Iterable[Source],
        changed_since: str | None = None,
    ) -> None:
        self._places, self._sources = places, {source.file: source for source in sources}
        self._lines = None
        if changed_since is not None:
            files = {file for own in places.values() for file, _ in own}
            self._lines = changed_lines({f: self._sources[f].text for f in files}, changed_since)

    @property
    def has_any_outside_steps(self) -> bool:
        return OUTSIDE_STEPS in self._places

    def mutants(self, step: str, kind: str, seed: int) -> Iterator[Mutant]:
        """One for each place. The seed picks the variant, whatever line the code stands on."""
        for file, place in sorted(self._places.get(step, ())):
            source = self._sources[file]
            node = source.places[place].node
            lines = range(node.lineno, node.end_lineno + 1)
            is_wanted = self._lines is None or not self._lines[file].isdisjoint(lines)
            if is_wanted and (slips := source.slips_at(place, kind)):
                draw = zlib.crc32(f"{seed}/{ast.unparse(node)}".encode())
                variants = self._variants_of(len(slips))
                yield source.mutant(place, kind, variants[(draw >> 8) % len(variants)])

    def _variants_of(self, count: int) -> range:
        return range(count)


class Reach(Places):
    """What one clean run executed. A place belongs to the innermost step that was running."""

    def __init__(self, clean_run: Callable[[], object], changed_since: str | None = None) -> None:
        self.ticks = 0
        self._files: set[str] = set()
        self._places = defaultdict(set)
        program = users_program()
        with probing(program, self):
            start = time.monotonic()
            clean_run()
            self.seconds = time.monotonic() - start
        self.program = {each: found for each, found in program.items() if each.file in self._files}
        super().__init__(self._places, self.program, changed_since)

    def turn(self, file: str, place: int) -> bool:
        self._files.add(file)
        call = current_scope.get()
        if isinstance(call, LiveCall) and not call.stand_in:
            self._places[call.step].add((file, place))
        return False

    def tick(self) -> None:
        self.ticks += 1
