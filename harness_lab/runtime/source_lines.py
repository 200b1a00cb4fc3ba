"""Where in the user's code a finding points, as `file:line`."""

import sys
import traceback
from types import FrameType

from harness_lab.core.records.step import Step
from harness_lab.recorder.effects.stack import is_ours, is_users


def definition_of(step: Step) -> str | None:
    """None for a step that holds none of the user's code."""
    code = step.code
    if code is None or is_ours(code.co_filename):
        return None
    return f"{code.co_filename}:{code.co_firstlineno}"


def source_of(step: Step) -> str | None:
    """As `definition_of`, but a framework's step points at the user's tool or hook."""
    code = step.written_code
    if code is None or not is_users(code.co_filename):
        return definition_of(step)
    return f"{code.co_filename}:{code.co_firstlineno}"


def line_that_raised(error: BaseException) -> str | None:
    """The innermost line on the error's way that is neither ours nor a library's."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_users(file := frame.f_code.co_filename):
            return f"{file}:{line}"
    return None


def line_that_called() -> str | None:
    """The innermost line on the stack that is neither ours nor a library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return None if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"
