"""How a step's output follows from its input: what it repeats, loses, adds and picks."""

from collections.abc import Iterator
from typing import Any

from harness_lab.analysis.compare.drift.vocabulary import Trait
from harness_lab.checks.rules.relations import lost_facts, out_of_order, strays, unquoted
from harness_lab.core.values.facts import facts_in
from harness_lab.core.values.notation import data_in

_MOST_ROWS = 200
_SHORTEST_ECHO = 3

# A name for the relation, which is judged only where it can apply, and the traits that it has.
Relation = tuple[str, list[Trait]]


def survivals(given: Any, output: Any) -> Iterator[Relation]:
    """Which ids and numbers pass from the input to the output."""
    before, after = facts_in(given), facts_in(output)
    for name, had, has in zip(("an id", "a number"), before, after, strict=True):
        if had:
            yield f"{name} in", [("loses", name)] if lost_facts(had, has) else []
        if has:
            yield f"{name} out", [("invents", name)] if lost_facts(has, had) else []


def echoes(arguments: dict[str, Any], output: Any) -> Iterator[Relation]:
    """Whether a result is about what was asked for."""
    for name, value in arguments.items():
        if isinstance(value, str | int | float) and len(str(value)) >= _SHORTEST_ECHO:
            is_quoted = not unquoted([output], [value], in_order=False)
            yield f"echo {name}", [("echo", repr(name))] if is_quoted else []


def picks(given: Any, output: Any) -> Iterator[Relation]:
    """Where the output's rows are some of the input's: which ones, and in what order."""
    kept = next(_lists_in(output), None)
    for rows in _lists_in(given) if kept else ():
        places = [rows.index(row) for row in (kept or ())[:_MOST_ROWS] if row in rows]
        if len(rows) > 1 and places:
            holds = {
                "the first row": 0 in places,
                "the last row": len(rows) - 1 in places,
                "every row": not strays(rows, kept or []),
                "the order of the rows": not out_of_order(places, falling=False),
            }
            yield "rows", [("picks", name) for name, held in holds.items() if held]
            return


def _lists_in(value: Any, depth: int = 2) -> Iterator[list[Any]]:
    value = data_in(value)
    if isinstance(value, list):
        yield value[:_MOST_ROWS]
    elif isinstance(value, dict) and depth:
        for part in value.values():
            yield from _lists_in(part, depth - 1)
