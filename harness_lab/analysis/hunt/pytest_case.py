"""The pytest case for an escape. It uses public names only, so later releases still run it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness_lab.analysis.hunt.literal import Unwritable, literal_of, quoted
from harness_lab.analysis.hunt.space import Escape, Hunt
from harness_lab.analysis.targets import Target
from harness_lab.core.errors import UsageError
from harness_lab.core.files.writing import write_text
from harness_lab.core.values.describe import printable
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.sweep.engine.results import Trial

_HEAD = '''\
"""Written by `harness-lab hunt`. It fails for as long as this fault escapes."""

{imports}

MODE = {mode}


'''
_REPEAT_TRIAL = """\
def {name}():
    bench = hl.load_bench({arguments})
{case}    attempt = bench.inject(
{aim}
    )
    outcome, blamed = attempt.trial.outcome, attempt.trial.blamed
    assert outcome != "silent_wrong", "nothing was noticed, and the answer is wrong"
    assert outcome != "misblamed", f"{{blamed}} is blamed for a fault in {{attempt.trial.layer}}"
    assert outcome in ("localized", "unattributed", "unnoticed"), f"the trial was {{outcome}}"
"""
_REPEAT_HUNT = """\
def {name}(tmp_path):
    # The case is not written here, because {reason}. The same hunt draws it again.
    words = [
{words}
    ]
    command = [sys.executable, "-m", "harness_lab", "hunt", *words, "--mode", MODE]
    hunt = subprocess.run([*command, "-o", tmp_path / "case.py"], capture_output=True, text=True)
    assert hunt.returncode == 0, hunt.stdout + hunt.stderr
"""
_OPTIONAL_IMPORTS = (
    ("import_module(", "from importlib import import_module"),
    ("Path(", "from pathlib import Path"),
)


class TargetArguments(NamedTuple):
    """Where the bench came from, as the command line gave it."""

    target: Target
    checks: str | None
    is_file: bool


def write_pytest_case(
    hunt: Hunt, escape: Escape, given: TargetArguments, output: str | None
) -> Path:
    """Without an `output`, picks a name in the current folder that no other file has."""
    name = _test_name(escape.attempt.trial)
    folder = Path(output).parent if output else Path()
    try:
        text = _repeat_trial(name, escape, given, folder)
    except Unwritable as reason:
        text = _repeat_hunt(name, hunt, given, folder, str(reason))
    if without_secrets(text) != text:
        raise UsageError("a redaction pattern matches the code of the pytest case; narrow it")
    file = Path(output) if output else _free_name(name, text)
    write_text(file, text)
    return file


def _test_name(trial: Trial) -> str:
    words = without_secrets(f"{trial.operator} in {trial.step}")
    return f"test_{re.sub('[^a-z0-9]+', '_', words.lower())[:60].strip('_')}"


def _free_name(name: str, text: str) -> Path:
    file, number = Path(f"{name}.py"), 1
    while file.exists() and not (file.is_file() and file.read_bytes() == text.encode()):
        number += 1
        file = Path(f"{name}_{number}.py")
    return file


def _repeat_trial(name: str, escape: Escape, given: TargetArguments, folder: Path) -> str:
    trial = escape.attempt.trial
    chosen = {
        "case": None if escape.from_strategy else trial.case,
        "seed": trial.seed,
        "call": trial.call,
        "path": trial.path,
        "magnitude": trial.magnitude,
    }
    aim = [literal_of(trial.step), literal_of(trial.operator), "mode=MODE"]
    aim += [f"{key}={literal_of(value)}" for key, value in chosen.items() if value is not None]
    case = ""
    if escape.from_strategy:
        case = f"    case = {literal_of(escape.case)}\n    bench = bench.with_cases([case])\n"
    names = _target(given, folder)
    where = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
    where += ", skip_bad=True" if given.target.skip_bad else ""
    if given.checks:
        where += f", checks={_beside(given.checks, folder)}"
    body = _REPEAT_TRIAL.format(name=name, arguments=where, case=case, aim=_lines(aim))
    if without_secrets(body) != body:
        raise Unwritable("it holds a secret")
    return _with_head(body, trial.mode, [], ["", "import harness_lab as hl"])


def _repeat_hunt(name: str, hunt: Hunt, given: TargetArguments, folder: Path, reason: str) -> str:
    coverage = hunt.coverage
    options = {
        "--seed": str(coverage.seed),
        "--trials": str(hunt.budget),
        "--layers": ",".join(coverage.layers),
        "--faults": ",".join(coverage.faults),
    }
    words = _target(given, folder) + (['"--skip-bad"'] if given.target.skip_bad else [])
    words += [quoted(f"{option}={value}") for option, value in options.items() if value]
    if given.checks:
        words += ['"--checks"', _beside(given.checks, folder)]
    body = _REPEAT_HUNT.format(name=name, reason=printable(reason), words=_lines(words))
    return _with_head(body, coverage.modes[0].name, ["import subprocess", "import sys"], [])


def _with_head(body: str, mode: str, before: Sequence[str], after: Sequence[str]) -> str:
    needed = [line for use, line in _OPTIONAL_IMPORTS if use in body]
    imports = "\n".join([*before, *needed, *after]).strip()
    return _HEAD.format(imports=imports, mode=quoted(mode)) + body


def _target(given: TargetArguments, folder: Path) -> list[str]:
    return [_beside(name, folder) if given.is_file else quoted(name) for name in given.target.names]


def _beside(file: str, folder: Path) -> str:
    """Relative to the case's own file, so that it runs from any folder and on any machine."""
    relative = Path(os.path.relpath(file, folder.resolve())).as_posix()
    return f"str(Path(__file__).parent / {quoted(relative)})"


def _lines(items: Sequence[str]) -> str:
    return "\n".join(f"        {item}," for item in items)
