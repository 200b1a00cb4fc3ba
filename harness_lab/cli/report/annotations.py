"""Workflow commands, by which GitHub Actions marks the guilty lines of a pull request."""

from collections.abc import Iterator

from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.cli.report.culprit_text import label_of, place_of
from harness_lab.cli.report.incident_text import headline
from harness_lab.cli.report.masking import Mask

_IN_A_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_A_PROPERTY = {**_IN_A_MESSAGE, ":": "%3A", ",": "%2C"}
_TITLES = {
    "guilty": "undoing this ends an incident",
    "uses": "a guilty line uses this new code",
    "with": "an incident needs this edit too",
    "suspect": "this may cause an incident",
}


def annotations_of(result: Comparison) -> Iterator[str]:
    """A package's file is not in the pull request, so its annotation stands on no line."""
    mask = Mask.for_comparison(result)
    for incident in result.incidents:
        for culprit in incident.culprits:
            properties = {"title": f"harness-lab: {_TITLES[label_of(culprit)]}"}
            if culprit.package is None and culprit.lines:
                first, last = map(str, culprit.lines)
                properties |= {"file": culprit.file, "line": first, "endLine": last}
            listed = ",".join(f"{k}={_escaped(v, _IN_A_PROPERTY)}" for k, v in properties.items())
            message = mask.lines([headline(incident), place_of(culprit), *culprit.diff])
            level = "error" if culprit.confirmed else "warning"
            yield f"::{level} {listed}::{_escaped(message, _IN_A_MESSAGE)}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return text.translate(str.maketrans(escapes))
