"""The files that `sweep` and `check` can write."""

from typing import TYPE_CHECKING, Any

from harness_lab.cli.options import json_option, stacked

if TYPE_CHECKING:
    from harness_lab.sweep.baseline import Baseline
    from harness_lab.sweep.results import Results

output_options = stacked(json_option)


def write_outputs(
    results: "Results", options: dict[str, Any], baseline: "Baseline | None" = None
) -> None:
    if options["json_file"]:
        results.save(options["json_file"])
