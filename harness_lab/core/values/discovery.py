"""Finds what the modules of a package declare, so that one more of a kind is one more file."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any


def declared_in(package: ModuleType, name: str) -> list[Any]:
    """The value called `name` in each of the package's modules, in the order of their names."""
    modules = sorted(module.name for module in iter_modules(package.__path__))
    return [getattr(import_module(f"{package.__name__}.{module}"), name) for module in modules]
