"""The evidence sheet: a sweep's figures with what they rest on."""

import os
from pathlib import Path

from harness_lab.cli.report import tables
from harness_lab.cli.report.markdown import render_markdown
from harness_lab.cli.report.masking import Mask
from harness_lab.core.files.writing import write_text
from harness_lab.sweep.bench import Bench, definition_of
from harness_lab.sweep.engine.explain import why_missed
from harness_lab.sweep.engine.results import Results


def write_evidence_sheet(
    path: Path, bench: Bench, results: Results, *, title: str, command: str, figure: Path
) -> None:
    seed = results.options["seed"]
    by_mode = tables.scored_by_mode(results, "persistent")
    of_seed = {mode: [t for t in trials if t.seed == seed] for mode, trials in by_mode.items()}
    reasons = {
        trial: why_missed(definition_of(bench), trial)
        for trials in of_seed.values()
        for trial in trials
        if trial.outcome != "localized"
    }
    text = render_markdown(
        "evidence.md.j2",
        Mask.for_results(results),
        title=title,
        command=command,
        figure=Path(os.path.relpath(figure, path.parent)).as_posix(),
        results=results,
        section="persistent",
        by_mode={mode: trials for mode, trials in by_mode.items() if trials},
        of_seed=of_seed,
        reasons=reasons,
    )
    write_text(path, text)
