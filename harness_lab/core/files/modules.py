"""Imports the user's Python files, and finds the name that a value has in one."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.values.places import users_code

# The files or modules that define log readers, with `os.pathsep` between them.
READERS_VARIABLE = "HARNESS_LAB_READERS"


def import_users_module(source: str) -> ModuleType:
    """`source` is the path of a `.py` file, or the dotted name of a module."""
    load = _import_file if source.endswith(".py") else _import_module
    return users_code(lambda: load(source), f"cannot import {source}")


def top_level_name(wanted: object) -> tuple[str, str] | None:
    """`module:name` or `file.py:name`, and the file. A script comes last: importing it runs it."""
    modules = [dict(vars(m)) for m in list(sys.modules.values()) if isinstance(m, ModuleType)]
    for names in sorted(modules, key=lambda names: names.get("__name__") == "__main__"):
        key = next((key for key, value in names.items() if value is wanted), None)
        if key is not None and os.path.isfile(file := names.get("__file__") or ""):
            in_package = names.get("__package__") and names["__name__"] != "__main__"
            return f"{names['__name__'] if in_package else file}:{key}", file
    return None


def _import_module(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    return importlib.import_module(name)


def _import_file(source: str) -> ModuleType:
    file = Path(source).resolve()
    if not file.is_file():
        raise unknown_name("file", source, map(str, Path(source).parent.glob("*.py")))
    _make_importable(Path.cwd())
    _make_importable(file.parent)
    name = file.stem
    while (loaded := sys.modules.get(name)) is not None:
        if getattr(loaded, "__file__", None) == str(file):
            return loaded
        name += "_"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise UsageError("not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
