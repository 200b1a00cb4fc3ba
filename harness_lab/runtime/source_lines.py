"""Where in the user's code a finding points, as `file:line`."""

import linecache
import os
import sys
import sysconfig
import traceback

from harness_lab.records.step import Step

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_DEMOS = _PACKAGE + "demos" + os.sep


def definition_of(step: Step) -> str | None:
    """None for a step that holds none of the user's code."""
    code = step.code
    if code is None or _is_ours(code.co_filename):
        return None
    return f"{code.co_filename}:{code.co_firstlineno}"


def line_that_raised(error: BaseException) -> str | None:
    """The innermost line on the error's way that is neither ours nor a library's."""
    libraries = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib"))
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        if not (_is_ours(file) or file.startswith((*libraries, "<frozen "))):
            return f"{file}:{line}"
    return None


def error_in_hand(last: BaseException) -> BaseException | None:
    """The exception that the caller is handling, or `last` if it is trying the next candidate.

    A loop that runs one `return` statement again wants one result, not one for each item.
    """
    if (handled := sys.exception()) is not None or (caught := last.__traceback__) is None:
        return handled
    frame, line = caught.tb_frame, caught.tb_lineno
    if frame.f_lineno != line or not any(f is frame for f, _ in traceback.walk_stack(None)):
        return None
    statement = linecache.getline(frame.f_code.co_filename, line).lstrip()
    return last if statement.startswith("return ") else None


def _is_ours(file: str) -> bool:
    return file.startswith(_PACKAGE) and not file.startswith(_DEMOS)
