"""The shell commands that reports print."""

import shlex
from collections.abc import Mapping
from typing import Any

from harness_lab.sweep.engine.results import Trial

# For a hung trial of a sweep that had no timeout of its own.
_PATIENCE_SECONDS = 60


def command_on(source: Mapping[str, Any], name: str, *flags: object) -> str:
    """A command on the target that `source` describes, as a results file has it."""
    words = ["harness-lab", name, source.get("target", "TARGET"), *source.get("more_targets", ())]
    words += ["--skip-bad"] if source.get("skip_bad") else []
    words += [word for reader in source.get("readers", ()) for word in ("--reader", reader)]
    words += [*flags, *(["--checks", source["checks"]] if source.get("checks") else ())]
    words += ["--", *source["command"]] if source.get("command") else []
    return shlex.join(map(str, words))


def inject_command(trial: Trial, source: Mapping[str, Any]) -> str:
    """The command that runs this one trial again."""
    if "rows" in source:
        # A checkout of another size, which only `assemble` builds.
        aim = ["--inject", trial.layer, "--fault", trial.fault, "--modes", trial.mode]
        size = ["--seed", str(trial.seed), "--rows", str(source["rows"])]
        return shlex.join(["harness-lab", "assemble", *aim, *size, "--verbose"])
    flags = {
        "--step": trial.step,
        "--fault": trial.operator,
        "--mode": trial.mode,
        "--seed": trial.seed,
        "--case": trial.case,
        "--call": trial.call,
        "--path": trial.path,
        "--magnitude": trial.magnitude,
        "--mutant": trial.mutant,
    }
    if trial.outcome == "hung":
        # An injected hang is given up on without one, and sooner.
        usual = None if trial.operator == "hang" else _PATIENCE_SECONDS
        flags["--timeout"] = source.get("timeout", usual)
    given = (word for pair in flags.items() if pair[1] is not None for word in pair)
    return command_on(source, "inject", *given)
