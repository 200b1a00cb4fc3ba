"""Errors that the command line prints as one line."""

from collections.abc import Iterable
from difflib import get_close_matches

from harness_lab.core.migrations import RENAMED_STEPS


class UsageError(ValueError):
    """The caller asked for something that cannot be done; the message says what to change."""


class NothingToScore(UsageError):
    """The request was sound, but the clean run failed or the fault had nothing to act on."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    choices = list(dict.fromkeys(known))
    if RENAMED_STEPS.get(name) in choices:
        return UsageError(f"the {what} {name!r} is now named {RENAMED_STEPS[name]!r}")
    if near := get_close_matches(name, choices, n=1):
        return UsageError(f"unknown {what} {name!r}; did you mean {near[0]!r}?")
    return UsageError(f"unknown {what} {name!r}; choose from: {', '.join(choices) or '(none)'}")


def missing_extra(extra: str, purpose: str) -> UsageError:
    return UsageError(
        f'{purpose} needs the {extra!r} extra; in a clone of harness-lab: pip install ".[{extra}]"'
    )
