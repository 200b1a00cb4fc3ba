"""What each Python process of a contained command does as it starts."""

import os
import sys

from .effects.notes import Notes


def start(folder: str) -> None:
    """`folder` is the value of HARNESS_LAB_GUARD. A second call does nothing."""
    # The recorder may be loaded under two names, so the mark is kept where both find it.
    if getattr(sys, "_harness_lab_contained", False) or not os.path.isdir(folder):
        return
    sys._harness_lab_contained = True  # type: ignore[attr-defined]
    notes = Notes(folder)
    if notes.all("settings")[0]["stops"]:
        from .effects.command import CommandGuard

        CommandGuard(notes).take_over_the_process()
    else:
        from .effects.noting import note_attempts

        note_attempts(notes)
