"""Turns the keywords of `hl.layer` into the settings of a step."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from harness_lab.checks.kinds import contract_checks, relation_checks
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.records.check import require_plain_function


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
