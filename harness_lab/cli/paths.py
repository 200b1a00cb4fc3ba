"""Checks the paths of every command before it starts.

An output is an option with one of the flags below, which also give its kind. An input is any
other FILE option, and any argument or option with a metavar whose value names a file.
"""

import copy
import os
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Any

import click

from harness_lab.core.errors import UsageError
from harness_lab.core.files.destinations import collide, require_writable
from harness_lab.core.files.kinds import Kind
from harness_lab.core.files.writing import is_stream

_JOURNAL = "the journal of --json"
_KIND_BY_FLAG = {
    "--html": Kind.PAGE,
    "--junit": Kind.JUNIT,
    "--markdown": Kind.SUMMARY,
    "--csv": Kind.TABLE,
    "--record": Kind.RECORDING,
    "--baseline": Kind.BASELINE,
    _JOURNAL: Kind.JOURNAL,
}
_KIND_BY_COMMAND = {
    "--output": {
        "watch": Kind.RECORDING,
        "replay": Kind.RECORDING,
        "record": Kind.TRACES,
        "learn": Kind.CHECKS,
        "advise": Kind.CHECKS,
        "hunt": Kind.PYTEST_CASE,
    },
    "--json": {
        "sweep": Kind.RESULTS,
        "check": Kind.RESULTS,
        "inject": Kind.RESULTS,
        "compare": Kind.COMPARISON,
        "replay": Kind.COMPARISON,
        "diagnose": Kind.DIAGNOSES,
        "proxy": Kind.DIAGNOSES,
        "advise": Kind.ADVICE,
        "hunt": Kind.HUNT,
        "steps": Kind.STEPS,
        "faults": Kind.OPERATORS,
        **dict.fromkeys(("tickets", "extraction", "upvote"), Kind.DEMO),
    },
}


def checking_paths(command: click.Command, group: str = "") -> click.Command:
    """A copy of the command, and of those under it, that checks its paths first."""
    checked, top_name = copy.copy(command), group or command.name or ""
    if isinstance(checked, click.Group):
        checked.commands = {
            name: checking_paths(each, top_name) for name, each in checked.commands.items()
        }
    elif (callback := command.callback) is not None:

        def check_then_run(**given: Any) -> Any:
            _check(top_name, command.params, given)
            if not (given.get("cache") or ("resume" in given and given.get("json_file"))):
                return callback(**given)
            from harness_lab.sweep.engine.reuse.dependencies import loading

            # A cache and a journal rest on the files that the command goes on to read.
            with loading(str(given["target"])):
                return callback(**given)

        checked.callback = check_then_run
    return checked


def journal_beside(results_file: str | None) -> Path | None:
    """A pipe or device has no place beside it."""
    if not results_file or is_stream(results_file):
        return None
    file = os.path.realpath(results_file) if os.path.islink(results_file) else results_file
    return Path(f"{file}.journal")


def _check(command: str, parameters: list[click.Parameter], given: dict[str, Any]) -> None:
    outputs: list[tuple[str, str]] = []
    inputs: list[str] = []
    for parameter in parameters:
        flag, value = max(parameter.opts, key=len), given.get(parameter.name or "")
        values = value if isinstance(value, tuple) else (value,)
        for text in (each for each in values if isinstance(each, str)):
            is_output = flag in _KIND_BY_FLAG or flag in _KIND_BY_COMMAND
            if is_output and (flag != "--baseline" or given.get("update")):
                outputs += [(flag, text)] if text or parameter.required else []
            elif parameter.metavar == "FILE":
                inputs += [text] if text and not is_stream(text) else []
            elif isinstance(parameter, click.Argument) or parameter.metavar not in (None, "LIST"):
                inputs += filter(os.path.isfile, _files_named_by(text))
    if "resume" in given and (journal := journal_beside(given.get("json_file"))):
        outputs.append((_JOURNAL, str(journal)))

    for (_, output), source in product(outputs, inputs):
        if collide(output, source):
            raise UsageError(f"writing {output} would overwrite {source}")
    for (one, first), (other, second) in combinations(outputs, 2):
        if collide(first, second):
            raise UsageError(f"{one} and {other} cannot share the path {first}; give each its own")
    for flag, output in outputs:
        kind = _KIND_BY_FLAG.get(flag) or _KIND_BY_COMMAND[flag][command]
        require_writable(output or ".", kind, appends=flag == "--record")


def _files_named_by(target: str) -> Iterator[str]:
    yield target
    if os.path.isdir(target):
        from harness_lab.chat.logs.log_files import log_files

        yield from log_files([target]).logs
    head = target.rpartition(":")[0]
    if head:
        yield head if head.endswith(".py") else f"{head.replace('.', os.sep)}.py"
