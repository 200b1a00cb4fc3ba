"""Where in the user's code a finding points, as `file:line`."""

import os
import sys
import sysconfig
import traceback
from functools import cache, lru_cache
from types import FrameType

from harness_lab.core import PACKAGE_FOLDER
from harness_lab.core.records.step import Step

_DEMOS = PACKAGE_FOLDER + "demos" + os.sep


def definition_of(step: Step) -> str | None:
    """None for a step that holds none of the user's code."""
    code = step.code
    if code is None or _is_ours(code.co_filename):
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


@lru_cache(maxsize=4096)
def is_users(file: str) -> bool:
    """Whether the file is neither ours nor a library's."""
    is_installed = f"{os.sep}site-packages{os.sep}" in file and not file.startswith(_DEMOS)
    return not (_is_ours(file) or is_installed or file.startswith(_not_the_users()))


@cache
def _not_the_users() -> tuple[str, ...]:
    folders = (sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "scripts"))
    return *folders, "<frozen ", "<harn"


def _is_ours(file: str) -> bool:
    return file.startswith(PACKAGE_FOLDER) and not file.startswith(_DEMOS)
