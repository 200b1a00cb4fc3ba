"""Finds the bench that a TARGET names."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from harness_lab.bench import Bench, found_at
from harness_lab.engine.location import Source
from harness_lab.errors import UsageError, unknown_name
from harness_lab.values.places import users_code

# Each is a module of `demos` with a `bench` in it.
BUNDLED = ("checkout", "tickets", "extraction", "upvote")
_LOG_SUFFIXES = (".jsonl", ".json", ".ndjson")


def load_bench(target: str, checks: str | None = None) -> Bench:
    """A bundled bench's name, `file.py:name`, `module:name`, or a conversation log."""
    bench, file = _find(target)
    bench = found_at(bench, Source(target, file))
    return bench if checks is None else bench.with_checks(checks)


def is_log(target: str) -> bool:
    path = Path(target)
    if target in BUNDLED or path.suffix == ".py":
        return False
    return path.suffix.lower() in _LOG_SUFFIXES or path.is_file()


def _find(target: str) -> tuple[Bench, str | None]:
    """The bench, and the file that holds it."""
    if target in BUNDLED:
        return _bench_in(
            importlib.import_module(f"harness_lab.demos.{target}"), "bench", target
        ), None
    if is_log(target):
        from harness_lab.adapters.conversation import log_bench

        return log_bench(target), target
    if target.endswith(".py"):
        target += ":bench"
    source, colon, name = target.rpartition(":")
    if not colon:
        error = unknown_name("target", target, BUNDLED)
        raise UsageError(f"{error} (or give file.py:name, module:name or a conversation log)")
    load = _import_file if source.endswith(".py") else _import_module
    module = users_code(lambda: load(source), f"cannot import {source}")
    return _bench_in(module, name, source), getattr(module, "__file__", None)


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


def _bench_in(module: ModuleType, name: str, source: str) -> Bench:
    if not hasattr(module, name):
        benches = [key for key, value in vars(module).items() if isinstance(value, Bench)]
        raise UsageError(f"{source}: {unknown_name('bench', name, benches)}")
    found = getattr(module, name)
    if callable(found):
        found = users_code(found, f"{source}:{name} is not a bench, and calling it gave none")
    if not isinstance(found, Bench):
        raise UsageError(f"{source}:{name} is a {type(found).__name__}, not an hl.Bench")
    return found
