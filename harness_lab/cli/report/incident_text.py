"""Incidents as plain text."""

from collections.abc import Iterator, Sequence

from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.incident import Incident
from harness_lab.cli.report.screen import Listing, Part, Row, notes, screen
from harness_lab.core.values.describe import counted, shorten

_MOST_IN_FULL = 3
_MOST_LISTED = 8
_MOST_CONSEQUENCES = 3
_WIDTH = 110


def comparison_report(
    result: Comparison, *, verbose: bool = False, read: Sequence[str] = (), end: Sequence[str] = ()
) -> list[str]:
    """The first few incidents in full, and a line each for some more."""
    items = []
    for number, incident in enumerate(result.incidents, 1):
        in_full = verbose or number <= _MOST_IN_FULL
        facts = details(incident, verbose=verbose) if in_full else ()
        gap = [""] * (in_full or number == _MOST_IN_FULL + 1)
        lines = (Row(f"   {name:<7} {text}") for name, text in facts)
        items.append([*gap, f"{number}. {headline(incident)}", *lines])
    incidents = Listing("incident", items, _MOST_LISTED)
    parts: list[Part] = [verdict_of(result), *read, incidents, "", notes(result.notes), *end]
    return screen(parts, verbose=verbose)


def verdict_of(result: Comparison) -> str:
    """One sentence, with what it rests on."""
    ways = [(result.aligned, "aligned by case"), (result.tested, "tested as other cases")]
    how = ", ".join(f"{count} {way}" for count, way in ways if count)
    runs = f"{counted(len(result.new), 'new run')} against {len(result.good)} good"
    runs += f" ({how})" if how else ""
    if not result.conclusive:
        return f"{'Cannot' if result.unreadable else 'Too few to'} tell: {runs}."
    found = counted(len(result.incidents), "incident") if result.incidents else "No incident"
    return f"{found} in {runs}."


def headline(incident: Incident) -> str:
    """As in "context: each user turn is sent twice in 18 of 20 runs, and in 0 of 20 before"."""
    text = f"{_layer(incident)}: {incident.what} in {incident.runs} of {incident.of} runs"
    if incident.good_of is None:
        return text
    return f"{text}, and in {incident.good_runs} of {incident.good_of} before"


def details(incident: Incident, *, verbose: bool = False) -> Iterator[tuple[str, str]]:
    """Where it is, an example, and what followed, each with its label."""
    examples = incident.examples if verbose else incident.examples[:1]
    where = [incident.step and f"step {incident.step}", incident.source]
    if any(where):
        yield "where", ", ".join(filter(None, where))
    for example in examples:
        at = f" at {example.field}" if example.field not in (None, "$") else ""
        call = "" if example.call is None else f", call {example.call}"
        yield "example", f"run {example.run}{call}{at}"
        for name, text in (("before", example.before), ("after", example.after)):
            if text:
                yield name, text if verbose else shorten(text, _WIDTH)
    followed = list(incident.consequences)
    if not verbose and len(followed) > _MOST_CONSEQUENCES:
        followed = [*followed[: _MOST_CONSEQUENCES - 1], followed[-1]]
    for effect in followed:
        layer = f"{effect.layer}: " if effect.layer else ""
        yield "then", f"{layer}{effect.what} in {counted(effect.runs, 'run')}"


def _layer(incident: Incident) -> str:
    return incident.layer or "outside every step"
