import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _benches(cli, monkeypatch):
    """Copied to the command's folder, so that no output holds a path of this machine."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("till", "sprawl", "stuck"):
        shutil.copy(Path(__file__).with_name(f"{name}.py"), ".")
        monkeypatch.delitem(sys.modules, name, raising=False)
