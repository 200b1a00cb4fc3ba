"""Finds the schemas and baselines that ship with the package."""

from pathlib import Path

from harness_lab.core import PACKAGE_FOLDER


def contracts_folder() -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout."""
    installed = Path(PACKAGE_FOLDER) / "contracts"
    return installed if installed.is_dir() else Path(PACKAGE_FOLDER).parent / "contracts"
