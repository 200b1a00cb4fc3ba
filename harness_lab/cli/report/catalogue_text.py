"""The operators, each with what it did to an example or to a bench's own outputs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from harness_lab.chat.messages import (
    calls_in,
    is_message_list,
    message_text,
    results_in,
    role_of,
    text_of,
)
from harness_lab.cli.report import tables
from harness_lab.cli.report.screen import Listing, Part, names_line
from harness_lab.cli.report.screen import Row as Line
from harness_lab.core.errors import NothingToScore
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.compare import first_difference
from harness_lab.core.values.describe import brief, counted, shorten
from harness_lab.core.values.parts import part_at
from harness_lab.core.values.paths import Path, format_path
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.runtime.modes import BARE
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.bench import Bench, clean_runs
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.other_case import Outputs, outputs_by_step
from harness_lab.sweep.engine.plan import Fault, first_effect, plan_case
from harness_lab.sweep.faults.catalogue import operators
from harness_lab.sweep.faults.injection import InjectionPoint
from harness_lab.sweep.faults.model import FaultContext, Operator
from harness_lab.sweep.faults.showing import Demonstration, Ending, in_place_of_body, on_its_example

FORMAT = 1
CASES_LOOKED_AT = 10
_MOST_EXAMPLES = 2
_WIDTH = 150
_TEXT_WIDTH = 24


class Row(NamedTuple):
    """`steps` is None without a bench. `at` says where in the output `before` and `after` are."""

    name: str
    fault: str
    acts_on: str
    summary: str
    by_request: bool
    steps: list[str] | None
    at: str | None
    before: str | None
    after: str | None


def catalogue_rows() -> list[Row]:
    return [_row(op, None, on_its_example(op)) for op in operators().values()]


def bench_rows(bench: Bench) -> list[Row]:
    """An operator that has nothing to act on in the first cases has no steps."""
    steps: dict[Operator, dict[str, None]] = {op: {} for op in operators().values()}
    shown: dict[Operator, tuple[Demonstration | None, Path]] = {}
    asked = [Fault(None, name) for name in operators()]
    foreign: Outputs = {}
    for run in islice(clean_runs(bench, BARE, seeds=CASES_LOOKED_AT), CASES_LOOKED_AT):
        points = plan_case(run.trace, asked, Coverage((BARE,)), bench.seed, 0, foreign)
        foreign = outputs_by_step(run.trace)
        for point in points:
            steps[point.operator][point.step] = None
            if point.operator not in shown and (change := _on_real_output(point, run.trace)):
                shown[point.operator] = change
    if not any(steps.values()):
        raise NothingToScore("the harness called no step")
    for op in (op for op, names in steps.items() if names and op not in shown):
        shown[op] = on_its_example(op), ()
    return [_row(op, list(names), *shown.get(op, (None, ()))) for op, names in steps.items()]


def _on_real_output(point: InjectionPoint, trace: Trace) -> tuple[Demonstration, Path] | None:
    step, calls = steps_in(trace)[point.step], trace.of_step(point.step)
    if point.operator.skips_body:
        context = FaultContext(
            replace(step, is_async=True), point.seed, calls[0].args, calls[0].kwargs
        )
        return Demonstration(calls[0].output, in_place_of_body(point.operator, context)), ()
    # Not planned as scored regardless: only a real change can be shown.
    visible = replace(point, operator=replace(point.operator, scored_when_run=False))
    effect = first_effect(visible, step, calls, calls)
    if effect is None or effect.damage is None:
        return None
    # A dropped key is seen in the dict that held it.
    path = effect.damage.path[:-1] if point.operator.on_fields else effect.damage.path
    return Demonstration(
        part_at(effect.call.output, path), part_at(effect.damage.value, path)
    ), path


def _row(
    operator: Operator, steps: list[str] | None, change: Demonstration | None, path: Path = ()
) -> Row:
    facts = operator.name, operator.fault, operator.family, operator.summary, operator.by_request
    if change is None:
        return Row(*facts, steps, None, None, None)
    before, after = map(_shown, change)
    # Where the two look alike as far as they are shown, go to the place where they part.
    too_long = before.endswith("...") and after.endswith("...")
    if (too_long or before == after) and (difference := first_difference(*change)):
        path += difference.path
        before, after = map(_shown, _from_first_change(difference.left, difference.right))
    return Row(*facts, steps, format_path(path), before, after)


def _from_first_change(left: Any, right: Any) -> tuple[Any, Any]:
    if not (isinstance(left, str | bytes) and type(left) is type(right)):
        return left, right
    left, right = (without_secrets(to_plain(text)) for text in (left, right))
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(left, right, strict=False))
    skipped = len(list(alike)) - _TEXT_WIDTH
    return (f"...{left[skipped:]}", f"...{right[skipped:]}") if skipped > 0 else (left, right)


def _shown(value: Any) -> str:
    if isinstance(value, Ending):
        return f"({value.how})"
    if is_message_list(value):
        return shorten(" | ".join(map(_outline, value)), 2 * _WIDTH)
    return brief(value, _WIDTH)


def _outline(message: Any) -> str:
    parts = [f"call {call.id}" for call in calls_in(message)]
    parts += [
        f"result {result.call_id}: {shorten(text_of(result.content), _TEXT_WIDTH)}"
        for result in results_in(message)
    ]
    said = f"{role_of(message)}: {shorten(message_text(message), _TEXT_WIDTH)}"
    return ", ".join(parts) or said


def catalogue_parts(rows: list[Row], read: Sequence[str], verbose: bool) -> Iterator[Part]:
    """The names by class of fault. `verbose` has an example of each."""
    applying = [row for row in rows if row.steps != []]
    if any(row.steps is not None for row in rows):
        steps = counted(len({step for row in applying for step in row.steps or ()}), "step")
        yield f"{len(applying)} of {len(rows)} operators apply to the {steps} of this bench."
    else:
        yield f"{len(rows)} operators break a step on purpose. --faults takes names and classes."
    yield from [*read, ""]
    if verbose:
        yield from _examples(rows)
        return
    for fault, own in tables.group(applying, attrgetter("fault")).items():
        yield names_line(fault, [row.name + "*" * row.by_request for row in own], rows=7)
    if any(row.by_request for row in applying):
        yield "* Runs only when --faults names it."
    shown = (row for row in applying if row.before and not row.by_request)
    items = [[Line(line) for line in _row_lines(row)] for row in shown]
    yield from ("", Listing("example", items, _MOST_EXAMPLES), "", _idle_line(rows))


def _examples(rows: list[Row]) -> Iterator[str]:
    applying = [row for row in rows if row.steps != []]
    for family in dict.fromkeys(row.acts_on for row in applying):
        yield f"== {family} =="
        for row in applying:
            if row.acts_on == family:
                yield from _row_lines(row)
        yield ""
    yield _idle_line(rows)


def _idle_line(rows: list[Row]) -> str:
    idle = [row.name for row in rows if row.steps == []]
    return names_line(f"Nothing to act on in the first {CASES_LOOKED_AT} cases", idle, rows=4)


def _row_lines(row: Row) -> Iterable[str]:
    yield f"{row.name} ({row.fault}{', by request' * row.by_request}): {row.summary}"
    lines = {
        "steps": ", ".join(row.steps or ()),
        "at": None if row.at == "$" else row.at,
        "before": row.before,
        "after": row.after,
    }
    yield from (f"    {label:<7} {text}" for label, text in lines.items() if text)


def catalogue_document(rows: list[Row]) -> dict[str, Any]:
    return {"format": FORMAT, "operators": [row._asdict() for row in rows]}
