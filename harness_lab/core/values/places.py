"""Reports an error in the user's own code as one line, with its place."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from harness_lab.core import PACKAGE_FOLDER
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import describe_error

T = TypeVar("T")


def users_code(action: Callable[[], T], failure: str) -> T:
    try:
        return action()
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, UsageError) else describe_error(error)
        raise UsageError(f"{failure}: {reason}{place_of(error)}") from error


def place_of(error: BaseException) -> str:
    """The last line of the user's own code that the error passed."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        f
        for f in frames
        if not f.filename.startswith((PACKAGE_FOLDER, "<", sys.base_prefix, sys.prefix))
    ]
    return f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
