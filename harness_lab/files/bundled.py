"""Finds the schemas and baselines that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def contracts_folder() -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout."""
    installed = _PACKAGE / "contracts"
    return installed if installed.is_dir() else _PACKAGE.parent / "contracts"
