"""Which of several checks on the whole run that share a name is applied."""

from collections.abc import Iterable

from harness_lab.core.records.check import RunCheck


class AutomaticCheck(RunCheck):
    """Gives way to a declared or learned check of the same name, which may allow more."""

    __slots__ = ()


class FallbackCheck(RunCheck):
    """Gives way to any other check of the same name, an automatic one too."""

    __slots__ = ()


def without_overridden(checks: Iterable[RunCheck]) -> tuple[RunCheck, ...]:
    """Automatic checks come last, since the user's own know more about the cause."""
    given = list(checks)
    held = {check.rule for check in given if not isinstance(check, FallbackCheck)}
    listed = [c for c in given if not (isinstance(c, FallbackCheck) and c.rule in held)]
    declared = [check for check in listed if not isinstance(check, AutomaticCheck)]
    names = {check.rule for check in declared}
    automatic = {check.rule: check for check in listed if check.rule not in names}
    return (*declared, *automatic.values())
