"""A remark for a test that must not fail because of it."""

import warnings

from harness_lab.cli.report.masking import Mask


def warn(message: str) -> None:
    """It stays a warning also in a project that turns warnings into errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.warn(Mask().text(message), stacklevel=3)
