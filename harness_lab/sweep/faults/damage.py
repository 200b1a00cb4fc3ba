"""Applies an operator to a value: picks the part, and rebuilds the value around it."""

import copy
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from harness_lab.chat.history import History
from harness_lab.chat.messages import role_of
from harness_lab.core.values.compare import same
from harness_lab.core.values.parts import children_of, fields_of, part_at, replace_part, walk
from harness_lab.core.values.paths import Path
from harness_lab.core.values.redaction import withhold_secrets_in
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.sweep.faults.model import REMOVED, USERS_OWN, FaultContext, Operator
from harness_lab.sweep.faults.shapes import opened, through_json

Site = tuple[Path, Any]
T = TypeVar("T")
# In a history of more messages, a fault of the whole list picks its place anew each time that the
# history has doubled, and not on every turn.
LONG_HISTORY = 256


class Damage(NamedTuple):
    value: Any
    path: Path


class FixedField(NamedTuple):
    """The field that a persistent fault keeps to from call to call, as a bug does.

    A fresh pick on every call would sooner or later land on a part that is easy to check.
    """

    path: Path
    # For each key of the path, the role of the message there: a tool's text is not the user's.
    roles: tuple[str | None, ...]

    @classmethod
    def at(cls, value: Any, path: Path) -> "FixedField":
        parts = (part_at(value, path[: depth + 1]) for depth in range(len(path)))
        return cls(path, tuple(map(role_of, parts)))


Aim = Path | FixedField | None


def apply_operator(
    operator: Operator, value: Any, context: FaultContext, aim: Aim = None
) -> Damage | None:
    """None when there is nothing to act on.

    Without an aim, the fault's seed picks among all the parts that the operator can act on, so
    that none is favoured for being easy to check. A path to a part that it cannot act on leaves
    the pick among the parts inside.
    """
    withhold_secrets_in(value)
    return _first_damage(operator, value, context, aim)


def _first_damage(operator: Operator, value: Any, context: FaultContext, aim: Aim) -> Damage | None:
    for site, part in _candidates(operator, value, context.seed, aim):
        try:
            if damage := _damage_at(operator, value, site, part, context):
                return damage
        except (TypeError, ValueError, LookupError, AttributeError):
            # A value that cannot be printed or rebuilt must not end the sweep of a whole bench.
            if operator.family == USERS_OWN:
                raise
    return None


class Search:
    """Remembers where one fault last acted, since every mode of a sweep meets the same output."""

    _last: tuple[Snapshot, Damage] | None = None
    _last_text: tuple[str, Damage | None] | None = None

    def damage_text(
        self, operator: Operator, text: str, context: FaultContext, aim: Aim
    ) -> Damage | None:
        """Instructions come again on every turn."""
        if (last := self._last_text) is not None and last[0] == text:
            return last[1]
        damage = apply_operator(operator, text, context, aim)
        if operator.family != USERS_OWN and (damage is None or type(damage.value) is str):
            self._last_text = text, damage
        return damage

    def damage(self, operator: Operator, value: Any, context: FaultContext) -> Damage | None:
        now = Snapshot([value])
        if self._last is not None and self._last[0].identical_to(now):
            known = self._last[1]
            # Anything but text may have been changed by the harness since, so it is made anew.
            if type(known.value) is str:
                return known
            return _damage_at(operator, value, known.path, part_at(value, known.path), context)
        damage = apply_operator(operator, value, context)
        self._last = damage and (now, damage)
        return damage


class GrowingDamage:
    """Damages a history that grows from call to call and that nobody changes.

    Where the damage lies in messages that have not changed, it is carried along.
    """

    _last: tuple[History, Damage | None] | None = None
    _chosen_at = 0

    def damage(
        self,
        operator: Operator,
        value: list[Any],
        context: FaultContext,
        aim: Aim,
        habit: FixedField | None = None,
    ) -> Damage | None:
        history, (before, known) = History.of(value), self._last or (None, None)
        new = value[len(before) :] if before and history.continues(before) else None
        if new is not None or not (before and before.continues(history)):
            withhold_secrets_in(value if new is None else new)
        if new is not None and known and self._stays(operator, known, habit, len(value)):
            damage: Damage | None = Damage(known.value + new, known.path)
        else:
            damage, self._chosen_at = _first_damage(operator, value, context, aim), len(value)
        self._last = history, None if operator.family == USERS_OWN else damage
        return damage

    def _stays(
        self, operator: Operator, known: Damage, habit: FixedField | None, size: int
    ) -> bool:
        if known.path:
            # The fixed field is tried first.
            return habit is not None and known.path == habit.path
        # To pick anew on every turn would take time with the square of the length.
        edits_the_list = type(known.value) is list and not operator.depends_on_call
        return edits_the_list and LONG_HISTORY < size < 2 * self._chosen_at


