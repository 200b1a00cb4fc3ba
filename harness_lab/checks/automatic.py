"""Checks on the whole run that nobody asked for, and how a declared check overrides one."""

from collections.abc import Iterable

from harness_lab.core.records.check import RunCheck


class AutomaticCheck(RunCheck):
    """Gives way to a declared or learned check of the same name, which may allow more."""

    __slots__ = ()


def without_overridden(checks: Iterable[RunCheck]) -> tuple[RunCheck, ...]:
    """Automatic checks come last, since the user's own know more about the cause."""
    listed = list(checks)
    declared = [check for check in listed if not isinstance(check, AutomaticCheck)]
    names = {check.rule for check in declared}
    automatic = {check.rule: check for check in listed if check.rule not in names}
    return (*declared, *automatic.values())
