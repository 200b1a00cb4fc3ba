"""Incidents as plain text."""

from collections.abc import Iterator, Sequence

from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.incident import Example, Incident, SetAside
from harness_lab.chat.logs.tally import first_few
from harness_lab.cli.report.culprit_text import culprit_rows
from harness_lab.cli.report.screen import Listing, Part, Row, next_step, notes, screen
from harness_lab.cli.report.step_titles import agent_title, nth_call, place_title
from harness_lab.core.records.step_name import StepKind, StepName
from harness_lab.core.values.describe import counted, shorten

_MOST_IN_FULL = 3
_MOST_LISTED = 8
_MOST_OPEN = 5
_MOST_CONSEQUENCES = 3
_MOST_LINES_OF_DIFF = 10
_WIDTH = 110


def comparison_report(
    result: Comparison, *, verbose: bool = False, read: Sequence[str] = (), end: Sequence[str] = ()
) -> list[str]:
    """The first few incidents in full, and a line each for some more. Then what is left open."""
    items = []
    for number, incident in enumerate(result.incidents, 1):
        in_full = verbose or number <= _MOST_IN_FULL
        facts = (
            details(incident, verbose=verbose, with_id=result.evidence.is_held) if in_full else ()
        )
        guilty = culprit_rows(incident, None if verbose else _MOST_LINES_OF_DIFF * in_full)
        gap = [""] * (in_full or number == _MOST_IN_FULL + 1)
        lines = (Row(f"   {name:<7} {text}") for name, text in (*facts, *guilty))
        items.append([*gap, f"{number}. {headline(incident)}", *lines])
    parts: list[Part] = [verdict_of(result), *read, Listing("incident", items, _MOST_LISTED), ""]
    is_all = not result.incidents
    parts.append(
        Listing("difference", _rows(result.not_judged), _MOST_OPEN, ["Not judged:"], is_all)
    )
    if verbose:
        parts.append(Listing("difference", _rows(result.explained), 0, ["Explained:"]))
    elif result.explained and is_all:
        parts.append(f"{explained_line(result)} --verbose lists them.")
    if is_all and result.not_judged and not end:
        end = next_step(str(result.not_judged[0].settle))
    return screen([*parts, "", notes(notes_of(result)), *end], verbose=verbose)


def _rows(rows: Sequence[SetAside]) -> list[list[str]]:
    items = []
    for row in rows:
        sides = [shorten(side, _WIDTH // 2) for side in (row.before, row.after) if side]
        items.append(
            [f"  {set_aside_line(row)}", *([Row(f"    {' -> '.join(sides)}")] if sides else [])]
        )
    return items


def set_aside_line(row: SetAside) -> str:
    place = part_title(row.step, row.field) or "the runs"
    return f"{place}, in {counted(row.runs, 'run')}: {row.why}."


def part_title(step: str | None, field: str | None) -> str:
    """Such as "tool find_order at $.total"."""
    return " at ".join(filter(None, (step and place_title(step), None if field == "$" else field)))


def run_title(example: Example) -> str:
    """By the user's question, or else by its input. A number is the last resort."""
    if example.question:
        return repr(shorten(example.question, _WIDTH // 2))
    if example.case:
        return f"the run on {shorten(example.case, _WIDTH // 2)}"
    return f"run {example.run}" if example.run >= 0 else f"good run {example.good_run}"


def explained_line(result: Comparison) -> str:
    return f"Evidence explains the differences at {counted(len(result.explained), 'place')}."


def notes_of(result: Comparison) -> list[str]:
    changed = [f"{name} {old} to {new}" for name, (old, new) in result.packages.items()]
    return [
        *([f"Packages that changed: {first_few(changed, 8)}."] if changed else []),
        *result.notes,
    ]


def verdict_of(result: Comparison) -> str:
    """One sentence, with what it rests on."""
    ways = [(result.aligned, "aligned by case"), (result.tested, "tested as other cases")]
    how, counts = ", ".join(f"{count} {way}" for count, way in ways if count), result.counts
    runs = f"{counted(counts['new'], 'new run')} against {counts['good']} good"
    runs += f" ({how})" if how else ""
    if result.evidence.is_held:
        runs = counted(counts["new"], "replayed run")
    if not result.conclusive:
        return f"Cannot tell: {runs}."
    found = counted(len(result.incidents), "incident") if result.incidents else "No incident"
    return f"{found} in {runs}."


def headline(incident: Incident) -> str:
    """As in "context: each user turn is sent twice in 18 of 20 runs, and in 0 of 20 before"."""
    text = f"{_layer(incident)}: {incident.what}"
    if (
        incident.step
        and StepName.of(incident.step).kind in (StepKind.PROGRAM, StepKind.EFFECT)
        and incident.of == 1
    ):
        return text
    text += f" in {incident.runs - incident.otherwise} of {incident.of} runs"
    if incident.good_of is None:
        return text
    return f"{text}, and in {incident.good_runs} of {incident.good_of} before"


def details(
    incident: Incident, *, verbose: bool = False, with_id: bool = False
) -> Iterator[tuple[str, str]]:
    """Where it is, an example, and what followed, each with its label."""
    examples = incident.examples if verbose else incident.examples[:1]
    where = [incident.step and place_title(incident.step, incident.agent), incident.source]
    if any(where):
        yield "where", ", ".join(str(each) for each in where if each)
    if verbose and incident.step and StepName.of(incident.step).kind:
        yield "step", incident.step
    if incident.otherwise:
        yield "also", f"it differs in another way in {counted(incident.otherwise, 'more run')}"
    if incident.suspects:
        yield "or", f"{' or '.join(incident.suspects)}, which the evidence cannot rule out"
    for example in examples:
        at = f" at {example.field}" if example.field not in (None, "$") else ""
        if incident.of > 1 or example.question:
            call = f", {nth_call(example.call)}" if example.call else ""
            yield "example", f"{run_title(example)}{call}{at and ','}{at}"
        for name, text in (("before", example.before), ("after", example.after)):
            if text:
                yield name, text if verbose else shorten(text, _WIDTH)
    followed = list(incident.consequences)
    if not verbose and len(followed) > _MOST_CONSEQUENCES:
        followed = [*followed[: _MOST_CONSEQUENCES - 1], followed[-1]]
    for effect in followed:
        layer = f"{_layer(effect)}: " if effect.layer else ""
        yield (
            "then",
            f"{layer}{effect.what}"
            + (f" in {counted(effect.runs - effect.otherwise, 'run')}" if effect.of > 1 else ""),
        )
    if incident.unverified:
        replies = counted(incident.unverified, "recorded answer")
        yield "caveat", f"what follows is unverified, since {replies} cannot react to this"
    if with_id:
        yield "id", incident.id


def _layer(incident: Incident) -> str:
    """With the agent, where it is not the main one."""
    name = StepName.of(incident.step or "")
    agent = name.agent and (incident.agent or ("a side call" if name.is_side_call else name.agent))
    return (incident.layer or "outside every step") + (agent and f" ({agent_title(agent)})")