def _damage_at(
    operator: Operator, value: Any, site: Path, part: Any, context: FaultContext
) -> Damage | None:
    damaged = operator.damage(part, context)
    if damaged is not REMOVED:
        return None if same(part, damaged) else Damage(replace_part(value, site, damaged), site)
    smaller = _without_field(value, site, context)
    return None if smaller is None else Damage(smaller, site)


def sites_of(operator: Operator, value: Any) -> list[Site]:
    """The parts that the operator may be able to act on, outermost first."""
    if operator.whole:
        return [((), value)] if operator.acts_on(value) else []
    parts = _fields_in(value) if operator.on_fields else walk(value)
    acts_on = operator.acts_on
    if operator.outermost:
        return next(([site] for site in parts if acts_on(site[1])), [])
    return [site for site in parts if acts_on(site[1])]


def has_no_site(operator: Operator, value: list[Any]) -> bool:
    """For a history that nobody changes. False proves nothing."""
    if operator.whole or (not operator.on_fields and operator.acts_on(value)):
        return False
    # By operator, how many of the conversation's first messages hold no site.
    clear: dict[Callable[..., Any], int] = History.of(value).note(has_no_site, dict)
    if any(sites_of(operator, item) for item in value[clear.get(operator.damage, 0) :]):
        return False
    clear[operator.damage] = max(clear.get(operator.damage, 0), len(value))
    return True


def _candidates(operator: Operator, value: Any, seed: int, aim: Aim) -> Iterable[Site]:
    if operator.whole:
        return () if aim else sites_of(operator, value)
    if aim is None:
        return _from_seed(sites_of(operator, value), seed)
    if isinstance(aim, FixedField):
        return (site for site in _like(aim, value, seed) if operator.acts_on(site[1]))
    return _aimed(operator, value, seed, aim)


def _like(fixed: FixedField, value: Any, seed: int, path: Path = ()) -> Iterator[Site]:
    """The fixed field itself first, then the same field of other items."""
    if len(path) == len(fixed.path):
        yield path, value
        return
    key, role = fixed.path[len(path)], fixed.roles[len(path)]
    for each, child in _own_then_others(key, value, seed):
        if role_of(child) == role:
            yield from _like(fixed, child, seed, (*path, each))


def _own_then_others(key: Any, value: Any, seed: int) -> Iterator[tuple[Any, Any]]:
    if type(value) is list and type(key) is int:
        # A history is long, and its first few items mostly settle the search.
        others = list(range(len(value)))
        own = [others.pop(key)] if 0 <= key < len(value) else []
        return ((at, value[at]) for at in chain(own, _from_seed(others, seed)))
    children = dict(children_of(value))
    keys = [key] if key in children else []
    if isinstance(key, int):
        keys += _from_seed([k for k in children if isinstance(k, int) and k != key], seed)
    return ((each, children[each]) for each in keys)


def _aimed(operator: Operator, value: Any, seed: int, path: Path) -> Iterator[Site]:
    try:
        part = part_at(value, path)
    except LookupError:
        return
    if operator.acts_on(part) and (not operator.on_fields or _is_field(value, path)):
        yield path, part
    inside = [((*path, *site), inner) for site, inner in sites_of(operator, part) if site]
    yield from _from_seed(inside, seed)


def _from_seed(sites: list[T], seed: int) -> list[T]:
    first = seed % len(sites) if sites else 0
    return sites[first:] + sites[:first]


def _is_field(value: Any, path: Path) -> bool:
    return bool(path) and fields_of(opened(part_at(value, path[:-1]))) is not None


def _fields_in(value: Any) -> Iterator[Site]:
    for path, part in walk(value):
        for key, inner in (fields_of(opened(part)) or {}).items():
            yield (*path, key), inner


def _without_field(value: Any, site: Path, context: FaultContext) -> Any:
    """None where the field is one of a dataclass or a model, which cannot be built without it."""

    def remove(record: Any, _: FaultContext) -> Any:
        smaller = copy.copy(record)
        del smaller[site[-1] if site[-1] in record else str(site[-1])]
        return smaller

    holder = part_at(value, site[:-1])
    if not isinstance(opened(holder), dict):
        return None
    return replace_part(value, site[:-1], through_json(remove)(holder, context))
