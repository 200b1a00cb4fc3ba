"""The page for `harness-lab compare`: each incident, with its two runs side by side."""

import json
from typing import Any, NamedTuple

from markupsafe import Markup

from harness_lab.analysis.compare.alignment import aligned
from harness_lab.analysis.compare.changes import step_shown
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.held import has_input, input_of
from harness_lab.analysis.compare.incident import Incident
from harness_lab.cli.report.culprit_text import culprits_of
from harness_lab.cli.report.html.page import Pool, write_page
from harness_lab.cli.report.html.value_view import abridged, side_of
from harness_lab.cli.report.incident_text import (
    details,
    headline,
    notes_of,
    set_aside_line,
    verdict_of,
)
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.step_titles import name_of, nth_call
from harness_lab.cli.report.word_diff import Piece, stretches
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import counted, printable
from harness_lab.core.values.plain import to_plain

_MOST_INCIDENTS = 12
_CALLS_AROUND = 20
_MOST_STRETCHES = 120
_LINES_AROUND = 4
_LONGEST_PIECE = 600
_LONGEST_EDIT = 20_000
_LONGEST_QUOTED = 80


class _Stretch(NamedTuple):
    """Lines that are equal, or that differ. On each side, every second piece is an edit."""

    good: list[Markup]
    new: list[Markup]
    differs: bool


class _Row(NamedTuple):
    """A call and its twin. `parts` has the stretches of their input and of their output."""

    good: Call | None
    new: Call | None
    parts: list[tuple[str, list[_Stretch]]]
    differs: bool
    blamed: bool
    # Whether it has a difference that no evidence sets aside.
    counts: bool = False


def write_comparison_page(path: FilePath, result: Comparison, good: str, new: str) -> None:
    """It needs no script to be read."""
    mask = Mask.for_comparison(result)
    shown = [
        (incident, headline(incident), _facts(incident, result), _rows(incident, result, mask))
        for incident in result.incidents[:_MOST_INCIDENTS]
    ]
    values = {"result": result, "verdict": verdict_of(result), "good": good, "new": new}
    values |= {"culprits_of": culprits_of, "notes": notes_of(result), "title_of": _title_of}
    values |= {"set_aside_line": set_aside_line}
    write_page(path, "comparison.html.j2", [], Pool(), mask, incidents=shown, **values)


def _facts(incident: Incident, result: Comparison) -> list[tuple[str, str]]:
    """Of a long text, the rows show every edit, where "before" and "after" have only the first."""
    sides = [side for each in incident.examples[:1] if each.run >= 0 for side in each.whole or ()]
    left_out = ("before", "after") if any(map(_is_a_long_text, sides)) else ()
    facts = details(incident, with_id=result.evidence.is_held)
    return [(label, text) for label, text in facts if label not in left_out]


def _is_a_long_text(value: Any) -> bool:
    return isinstance(value, str) and (len(value) > _LONGEST_QUOTED or "\n" in value)


def _title_of(call: Call) -> tuple[str, str]:
    """Its name, and what tells it from others of that name."""
    function = "the function itself" if call.step.endswith("@code") else None
    name = name_of(step_shown(call), call.recorded and call.recorded.agent)
    layer = None if call.name.kind == call.layer else call.layer
    return name, ", ".join(filter(None, (layer, function, nth_call(call.index))))


