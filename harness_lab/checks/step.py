"""A step as declared: its body, its layer and its checks."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from harness_lab.checks.kinds import contract_checks, relation_checks
from harness_lab.checks.model import Check, require_plain_function
from harness_lab.errors import UsageError, unknown_name

Body = Callable[..., Any]


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    layer: str
    name: str
    body: Body
    is_async: bool
    checks: tuple[Check, ...] = ()
    reference: Body | None = None
    pure: bool = False
    rejects: Callable[[Any], Any] | None = None
    canaries: tuple[tuple[Any, ...], ...] = ()
    raises: tuple[type[BaseException], ...] = ()
    timeout: float | None = None
    costly: bool = False

    def __post_init__(self) -> None:
        if self.reference is not None and _innermost(self.reference) is _innermost(self.body):
            raise UsageError(
                f"step {self.name!r} cannot be its own reference, since it would repeat its own "
                "bugs; give an independent implementation, or use pure=True"
            )
        if self.canaries and self.rejects is None and not self.raises:
            raise UsageError(
                f"step {self.name!r} has canaries but no way to say no; add rejects= or raises="
            )

    def extended(self, settings: Mapping[str, Any]) -> "Step":
        """Adds compiled settings. Checks, canaries and exception types add up; the rest replace."""
        merged = {
            name: getattr(self, name) + value if isinstance(value, tuple) else value
            for name, value in settings.items()
        }
        return dataclasses.replace(self, **merged)

    def says_no(self, output: Any) -> bool | None:
        """None for a step that is no checker, or an output that gives no signal."""
        if self.rejects is None:
            return None
        try:
            return bool(self.rejects(output))
        except Exception:
            return None

    @property
    def is_method(self) -> bool:
        try:
            return next(iter(inspect.signature(self.body).parameters), None) in ("self", "cls")
        except (TypeError, ValueError):
            return False

    @property
    def origin(self) -> object:
        """Equal for a step that is declared anew on each run, as a closure is."""
        function = _innermost(self.body)
        return self.layer, getattr(function, "__code__", type(function))


def compile_settings(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Turns `hl.layer`'s keywords into fields of a `Step`."""
    settings: dict[str, Any] = {}
    for keyword, value in keywords.items():
        if keyword not in _KEYWORDS:
            raise unknown_name("keyword", str(keyword), _KEYWORDS)
        if value is not None:
            field, convert = _KEYWORDS[keyword]
            converted = convert(value)
            settings[field] = settings[field] + converted if field in settings else converted
    return settings


def _innermost(function: Any) -> Any:
    return inspect.unwrap(getattr(function, "__func__", function))


def _reference(value: Any) -> Any:
    if not callable(value):
        raise UsageError(f"reference must be a function, not {value!r}")
    return value


def _rejects(value: Any) -> Any:
    require_plain_function(value, "rejects")
    return value


def _canaries(value: Iterable[Any]) -> tuple[tuple[Any, ...], ...]:
    canaries = tuple(value)
    if not all(isinstance(canary, tuple) for canary in canaries):
        raise UsageError("each canary is a tuple of arguments, as in canaries=[(bad_order,)]")
    return canaries


def _raises(value: Any) -> tuple[type[BaseException], ...]:
    kinds = tuple(value) if isinstance(value, list | tuple | set) else (value,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
        raise UsageError(f"raises takes exception types, not {value!r}")
    return kinds


def _timeout(value: Any) -> float:
    if not isinstance(value, int | float) or not value > 0:
        raise UsageError(f"timeout must be a positive number of seconds, not {value!r}")
    return float(value)


_KEYWORDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "contract": ("checks", contract_checks),
    "relation": ("checks", relation_checks),
    "reference": ("reference", _reference),
    "pure": ("pure", bool),
    "rejects": ("rejects", _rejects),
    "canaries": ("canaries", _canaries),
    "raises": ("raises", _raises),
    "timeout": ("timeout", _timeout),
    "costly": ("costly", bool),
}
