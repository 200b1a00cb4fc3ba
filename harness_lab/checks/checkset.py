"""Checks added from outside the code: everything that `checks=` takes."""

import difflib
import os
import warnings
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from harness_lab.checks.overriding import without_overridden
from harness_lab.checks.settings import compile_settings
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.records.check import Check, RunCheck, run_check
from harness_lab.core.records.run import Run
from harness_lab.core.records.step import Step
from harness_lab.core.values.describe import brief

# Rules are imported on first use, since they need pydantic and a schema validator.
if TYPE_CHECKING:
    from harness_lab.checks.rules.rule_set import RuleSet

# How alike two names are, by difflib, when one is a slip for the other.
_MISSPELT = 0.8

StepEdit = Callable[[Step], Step]


class CheckSet:
    """Edits that each step gets before it runs, and the checks on the whole run."""

    def __init__(
        self,
        edits: tuple[StepEdit, ...] = (),
        run_checks: tuple[RunCheck, ...] = (),
        named_steps: tuple[str, ...] = (),
        files: tuple[tuple[str, tuple[str, ...]], ...] = (),
        given: tuple[RunCheck, ...] | None = None,
    ) -> None:
        self.edits = edits
        self.run_checks = run_checks
        # Names that a mapping used, so that a bench can refuse a misspelt one.
        self.named_steps = named_steps
        # Each checks file with its steps, of which a bench must have at least one.
        self.files = files
        # The run checks that it was made from, with those that another of the same name replaced.
        self._given = run_checks if given is None else given
        self._resolved: dict[str, tuple[Step, Step]] = {}

    @classmethod
    def of(cls, checks: Any) -> "CheckSet":
        if isinstance(checks, CheckSet):
            return checks
        if checks is None:
            return _NO_CHECKS
        parts = list(_parts_of(checks))
        if len(parts) == 1:
            return parts[0]
        return cls(
            tuple(edit for part in parts for edit in part.edits),
            without_overridden(check for part in parts for check in part.run_checks),
            tuple(name for part in parts for name in part.named_steps),
            tuple(file for part in parts for file in part.files),
            tuple(check for part in parts for check in part._given),
        )

    def refuse_unmatched_files(self, called_steps: Iterable[str]) -> None:
        """Takes no more names than it needs, so they may come from runs that are made on demand."""
        unmatched = list(self.files)
        seen: dict[str, None] = {}
        for name in called_steps if unmatched else ():
            seen[name] = None
            unmatched = [(source, steps) for source, steps in unmatched if name not in steps]
            if not unmatched:
                return
        for source, steps in unmatched:
            raise UsageError(
                f"{source} would check nothing: it is for the steps {brief(list(steps), 120)}, "
                f"and this harness calls {brief(list(seen), 120)}"
            )

    def misspelt_step(self, called: Collection[str], declared: Iterable[str]) -> UsageError | None:
        """A step of another bench may have the misspelt name, so being declared proves nothing.

        With `called` not yet complete, the error only says that more runs must be looked at.
        """
        others = [name for name in declared if name not in self.named_steps]
        for name in self.named_steps:
            if name not in called and difflib.get_close_matches(name, others, 1, _MISSPELT):
                return unknown_name("step", name, called)
        return None

    def includes(self, other: "CheckSet") -> bool:
        """Whether it was put together from `other`, and perhaps more."""
        mine = set(map(id, (*self.edits, *self._given)))
        return mine.issuperset(map(id, (*other.edits, *other.run_checks)))

    def warn_if_idle(self, run: Run, declared: Container[str]) -> None:
        """Says so where checks were given and could not have failed on this run."""
        if not (self.edits or self.named_steps) or run.error is not None:
            return
        called = {call.step for call in run.trace}
        # One run need not take every branch, so long as some check applied.
        excused = declared if called.intersection(self.named_steps) else ()
        idle = [name for name in self.named_steps if name not in called and name not in excused]
        if not called:
            advice = "mark the harness's functions with @hl.layer"
            warnings.warn(
                f"no step was seen in this run, so no step was checked; {advice}", stacklevel=4
            )
        elif idle:
            warn_of_uncalled(idle, "this run")

    def resolve(self, declared: Step) -> Step:
        if not self.edits:
            return declared
        known = self._resolved.get(declared.name)
        if known is None or known[0] is not declared:
            step = declared
            for edit in self.edits:
                step = edit(step)
            known = self._resolved[declared.name] = (declared, step)
        return known[1]


_NO_CHECKS = CheckSet()


def warn_of_uncalled(steps: list[str], caller: str) -> None:
    """For steps that have checks and were never called."""
    names = ", ".join(map(repr, steps))
    warnings.warn(
        f"the checks for {names} applied to nothing: {caller} calls no such step", stacklevel=5
    )


def checks_from(rule_set: "RuleSet", file: str | None = None) -> CheckSet:
    """Learned rules as checks. Those of a `file` may not pass in silence if they match no step."""
    from harness_lab.checks.rules.apply import AppliedRules
    from harness_lab.checks.rules.kinds.stock import stock_run_checks

    applied = AppliedRules(rule_set, file)
    on_runs = applied.run_check, *stock_run_checks(rule_set)
    files = ((file, tuple(rule_set)),) if file else ()
    return CheckSet((applied.with_rules,), on_runs, files=files)


def learned(step: str, entry: dict[str, Any], /) -> CheckSet:
    """One step's entry of a checks file, written in code, for `checks=`."""
    from harness_lab.checks.rules.file import from_document

    checks = checks_from(from_document({"steps": {step: entry}}, "learned()"))
    return CheckSet(checks.edits, checks.run_checks, named_steps=(step,))


def _read_checks(path: str | os.PathLike[str]) -> CheckSet:
    """An unchanged file is read and compiled once, however many runs use it."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _compile(os.fspath(path), version)


@lru_cache(maxsize=16)
def _compile(path: str, _version: tuple[int, ...]) -> CheckSet:
    from harness_lab.checks.rules.file import read_rules

    return checks_from(read_rules(path), path)


def _parts_of(checks: Any) -> Iterator[CheckSet]:
    if isinstance(checks, list | tuple):
        yield from map(CheckSet.of, checks)
    elif isinstance(checks, str | os.PathLike):
        yield _read_checks(checks)
    elif isinstance(checks, Mapping):
        yield _from_mapping(checks)
    elif isinstance(checks, RunCheck):
        yield CheckSet(run_checks=(checks,), named_steps=checks.named_steps)
    elif isinstance(checks, Check):
        raise UsageError(f"{checks.rule} checks one step: checks={{STEP: {{'contract': ...}}}}")
    elif callable(checks):
        yield CheckSet(run_checks=(run_check(None)(checks),))
    else:
        raise UsageError(
            f"checks takes a file, a mapping by step, a run check or a list, not {brief(checks)}"
        )


def _from_mapping(by_step: Mapping[str, Any]) -> CheckSet:
    for name, keywords in by_step.items():
        if not isinstance(keywords, Mapping):
            raise UsageError(f"checks[{name!r}] must hold keywords, as in {{'contract': ...}}")
    settings = {name: compile_settings(keywords) for name, keywords in by_step.items()}

    def add_checks(step: Step) -> Step:
        return step.extended(settings[step.name]) if step.name in settings else step

    return CheckSet(edits=(add_checks,), named_steps=tuple(settings))
