"""The shell commands that reports print."""

import shlex
from collections.abc import Mapping
from typing import Any

from harness_lab.engine.results import Trial


def inject_command(trial: Trial, source: Mapping[str, Any]) -> str:
    """The command that runs this one trial again."""
    if "rows" in source:
        # A checkout of another size, which only `assemble` builds.
        aim = ["--inject", trial.layer, "--fault", trial.fault, "--modes", trial.mode]
        size = ["--seed", str(trial.seed), "--rows", str(source["rows"])]
        return shlex.join(["harness-lab", "assemble", *aim, *size, "--verbose"])
    words = ["harness-lab", "inject", source.get("target", "TARGET")]
    words += [*source.get("more_targets", ()), *(["--skip-bad"] if source.get("skip_bad") else ())]
    for option, value in (
        ("--step", trial.step),
        ("--fault", trial.operator),
        ("--mode", trial.mode),
        ("--seed", trial.seed),
        ("--case", trial.case),
        ("--call", trial.call),
        ("--path", trial.path),
        ("--magnitude", trial.magnitude),
        ("--mutant", trial.mutant),
        ("--checks", source.get("checks")),
    ):
        if value is not None:
            words += [option, str(value)]
    return shlex.join(words)
