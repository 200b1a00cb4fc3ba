"""Figures, as SVG and PNG."""

import io
from collections import Counter
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from harness_lab.cli.report import tables
from harness_lab.cli.report.terminal import safe_line
from harness_lab.core.files.writing import write_image
from harness_lab.sweep.engine.results import Results

# Label, fill and text colour. The Okabe-Ito palette stays distinct with colour blindness.
_BANDS = {
    "localized": ("localized", "#0072B2", "white"),
    "unattributed": ("noticed, no layer named", "#56B4E9", "black"),
    "misblamed": ("wrong layer blamed", "#E69F00", "black"),
    "unnoticed": ("unnoticed, same answer", "#D9D9D9", "black"),
    "hung": ("hung", "#CC79A7", "black"),
    "silent_wrong": ("silently wrong", "#000000", "white"),
}
# Fixed ids and no dates, so that equal results give equal bytes.
_STYLE: Any = {"svg.hashsalt": "harness-lab", "svg.fonttype": "none", "text.parse_math": False}
_METADATA = {"svg": {"Date": None, "Creator": None}, "png": {"Software": None}}


def write_outcomes_figure(stem: Path, results: Results, title: str) -> list[Path]:
    """One bar for each mode, split by outcome, over persistent faults."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        figure = _outcomes_figure(results, safe_line(title))
        for kind, metadata in _METADATA.items():
            image = io.BytesIO()
            figure.savefig(image, format=kind, dpi=140, metadata=metadata)
            write_image(stem.with_suffix(f".{kind}"), image.getvalue())
    return [stem.with_suffix(f".{kind}") for kind in _METADATA]


def _outcomes_figure(results: Results, title: str) -> Figure:
    by_mode = tables.scored_by_mode(results, "persistent")
    counts = [Counter(str(trial.outcome) for trial in trials) for trials in by_mode.values()]
    figure = Figure(figsize=(8, 1.5 + 0.45 * len(counts)), layout="constrained")
    axes = figure.subplots()
    left = [0] * len(counts)
    for outcome, (label, fill, ink) in _BANDS.items():
        widths = [count[outcome] for count in counts]
        if any(widths):
            bars = axes.barh(list(by_mode), widths, left=left, color=fill, label=label)
            axes.bar_label(bars, [str(w or "") for w in widths], label_type="center", color=ink)
            left = [start + width for start, width in zip(left, widths, strict=True)]
    axes.invert_yaxis()
    axes.set_xlim(0, max([*left, 1]))
    axes.set_xlabel("scored trials")
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
