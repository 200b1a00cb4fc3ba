"""Chooses the injection points for one case, from what its steps produced on a healthy run."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

from harness_lab.core.errors import UsageError
from harness_lab.core.records.step import Step
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.describe import brief, describe_error
from harness_lab.core.values.paths import parse_path
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.faults.catalogue import asks_for_code, operators_for
from harness_lab.sweep.faults.code.reach import OUTSIDE_STEPS, Places
from harness_lab.sweep.faults.damage import (
    Damage,
    FixedField,
    GrowingDamage,
    apply_operator,
    has_no_site,
)
from harness_lab.sweep.faults.injection import InjectionPoint
from harness_lab.sweep.faults.model import CODE, FAULT_CLASSES, FaultContext
from harness_lab.sweep.faults.wire_sites import fits


@dataclass(frozen=True, slots=True)
class Fault:
    """A chosen injection point, for `Bench(faults=[...])`.

    step: the name of a step, or of a layer for all its steps, or None for every step.
    operator: the name of an operator, or a fault class for all of its operators that apply.
    call: hit only this call of the step, from 0. That makes the fault transient.
    path: hit only this part of the output, written like `$.rows[0].price`.
    magnitude: the size of the damage, for operators that have one; 0.1 changes a number by 10%.
    mutant: only this code fault, by the name that a sweep gave it.
    """

    step: str | None
    operator: str
    _: KW_ONLY
    call: int | None = None
    path: str | None = None
    magnitude: float | None = None
    mutant: str | None = None

    def __post_init__(self) -> None:
        if not asks_for_code([self.operator]):
            if self.mutant is not None:
                raise UsageError(f"mutant names a code fault, and {self.operator!r} is none")
        elif (self.call, self.path, self.magnitude) != (None, None, None):
            raise UsageError("a code fault hits every call, and has no call, path or magnitude")
        if self.path is not None:
            parse_path(self.path)
        if self.call is not None and not (isinstance(self.call, int) and self.call >= 0):
            raise UsageError(f"call counts from 0, so it cannot be {self.call!r}")
        size = self.magnitude
        if size is not None and not (isinstance(size, int | float) and math.isfinite(size)):
            raise UsageError(f"magnitude is a share, such as 0.1, not {size!r}")

    @property
    def is_exact(self) -> bool:
        """Whether it names a step or layer and a single operator, not a class of them."""
        return self.step is not None and self.operator not in (*FAULT_CLASSES, "all")


def as_fault(given: Any) -> Fault:
    if isinstance(given, Fault):
        return given
    if isinstance(given, str):
        return Fault(None, given)
    try:
        return Fault(**given) if isinstance(given, Mapping) else Fault(*given)
    except TypeError:
        raise UsageError(f"a fault is hl.Fault(step, operator), not {brief(given)}") from None


def wanted_faults(own: Sequence[Fault] | None, asked: Sequence[str]) -> tuple[Fault, ...]:
    """Narrows a bench's own list by `asked`. `all`, or an operator not on it, goes past it."""
    if own is None or "all" in asked:
        return tuple(Fault(None, name) for name in asked or ("all",))
    if not asked:
        return tuple(own)
    wanted: list[Fault] = []
    for name in asked:
        listed = [narrowed for fault in own if (narrowed := _narrowed(fault, name))]
        wanted += listed if listed or name in FAULT_CLASSES else [Fault(None, name)]
    return tuple(wanted)


def _narrowed(fault: Fault, name: str) -> Fault | None:
    has, asked = ({op.name for op in operators_for(n)} for n in (fault.operator, name))
    if has <= asked:
        return fault
    return replace(fault, operator=name) if asked <= has else None


def plan_case(
    trace: Trace,
    faults: Iterable[Fault],
    coverage: Coverage,
    seed: int,
    case: int,
    foreign: Mapping[str, Sequence[Snapshot]] | None = None,
    reach: Places | None = None,
) -> list[InjectionPoint]:
    """In a fixed order: persistent before transient, then by step, class and operator as asked.

    Code faults are planned only with the `reach` of the clean run.
    """
    steps = steps_in(trace)
    points: dict[InjectionPoint, None] = {}
    for fault in faults:
        aimed = _aimed_at(fault.step, steps)
        if reach and reach.has_any_outside_steps and fault.step is None:
            aimed.append((OUTSIDE_STEPS, OUTSIDE_STEPS))
        for name, layer in aimed:
            if not coverage.layers or layer in coverage.layers:
                calls = trace.of_step(name)
                for point in _points_for(fault, layer, name, f"{seed}/{case}"):
                    if point.operator.borrows and foreign:
                        point = replace(point, foreign=foreign.get(name, ()))
                    if point.operator.fault == CODE:
                        found = _mutants(point, fault, reach)
                    else:
                        found = _timings(point, fault, steps.get(name), calls, coverage.persistence)
                    points.update(dict.fromkeys(found))
    order = {name: position for position, name in enumerate(_in_stable_order(trace))}
    return sorted(points, key=lambda p: (p.call is not None, order.get(p.step, len(order))))


