"""What a report may say to do about a miss. It names no check that was not tried."""

from harness_lab.sweep.engine.results import FalseAlarm, Trial


def remedy_for(miss: Trial, closed_in: str | None = None) -> str:
    """Empty where the sweep showed nothing. `closed_in` is a mode that localized the fault."""
    if closed_in:
        return f"Run in {closed_in} mode, which named the layer every time."
    if miss.mode == "bare":
        return "Bare mode runs no checks. Sweep full mode to see what yours catch."
    return ""


def way_to_finish(alarm: FalseAlarm, is_recorded: bool) -> str:
    """For a clean run that raised. Only the user knows whether that is a failure."""
    if alarm.channel != "traceback" or (is_recorded and alarm.step is None):
        return ""
    opening = "If that exception is how the program finishes,"
    if is_recorded:
        return f"{opening} declare the step with @hl.layer(..., raises=TheException)."
    if alarm.step is None:
        return f"{opening} catch it in the entry, or name it in raises= of the step that raises it."
    keywords = f"checks={{{alarm.step!r}: {{'raises': TheException}}}}"
    return f"{opening} name it in raises= of the step, or give the bench {keywords}."
