"""What a bench is made of, as a plain value. The engine and sweeps work on this."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.records.run import Run
from harness_lab.core.values.places import users_code
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import BARE, Mode
from harness_lab.sweep.engine.harness import Harness
from harness_lab.sweep.engine.options import Coverage, Names, modes_in, names_in
from harness_lab.sweep.engine.plan import Fault
from harness_lab.sweep.engine.trial import PreparedCase, prepare_case


@dataclass(frozen=True, slots=True)
class BenchDefinition:
    """What a bench is made of, as a plain value.

    `cases` is a list, or a function from seed to case. No `faults` means the default ones.
    """

    harness: Harness
    cases: Sequence[Any] | Callable[[int], Any]
    faults: tuple[Fault, ...] | None
    seed: int
    notes: tuple[str, ...]
    strategy: Any = None
    # Whether it makes costly steps as it runs, which no declaration shows beforehand.
    makes_costly_steps: bool = False

    def coverage(
        self,
        seeds: int = 1,
        seed: int | None = None,
        modes: str | Iterable[str | Mode] | None = None,
        layers: Names = None,
        faults: Names = None,
        persistence: str = "persistent",
        changed: str | None = None,
        **limits: int | None,
    ) -> Coverage:
        """A sweep's options as users give them, checked, with this bench's seed as the default."""
        first = self.seed if seed is None else seed
        return Coverage(
            modes_in(modes or self.harness.default_modes),
            first,
            seeds,
            names_in(layers),
            names_in(faults),
            persistence,
            changed,
            **limits,
        )

    def seeds_and_cases(self, coverage: Coverage) -> Iterator[tuple[int, int]]:
        """Each (seed, case) of a sweep. A generated case is numbered by its seed."""
        for seed in range(coverage.seed, coverage.seed + coverage.seeds):
            for index in [seed] if callable(self.cases) else range(len(self.cases)):
                yield seed, index

    def case(self, index: int) -> Any:
        """The listed case at this position, or the one generated from this seed."""
        if callable(self.cases):
            failure = f"the bench's cases function failed for seed {index}"
            return users_code(partial(self.cases, index), failure)
        if not 0 <= index < len(self.cases):
            raise UsageError(f"no case {index}; the bench has cases 0 to {len(self.cases) - 1}")
        return self.cases[index]

    def other_case(self, index: int) -> Snapshot | None:
        """The case before this one, or after the first. None if the bench has only one."""
        if not callable(self.cases) and len(self.cases) < 2:
            return None
        return Snapshot(self.case(index - 1 if index else 1))

    def prepare(
        self, faults: tuple[Fault, ...], coverage: Coverage, seed: int, index: int
    ) -> PreparedCase:
        """Does the clean runs of one case, and plans its trials."""
        other = partial(self.other_case, index)
        return prepare_case(self.harness, self.case(index), faults, coverage, seed, index, other)

    def runs(self, coverage: Coverage, mode: Mode) -> Iterator[Run]:
        """A run with no fault for each seed and case."""
        for seed, index in self.seeds_and_cases(coverage):
            self.harness.meter.start_case(seed, case := self.case(index))
            yield self.harness.run(Snapshot(case), mode)

    def unknown_name_error(
        self, faults: Sequence[Fault], coverage: Coverage, layer_of: Mapping[str, str]
    ) -> UsageError | None:
        """A misspelt layer or step would otherwise drop its trials or checks without a word."""
        steps, layers = list(layer_of), list(layer_of.values())
        for what, names, known in (
            ("layer", coverage.layers, layers),
            ("step or layer", [f.step for f in faults if f.step is not None], layers + steps),
            ("step", self.harness.checks.named_steps, steps),
        ):
            for name in names:
                if name not in known:
                    return unknown_name(what, name, known)
        return None

    def refuse_unknown_names(self, faults: Sequence[Fault], coverage: Coverage) -> None:
        """Steps may be declared while the harness runs, so this looks there before it raises."""
        runs, checks = self.runs(coverage, BARE), self.harness.checks
        while (error := self.unknown_name_error(faults, coverage, declared_layers)) is not None:
            if next(runs, None) is None:
                raise error
        calls = (call for run in self.runs(coverage, BARE) for call in run.trace)
        self.harness.checks.refuse_unmatched_files(call.step for call in calls)
        called: set[str] = set()
        for run in self.runs(coverage, BARE) if checks.misspelt_step((), declared_layers) else ():
            called.update(call.step for call in run.trace)
            if checks.misspelt_step(called, declared_layers) is None:
                return
        if error := checks.misspelt_step(called, called):
            raise error
