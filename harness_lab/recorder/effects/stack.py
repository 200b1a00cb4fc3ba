"""Who is acting, as the call stack tells it."""

import os
import sys
import sysconfig
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from types import FrameType

LOGGERS = ("logging", "loguru", "structlog")

_RECORDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PACKAGE = os.path.dirname(os.path.dirname(_RECORDER)) + os.sep
# A recorder that is lent has no package of ours around it.
_OURS = _PACKAGE if _PACKAGE.endswith(f"{os.sep}harness_lab{os.sep}") else _RECORDER
_DEMOS = _OURS + "demos" + os.sep


def is_ours(file: str) -> bool:
    return file.startswith(_OURS) and not file.startswith(_DEMOS)


@lru_cache(maxsize=4096)
def is_users(file: str) -> bool:
    """Whether the file is neither ours nor a library's."""
    is_installed = f"{os.sep}site-packages{os.sep}" in file and not file.startswith(_DEMOS)
    return not (is_ours(file) or is_installed or file.startswith(_not_the_users()))


@cache
def _not_the_users() -> tuple[str, ...]:
    folders = (sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "scripts"))
    return *folders, "<frozen ", "<harn"


def callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_done_by(packages: Collection[str], *, through_users_code: bool = False) -> bool:
    """Whether one of these modules or packages is on the stack, below the user's last line."""
    for frame in callers():
        module = frame.f_globals.get("__name__") or ""
        if any(module == name or module.startswith(f"{name}.") for name in packages):
            return True
        if not through_users_code and is_users(frame.f_code.co_filename):
            return False
    return False