def _in_stable_order(trace: Trace) -> list[str]:
    """By first call, except that steps which overlap, and so may start in any order, go by name."""
    groups: list[set[str]] = []
    busy_until = -1
    for call in trace:
        if call.started > busy_until:
            groups.append(set())
        groups[-1].add(call.step)
        busy_until = max(busy_until, call.finished or call.started)
    return list(dict.fromkeys(name for group in groups for name in sorted(group)))


def _aimed_at(target: str | None, steps: Mapping[str, Step]) -> list[tuple[str, str]]:
    if target is not None and target in steps:
        return [(target, steps[target].layer)]
    called = [(name, step.layer) for name, step in steps.items() if target in (None, step.layer)]
    if not called and target is not None and target in declared_layers:
        return [(target, declared_layers[target])]
    return called


def _points_for(fault: Fault, layer: str, step: str, salt: str) -> Iterator[InjectionPoint]:
    path = None if fault.path is None else parse_path(fault.path)
    for operator in operators_for(fault.operator):
        # Not `hash`, which differs from one process to the next.
        seed = zlib.crc32(f"{salt}/{step}/{operator.name}".encode(errors="replace"))
        yield InjectionPoint(layer, step, operator, seed, fault.call, path, fault.magnitude)


def _mutants(point: InjectionPoint, fault: Fault, reach: Places | None) -> Iterator[InjectionPoint]:
    for mutant in reach.mutants(point.step, point.operator.name, point.seed) if reach else ():
        if fault.mutant in (None, mutant.name):
            yield replace(point, mutant=mutant)


def _timings(
    point: InjectionPoint, fault: Fault, step: Step | None, calls: list[Call], persistence: str
) -> Iterator[InjectionPoint]:
    """A point named exactly is tried regardless; others only where there is something to act on."""
    if step is not None and not fits(point.operator, step):
        return
    if point.call is not None:
        aimed = [call for call in calls if call.index == point.call]
        if fault.is_exact or first_effect(point, step, aimed, calls):
            yield point
        return
    if fault.is_exact and persistence == "persistent" and len(calls) < 2:
        yield point
        return
    start = point.seed % len(calls) if calls else 0
    effect = first_effect(point, step, calls[start:] + calls[:start], calls)
    if effect is None and not fault.is_exact:
        return
    if persistence != "transient":
        yield _with_habit(point, effect) if effect and len(calls) > 1 else point
    if persistence != "persistent":
        yield replace(point, call=effect.call.index if effect else 0)


class Effect(NamedTuple):
    """What a fault would do to one call of the clean run; no `damage` where it skips the body."""

    call: Call
    damage: Damage | None


def _with_habit(point: InjectionPoint, effect: Effect) -> InjectionPoint:
    operator, damage = point.operator, effect.damage
    if damage is None or operator.whole or operator.outermost or point.path is not None:
        return point
    return replace(point, fixed_field=FixedField.at(effect.call.as_sent.result.read(), damage.path))


def first_effect(
    point: InjectionPoint, step: Step | None, candidates: Iterable[Call], calls: list[Call]
) -> Effect | None:
    """Tries the operator on what the candidates returned. `calls` are all those of the step."""
    operator = point.operator
    if operator.skips_body or operator.scored_when_run:
        return None if point.path else next((Effect(call, None) for call in candidates), None)
    samples = [call.as_sent.result for call in calls if call.succeeded]
    history = GrowingDamage()
    for call in candidates:
        # A stream that its reader steers cannot be read ahead and damaged.
        if step is None or not call.succeeded or getattr(call, "steered", False):
            continue
        before = calls[: call.index] if operator.remembers else ()
        earlier = [other.as_sent.result for other in before if other.succeeded]
        args, kwargs = call.as_sent.inputs.read() if operator.whole else ((), {})
        context = FaultContext(
            step, point.seed, args, kwargs, earlier, samples, point.magnitude, point.foreign
        )
        try:
            output = call.as_sent.result.read()
            if not (step.shares_values and type(output) is list):
                damage = apply_operator(operator, output, context, point.path)
            elif has_no_site(operator, output):
                continue
            else:
                damage = history.damage(operator, output, context, point.path)
        except Exception as error:
            raise UsageError(
                f"operator {operator.name!r} fails on the output of {point.step!r}: "
                f"{describe_error(error)}"
            ) from error
        if damage is not None:
            return Effect(call, damage)
    return None
