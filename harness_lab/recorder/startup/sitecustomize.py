"""Starts the recorder in each Python of a command, which has this folder on its PYTHONPATH."""

import os
import sys
from importlib import import_module

_HERE = os.path.dirname(os.path.abspath(__file__))
# The program may have another release of harness-lab, or none.
_LENT_AS = "_harness_lab_recorder"


def _record() -> None:
    import json

    settings = json.loads(os.environ["HARNESS_LAB_WATCH"])
    try:
        package = sys.modules[_LENT_AS] = type(sys)(_LENT_AS)
        package.__path__ = [os.path.dirname(_HERE)]
        import_module(_LENT_AS + ".recording").start_in_command(settings)
    except Exception as error:
        version = ".".join(map(str, sys.version_info[:2]))
        note = f"trouble cannot record Python {version} ({type(error).__name__}); it needs 3.10"
        open(os.path.join(settings["notes"], note), "a").close()


def _run_the_users_own() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        import_module("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    try:
        _run_the_users_own()
    finally:
        if "HARNESS_LAB_WATCH" in os.environ:
            _record()