def _rows(incident: Incident, result: Comparison, mask: Mask) -> list[_Row]:
    if not incident.examples:
        return []
    example = incident.examples[0]
    if example.run < 0:
        return []
    new = result.new[example.run]
    good = None if example.good_run is None else result.good[example.good_run]
    events = aligned(good.trace if good else [], new.trace)
    pairs = [(event.good, event.new) for event in events if event.side != "output"]

    def is_blamed(old: Call | None, call: Call | None) -> bool:
        own, index = (call, example.call) if example.call is not None else (old, example.good_call)
        return own is not None and (step_shown(old or own), own.index) == (incident.step, index)

    at = next((at for at, pair in enumerate(pairs) if is_blamed(*pair)), len(pairs))
    changes = (
        change for run in result.judged if run.new_at == example.run for change in run.changes
    )
    counting = {change.delta.new or change.delta.old for change in changes if change.reason is None}
    rows = []
    for old, call in pairs[max(0, at - _CALLS_AROUND) : at + _CALLS_AROUND]:
        sides: list[Any] = [("Output", _output(old), _output(call))]
        if any(has_input(each) for each in (old, call) if each):
            sides.insert(0, ("Input", *(input_of(c) if c else _NONE for c in (old, call))))
        row = _row(old, call, sides, is_blamed(old, call), mask)
        rows.append(row._replace(counts=(call or old) in counting))
    ending = [("Answer", _ending(good), _ending(new))]
    return [*rows, _row(None, None, ending, at == len(pairs), mask)]


_NONE = object()


def _output(call: Call | None) -> Any:
    if call is None:
        return _NONE
    return call.output if call.raised is None else f"raised {call.raised}"


def _ending(run: Run | None) -> Any:
    if run is None:
        return _NONE
    return str(run.error) if run.error else getattr(run, "answer", run.output)


def _row(old: Call | None, call: Call | None, sides: list[Any], blamed: bool, mask: Mask) -> _Row:
    parts = [(name, _side_by_side(before, now, mask)) for name, before, now in sides]
    differs = any(line.differs for _, lines in parts for line in lines)
    if blamed and differs:
        # An equal input would push the difference out of sight.
        parts = [(name, lines) for name, lines in parts if any(line.differs for line in lines)]
    return _Row(old, call, parts, differs, blamed)


def _side_by_side(before: Any, now: Any, mask: Mask) -> list[_Stretch]:
    old, new = (_text(side, mask) for side in (before, now))
    diffs = list(stretches(old, new))
    shown = list(map(_stretch, diffs[:_MOST_STRETCHES]))
    if left := sum(any(piece.kind != "same" for piece in diff) for diff in diffs[_MOST_STRETCHES:]):
        shown.append(_stretch([Piece("same", f"... and {counted(left, 'more edit')}")]))
    return shown


def _stretch(diff: list[Piece]) -> _Stretch:
    diff = [_abridged(piece) if piece.kind == "same" else piece for piece in diff]
    good, new = (list(map(_lines, side_of(diff, kind, _LONGEST_EDIT))) for kind in ("gone", "new"))
    return _Stretch(good, new, len(new) > 1)


def _abridged(piece: Piece) -> Piece:
    lines = piece.text.splitlines(keepends=True)
    if len(lines) > 3 * _LINES_AROUND:
        lines[_LINES_AROUND:-_LINES_AROUND] = [
            f"... {len(lines) - 2 * _LINES_AROUND} equal lines\n"
        ]
    return piece._replace(text=abridged("".join(lines), _LONGEST_PIECE))


def _lines(masked: str) -> Markup:
    """The template would escape the line breaks too."""
    return Markup("\n").join(map(printable, masked.split("\n")))


def _text(value: Any, mask: Mask) -> str:
    if value is _NONE:
        return ""
    value = mask.data(to_plain(value))
    # Once more, since a user's pattern may match a number, or a key with its value.
    return mask.text(value if isinstance(value, str) and value else _laid_out(value))


def _laid_out(value: Any, indent: str = "") -> str:
    """Like JSON, but a long text stands as it reads, and a short item of a list has one line."""
    written, inner = json.dumps(value, ensure_ascii=False), f"{indent}  "
    if _is_a_long_text(value):
        return f'"""{value}"""'
    is_short = len(written) <= _LONGEST_QUOTED and "\\n" not in written and indent
    if is_short or not (value and isinstance(value, list | dict)):
        return written
    if isinstance(value, list):
        items = (f"{inner}{_laid_out(item, inner)}\n" for item in value)
        return f"[\n{''.join(items)}{indent}]"
    items = (f"{inner}{_laid_out(key)}: {_laid_out(item, inner)}\n" for key, item in value.items())
    return f"{{\n{''.join(items)}{indent}}}"
