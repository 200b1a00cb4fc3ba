"""Starts the watching in a Python process of `harness-lab watch`, which puts it on PYTHONPATH."""

import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location

_HERE = os.path.dirname(os.path.abspath(__file__))


def _watch() -> None:
    settings = json.loads(os.environ["HARNESS_LAB_WATCH"])
    try:
        if find_spec("harness_lab") is None:
            # The program has an environment of its own, which gets this one package from ours.
            package = os.path.join(settings["package"], "__init__.py")
            spec = spec_from_file_location("harness_lab", package)
            if spec is not None and spec.loader is not None:
                module = sys.modules["harness_lab"] = module_from_spec(spec)
                spec.loader.exec_module(module)
        import_module("harness_lab.adapters.watching.child").start(settings)
    except Exception as error:
        trouble = f"cannot watch {sys.executable} ({error}); install harness-lab for that Python"
        with open(settings["notes"], "a", encoding="utf-8") as notes:
            notes.write(json.dumps({"troubles": [trouble]}) + "\n")


def _run_the_users_own() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        if find_spec("sitecustomize") is not None:
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    try:
        _run_the_users_own()
    finally:
        with suppress(Exception):
            _watch()
