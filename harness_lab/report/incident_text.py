"""Incidents as plain text."""

from collections.abc import Iterator, Sequence

from harness_lab.compare.comparison import Comparison
from harness_lab.records.incident import Incident
from harness_lab.values.describe import counted, shorten

_MOST_IN_FULL = 3
_MOST_LISTED = 8
_MOST_CONSEQUENCES = 3
_WIDTH = 110
_NEXT_STEP = "add --html FILE to see the runs side by side, or record anew if this is meant"


def comparison_report(
    result: Comparison, *, verbose: bool = False, next_step: str = _NEXT_STEP
) -> Iterator[str]:
    """Within 40 lines, unless `verbose`."""
    yield verdict_of(result)
    yield from incident_lines(result.incidents, verbose=verbose)
    yield from (f"Note: {note}" for note in result.notes)
    if result.incidents:
        yield f"Next: {next_step}."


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


def incident_lines(incidents: Sequence[Incident], *, verbose: bool = False) -> Iterator[str]:
    """The first few in full, and a line each for some more."""
    listed = incidents if verbose else incidents[:_MOST_LISTED]
    for number, incident in enumerate(listed, 1):
        in_full = verbose or number <= _MOST_IN_FULL
        if in_full:
            yield ""
        yield f"{number}. {headline(incident)}"
        if in_full:
            yield from (f"   {name:<7} {text}" for name, text in details(incident, verbose=verbose))
    if len(incidents) > len(listed):
        yield f"and {len(incidents) - len(listed)} more, which --verbose lists"
    if incidents:
        yield ""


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
