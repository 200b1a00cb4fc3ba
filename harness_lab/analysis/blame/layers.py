"""Settles an incident's layer where its culprits lie in the body of a recorded step."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness_lab.analysis.blame.culprit import Culprit
from harness_lab.analysis.blame.lines import text_of
from harness_lab.analysis.blame.outline import FUNCTIONS, first_line_of, parsed
from harness_lab.analysis.compare.incident import Incident
from harness_lab.chat.recording.events import Function, Recording


def settled(incident: Incident, replayed: Recording) -> Incident:
    """Only among the layers that the evidence allows."""
    edits = [each for each in incident.culprits if each.confirmed and each.role == "edit"]
    steps = dict(_steps_in(replayed))
    layers = {_layer_around(culprit, steps) for culprit in edits}
    if len(layers) != 1 or (layer := layers.pop()) is None:
        return incident
    if incident.layer is not None and layer not in (incident.layer, *incident.suspects):
        return incident
    return replace(incident, layer=layer, suspects=(), known_as=incident.id)


def _steps_in(recording: Recording) -> Iterator[tuple[tuple[Path, int], str]]:
    for event in recording.events:
        if isinstance(event, Function) and event.source:
            file, _, number = event.source.rpartition(":")
            process = recording.processes.get(event.process)
            folder = (process and process.folder) or ""
            if number.isdecimal():
                yield (Path(folder, file).resolve(), int(number)), event.layer


def _layer_around(culprit: Culprit, steps: dict[tuple[Path, int], str]) -> str | None:
    """A signature or a docstring is not the step's work, and may be a part of the prompt."""
    if culprit.lines is None or not any(path == culprit.path for path, _ in steps):
        return None
    tree, layer = parsed(text_of(culprit.path.read_bytes())), None
    # The walk comes to inner functions last.
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, FUNCTIONS) and (body := node.body[bool(ast.get_docstring(node)) :]):
            first, last = culprit.lines
            if first_line_of(body[0]) <= first and last <= (node.end_lineno or 0):
                layer = steps.get((culprit.path, first_line_of(node)), layer)
    return layer
